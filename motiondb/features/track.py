"""The track: a whole take in the body frame at 10 Hz, from which any range can be described.

Its samples are means over equal spans of the take. They have the descriptor's channels, except that
the pelvis's hold each sample's step rather than the path so far. The coarse features keep only the
channels that say most about each part, at half the rate.
"""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, Body
from motiondb.body.selection import Selection
from motiondb.features.descriptor import CHANNELS, PADDED, TURN, describe_ranges
from motiondb.features.frame import body_frame
from motiondb.numeric.arrays import aligned
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import interpolate_row, span_mean

RATE = 10
"""Samples a second, as nearly as a whole number of them fits the take."""
CODE = 85
"""Codes to a leg length or a radian. A raised hand is 1.48 leg lengths above the pelvis."""
SPAN = 2
"""Samples that one row of the coarse features averages."""

_STEP_GAIN, _SPEED_GAIN, _SLOWEST = 3, 30.0, 0.15


def _channels(joints: Iterable[str], axes: str) -> list[int]:
    return [3 * JOINTS.index(joint) + "xyz".index(axis) for joint in joints for axis in axes]


_ENDS = "left_wrist", "right_wrist", "left_ankle", "right_ankle"
SOURCES = np.array(
    [
        *_channels(("left_elbow", "right_elbow", *_ENDS), "xyz"),
        *_channels(("head", "left_knee", "right_knee"), "xz"),
        *_channels(["pelvis"], "xyz"),
        TURN,
        *_channels(_ENDS, "x"),
    ]
)
"""The track's channel behind each coarse feature: positions, the pelvis's steps, then speeds."""
COARSE_WIDTH = len(SOURCES)
SPEEDS = COARSE_WIDTH - len(_ENDS)
POSITIONS = SPEEDS - 4
"""The coarse speeds start at SPEEDS. A single pose has only the first POSITIONS features."""
HEIGHTS = np.flatnonzero(SOURCES[:POSITIONS] % 3 == 1)
"""The coarse features that do not depend on the heading."""
_STANDS_FOR = np.array([0, 3, 3, 3, 5, 5, 6, 6, 9, 9, 10, 10, 13, 13, 14, 14, 17, 17, 18, 18])
"""The joint that stands for each joint in the coarse features."""


class Track(NamedTuple):
    samples: np.ndarray
    """(n, CHANNELS) int8."""
    coarse: np.ndarray
    """(⌈n / SPAN⌉, COARSE_WIDTH) int8."""
    start: int
    frames: int
    """The samples tile this many of the motion's frames, from `start` on."""
    fps: float

    @classmethod
    def of(cls, body: Body) -> "Track":
        return cls.of_poses(body, *body_frame(body))

    @classmethod
    def of_poses(cls, body: Body, poses: np.ndarray, path: np.ndarray) -> "Track":
        frames = len(poses)
        count = max(1, round(frames / body.fps * RATE)) if frames > 1 else 1
        samples = np.empty((count, CHANNELS), np.int8)
        _sample(poses.reshape(frames, -1), path, np.empty((1, PADDED), np.float32), samples)
        return cls(samples, coarse_features(samples, SPAN), body.start, frames, float(body.fps))

    @classmethod
    def blank(cls, frames: int, fps: float) -> "Track":
        """For a stored clip in which no body is found."""
        samples = np.zeros((1, CHANNELS), np.int8)
        return cls(samples, coarse_features(samples, SPAN), 0, frames, fps)


