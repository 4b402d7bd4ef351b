"""Bodies posed by anatomical angles."""

import numpy as np
from scipy.spatial.transform import Rotation

from motiondb.body.canonical import JOINTS
from tests.clips import from_joints

SWELL = np.sin(np.linspace(0, np.pi, 61)) ** 2
"""From 0 to 1 and back."""


def puppet(*, fps=30.0, units="m", **angles):
    """A body posed by anatomical angles in degrees, each a number or a curve."""
    frames = max(np.size(value) for value in angles.values())
    asked = set()

    def turn(axis, name, sign=1):
        asked.add(name)
        degrees = np.broadcast_to(sign * np.asarray(angles.get(name, 0.0)), frames)
        return Rotation.from_euler(axis, degrees[:, None], degrees=True)

    lean = turn("x", "trunk_flexion") * turn("z", "trunk_side_bend", -1)
    chest = lean * turn("y", "trunk_rotation")
    at = {"pelvis": np.tile([0, 0.95, 0.0], (frames, 1))}
    at["spine"] = at["pelvis"] + lean.apply([0, 0.25, 0])
    at["neck"] = at["pelvis"] + lean.apply([0, 0.5, 0])
    at["head"] = at["neck"] + (chest * turn("x", "neck_flexion")).apply([0, 0.25, 0])
    for s, out in ("left", 1), ("right", -1):
        upper = chest * turn("x", f"{s}_shoulder_flexion", -1)
        upper = upper * turn("z", f"{s}_shoulder_abduction", out)
        lower = upper * turn("x", f"{s}_elbow_flexion", -1)
        hand = lower * turn("x", f"{s}_wrist_bend", -1)
        at[f"{s}_shoulder"] = at["neck"] + chest.apply([0.18 * out, 0, 0])
        at[f"{s}_elbow"] = at[f"{s}_shoulder"] + upper.apply([0, -0.3, 0])
        at[f"{s}_wrist"] = at[f"{s}_elbow"] + lower.apply([0, -0.26, 0])
        at[f"{s}_hand"] = at[f"{s}_wrist"] + hand.apply([0, -0.08, 0])
        thigh = turn("x", f"{s}_hip_flexion", -1) * turn("z", f"{s}_hip_abduction", out)
        thigh = thigh * turn("y", f"{s}_hip_rotation", out)
        shank = thigh * turn("z", f"{s}_knee_valgus", out) * turn("x", f"{s}_knee_flexion")
        foot = shank * turn("x", f"{s}_ankle_dorsiflexion", -1)
        at[f"{s}_hip"] = at["pelvis"] + [0.09 * out, 0, 0]
        at[f"{s}_knee"] = at[f"{s}_hip"] + thigh.apply([0, -0.44, 0])
        at[f"{s}_ankle"] = at[f"{s}_knee"] + shank.apply([0, -0.42, 0])
        at[f"{s}_foot"] = at[f"{s}_ankle"] + foot.apply([0, -0.0513, 0.141])
    assert set(angles) <= asked
    joints = np.stack([at[name] for name in JOINTS], axis=1)
    return from_joints(joints, fps=fps, units=units, up="y")


def gait(cycles, *, left_knee=60, **given):
    """A walk on the spot, at these phases of its stride."""
    left, right = 2 * np.pi * cycles, 2 * np.pi * (cycles + 0.5)
    return puppet(
        left_hip_flexion=10 + 20 * np.cos(left),
        right_hip_flexion=10 + 20 * np.cos(right),
        left_knee_flexion=left_knee * (0.5 - 0.5 * np.sin(left)),
        right_knee_flexion=60 * (0.5 - 0.5 * np.sin(right)),
        **given,
    )
