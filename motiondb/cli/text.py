"""Users' text stays text, on a terminal and in a spreadsheet."""

import re
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@]")
NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def printable(text: str) -> str:
    """`text` on one line, with whatever would steer a terminal spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def inert(text: str) -> str:
    """`text` for a CSV cell: an apostrophe goes before what a spreadsheet would evaluate."""
    text = "\n".join(map(printable, re.split("\r?\n", text)))
    return f"'{text}" if _FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def spelt(value: Any, spec: str = "") -> str:
    """A value as people read it. `spec` is the format for a number."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            return format(value, spec)
        case list() | tuple():
            return ", ".join(spelt(each, spec) for each in value)
        case dict():
            return " ".join(f"{key}={spelt(each, spec)}" for key, each in value.items())
    return str(value)
