"""All that a canonical body is worked out from."""

from typing import NamedTuple

import numpy as np

from motiondb.body.coordinates import CoordinateSystem
from motiondb.body.skeleton import Skeleton

UserMapping = tuple[tuple[str, tuple[str, ...]], ...]
"""A user's mapping: pairs of a landmark and the points whose mean it is, sorted by landmark."""


class Source(NamedTuple):
    """A recording as its file and its user gave it."""

    positions: np.ndarray
    """(frames, points, 3) float32 or float64, C-contiguous and read-only."""
    points: tuple[str, ...]
    fps: float
    skeleton: Skeleton | None = None
    mapping: UserMapping | None = None
    scale: float | None = None
    """Metres per unit, where stated."""
    up: str | None = None
    """The up axis, where stated."""
    coordinates: CoordinateSystem | None = None
    """For a slice, what was worked out for the whole take."""
    up_hint: str | None = None
    """The up axis that the file states or its format usually has, which may be wrong."""
    floor_normal: str | None = None
    """The up axis by the lab's force plates, which is wrong if the points were turned since."""
    accepted: bool = False
    """Whether the recording was stored, or cut from one that has a body. It is never refused."""
    suspect: str = ""
    """For a slice, why its take fails today's checks."""
