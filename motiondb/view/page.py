"""The one page that every view fills: markup, data, and the style and script from `assets`."""

import base64
import hashlib
import json
from functools import cache
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from motiondb.view.markup import Markup, join

_SCRIPTS = ("figure.js", "charts.js", "player.js")


def page(title: str, subtitle: str, *content: Markup | None, data: dict[str, Any] | None) -> str:
    """`data` is what the script plays and draws; a page without any has no controls.

    The page is ASCII, so it survives being saved in any encoding.
    """
    style, script = asset("viewer.css"), "\n".join(map(asset, _SCRIPTS))
    text = Template(asset("page.html")).substitute(
        title=join([title]),
        subtitle=join([subtitle]),
        controls=asset("controls.html") if data else "",
        content=join(content),
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
    )
    return text.encode("ascii", "xmlcharrefreplace").decode()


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
