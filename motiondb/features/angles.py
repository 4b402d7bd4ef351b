"""Postures as the dynemes see them: two angles for each bone of the canonical body."""

import math

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, Body
from motiondb.features.frame import body_frame
from motiondb.numeric.jit import kernel

POSTURES = 32
"""A clip's histogram counts this many frames, evenly spread, whatever its length."""


def thinned(body: Body) -> Body:
    """The POSTURES frames that stand for a clip. A shorter clip repeats some."""
    frames = len(body.joints)
    picked = np.arange(frames, 2 * POSTURES * frames, 2 * frames) // (2 * POSTURES)
    return Body(body.joints.take(picked, axis=0), body.parts, body.fps * POSTURES / frames)


def bones_of(joints: tuple[int, ...]) -> np.ndarray:
    """The bones that end in `joints`, each named by that joint. None ends in the pelvis."""
    return np.array([joint for joint in joints if joint != JOINTS.index("pelvis")], np.int64)


def bone_starts(bones: np.ndarray) -> np.ndarray:
    """The joint at which each bone starts, in the body frame's standard skeleton."""
    return np.where(bones % LEVELS, bones - 1, 0)


def postures(body: Body, bones: np.ndarray) -> np.ndarray:
    """(frames, 2 × bones) float32 radians: each bone's swing and its lean to the side.

    The swing turns about the axis from right to left, so it wraps at ±π. With the poles of the
    two angles at the sides, a hanging limb or an upright trunk is far from either.
    """
    out = np.empty((len(body.joints), 2 * len(bones)), np.float32)
    _angles(body_frame(body)[0], bones, out)
    return out


@kernel
def _angles(poses: np.ndarray, bones: np.ndarray, out: np.ndarray) -> None:
    for frame in range(len(poses)):
        for i in range(len(bones)):
            end = bones[i]
            start = end - 1 if end % LEVELS else 0
            x = poses[frame, end, 0] - poses[frame, start, 0]
            y = poses[frame, end, 1] - poses[frame, start, 1]
            z = poses[frame, end, 2] - poses[frame, start, 2]
            if start == 0 and end >= 3 * LEVELS:  # A hip lies on that axis, so its poles are up.
                x, y = y, x
            out[frame, 2 * i] = math.atan2(z, -y)
            out[frame, 2 * i + 1] = math.atan2(x, math.sqrt(y * y + z * z))
