"""The point names of arrays that come without any."""

import re
from functools import cache

from motiondb.body.names import table
from motiondb.errors import MotionError


@cache
def layouts() -> dict[str, tuple[str, ...]]:
    """Each known layout's name, and its points in order."""
    return {name: tuple(entry["points"].split()) for name, entry in table("layouts").items()}


@cache
def layout_points(layout: str) -> tuple[str, ...]:
    """The points of `layout`, whatever its letter case and punctuation."""
    key = re.sub(r"[^a-z0-9]", "", layout.lower())
    for name, entry in table("layouts").items():
        if key == name or key in entry["aliases"]:
            return layouts()[name]
    raise MotionError(
        f"unknown layout {layout!r}; give a list of names, or one of {', '.join(layouts())}"
    )


def typed_points(text: str) -> str | list[str]:
    """`points=` from what a user typed: names with commas between them, or else a layout."""
    return [name.strip() for name in text.split(",")] if "," in text else text
