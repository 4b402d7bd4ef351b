"""Postures as the dynemes see them: two angles for each bone of the canonical body."""

import math

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import interpolate_row

POSTURES = 32
"""A clip's histogram counts this many postures, evenly spread, whatever its length."""


def bones_of(joints: tuple[int, ...]) -> np.ndarray:
    """The bones that end in `joints`, each named by that joint. None ends in the pelvis."""
    return np.array([joint for joint in joints if joint != JOINTS.index("pelvis")], np.int64)


def postures(samples: np.ndarray, joints: tuple[int, ...]) -> np.ndarray:
    """(POSTURES, 2 × bones) float32 radians from a track's samples: each bone's swing and lean.

    The swing turns about the axis from right to left, so it wraps at ±π. With the poles of the
    two angles at the sides, a hanging limb or an upright trunk is far from either.
    """
    bones = bones_of(joints)
    out = np.empty((POSTURES, 2 * len(bones)), np.float32)
    _angles(samples, bones, out)
    return out


@kernel
def _angles(samples: np.ndarray, bones: np.ndarray, out: np.ndarray) -> None:
    pose = np.empty((1, samples.shape[1]), np.float32)
    values = samples.astype(np.float32)
    values[:, :3] = 0  # The pelvis is the origin. Its channels hold its steps.
    for frame in range(len(out)):
        interpolate_row(values, (frame + 0.5) * (len(values) - 1) / len(out), pose, 0)
        for i in range(len(bones)):
            end = bones[i]
            start = end - 1 if end % LEVELS else 0
            x = pose[0, 3 * end] - pose[0, 3 * start]
            y = pose[0, 3 * end + 1] - pose[0, 3 * start + 1]
            z = pose[0, 3 * end + 2] - pose[0, 3 * start + 2]
            if start == 0 and end >= 3 * LEVELS:  # A hip lies on that axis, so its poles are up.
                x, y = y, x
            out[frame, 2 * i] = math.atan2(z, -y)
            out[frame, 2 * i + 1] = math.atan2(x, math.sqrt(y * y + z * z))
