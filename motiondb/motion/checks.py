"""What `Motion(...)` accepts, turned into the one form that the rest of the package sees."""

import math
import operator
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from motiondb.body.layouts import layout_points
from motiondb.body.skeleton import Skeleton, frozen
from motiondb.errors import MotionError
from motiondb.limits import check_depth, check_size
from motiondb.motion.metadata import check_length

_FPS_RANGE = (0.1, 100_000.0)
_LARGEST = 1e15  # anything larger is a sensor's garbage, and its square would overflow float32


class Event(NamedTuple):
    """Something that happened at one frame, such as a foot strike."""

    frame: int
    """An index into the motion's frames, from 0."""
    label: str
    side: str = ""
    """`left`, `right`, or empty."""


def clean_positions(positions: Any) -> np.ndarray:
    """A read-only, C-contiguous (frames, points, 3) copy: float32 if it was, else float64."""
    try:
        given = np.asanyarray(positions)
        if given.dtype.kind not in "fiuO":
            raise TypeError(f"they are {given.dtype}")
        _check_shape(given.shape)
        single = given.dtype.kind == "f" and given.itemsize == 4
        array = np.array(given, np.float32 if single else np.float64, order="C")
    except (TypeError, ValueError, RuntimeError) as error:
        raise MotionError(
            f"the positions are not an array of numbers ({str(error).partition('.')[0]}); "
            "give one of shape (frames, points, 3)"
        ) from None
    if type(given) is not np.ndarray and np.ma.is_masked(given):
        array[np.ma.getmaskarray(given)] = np.nan
    flat = array.reshape(-1)
    if np.fmax.reduce(flat) > _LARGEST or np.fmin.reduce(flat) < -_LARGEST:
        array[(np.abs(array) > _LARGEST).any(axis=-1)] = np.nan
    array.flags.writeable = False
    return array


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 3 or shape[2] != 3:
        remedy = "reshape them to (frames, points, 3)"
        if len(shape) == 2 and shape[1] == 3:
            remedy = "they must be (frames, points, 3), so pass one pose as positions[None]"
        raise MotionError(f"the positions have shape {shape}; {remedy}")
    frames, points, _ = shape
    if not frames or not points:
        raise MotionError(
            f"the motion has no {'points' if frames else 'frames'}; give at least one"
        )
    check_size(frames, points, MotionError)


def clean_points(points: str | Iterable[str], count: int) -> tuple[str, ...]:
    """The names of `count` points, given as such or as the name of a layout."""
    if isinstance(points, str):
        names = layout_points(points)
    else:
        try:
            names = _names(tuple(points.tolist() if isinstance(points, np.ndarray) else points))
        except (TypeError, UnicodeError):
            raise MotionError(
                "points must be one name for each point, or a layout such as 'smpl22'"
            ) from None
    if len(names) != count:
        given = f"the layout {points!r} has" if isinstance(points, str) else "the names are of"
        raise MotionError(
            f"the positions have {count} points but {given} {len(names)}; name each point once"
        )
    return names


@lru_cache(maxsize=256)
def _names(points: tuple[Any, ...]) -> tuple[str, ...]:
    names = tuple(str.__str__(p.decode() if isinstance(p, bytes) else p) for p in points)
    for name in names:
        check_length(name, "point name")
    return names


def clean_fps(fps: Any) -> float:
    try:
        rate = math.nan if isinstance(fps, bool) else float(fps)
    except (TypeError, ValueError):
        rate = math.nan
    if not _FPS_RANGE[0] <= rate <= _FPS_RANGE[1]:
        raise MotionError(f"fps is {fps!r}; give the frames in one second, such as 30 or 120")
    return rate


def clean_first_frame(first_frame: Any) -> int:
    try:
        return int(np.int64(operator.index(first_frame)))
    except (TypeError, OverflowError):
        raise MotionError(f"first_frame is {first_frame!r}; give a whole number") from None


def clean_events(events: Iterable[Any]) -> tuple[Event, ...]:
    """`events` in order of time."""
    try:
        given = [Event(*event) for event in events]
        clean = [
            Event(operator.index(e.frame), str(e.label), (e.side or "").lower()) for e in given
        ]
    except (TypeError, AttributeError):
        raise MotionError("each event must be (frame, label, side), with a whole frame") from None
    for event in clean:
        if event.side not in ("left", "right", ""):
            raise MotionError(f"an event's side is {event.side!r}; use 'left', 'right' or ''")
    return tuple(sorted(clean, key=operator.attrgetter("frame")))


def clean_skeleton(skeleton: Skeleton, frames: int, points: int) -> Skeleton:
    """A read-only copy of `skeleton`, which must be a tree over the motion's points."""
    if not isinstance(skeleton, Skeleton):
        raise MotionError("skeleton must be a Skeleton; pass a skeleton file to read() instead")
    parents = tuple(map(int, skeleton.parents))
    channels = tuple(map(tuple, skeleton.channels))
    offsets, values = frozen(skeleton.offsets, float), frozen(skeleton.values, float)
    axes = None if skeleton.axes is None else frozen(skeleton.axes, float)
    if (
        (len(parents), len(channels), offsets.shape) != (points, points, (points, 3))
        or values.shape != (frames, sum(map(len, channels)))
        or (axes is not None and axes.shape != (points, 3, 3))
    ):
        raise MotionError(
            f"the skeleton does not fit {frames} frames of {points} points; give one joint a point"
        )
    depths: list[int] = []
    for joint, parent in enumerate(parents):
        if not -1 <= parent < joint:
            raise MotionError(f"joint {joint} comes before its parent; put parents first")
        depths.append(depths[parent] + 1 if parent >= 0 else 1)
    check_depth(max(depths), MotionError)
    return Skeleton(parents, offsets, channels, values, axes)
