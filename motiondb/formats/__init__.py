"""Reading and writing motion files. `registry` lists the formats, which have one module each."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from motiondb.formats.registry import SUFFIXES, WRITERS, split_name

if TYPE_CHECKING:
    from motiondb.formats.dispatch import dependencies, parse, read, read_takes, to_motion, write

__all__ = [
    "SUFFIXES",
    "WRITERS",
    "dependencies",
    "parse",
    "read",
    "read_takes",
    "split_name",
    "to_motion",
    "write",
]


def __getattr__(name: str) -> Any:
    """Import the functions on first use, so that reading a sheet does not wait for numpy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.dispatch"), name)
