"""What a clinician measures: anatomical angles, and places at the performer's own size."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARTS, Body
from motiondb.features.frame import body_frame

_UP = np.array([0, 1, 0], np.float32)
_FOOT_AT_REST = 110.0
"""Degrees from the shank to the line from ankle to toes, in a person who stands."""
_OVERHEAD = 150.0
"""Past this elevation, an arm that was raised forwards looks like one raised sideways."""
_SIDEWAYS = 75.0
"""Past this abduction, a thigh lies so near the hip line that its flexion is noise."""
_GIRDLES = ("left_hip", "right_hip", "left_shoulder", "right_shoulder")


class Measured(NamedTuple):
    name: str
    joints: tuple[str, ...]
    """The joint that it is about, and the one that it swings."""
    degrees: np.ndarray
    """(frames,)."""


def headings(body: Body) -> np.ndarray:
    """(frames,): the turn about +Y, in radians, that takes the body frame to the room."""
    poses = body_frame(body)[0]
    root = anchor(body)
    turn = np.zeros(len(poses), np.complex64)
    for part in body.parts:
        # Poses keep each bone's direction, so any bone that is not vertical gives the turn.
        before_room, before_pose = _level(body.joints[:, root]), np.zeros_like(turn)
        for joint in range(LEVELS * PARTS.index(part), LEVELS * (PARTS.index(part) + 1)):
            room, pose = _level(body.joints[:, joint]), _level(poses[:, joint])
            turn += (room - before_room) * np.conj(pose - before_pose)
            before_room, before_pose = room, pose
    return np.unwrap(np.angle(turn).astype(np.float64))


def anchor(*bodies: Body) -> int:
    """The pelvis if all of `bodies` have it, or else the neck."""
    pelvis = JOINTS.index("pelvis")
    seen = all(np.isfinite(body.joints[0, pelvis, 0]) for body in bodies)
    return pelvis if seen else JOINTS.index("neck")


def turned(points: np.ndarray, radians: np.ndarray | float) -> np.ndarray:
    """`points`, (frames, n, 3), turned to the left about +Y by one angle or by one a frame."""
    level = _level(points) * np.exp(1j * np.reshape(radians, (-1, 1))).astype(np.complex64)
    return np.stack([level.imag, points[..., 1], level.real], axis=-1)


def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Degrees, from 0 to 180, between vectors (..., 3)."""
    return _atan(np.linalg.norm(np.cross(first, second), axis=-1), np.vecdot(first, second))


