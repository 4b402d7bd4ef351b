"""Anatomical angles, as a clinician would measure them."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, Body
from motiondb.features.smoothing import despiked, gaussian, noise
from motiondb.numeric.resample import interpolate

_UP, _LEVEL, _ONES = np.array([[0, 1, 0], [1, 0, 1], [1, 1, 1]], np.float32)
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
_FOOT_AT_REST = 110.0
"""Degrees from the shank to the line from ankle to toes, in a person who stands."""
_OVERHEAD = 150.0
"""Past this elevation, an arm that was raised forwards looks like one raised sideways."""
_SIDEWAYS = 75.0
"""Past this abduction, a thigh lies so near the hip line that its flexion is noise."""
_SHANKS = ("left_knee", "left_ankle"), ("right_knee", "right_ankle")
_FOREARMS = ("left_elbow", "left_wrist"), ("right_elbow", "right_wrist")
_GLITCH_SECONDS, _GLITCH_DEGREES = 0.05, 2.0
_RIGID = 0.03
"""Markers keep a limb's length to this share. A depth camera is off by several times as much."""


class Measured(NamedTuple):
    name: str
    joints: tuple[str, ...]
    """The joint that it is about, and the one that it swings."""
    degrees: np.ndarray
    """(frames,)."""
    noise: float = 0.0
    """Degrees: how much filtering changed it, on average."""

    @property
    def limits(self) -> tuple[float, float]:
        return float(self.degrees.min()), float(self.degrees.max())

    def at(self, frames: np.ndarray) -> np.ndarray:
        """At frames with fractions. Between 179° and -179° lies 180°, not 0°."""
        smooth = np.unwrap(self.degrees, period=360)
        return interpolate(smooth, frames) + (self.degrees - smooth)[np.rint(frames).astype(int)]


def anchor(*bodies: Body) -> int:
    """The pelvis if all of `bodies` have it, or else the neck."""
    pelvis = JOINTS.index("pelvis")
    seen = all(np.isfinite(body.joints[0, pelvis, 0]) for body in bodies)
    return pelvis if seen else JOINTS.index("neck")


def turned(points: np.ndarray, radians: np.ndarray | float) -> np.ndarray:
    """`points`, (frames, n, 3), turned to the left about +Y by one angle or by one a frame."""
    x, y, z = np.moveaxis(points, -1, 0)
    sin, cos = (f(np.reshape(radians, (-1, 1))).astype(np.float32) for f in (np.sin, np.cos))
    return np.stack([cos * x + sin * z, y, cos * z - sin * x], axis=-1)


