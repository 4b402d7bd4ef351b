"""A frame's fingerprint: two numbers that tell it from every other frame but its copies.

They are ratios of the invariants of the points' covariance, √I₂ / I₁ and ∛I₃ / I₁. So they stay the
same in other units and axes, in a mirror image, and with the points in another order.
"""

import math

import numpy as np

from motiondb.numeric.jit import exact_kernel

TOLERANCE = 4
"""Steps by which a copy's numbers may differ, as they do after a trip through a file."""
ORIGIN = 1e-7
"""A point this near to 0,0,0 is left out, since a trip through a file can make it a gap."""
_STEP = 2e-6


@exact_kernel
def fingerprints(positions: np.ndarray) -> np.ndarray:
    """(frames, 2) int16 of (frames, points, 3), in steps that wrap round. Gaps are left out."""
    prints = np.zeros((len(positions), 2), np.int16)
    for t in range(len(positions)):
        n = x = y = z = xx = yy = zz = xy = xz = yz = 0.0
        for p in range(positions.shape[1]):
            a, b, c = positions[t, p, 0] + 0.0, positions[t, p, 1] + 0.0, positions[t, p, 2] + 0.0
            if abs(a) + abs(b) + abs(c) > ORIGIN:
                n, x, y, z = n + 1, x + a, y + b, z + c
                xx, yy, zz = xx + a * a, yy + b * b, zz + c * c
                xy, xz, yz = xy + a * b, xz + a * c, yz + b * c
        xx, yy, zz = n * xx - x * x, n * yy - y * y, n * zz - z * z
        xy, xz, yz = n * xy - x * y, n * xz - x * z, n * yz - y * z
        first = xx + yy + zz
        second = xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz
        third = xx * yy * zz + 2 * xy * xz * yz - xx * yz * yz - yy * xz * xz - zz * xy * xy
        if n > 3 and first > 0:
            prints[t, 0] = int(math.sqrt(abs(second)) / (first * _STEP))
            prints[t, 1] = int(abs(third) ** (1 / 3) / (first * _STEP))
    return prints
