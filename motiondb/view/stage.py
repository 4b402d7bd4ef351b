"""Bodies as stick figures, in the form that the script draws."""

import base64
import dataclasses
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from motiondb.body.canonical import JOINTS, PARENTS, Body
from motiondb.errors import MotionDBError
from motiondb.features import goniometry
from motiondb.features.frame import headings
from motiondb.motion import Motion
from motiondb.numeric.resample import interpolate
from motiondb.view.page import Json

SKELETON = {"names": JOINTS, "parents": PARENTS}
_MOST_POSES = 24_000  # in a page, at about 180 bytes each
_PREVIEW_SECONDS, _PREVIEW_RATE = 8, 20
_EVERY_JOINT = range(len(JOINTS))
_LEVEL = np.array([1, 0, 1], np.float32)
_STANDING = {"pelvis": 0.92, "neck": 1.42}  # metres above the floor, for a body without legs

Get = Callable[[str], Motion] | None
"""Fetches a stored clip by name."""


def fetched(get: Get, name: str) -> Motion | None:
    """None if the store is closed, or if the clip has gone or has no body."""
    with suppress(MotionDBError):
        if get and (motion := get(name)).parts:
            return motion
    return None


def ticks(body: Body, figures: int = 1) -> np.ndarray:
    """The frames of `body.joints`, evenly spread, that a page with so many figures has room for."""
    last = len(body.joints) - 1
    return np.linspace(0, last, min(last + 1, _MOST_POSES // figures))


def in_step(lead: Body, figures: list[Json]) -> Json:
    """A page's data, for figures that each have a pose at every one of the lead's `ticks`."""
    last, steps = len(lead.joints) - 1, len(ticks(lead, len(figures))) - 1
    span = lead.start / lead.fps, (lead.start + last) / lead.fps
    thinned = {"posesEvery": last / steps / lead.fps} if steps < last else {}
    return {**SKELETON, "span": span, "fps": lead.fps, "figures": figures, **thinned}


def looping(previews: list[Json]) -> Json | None:
    """A page's data, for figures that each keep their own pace."""
    if not previews:
        return None
    span = 0, max(each["seconds"] - 1 / each["fps"] for each in previews)
    return {**SKELETON, "span": span, "fps": _PREVIEW_RATE, "figures": previews}


def figure(
    motion: Motion, body: Body, frames: np.ndarray, lit: Iterable[int] = _EVERY_JOINT
) -> Json:
    """`body`, which is all or a `cut` of `motion`'s, at these frames. `lit` are highlighted."""
    root = goniometry.anchor(body)
    heading = interpolate(headings(body), frames)
    # Every figure faces the same way on the whole, wherever it stood in its own recording.
    facing = float(np.angle(np.exp(1j * heading).sum()))
    joints = interpolate(body.joints, frames)
    joints = goniometry.turned(joints - joints[0, root] * _LEVEL, -facing)
    if {"left_leg", "right_leg"} & set(body.parts):
        joints[..., 1] -= _quantile(np.nanmin(joints[..., 1], axis=1), 0.1) - 0.02
    else:
        joints[..., 1] -= _quantile(joints[:, root, 1], 0.9) - _STANDING[JOINTS[root]]
    seen = np.flatnonzero(np.isfinite(joints[0, :, 0]))
    offsets = joints[:, seen] - joints[:, [root]]
    track = np.column_stack([joints[:, root], heading - facing, body.start + frames])
    return {
        "joints": seen.tolist(),
        "lit": list(lit),
        "millimetres": _packed(np.clip(np.rint(1000 * offsets), -32767, 32767), "<i2"),
        "track": _packed(track, "<f4"),
        "top": round(_quantile(joints[:, seen, 1].max(axis=1), 0.99), 2),
        "reach": round(_quantile(np.abs(offsets[..., ::2]), 0.998), 2),
        "fps": motion.fps,
        "firstFrame": motion.first_frame,
    }


def preview(motion: Motion, body: Body, lit: Iterable[int] = _EVERY_JOINT) -> Json:
    """A small figure that loops at its own pace: `body`, or the seconds in which it moves most."""
    most = max(round(_PREVIEW_SECONDS * body.fps), 2)
    if len(body.joints) > most:
        stride = max(round(body.fps / _PREVIEW_RATE), 1)
        moved = np.cumsum([0, *speeds(body, stride)])
        window = min(most // stride, len(moved) - 1)
        start = body.start + stride * int(np.argmax(moved[window:] - moved[:-window]))
        body = cut(body, start, start + most)
    last = len(body.joints) - 1
    frames = np.linspace(0, last, 1 + min(last, int(np.ceil(_PREVIEW_RATE * last / body.fps))))
    return figure(motion, body, frames, lit) | {"seconds": len(body.joints) / body.fps}


def cut(body: Body, start: int, stop: int) -> Body:
    """What `body` has of these frames of its motion, which may be nothing."""
    start, stop = max(start - body.start, 0), max(stop - body.start, 0)
    return dataclasses.replace(body, joints=body.joints[start:stop], start=body.start + start)


def speeds(body: Body, stride: int) -> np.ndarray:
    """The joints' mean speed in metres a second, from every `stride`-th frame to the next."""
    joints = body.joints[::stride, np.isfinite(body.joints[0, :, 0])]
    return np.linalg.norm(np.diff(joints, axis=0), axis=2).mean(axis=1) * body.fps / stride


def _quantile(values: np.ndarray, share: float) -> float:
    """By nearest rank. `np.quantile`'s overhead would be a third of a preview's time."""
    rank = round(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
