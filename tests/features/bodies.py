"""Bodies whose bones swing smoothly at random, and ways to alter them."""

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, MIRROR, PARENTS, PARTS, Body
from motiondb.body.selection import select
from motiondb.features.descriptor import describe
from motiondb.features.dtw import distances
from motiondb.features.frame import body_track

_ARM = [(0.2, 0, 0), (0.05, -0.3, 0), (0, -0.25, 0.05), (0, -0.1, 0)]
_LEG = [(0.1, 0, 0), (0, -0.45, 0), (0, -0.45, 0), (0, -0.05, 0.15)]
_FLIP = np.array([-1, 1, 1])
_TORSO = [(0, 1, 0), (0, 0.25, 0), (0, 0.25, 0), (0, 0.2, 0)]
REST = np.vstack([_TORSO, _ARM, _ARM * _FLIP, _LEG, _LEG * _FLIP])
_RIGID = [JOINTS.index(f"{s}_{j}") for s in ("left", "right") for j in ("shoulder", "hip")]


def swinging(seed, *, seconds=2.0, fps=30, amplitude=1.0, hertz=0.7, pace=1.0):
    """(frames, 20, 3) bones. `pace` is the power of time that the movement follows."""
    random = np.random.default_rng(seed)
    time = np.linspace(0, 1, round(seconds * fps) + 1)[:, None, None] ** pace * seconds
    waves = np.sin(2 * np.pi * (hertz * time + random.random((20, 3))))
    swing = 0.5 * amplitude * random.normal(size=(20, 3)) * waves
    swing[:, _RIGID] = 0
    swing[:, :3] *= 0.2
    return REST + swing * np.linalg.norm(REST, axis=1, keepdims=True)


def joints_of(bones):
    joints = bones.copy()
    for joint, parent in enumerate(PARENTS[1:], start=1):
        joints[:, joint] += joints[:, parent]
    return joints


def body_of(joints, *, fps=30, parts=PARTS):
    """With NaN for all that `parts` lack, as a source without those joints would give."""
    kept = {joint for joint in range(20) if PARTS[joint // LEVELS] in parts}
    if any("leg" in part for part in parts):
        kept |= {0, 12, 16}
    if any("arm" in part for part in parts):
        kept |= {2, 4, 8}
    shown = np.isin(range(20), list(kept))[:, None]
    return Body(np.where(shown, joints, np.nan).astype("f4", order="C"), tuple(parts), fps)


def descriptor_of(body):
    return describe(body_track(body), body.fps)


def described(bones, **options):
    return descriptor_of(body_of(joints_of(bones), **options))


def mirrored(joints):
    return joints[:, MIRROR] * _FLIP


def distance(a, b, part=None):
    return float(distances(a, b[None], select(part))[0][0])
