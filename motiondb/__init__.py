"""motiondb: an embedded search engine for 3-D human motion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from motiondb.errors import MotionDBError

if TYPE_CHECKING:
    from motiondb.comparison.pair import compare
    from motiondb.database import MotionDB
    from motiondb.embedding.vectors import embed
    from motiondb.formats import read
    from motiondb.motion import Motion
    from motiondb.segment import gait_cycles, gait_events, repetitions

__all__ = [
    "Motion",
    "MotionDB",
    "MotionDBError",
    "compare",
    "embed",
    "gait_cycles",
    "gait_events",
    "read",
    "repetitions",
]

# Loaded on first use, so that `motiondb --help` does not wait for numpy.
_HOMES = {
    "Motion": "motion",
    "MotionDB": "database",
    "compare": "comparison.pair",
    "embed": "embedding.vectors",
    "gait_cycles": "segment",
    "gait_events": "segment",
    "read": "formats",
    "repetitions": "segment",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'motiondb' has no attribute {name!r}")
    return getattr(import_module(f"motiondb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    """So that a notebook completes the names that are not loaded yet."""
    return [*{*globals(), *__all__}]