def angles(joints: np.ndarray, known: Collection[str]) -> Iterator[Measured]:
    """The anatomical angles of `joints`, (frames, 20, 3), that the `known` joints give.

    Each is 0 for a person who stands upright with hanging arms, and has the same sign on both
    sides. Hips and shoulders are measured against the line from pelvis to neck or, if either of
    those is not known, against the vertical.
    """
    at = {name: joints[:, index] for index, name in enumerate(JOINTS)}
    has_trunk = {"pelvis", "neck"} <= set(known)
    trunk = at["neck"] - at["pelvis"] if has_trunk else np.broadcast_to(_UP, at["neck"].shape)
    hips = _Axes.of(at["left_hip"] - at["right_hip"], trunk)
    shoulders = at["left_shoulder"] - at["right_shoulder"]
    # The chest follows the trunk's line, so that a shrug does not count as abduction.
    chest = _Axes.of(shoulders - _along(shoulders, _unit(trunk)), trunk)

    def wanted(*names: str) -> bool:
        return all(name in known for name in names)

    if has_trunk:
        left, up, ahead = _Axes.of(hips.left * (1, 0, 1), _UP).resolve(trunk)
        yield Measured("trunk_flexion", ("spine", "neck"), _atan(ahead, up))
        yield Measured("trunk_side_bend", ("spine", "neck"), _atan(left, np.hypot(up, ahead)))
    if has_trunk and wanted(*_GIRDLES):
        left, _, ahead = hips.resolve(shoulders)
        yield Measured("trunk_rotation", ("spine", "neck"), _atan(-ahead, left))
    if wanted("left_hip", "right_hip"):
        yield Measured("pelvis_obliquity", ("pelvis",), 90 - between(hips.left, _UP))
    if has_trunk and wanted("head"):
        _, up, ahead = chest.resolve(at["head"] - at["neck"])
        yield Measured("neck_flexion", ("neck", "head"), _atan(ahead, up))

    for side, outward in ("left", 1), ("right", -1):
        shoulder, elbow, wrist, hand = _limb(f"{side}_arm")
        if wanted(elbow, wrist):
            upper, lower = at[elbow] - at[shoulder], at[wrist] - at[elbow]
            left, up, ahead = chest.resolve(upper)
            # The elevation is shared out by its direction. Projected angles would be undefined
            # for an arm held out level, where so many exercises end.
            raised, plane = _atan(np.hypot(left, ahead), -up), np.arctan2(outward * left, ahead)
            yield Measured(f"{shoulder}_elevation", (shoulder, elbow), raised)
            if raised.max() <= _OVERHEAD:
                yield Measured(f"{shoulder}_flexion", (shoulder, elbow), raised * np.cos(plane))
                yield Measured(f"{shoulder}_abduction", (shoulder, elbow), raised * np.sin(plane))
            yield Measured(f"{elbow}_flexion", (elbow, wrist), between(upper, lower))
            if wanted(hand):
                bend = between(lower, at[hand] - at[wrist])
                yield Measured(f"{wrist}_bend", (wrist, hand), bend)

    for side, outward in ("left", 1), ("right", -1):
        hip, knee, ankle, foot = _limb(f"{side}_leg")
        if wanted(knee, ankle):
            thigh, shank = at[knee] - at[hip], at[ankle] - at[knee]
            left, up, ahead = hips.resolve(thigh)
            spread = _atan(outward * left, np.hypot(up, ahead))
            if np.abs(spread).max() <= _SIDEWAYS:
                # From -90° to 270°, as a deep bend can take the trunk's line past the thigh.
                yield Measured(f"{hip}_flexion", (hip, knee), 90 + _atan(up, ahead))
            yield Measured(f"{hip}_abduction", (hip, knee), spread)
            yield Measured(f"{knee}_flexion", (knee, ankle), _knee(thigh, shank, hips.left))
            if wanted(foot):
                toes = at[foot] - at[ankle]
                lifted = _FOOT_AT_REST - between(-shank, toes)
                yield Measured(f"{ankle}_dorsiflexion", (ankle, foot), lifted)
                yield Measured(f"{foot}_turnout", (foot,), 90 - between(outward * hips.left, toes))


class _Axes(NamedTuple):
    left: np.ndarray
    up: np.ndarray
    ahead: np.ndarray

    @classmethod
    def of(cls, left: np.ndarray, up: np.ndarray) -> "_Axes":
        """Keeps the direction of `left`, and as much of `up` as is square to it."""
        left = _unit(left)
        ahead = _unit(np.cross(left, up))
        return cls(left, np.cross(ahead, left), ahead)

    def resolve(self, vectors: np.ndarray) -> list[np.ndarray]:
        return [np.vecdot(axis, vectors) for axis in self]


def _knee(thigh: np.ndarray, shank: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The angle between thigh and shank, negative in hyperextension.

    In a nearly straight leg, a bend to the side is bow leg or knock knee and is left out. From 30°
    on it can only be flexion of a leg that is turned, so it counts in full.
    """
    thigh, shank = _unit(thigh), _unit(shank)
    whole, bend = between(thigh, shank), np.cross(thigh, shank)
    hinged = np.vecdot(bend, _unit(left - _along(left, thigh)))
    sideways = np.maximum(np.vecdot(bend, bend) - hinged**2, 0) * np.clip(whole / 15 - 1, 0, 1)
    size = _atan(np.sqrt(hinged**2 + sideways), np.vecdot(thigh, shank))
    return np.where((hinged < 0) & (whole < 30), -size, size)


def _limb(part: str) -> tuple[str, ...]:
    return JOINTS[LEVELS * PARTS.index(part) :][:LEVELS]


def _level(points: np.ndarray) -> np.ndarray:
    """z + ix, so that a turn to the left is a product."""
    return points[..., 2] + np.complex64(1j) * points[..., 0]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _along(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return direction * np.vecdot(vectors, direction)[..., None]


def _atan(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(y, x))