def coarse_features(samples: np.ndarray, span: int) -> np.ndarray:
    """(⌈n / span⌉, COARSE_WIDTH) int8, each row the average of `span` of the n samples."""
    rows = np.empty((-(-len(samples) // span), COARSE_WIDTH), np.int8)
    _coarse_features(samples, span, np.empty(COARSE_WIDTH, np.float32), rows)
    return rows


@lru_cache(maxsize=64)
def coarse_weights(selection: Selection, *, moving: bool) -> np.ndarray:
    """(COARSE_WIDTH,) float32 that turn codes into leg lengths a part, or 0. Not to be changed."""
    chosen = np.isin(SOURCES // 3 % len(JOINTS), _STANDS_FOR[selection.mask])
    chosen[POSITIONS:] &= moving
    return (chosen / (CODE * math.sqrt(len(selection.parts)))).astype(np.float32)


def decode(samples: np.ndarray) -> np.ndarray:
    """(n, 64) float32: the channels in leg lengths and radians, the pelvis's as its path."""
    decoded = aligned((len(samples), PADDED))
    _decode(samples, decoded)
    return decoded


def describe_windows(decoded: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """(n, WIDTH) uint8 descriptors of (n, 2) int64 ranges [start, stop) of decoded samples."""
    return describe_ranges(decoded, RATE, ranges)


@kernel
def _sample(poses: np.ndarray, path: np.ndarray, means: np.ndarray, samples: np.ndarray) -> None:
    frames = len(poses)
    width = frames / len(samples)
    for sample in range(len(samples)):
        span_mean(poses, sample * width, (sample + 1) * width, means, 0)
        for c in range(3, TURN):
            # Scaled here, as LLVM rounds straight from memory with a load that crashes without AVX.
            samples[sample, c] = np.rint(means[0, c] * np.float32(CODE))

    # Each step makes up for the rounding of those before it.
    reached = np.zeros(4)
    for sample in range(len(samples)):
        if frames > 1:
            interpolate_row(path, (sample + 0.5) * width - 0.5, means, 0)
        for k in range(4):
            step = np.rint(CODE * means[0, k] - reached[k]) if frames > 1 else 0.0
            reached[k] += step
            samples[sample, k if k < 3 else TURN] = min(max(step, -127.0), 127.0)


@kernel
def _coarse_features(samples: np.ndarray, span: int, total: np.ndarray, rows: np.ndarray) -> None:
    last = len(samples) - 1
    for row in range(len(rows)):
        for i in range(COARSE_WIDTH):
            total[i] = 0
        for each in range(row * span, (row + 1) * span):
            now = np.uint64(each if each < last else last)
            moved = np.uint64(1 if now < 1 <= last else now)  # The first sample has no step.
            before = np.uint64(moved - np.uint64(moved > 0))
            for i in range(POSITIONS):
                total[i] += samples[now, np.uint64(SOURCES[i])]
            for i in range(POSITIONS, SPEEDS):
                total[i] += np.float32(_STEP_GAIN) * samples[moved, np.uint64(SOURCES[i])]
            for i in range(SPEEDS, COARSE_WIDTH):
                square = np.float32(0)
                for axis in range(3):
                    c = np.uint64(SOURCES[i] + axis)
                    square += np.float32(samples[moved, c] - samples[before, c]) ** 2
                speed = math.sqrt(square) * np.float32(RATE / CODE) + np.float32(_SLOWEST)
                total[i] += np.float32(_SPEED_GAIN) * math.sqrt(speed)
        for i in range(COARSE_WIDTH):
            mean, most = total[i] * np.float32(1 / span), np.float32(127)
            rows[row, i] = np.int32(
                np.rint(-most if mean < -most else mean if mean < most else most)
            )


@kernel
def _decode(samples: np.ndarray, decoded: np.ndarray) -> None:
    x = y = z = turn = 0
    for sample in range(len(samples)):
        for c in range(TURN):
            decoded[sample, c] = samples[sample, c] * np.float32(1 / CODE)
        for c in range(CHANNELS, PADDED):
            decoded[sample, c] = 0
        x, y, z = x + samples[sample, 0], y + samples[sample, 1], z + samples[sample, 2]
        turn += samples[sample, TURN]
        decoded[sample, 0], decoded[sample, 1], decoded[sample, 2] = x / CODE, y / CODE, z / CODE
        decoded[sample, TURN] = turn / CODE