def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Degrees, from 0 to 180, between vectors (..., 3)."""
    return _atan(_length(_cross(first, second)), _dot(first, second))


def angles(
    body: Body, known: Collection[str], only: tuple[str, ...] = ("",)
) -> dict[str, Measured]:
    """The anatomical angles that the `known` joints give, or `only` those whose names end so.

    Each is 0 for a person who stands upright with hanging arms, and has the same sign on both
    sides. Glitches are removed. Beyond that an angle is smoothed only as far as it is noisy, so
    that the peaks of clean data stay as they are.
    """
    seen = np.isfinite(body.joints[0, :, 0]).tolist()
    tracks = np.ascontiguousarray(body.joints.transpose(1, 2, 0))  # each coordinate in one piece
    at = {name: tracks[j].T for j, name in enumerate(JOINTS) if seen[j] and name in known}
    found = [each for each in (*_upper_body(at), *_legs(at)) if each.name.endswith(only)]
    if not found:
        return {}
    raw = np.stack([each.degrees for each in found], axis=1).astype(np.float64)
    wraps = np.abs(np.diff(raw, axis=0)).max(initial=0) > 180
    whole = np.unwrap(raw, period=360, axis=0) if wraps else raw
    filtered = despiked(whole, math.ceil(_GLITCH_SECONDS * body.fps), _GLITCH_DEGREES)
    rough = noise(whole, body.fps)
    seconds = np.clip(0.022 * (rough - 1.5), 0, 0.08)
    # Where joints wander, as a depth camera's do, a bone as short as a foot or hand swings wildly.
    wander = min(max(6 * (_stretch(at) - _RIGID), 0), 0.18)
    for column, each in enumerate(found):
        short = each.joints[-1].endswith(("foot", "hand"))
        sigma = max(seconds[column], wander * short * min(rough[column], 1)) * body.fps
        if sigma > 0.3:
            filtered[:, column] = gaussian(filtered[:, column], sigma, level_ends=True)
    removed = np.abs(filtered - whole).mean(axis=0)
    if wraps:  # back into the turn in which each angle was measured
        filtered += 360 * np.rint((despiked(raw, 1, 90) - filtered) / 360)
    return {
        each.name: each._replace(degrees=filtered[:, column], noise=float(removed[column]))
        for column, each in enumerate(found)
    }


def _stretch(at: dict[str, np.ndarray]) -> float:
    """How much the length of a shank or forearm typically strays, as a share of it."""
    for bones in _SHANKS, _FOREARMS:
        if pairs := [at[a] - at[b] for a, b in bones if a in at and b in at]:
            lengths = np.sort(_length(np.stack(pairs)), axis=1)
            low, middle, high = lengths[:, np.array([1, 3, 5]) * lengths.shape[1] // 6].T
            return float(((high - low) / (2 * middle + 1e-9)).mean())
    return 0.0


def _upper_body(at: dict[str, np.ndarray]) -> Iterator[Measured]:
    """Shoulders are measured against the line from pelvis to neck, or else the vertical."""
    has_trunk = "pelvis" in at and "neck" in at
    trunk = at["neck"] - at["pelvis"] if has_trunk else _UP
    hips = at["left_hip"] - at["right_hip"] if "left_hip" in at and "right_hip" in at else None
    if has_trunk and hips is not None:
        left, up, ahead = _Axes.of(hips * _LEVEL, _UP).resolve(trunk)
        yield Measured("trunk_flexion", ("spine", "neck"), _atan(ahead, up))
        yield Measured("trunk_side_bend", ("spine", "neck"), _atan(left, np.hypot(up, ahead)))
    if hips is not None:
        yield Measured("pelvis_obliquity", ("pelvis",), 90 - between(hips, _UP))
    if "left_shoulder" not in at or "right_shoulder" not in at:
        return
    shoulders = at["left_shoulder"] - at["right_shoulder"]
    # The chest follows the trunk's line, so that a shrug does not count as abduction.
    chest = _Axes.of(shoulders - _along(shoulders, _unit(trunk)), trunk)
    if has_trunk and hips is not None:
        left, _, ahead = _Axes.of(hips, trunk).resolve(shoulders)
        yield Measured("trunk_rotation", ("spine", "neck"), _atan(-ahead, left))
    if has_trunk and "head" in at:
        _, up, ahead = chest.resolve(at["head"] - at["neck"])
        yield Measured("neck_flexion", ("neck", "head"), _atan(ahead, up))

    for side, outward in ("left", 1), ("right", -1):
        shoulder, elbow, wrist, hand = (
            f"{side}_{x}" for x in ("shoulder", "elbow", "wrist", "hand")
        )
        if elbow in at and wrist in at:
            upper, lower = at[elbow] - at[shoulder], at[wrist] - at[elbow]
            left, up, ahead = chest.resolve(upper)
            # The elevation is shared out by its direction. Projected angles would be undefined
            # for an arm held out level, where so many exercises end.
            raised, plane = _atan(np.hypot(left, ahead), -up), np.arctan2(outward * left, ahead)
            yield Measured(f"{shoulder}_elevation", (shoulder, elbow), raised)
            if _most(raised) <= _OVERHEAD:
                yield Measured(f"{shoulder}_flexion", (shoulder, elbow), raised * np.cos(plane))
                yield Measured(f"{shoulder}_abduction", (shoulder, elbow), raised * np.sin(plane))
            yield Measured(f"{elbow}_flexion", (elbow, wrist), between(upper, lower))
            if hand in at:
                bend = between(lower, at[hand] - at[wrist])
                yield Measured(f"{wrist}_bend", (wrist, hand), bend)


def _legs(at: dict[str, np.ndarray]) -> Iterator[Measured]:
    """The body has no tilt of the pelvis, and the trunk's line is no stand-in for one: a lean would
    read as flexion of both hips. So a thigh is measured against the vertical."""
    if "left_hip" not in at or "right_hip" not in at:
        return
    hips = _Axes.of(at["left_hip"] - at["right_hip"], _headward(at))
    for side, outward in ("left", 1), ("right", -1):
        hip, knee, ankle, foot = (f"{side}_{x}" for x in ("hip", "knee", "ankle", "foot"))
        if knee in at and ankle in at:
            thigh, shank = at[knee] - at[hip], at[ankle] - at[knee]
            left, up, ahead = hips.resolve(thigh)
            spread = _atan(outward * left, np.hypot(up, ahead))
            if _most(np.abs(spread)) <= _SIDEWAYS:
                # From -90° to 270°, as a high kick takes the thigh past the vertical.
                yield Measured(f"{hip}_flexion", (hip, knee), 90 + _atan(up, ahead))
            yield Measured(f"{hip}_abduction", (hip, knee), spread)
            yield Measured(f"{knee}_flexion", (knee, ankle), _knee(thigh, shank, hips.left))
            if foot in at:
                toes = at[foot] - at[ankle]
                lifted = _FOOT_AT_REST - between(-shank, toes)
                yield Measured(f"{ankle}_dorsiflexion", (ankle, foot), lifted)
                yield Measured(f"{foot}_turnout", (foot,), 90 - between(outward * hips.left, toes))


def _headward(at: dict[str, np.ndarray]) -> np.ndarray:
    """The vertical or, for a person who lies for most of the time, the level line to the head."""
    ankles = [at[ankle] for _, ankle in _SHANKS if ankle in at]
    if not ankles or "neck" not in at:
        return _UP
    trunk, hips = at["neck"] - at["pelvis"], at["pelvis"][:, 1]
    low = hips - np.min([ankle[:, 1] for ankle in ankles], axis=0) < 0.6 * _length(trunk)
    lying = low & (np.abs(_unit(trunk)[:, 1]) < 0.5)
    return trunk[lying].mean(axis=0) * _LEVEL if lying.mean() > 0.5 else _UP


def _most(values: np.ndarray) -> float:
    """The largest value, but for a glitch."""
    return float(np.sort(values)[-1 - len(values) // 30])


class _Axes(NamedTuple):
    left: np.ndarray
    up: np.ndarray
    ahead: np.ndarray

    @classmethod
    def of(cls, left: np.ndarray, up: np.ndarray) -> "_Axes":
        """Keeps the direction of `left`, and as much of `up` as is square to it."""
        left = _unit(left)
        ahead = _unit(_cross(left, up))
        return cls(left, _cross(ahead, left), ahead)

    def resolve(self, vectors: np.ndarray) -> list[np.ndarray]:
        return [_dot(axis, vectors) for axis in self]


def _knee(thigh: np.ndarray, shank: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The angle between thigh and shank, negative in hyperextension.

    In a nearly straight leg, a bend to the side is bow leg or knock knee and is left out. From 30°
    on it can only be flexion of a leg that is turned, so it counts in full.
    """
    thigh, shank = _unit(thigh), _unit(shank)
    whole, bend = between(thigh, shank), _cross(thigh, shank)
    hinged = _dot(bend, _unit(left - _along(left, thigh)))
    sideways = np.maximum(_dot(bend, bend) - hinged**2, 0) * np.clip(whole / 15 - 1, 0, 1)
    size = _atan(np.sqrt(hinged**2 + sideways), _dot(thigh, shank))
    return np.where((hinged < 0) & (whole < 30), -size, size)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`np.cross`, whose checks take longer than the product does on a clip."""
    return a[..., _NEXT] * b[..., _LAST] - a[..., _LAST] * b[..., _NEXT]


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`np.vecdot`, which is slow for vectors so short."""
    return (a * b) @ _ONES


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(_dot(vectors, vectors))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(_length(vectors), 1e-9)[..., None]


def _along(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return direction * _dot(vectors, direction)[..., None]


def _atan(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(y, x))
