"""A file becomes a `Motion`, and back. There is one module for each format."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from motiondb.formats.reading import parse, read, to_motion
    from motiondb.formats.writing import write

__all__ = ["SUFFIXES", "parse", "read", "to_motion", "write"]

SUFFIXES = (".amc", ".bvh", ".c3d", ".csv", ".npy", ".trc", ".tsv")
"""Of the files that may hold a motion."""

# Loaded on first use, so that reading a sheet of metadata does not wait for numpy.
_HOMES = {"parse": "reading", "read": "reading", "to_motion": "reading", "write": "writing"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
