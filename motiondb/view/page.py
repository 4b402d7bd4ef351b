"""The one page that every view fills: markup, data, and the style and script from `assets`."""

import base64
import hashlib
import json
from functools import cache
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from motiondb.view.markup import Markup, join, tag

SCRIPTS = ("figure.js", "charts.js", "player.js")
_START = """
const data = JSON.parse(document.getElementById("data").textContent);
if (data) new Player(document.body, data);
"""


class Page(str):
    """A whole HTML document. The app shows its parts instead, with the script that it has."""

    body: Markup
    data: dict[str, Any] | None


def page(title: str, subtitle: str, *content: Markup | None, data: dict[str, Any] | None) -> Page:
    """`data` is what the script plays and draws; a page without any has no controls.

    With `data`, the first of `content` holds the figures that stay in view beside the rest. The
    page is ASCII, so it survives being saved in any encoding.
    """
    sides = tag("span", tag("i", class_="left"), "left ", tag("i", class_="right"), "right")
    header = tag(
        "header",
        tag("h1", title),
        tag("p", tag("span", subtitle), tag("span", sides, class_="sides") if data else None),
    )
    if data:
        pinned, *rest = content
        columns = tag("div", pinned, class_="pinned"), tag("div", *rest, class_="rest")
        body = join([header, Markup(asset("controls.html")), tag("main", *columns, class_="split")])
    else:
        body = join([header, tag("main", *content)])
    style, script = asset("viewer.css"), "\n".join([*map(asset, SCRIPTS), _START])
    text = Template(asset("page.html")).substitute(
        title=join([title]),
        body=body,
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
    )
    whole = Page(text.encode("ascii", "xmlcharrefreplace").decode())
    whole.body, whole.data = body, data
    return whole


def framed(page: str, *, height: int = 640) -> str:
    """`page` for a notebook, in a frame that can reach neither the notebook nor the network."""
    return (
        f'<iframe sandbox="allow-scripts" title="motiondb" width="100%" height="{height}" '
        f'style="border:0;resize:vertical" srcdoc="{escape(page)}"></iframe>'
    )


@cache
def asset(name: str) -> str:
    return (files("motiondb.view") / "assets" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
