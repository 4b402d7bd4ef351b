"""The descriptor: all that ranking needs of a clip, in a fixed number of bytes."""

import numpy as np

from motiondb.body.canonical import MIRROR, Body
from motiondb.features.frame import body_frame
from motiondb.jit import kernel

STEPS = 24
CHANNELS = 64
WIDTH = STEPS * CHANNELS


def describe(body: Body) -> np.ndarray:
    """(WIDTH,) uint8."""
    return describe_ranges(body, np.array([[0, len(body.joints)]]))[0]


def describe_ranges(body: Body, ranges: np.ndarray) -> np.ndarray:
    """(n, WIDTH) uint8, for (n, 2) ranges [start, stop) of the body's frames."""
    poses, path = body_frame(body)
    out = np.empty((len(ranges), STEPS, CHANNELS), np.int8)
    _describe(poses.reshape(-1, 60), path, np.array(ranges, np.int64, order="C"), out)
    return out.reshape(-1, WIDTH).view(np.uint8)


def mirror(descriptors: np.ndarray) -> np.ndarray:
    """(n, WIDTH): the descriptors of the mirrored motions."""
    steps = descriptors[:, :WIDTH].view(np.int8).reshape(-1, STEPS, CHANNELS)
    order = [3 * joint + axis for joint in MIRROR for axis in range(3)] + [60, 61, 62, 63]
    signs = np.array([-1, 1, 1] * 21 + [-1], np.int8)
    return np.ascontiguousarray(steps[:, :, order] * signs).reshape(-1, WIDTH).view(np.uint8)


@kernel
def _describe(poses: np.ndarray, path: np.ndarray, ranges: np.ndarray, out: np.ndarray) -> None:
    row = np.empty(CHANNELS, np.float32)
    for n in range(len(ranges)):
        start, stop = ranges[n, 0], ranges[n, 1]
        width = (stop - start) / STEPS
        for t in range(STEPS):
            low, high = start + t * width, start + (t + 1) * width
            for c in range(CHANNELS):
                row[c] = 0
            for f in range(int(low), min(int(high) + 1, stop)):
                weight = np.float32((min(high, f + 1) - max(low, f)) / width)
                for c in range(60):
                    row[c] += weight * poses[f, c]
                for c in range(4):
                    row[60 + c] += weight * width * (path[f, c] - path[max(f - 1, start), c])
            for c in range(CHANNELS):
                out[n, t, c] = np.rint(min(max(90 * row[c], -127), 127))
