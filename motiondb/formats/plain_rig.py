"""A plain rig for a motion that has only points, so that it can be written as BVH or GLB."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, Body
from motiondb.body.skeleton import Skeleton, lengths, unit_vectors
from motiondb.formats.kinematics import POSITION, ZYX, forward, zyx
from motiondb.formats.recording import TIP
from motiondb.motion import Motion

_X, _Y, _Z = np.eye(3)  # leftward, up and forward in the T-pose
_FOOT = np.array([0, -0.4, 0.92])
_LIMBS = {
    "leg": {"hip": "UpLeg", "knee": "Leg", "ankle": "Foot", "foot": "ToeBase"},
    "arm": {"shoulder": "Arm", "elbow": "ForeArm", "wrist": "Hand", "hand": "HandMiddle1"},
}


class _Joint(NamedTuple):
    name: str
    parent: str
    offset: np.ndarray
    aim: tuple[np.ndarray, np.ndarray] | None = None
    """A direction in the T-pose, and where it points on each frame."""
    twist: tuple[np.ndarray, np.ndarray] | None = None
    """A second such pair, which sets the turn about the first. The shorter, the less it counts."""


def rigged(motion: Motion) -> Motion:
    """The motion if it has a rig, or else its body on one, in metres with Y up.

    The bones keep their median lengths and point as the body's do. Knees and elbows set the twist
    of thighs and upper arms. The joints have the names that retargeting tools know.
    """
    if motion.skeleton:
        return motion
    paths = zip(JOINTS, motion.body.joints.astype(np.float64).swapaxes(0, 1), strict=True)
    at = {joint: path for joint, path in paths if np.isfinite(path).all()}
    joints, root = list(_joints(at, motion.body)), at["pelvis" if "pelvis" in at else "neck"]
    values, turns = list(root.T), {"": np.tile(np.eye(3), (len(root), 1, 1))}  # in the world
    for joint in joints:
        turns[joint.name] = _turn(joint, above := turns[joint.parent])
        if not joint.name.endswith(TIP):
            values += zyx(above.swapaxes(1, 2) @ turns[joint.name])
    names = [joint.name for joint in joints]
    skeleton = Skeleton(
        (-1, *(names.index(joint.parent) for joint in joints[1:])),
        np.round([joint.offset for joint in joints], 6) + 0.0,
        (POSITION + ZYX, *(() if name.endswith(TIP) else ZYX for name in names[1:])),
        np.stack(values, axis=1).round(6),
    )
    options: dict = {"fps": motion.fps, "name": motion.name, "units": "m", "up": "+y"}
    return Motion(forward(skeleton), points=names, skeleton=skeleton, **options)


def _joints(at: dict[str, np.ndarray], body: Body) -> Iterator[_Joint]:
    """The rig for a body whose joints are `at` these places, parents first."""
    chest = _Joint("Spine2", "", 0 * _Y)
    if "pelvis" in at:
        rise = at["neck"] - at["pelvis"] if "neck" in at else _Y
        yield _Joint("Hips", "", 0 * _Y, (_X, at["left_hip"] - at["right_hip"]), (_Y, 100 * rise))
    if "pelvis" in at and "neck" in at:
        path = [at["pelvis"], at.get("spine", (at["pelvis"] + at["neck"]) / 2), at["neck"]]
        *spine, chest, _ = _chain("Hips", 0 * _Y, ["Spine", "Spine1", "Spine2"], path, [_Y, _Y])
        yield from spine
    if "neck" in at:
        rise = at["neck"] - at.get("spine", at.get("pelvis", at["neck"] - _Y))
        across = at["left_shoulder"] - at["right_shoulder"]
        yield chest._replace(aim=(_X, across), twist=(_Y, 100 * rise))
    if "neck" in at and "head" in at:
        yield from _chain("Spine2", 0 * _Y, ["Neck", "Head"], [at["neck"], at["head"]], [_Y])
    for side, out in (("left", _X), ("right", -_X)):
        for part, base, parent, rests, bend in (
            ("leg", "pelvis", "Hips", [-_Y, -_Y, _FOOT], -_Z),
            ("arm", "neck", "Spine2", [out] * 3, _Z),
        ):
            if base in at:
                kinds = list(_LIMBS[part])[: 4 if f"{side}_{part}" in body.parts else 1]
                path = [at[f"{side}_{kind}"] for kind in kinds]
                names = [side.title() + _LIMBS[part][kind] for kind in kinds]
                offset = out * np.median(lengths(path[0] - at[base]))
                yield from _chain(parent, offset, names, path, rests, bend)


def _chain(
    parent: str,
    offset: np.ndarray,
    names: Sequence[str],
    path: Sequence[np.ndarray],
    rests: Sequence[np.ndarray],
    bend: np.ndarray | None = None,
) -> Iterator[_Joint]:
    """A joint at each place on `path`, and a tip. The second bone bends towards `bend`."""
    bones = np.diff(path, axis=0)
    for name, rest, bone in zip(names, rests, bones, strict=False):
        hinge = None
        if bend is not None and name == names[0]:
            hinge = np.cross(rest, bend), np.cross(*unit_vectors(bones[:2]))
        yield _Joint(name, parent, offset, (unit_vectors(rest), bone), hinge)
        parent, offset = name, unit_vectors(rest) * np.median(lengths(bone))
    yield _Joint(names[-1], parent, offset)
    yield _Joint(names[-1] + TIP, names[-1], offset / 2)


def _turn(joint: _Joint, above: np.ndarray) -> np.ndarray:
    """The joint's orientation, given its parent's. Without a twist it is the shortest turn away."""
    if not joint.aim:
        return above
    rest, start = joint.aim[0], above @ joint.aim[0]
    aim = unit_vectors(joint.aim[1] + 1e-9 * start)
    side, twist = joint.twist or (_X if rest[0] == 0 else _Z, 0)
    # The shortest turn is two reflections. The first leaves `side`, at right angles, alone.
    half, own = unit_vectors(start + aim), above @ side
    toward = own - 2 * half * (own * half).sum(axis=1, keepdims=True)
    return _frame(aim, twist + 0.25 * toward) @ _frame(rest, side).T


def _frame(first: np.ndarray, toward: np.ndarray) -> np.ndarray:
    """Orthonormal columns, of which the second lies as near `toward` as it can."""
    third = unit_vectors(np.cross(first, toward))
    return np.stack([first, np.cross(third, first), third], axis=-1)
