"""The track: a whole take in the body frame at 10 Hz, from which any range can be described.

Its samples are means over equal spans of the take. They have a `body_track`'s channels, except that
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
from motiondb.features.frame import CHANNELS, PADDED, PATH, TURN, body_track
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
    start: int
    frames: int
    """The samples tile this many of the motion's frames, from `start` on."""
    fps: float

    @classmethod
    def of(cls, body: Body, channels: np.ndarray | None = None) -> "Track":
        """`channels` is the `body_track`, if the caller has it."""
        frames = len(body.joints)
        count = max(1, round(frames / body.fps * RATE)) if frames > 1 else 1
        samples = _sample(body_track(body) if channels is None else channels, count)
        return cls(samples, body.start, frames, float(body.fps))

    @classmethod
    def blank(cls, frames: int, fps: float) -> "Track":
        """For a stored clip in which no body is found."""
        return cls(np.zeros((1, CHANNELS), np.int8), 0, frames, fps)


@lru_cache(maxsize=64)
def coarse_weights(selection: Selection, *, moving: bool) -> np.ndarray:
    """(COARSE_WIDTH,) float32 that turn codes into leg lengths a part, or 0. Not to be changed."""
    chosen = np.isin(SOURCES // 3 % len(JOINTS), _STANDS_FOR[selection.mask])
    chosen[POSITIONS:] &= moving
    return (chosen / (CODE * math.sqrt(len(selection.parts)))).astype(np.float32)


@kernel
def _sample(channels: np.ndarray, count: int) -> np.ndarray:
    samples, means = np.zeros((count, CHANNELS), np.int8), np.empty((1, PADDED), np.float32)
    width, reached = len(channels) / count, np.zeros(CHANNELS)
    for sample in range(count):
        span_mean(channels, sample * width, (sample + 1) * width, means, 0)
        for c in range(3, TURN):
            # Scaled here, as LLVM rounds straight from memory with a load that crashes without AVX.
            samples[sample, c] = np.rint(means[0, c] * np.float32(CODE))
        if len(channels) > 1:
            interpolate_row(channels, (sample + 0.5) * width - 0.5, means, 0)
            for c in PATH:  # Each step makes up for the rounding of those before it.
                step = np.rint(CODE * means[0, c] - reached[c])
                samples[sample, c], reached[c] = min(max(step, -127.0), 127.0), reached[c] + step
    return samples


@kernel
def decode(samples: np.ndarray) -> np.ndarray:
    """(n, 64) float32, like a `body_track`: in leg lengths and radians, with the path so far."""
    decoded, reached = np.zeros((len(samples), PADDED), np.float32), np.zeros(CHANNELS, np.int64)
    for sample in range(len(samples)):
        for c in range(TURN):
            decoded[sample, c] = samples[sample, c] * np.float32(1 / CODE)
        for c in PATH:
            reached[c] += samples[sample, c]
            decoded[sample, c] = reached[c] / CODE
    return decoded


@kernel
def coarse_features(samples: np.ndarray, span: int) -> np.ndarray:
    """(⌈n / span⌉, COARSE_WIDTH) int8, each row the average of `span` of the n samples."""
    last, total = len(samples) - 1, np.zeros(COARSE_WIDTH, np.float32)
    rows = np.empty((last // span + 1, COARSE_WIDTH), np.int8)
    for row in range(len(rows)):
        for each in range(row * span, (row + 1) * span):
            now = np.uint64(min(each, last))
            moved = np.uint64(min(max(each, 1), last))  # The first sample has no step.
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
            mean = min(max(total[i] * np.float32(1 / span), np.float32(-127)), np.float32(127))
            rows[row, i], total[i] = np.int32(np.rint(mean)), 0
    return rows
