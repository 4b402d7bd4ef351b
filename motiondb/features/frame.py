"""The body frame: a motion as its performer feels it, free of place, heading and size."""

import math

import numpy as np

from motiondb.body.canonical import Body
from motiondb.jit import kernel

HEADING_SECONDS = 0.3
"""The heading is averaged over this long, so that the sway of the hips stays in the pose."""


def body_frame(body: Body) -> tuple[np.ndarray, np.ndarray]:
    """Poses (frames, 20, 3) and the pelvis's path (frames, 4), both float32.

    Poses have the pelvis at the origin, +X to the performer's left, +Y up and +Z ahead. Each part
    is sized by its own length, a leg being 1 long, so no limb depends on another. Absent parts
    are 0. The path is the distance covered so far to the left, upwards and ahead, in the same
    unit, and the angle turned to the left, in radians.
    """
    frames = len(body.joints)
    heading = np.empty((frames, 2))
    poses = np.zeros((frames, 20, 3), np.float32)
    path = np.zeros((frames, 4), np.float32)
    _heading(body.joints, 0.5 * HEADING_SECONDS * body.fps, heading)
    _localise(body.joints, heading, poses, path)
    return poses, path


@kernel
def _heading(joints: np.ndarray, reach: float, out: np.ndarray) -> None:
    """The level unit vector (x, z) to the performer's left, averaged over ±`reach` frames."""
    frames = len(joints)
    left, right = (4, 8) if math.isnan(joints[0, 12, 0]) else (12, 16)
    sums = np.empty((frames + 1, 2))
    sums[0, 0] = sums[0, 1] = 0.0
    for f in range(frames):
        x = joints[f, left, 0] - joints[f, right, 0]
        y = joints[f, left, 1] - joints[f, right, 1]
        z = joints[f, left, 2] - joints[f, right, 2]
        sums[f + 1, 0] = sums[f, 0] + x + 0 * y
        sums[f + 1, 1] = sums[f, 1] + z
    out[0, 0], out[0, 1] = 1.0, 0.0
    for f in range(frames):
        half = min(int(reach + 0.5), f, frames - 1 - f)
        x = sums[f + half + 1, 0] - sums[f - half, 0]
        z = sums[f + half + 1, 1] - sums[f - half, 1]
        length = math.sqrt(x * x + z * z)
        if length > 0:
            out[f, 0], out[f, 1] = x / length, z / length
        elif f:
            out[f, 0], out[f, 1] = out[f - 1, 0], out[f - 1, 1]


@kernel
def _span(joints: np.ndarray, a: int, b: int) -> float:
    """The mean distance between two joints."""
    total = 0.0
    for f in range(len(joints)):
        x = joints[f, a, 0] - joints[f, b, 0]
        y = joints[f, a, 1] - joints[f, b, 1]
        z = joints[f, a, 2] - joints[f, b, 2]
        total += math.sqrt(x * x + y * y + z * z)
    return total / len(joints) + 1e-9


@kernel
def _localise(joints: np.ndarray, heading: np.ndarray, poses: np.ndarray, path: np.ndarray) -> None:
    origin = 2 if math.isnan(joints[0, 0, 0]) else 0
    for part in range(5):
        first = 4 * part
        if math.isnan(joints[0, first + 1, 0]):
            continue
        length = 1.0 if part > 2 else 0.6
        scale = length / (_span(joints, first, first + 1) + _span(joints, first + 1, first + 2))
        stem = (0.12 if part > 2 else 0.6) / _span(joints, origin, first) if part else 0.0
        for f in range(len(joints)):
            c, s = heading[f, 0], heading[f, 1]
            for j in range(first, first + 4):
                x = stem * (joints[f, first, 0] - joints[f, origin, 0])
                y = stem * (joints[f, first, 1] - joints[f, origin, 1])
                z = stem * (joints[f, first, 2] - joints[f, origin, 2])
                x += scale * (joints[f, j, 0] - joints[f, first, 0])
                y += scale * (joints[f, j, 1] - joints[f, first, 1])
                z += scale * (joints[f, j, 2] - joints[f, first, 2])
                poses[f, j, 0], poses[f, j, 1], poses[f, j, 2] = c * x + s * z, y, c * z - s * x
            if part == 0 and f:
                x = scale * (joints[f, 0, 0] - joints[f - 1, 0, 0])
                y = scale * (joints[f, 0, 1] - joints[f - 1, 0, 1])
                z = scale * (joints[f, 0, 2] - joints[f - 1, 0, 2])
                c0, s0 = heading[f - 1, 0], heading[f - 1, 1]
                path[f, 0] = path[f - 1, 0] + c * x + s * z
                path[f, 1] = path[f - 1, 1] + y
                path[f, 2] = path[f - 1, 2] + c * z - s * x
                path[f, 3] = path[f - 1, 3] + math.atan2(s0 * c - c0 * s, c0 * c + s0 * s)
