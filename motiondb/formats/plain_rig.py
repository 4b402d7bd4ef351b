"""A plain rig for a motion that has only points, so that it can be written as BVH or GLB."""

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.body.skeleton import Skeleton
from motiondb.formats.kinematics import CHANNELS, forward, zyx
from motiondb.formats.recording import TIP
from motiondb.motion import Motion

_X, _Y, _Z = np.eye(3)  # leftward, up and forward in the T-pose
_FOOT = np.array([0, -0.4, 0.92])


def rigged(motion: Motion) -> Motion:
    """The motion if it has a rig, or else its body on one, in metres with Y up.

    The bones keep their median lengths and point as the body's do. Knees and elbows set the twist
    of thighs and upper arms. The joints have the names that retargeting tools know.
    """
    if motion.skeleton:
        return motion
    body = motion.body
    at = dict(zip(JOINTS, body.joints.astype(np.float64).swapaxes(0, 1), strict=True))
    at = {joint: path for joint, path in at.items() if np.isfinite(path).all()}
    rig = _Builder(at["pelvis" if "pelvis" in at else "neck"])
    hips = chest = -1
    if "pelvis" in at:
        rise = at["neck"] - at["pelvis"] if "neck" in at else _Y
        hips = rig.add("Hips", -1, 0 * _X, _X, at["left_hip"] - at["right_hip"], (_Y, 100 * rise))
    if "neck" in at:
        offset = 0 * _Y
        if hips >= 0:
            path = [at["pelvis"], at.get("spine", (at["pelvis"] + at["neck"]) / 2), at["neck"]]
            chest, offset = rig.chain(("Spine", "Spine1"), hips, offset, path, (_Y, _Y))
        rise = at["neck"] - at.get("spine", at.get("pelvis", at["neck"] - _Y))
        across = at["left_shoulder"] - at["right_shoulder"]
        chest = rig.add("Spine2", chest, offset, _X, across, (_Y, 100 * rise))
        if "head" in at:
            rig.end("Head", *rig.chain(("Neck",), chest, 0 * _Y, [at["neck"], at["head"]], (_Y,)))
    for side, out in (("left", _X), ("right", -_X)):
        for part, parent, kinds, names, directions, bend in (
            ("leg", hips, "hip knee ankle foot", "UpLeg Leg Foot ToeBase", (-_Y, -_Y, _FOOT), -_Z),
            (
                "arm",
                chest,
                "shoulder elbow wrist hand",
                "Arm ForeArm Hand HandMiddle1",
                (out,) * 3,
                _Z,
            ),
        ):
            if parent < 0:
                continue
            path = [at[name] for kind in kinds.split() if (name := f"{side}_{kind}") in at]
            *bones, last = (side.title() + name for name in names.split())
            offset = out * _length(path[0] - at["pelvis" if part == "leg" else "neck"])
            if f"{side}_{part}" in body.parts:
                rig.end(last, *rig.chain(tuple(bones), parent, offset, path, directions, bend))
            else:
                rig.end(bones[0], parent, offset)
    skeleton = rig.skeleton()
    return Motion(
        forward(skeleton),
        points=rig.names,
        fps=motion.fps,
        name=motion.name,
        units="m",
        up="+y",
        skeleton=skeleton,
    )


class _Builder:
    def __init__(self, root: np.ndarray) -> None:
        self.names: list[str] = []
        self._parents: list[int] = []
        self._offsets: list[np.ndarray] = []
        self._channels: list[tuple[str, ...]] = []
        self._values = list(root.T)
        self._turns = {-1: np.tile(np.eye(3), (len(root), 1, 1))}  # in the world

    def add(
        self,
        name: str,
        parent: int,
        offset: np.ndarray,
        rest: np.ndarray,
        aim: np.ndarray,
        twist: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> int:
        """A joint that turns `rest` to `aim`, and as far as it can `twist[0]` to `twist[1]`.

        The shorter `twist[1]` is, the more the joint takes the shortest turn from its parent.
        """
        above = self._turns[parent]
        start = above @ (rest := _unit(rest))
        aim = _unit(aim + 1e-9 * start)
        side = twist[0] if twist else _X if rest[0] == 0 else _Z
        # The shortest turn is two reflections. The first leaves `side`, at right angles, alone.
        half, own = _unit(start + aim), above @ side
        toward = own - 2 * half * (own * half).sum(axis=1, keepdims=True)
        if twist:
            toward = twist[1] + 0.25 * toward
        turn = _frame(aim, toward) @ _frame(rest, side).T
        self._turns[len(self.names)] = turn
        self._values += zyx(above.swapaxes(1, 2) @ turn)
        return self._append(name, parent, offset, CHANNELS[:3] * (parent < 0) + CHANNELS[:2:-1])

    def chain(
        self,
        names: tuple[str, ...],
        parent: int,
        offset: np.ndarray,
        path: list[np.ndarray],
        directions: tuple[np.ndarray, ...],
        bend: np.ndarray | None = None,
    ) -> tuple[int, np.ndarray]:
        """Bones along `path`, of which the second bends towards `bend`. Gives where they end."""
        bones = np.diff(path, axis=0)
        for name, rest, bone in zip(names, directions, bones, strict=True):
            hinge = None
            if bend is not None and name == names[0]:
                hinge = np.cross(rest, bend), np.cross(_unit(bones[0]), _unit(bones[1]))
            parent = self.add(name, parent, offset, rest, bone, hinge)
            offset = _unit(rest) * _length(bone)
        return parent, offset

    def end(self, name: str, parent: int, offset: np.ndarray) -> None:
        """A last joint, with the tip that gives its bone a length."""
        self._values += [np.zeros(len(self._values[0]))] * 3
        joint = self._append(name, parent, offset, CHANNELS[:2:-1])
        self._append(name + TIP, joint, offset / 2, ())

    def _append(self, name: str, parent: int, offset: np.ndarray, channels: tuple[str, ...]) -> int:
        self.names.append(name)
        self._parents.append(parent)
        self._offsets.append(offset + 0.0)
        self._channels.append(channels)
        return len(self.names) - 1

    def skeleton(self) -> Skeleton:
        values = np.stack(self._values, axis=1).round(6)
        offsets = np.round(self._offsets, 6)
        return Skeleton(tuple(self._parents), offsets, tuple(self._channels), values)


def _frame(first: np.ndarray, toward: np.ndarray) -> np.ndarray:
    """Orthonormal columns, of which the second lies as near `toward` as it can."""
    third = _unit(np.cross(first, toward))
    return np.stack([first, np.cross(third, first), third], axis=-1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300)


def _length(bone: np.ndarray) -> float:
    return float(np.median(np.linalg.norm(bone, axis=1)))
