"""What copies are compared on: the bones' directions in the body frame.

They are (frames, WIDTH) float32: every bone's x, then every y, then every z.
"""

import math

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, MIRROR
from motiondb.numeric.jit import kernel

BONES = len(JOINTS)
"""Bone n ends at joint n. Each part's first bone starts at the pelvis, whose own is 0."""
WIDTH = 3 * BONES

_MIRROR = np.add.outer(BONES * np.arange(3), MIRROR).ravel()
_SIGNS = np.repeat(np.array([-1, 1, 1], np.float32), BONES)


@kernel
def directions(track: np.ndarray) -> np.ndarray:
    """Of a `body_track`: unit vectors, or 0 for a bone that is absent or has no length."""
    bones = np.zeros((len(track), WIDTH), np.float32)
    for t in range(len(track)):
        for bone in range(1, BONES):
            joined, square = bone % LEVELS > 0 and bone > 1, 1e-12
            for axis in range(3):
                part = track[t, 3 * bone + axis] - joined * track[t, 3 * bone + axis - 3]
                bones[t, axis * BONES + bone], square = part, square + part * part
            for c in range(bone, WIDTH, BONES):
                bones[t, c] /= math.sqrt(square)
    return bones


def mirrored(bones: np.ndarray) -> np.ndarray:
    return bones.take(_MIRROR, axis=1) * _SIGNS


def by_bone(values: np.ndarray) -> np.ndarray:
    """(..., BONES): the sums over each bone's axes."""
    return values.reshape(*values.shape[:-1], 3, BONES).sum(axis=-2)


@kernel
def without_turn(changes: np.ndarray, bones: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Some `changes` of the `bones`, less what a turn about the vertical explains in each frame.

    Copies differ by such turns: the heading is smoothed, and so changes where a clip is cut.
    """
    out = changes.copy()
    for t in range(len(out)):
        along, length = np.float32(0), np.float32(1e-9)
        for x in range(BONES):
            z = 2 * BONES + x
            along += weights[x] * out[t, x] * bones[t, z] - weights[z] * out[t, z] * bones[t, x]
            length += weights[x] * bones[t, z] ** 2 + weights[z] * bones[t, x] ** 2
        for x in range(BONES):
            out[t, x] -= along / length * bones[t, 2 * BONES + x]
            out[t, 2 * BONES + x] += along / length * bones[t, x]
    return out
