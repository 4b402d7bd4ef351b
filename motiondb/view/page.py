"""Pages from `templates`, with the style and script from `assets`. Users' text is escaped."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from motiondb.wording import counted, spaced, spelt

MOST_ROWS = 1000
SCRIPTS = ("figure.js", "charts.js", "player.js")
_START = """
const data = JSON.parse(document.getElementById("data").textContent);
if (data) new Player(document.body, data);
"""

Json = dict[str, Any]


class Page(str):
    """A whole HTML document. The app shows its parts instead, with the script that it has."""

    body: str
    data: Json | None


def page(template: str, title: str, data: Json | None, **values: Any) -> Page:
    """`data` is what the script plays and draws; a page without any has no controls.

    The page is ASCII, so it survives being saved in any encoding.
    """
    values |= {"title": title, "data": data}
    body = _TEMPLATES.get_template(template).render(values)
    style, script = asset("viewer.css"), "\n".join([*map(asset, SCRIPTS), _START])
    text = _TEMPLATES.get_template("page.html").render(
        values, body=Markup(body), style=Markup(style), script=Markup(script)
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
def asset(name: str, package: str = "motiondb.view") -> str:
    return (files(package) / "assets" / name).read_text(encoding="utf-8")


def short(text: str, most: int = 500) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def dotted(*facts: object) -> str:
    """Those of `facts` that are true, in a line that never breaks before a unit."""
    return re.sub(r"(?<=\d) (?=s\b|Hz\b)", "\u00a0", " · ".join(str(f) for f in facts if f))


def _breakable(name: str) -> Markup:
    """A clip's name, which wraps between its words if it has to."""
    return Markup(re.sub(r"(?<=[/_])(?=[^/_])|(?<=[a-z])(?=[A-Z])", "<wbr>", escape(short(name))))


def _shown(value: object) -> object:
    """None is left out, and no text is so long that it swells the page."""
    return "" if value is None else short(value) if type(value) is str else value


def _sha256(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


_TEMPLATES = Environment(
    loader=PackageLoader("motiondb.view"),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(dotted=dotted, MOST_ROWS=MOST_ROWS)
_TEMPLATES.filters.update(
    breakable=_breakable, counted=counted, sha256=_sha256, short=short, spaced=spaced, spelt=spelt
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
