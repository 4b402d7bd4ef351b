"""Finding the query itself, to the frame, on tracks that are coarser than frames.

At the right frame, the query's frames average to a track's samples but for rounding. A cut has
its heading smoothed otherwise than the take had, so each sample may be turned to fit.
"""

import math

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS
from motiondb.body.selection import part_bits
from motiondb.features.frame import body_frame
from motiondb.features.track import CODE
from motiondb.find.excerpts import Excerpts
from motiondb.numeric.jit import kernel

_TOLERANCE = (0.45 / CODE) ** 2
"""Of the mean square difference. Rounding alone gives 0.29 codes, squared."""
_SLACK = 3
"""Samples' worth of tolerance that the first sample may use."""
_PATIENCE = 8
"""Samples without a copy, for each candidate, after which the less promising are passed over."""
_TRAVEL_SLACK, _TRAVEL_SHARE = 0.1, 0.3


def locate(excerpts: Excerpts, parts: np.ndarray, expected: int) -> tuple[np.ndarray, np.ndarray]:
    """The frames of each candidate's body that are a copy of the query, (n, 2), and their error.

    The error is ∞ where there is no copy. `parts` has the clips' bit masks: all parts that a clip
    shares with the query must agree. A body at rest is a copy at many frames, so the first
    candidate starts at `expected` if it can, and then has the least error of all.
    """
    found, errors = np.zeros((len(parts), 2), np.int64), np.full(len(parts), np.inf)
    order = excerpts.distances.argsort()
    order = np.append(0, order[order > 0])
    extents, clips = excerpts.extents, np.full((len(parts), 7), -1.0)
    clips[:, 0], clips[:, 1:3] = excerpts.origins, excerpts.limits
    clips[:, 3], clips[0, 6] = extents["frames"] / extents["samples"], expected
    for number, way in enumerate(excerpts.ways):
        clips[:, 4], clips[:, 5] = extents["fps"] / way.body.fps, parts & part_bits(way.body.parts)
        poses, path = body_frame(way.body)
        poses = poses.reshape(len(poses), -1)
        poses[:, :3] = path[:, :3]
        sums = np.zeros((len(poses) + 1, poses.shape[1]))
        own = order[excerpts.way[order] == number]
        _locate(poses, sums, excerpts.decoded, clips, own, found, errors)
    return found, errors


@kernel
def _locate(
    poses: np.ndarray,
    sums: np.ndarray,
    decoded: np.ndarray,
    clips: np.ndarray,
    order: np.ndarray,
    found: np.ndarray,
    errors: np.ndarray,
) -> None:
    """A clip is (origin, low, high, frames a sample, rate over the query's, parts, expected)."""
    for frame in range(len(poses)):
        for c in range(poses.shape[1]):
            sums[frame + 1, c] = sums[frame, c] + poses[frame, c]
    missed = 0
    for tried in range(len(order)):
        if missed > _PATIENCE * len(order) and tried > 2:
            break
        n = order[tried]
        origin, low, high = int(clips[n, 0]), int(clips[n, 1]), int(clips[n, 2])
        width, ratio, parts = clips[n, 3], clips[n, 4], int(clips[n, 5])
        frames, least = int(len(poses) * ratio + 0.5), _TOLERANCE
        for start in range(int(low * width), int(high * width + 1e-6) - frames + 1):
            first, stop = math.ceil(start / width - 1e-9), int((start + frames) / width + 1e-9)
            first = max(first, low)
            begin, step, total = (first * width - start) / ratio, width / ratio, 0.0
            for i in range(stop - first):
                left = (i + _SLACK) * _TOLERANCE - total
                total += _error(
                    sums, begin + i * step, step, decoded, origin + first + i, parts, left
                )
                if total == math.inf:
                    break
            if start == clips[n, 6] and total < _TOLERANCE * (stop - first):
                total = -1.0
            if total < least * (stop - first) and stop > first:
                # The same steps taken on the spot are no copy.
                apart = travel = 0.0
                for c in range(3 * (parts & 1)):
                    asked = _mean(sums, begin + (stop - first - 1) * step, step, c)
                    asked -= _mean(sums, begin, step, c)
                    stored = decoded[origin + stop - 1, c] - decoded[origin + first, c]
                    apart, travel = apart + (asked - stored) ** 2, travel + asked**2
                if math.sqrt(apart) < _TRAVEL_SLACK + _TRAVEL_SHARE * math.sqrt(travel):
                    errors[n] = least = total / (stop - first)
                    found[n, 0], found[n, 1] = start, start + frames
        missed = 0 if found[n, 1] else missed + high - low


@kernel
def _mean(sums: np.ndarray, begin: float, width: float, c: int) -> float:
    """Of one of the query's channels, over `width` frames from `begin` on."""
    a, b = min(int(begin), len(sums) - 2), min(int(begin + width), len(sums) - 2)
    low = sums[a, c] + (begin - a) * (sums[a + 1, c] - sums[a, c])
    return (sums[b, c] + (begin + width - b) * (sums[b + 1, c] - sums[b, c]) - low) / width


@kernel
def _error(
    sums: np.ndarray,
    begin: float,
    width: float,
    decoded: np.ndarray,
    sample: int,
    parts: int,
    allowed: float,
) -> float:
    """The mean square difference between a sample and the query's frames; past `allowed`, ∞."""
    total = along = across = squares = 0.0
    count = 0
    for joint in range(len(JOINTS) - 1, 0, -1):
        if parts >> joint // LEVELS & 1:
            total += (
                _mean(sums, begin, width, 3 * joint + 1) - decoded[sample, 3 * joint + 1]
            ) ** 2
            if total > 3 * len(JOINTS) * allowed:
                return math.inf
    for joint in range(1, len(JOINTS)):
        if parts >> joint // LEVELS & 1:
            x, z = _mean(sums, begin, width, 3 * joint), _mean(sums, begin, width, 3 * joint + 2)
            u, w = decoded[sample, 3 * joint] + 0.0, decoded[sample, 3 * joint + 2] + 0.0
            along, across = along + x * u + z * w, across + x * w - z * u
            squares, count = squares + x * x + z * z + u * u + w * w, count + 3
    total = (total + squares - 2 * math.sqrt(along * along + across * across)) / count
    return total if total <= allowed else math.inf
