"""Finding the query itself, to the frame, on tracks that are coarser than frames.

At the right frame, the query's frames average to a track's samples but for rounding. A cut has
its heading smoothed otherwise near its ends, so joints are compared by height and by reach.
"""

import math

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, Body
from motiondb.body.selection import part_bits
from motiondb.features.frame import body_frame
from motiondb.features.track import CODE
from motiondb.jit import kernel
from motiondb.query.excerpts import Excerpts

_TOLERANCE = 0.45 / CODE
"""Of the RMS difference. Rounding alone gives 0.29 codes."""
_SLACK = 2.0
"""Samples' worth of tolerance to start with."""


def locate(excerpts: Excerpts, which: np.ndarray, body: Body, parts: np.ndarray) -> np.ndarray:
    """(len(which), 2): the frames of each excerpt's body that are a copy of `body`, or 0 to 0.

    `parts` has the bit masks of those excerpts' clips. All parts that both have must agree.
    """
    poses = body_frame(body)[0].reshape(len(body.joints), -1)
    sums = np.zeros((len(poses) + 1, poses.shape[1]))
    np.cumsum(poses, axis=0, out=sums[1:])
    extents = excerpts.extents[which]
    clips = np.column_stack(
        [
            excerpts.origins[which],
            excerpts.low[which],
            excerpts.high[which],
            extents["frames"] / extents["samples"],
            extents["fps"] / body.fps,
            parts & part_bits(body.parts),
        ]
    )
    found = np.zeros((len(which), 2), np.int64)
    _locate(sums, excerpts.decoded, clips, found)
    return found


@kernel
def _locate(sums: np.ndarray, decoded: np.ndarray, clips: np.ndarray, found: np.ndarray) -> None:
    for n in range(len(clips)):
        origin, low, high = int(clips[n, 0]), int(clips[n, 1]), int(clips[n, 2])
        width, ratio, parts = clips[n, 3], clips[n, 4], int(clips[n, 5])
        frames = int((len(sums) - 1) * ratio + 0.5)
        least = math.inf
        for start in range(int(low * width), int(high * width + 1e-6) - frames + 1):
            first, stop = math.ceil(start / width - 1e-9), int((start + frames) / width + 1e-9)
            total = 0.0
            for sample in range(first, stop):
                begin = (sample * width - start) / ratio
                allowed = (sample - first + _SLACK) * _TOLERANCE**2 - total
                total += _error(
                    sums, begin, width / ratio, decoded[origin + sample], parts, allowed
                )
                if total > (sample - first + _SLACK) * _TOLERANCE**2:
                    total = math.inf
                    break
            if stop > first and total / (stop - first) < min(least, _TOLERANCE**2):
                least, found[n, 0], found[n, 1] = total / (stop - first), start, start + frames


@kernel
def _error(
    sums: np.ndarray, begin: float, width: float, sample: np.ndarray, parts: int, allowed: float
) -> float:
    """The mean square difference from the query's average over a span; early, once past `allowed`."""
    last = len(sums) - 2
    a, b = min(int(begin), last), min(int(begin + width), last)
    past_a, past_b = begin - a, begin + width - b
    count = (
        2
        * LEVELS
        * ((parts & 1) + (parts >> 1 & 1) + (parts >> 2 & 1) + (parts >> 3 & 1) + (parts >> 4))
    )
    total = 0.0
    for joint in range(len(JOINTS) - 1, 0, -1):
        if not parts >> joint // LEVELS & 1:
            continue
        reach = height = 0.0
        for c in range(3 * joint, 3 * joint + 3):
            high = sums[b, c] + past_b * (sums[b + 1, c] - sums[b, c])
            mean = (high - sums[a, c] - past_a * (sums[a + 1, c] - sums[a, c])) / width
            if c == 3 * joint + 1:
                height = mean - sample[c]
            else:
                reach += mean * mean
        reach = math.sqrt(reach) - math.sqrt(sample[3 * joint] ** 2 + sample[3 * joint + 2] ** 2)
        total += (height * height + reach * reach) / count
        if total > allowed:
            break
    return total
