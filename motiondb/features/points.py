"""Weighted-SVD feature points: where the trees place each joint's movement."""

import math

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARTS
from motiondb.body.selection import part_bits
from motiondb.numeric.jit import kernel

COMPONENTS = 6
PART_WIDTH = LEVELS * COMPONENTS
SCALE = 30_000
"""Feature points are fixed-point numbers, so that no rounding can open a gap between groups."""


def feature_points(track: np.ndarray, parts: tuple[str, ...] = PARTS) -> np.ndarray:
    """(5, 24) int16: for each part, the six distinct entries of Σ wᵢ vᵢvᵢᵀ for each of its joints.

    vᵢ are the right singular vectors of the joint's (frames, 3) matrix in a `body_track`,
    and wᵢ = σᵢ / Σσ. The paper's Σ wᵢ vᵢ depends on the vectors' arbitrary signs; this does not.
    A joint is taken relative to the one a level above, so that each level tells something new.
    Other parts than `parts` are 0.
    """
    return _weighted_svd(track, part_bits(parts)).reshape(len(PARTS), PART_WIDTH)


@kernel
def _weighted_svd(track: np.ndarray, parts: int) -> np.ndarray:
    """Σ wᵢ vᵢvᵢᵀ is √M over its trace, for M = AᵀA. Cayley-Hamilton gives √M without the vᵢ."""
    points = np.zeros((len(JOINTS), COMPONENTS), np.int16)
    for joint in range(1, len(JOINTS)):  # The pelvis is the origin.
        if not parts >> joint // LEVELS & 1:
            continue
        xx = yy = zz = xy = xz = yz = 0.0
        at, relative = 3 * joint, joint > 1 and joint % LEVELS > 0
        for frame in range(len(track)):
            now = track[frame]
            x, y, z = np.float64(now[at]), np.float64(now[at + 1]), np.float64(now[at + 2])
            if relative:
                x, y, z = x - now[at - 3], y - now[at - 2], z - now[at - 1]
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        trace = xx + yy + zz
        if not trace > 1e-9 * len(track):
            continue
        # The ridge keeps a joint that holds still, whose M has rank 1, clear of a division by 0.
        xx, yy, zz = xx / trace + 1e-6, yy / trace + 1e-6, zz / trace + 1e-6
        xy, xz, yz = xy / trace, xz / trace, yz / trace

        mean = (xx + yy + zz) / 3
        a, b, c = xx - mean, yy - mean, zz - mean
        size = math.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-15
        det = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
        cosine = det / (2 * size * size * size)
        angle = math.acos(-1.0 if cosine < -1 else 1.0 if cosine > 1 else cosine) / 3
        s1 = math.sqrt(abs(mean + 2 * size * math.cos(angle)))
        s2 = math.sqrt(abs(mean + 2 * size * math.cos(angle + 2 * math.pi / 3)))
        s3 = math.sqrt(abs(mean + 2 * size * math.cos(angle - 2 * math.pi / 3)))

        first, second, third = s1 + s2 + s3, s1 * s2 + s1 * s3 + s2 * s3, s1 * s2 * s3
        linear, constant = first * first - second, first * third
        scale = SCALE / (first * (first * second - third))
        points[joint, 0] = scale * (linear * xx + constant - xx * xx - xy * xy - xz * xz)
        points[joint, 1] = scale * (linear * yy + constant - xy * xy - yy * yy - yz * yz)
        points[joint, 2] = scale * (linear * zz + constant - xz * xz - yz * yz - zz * zz)
        points[joint, 3] = scale * (linear * xy - xx * xy - xy * yy - xz * yz)
        points[joint, 4] = scale * (linear * xz - xx * xz - xy * yz - xz * zz)
        points[joint, 5] = scale * (linear * yz - xy * xz - yy * yz - yz * zz)
    return points
