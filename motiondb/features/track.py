"""The track: a whole take in the body frame at a low rate, from which any range can be described.

A track's samples are averages over equal spans that tile the take. They have the descriptor's
channels, but the pelvis's hold each sample's step, not the path so far. The outline is coarser
still: the few channels that say most about each part, at half the rate.
"""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, Body
from motiondb.body.selection import Selection
from motiondb.features.descriptor import CHANNELS, TURN, describe_tracks
from motiondb.features.frame import body_frame
from motiondb.numeric.arrays import aligned
from motiondb.numeric.jit import kernel

RATE = 10
"""Samples a second, as nearly as a whole number of them fits the take."""
CODE = 85
"""Codes to a leg length or a radian. A raised hand is 1.48 leg lengths above the pelvis."""
SPAN = 2
"""Samples that one row of the outline averages."""

_STEP_GAIN, _SPEED_GAIN, _SLOWEST = 3, 30.0, 0.15
_VECTOR = 64


def _channels(joints: Iterable[str], axes: str) -> list[int]:
    return [3 * JOINTS.index(joint) + "xyz".index(axis) for joint in joints for axis in axes]


_ENDS = "left_wrist", "right_wrist", "left_ankle", "right_ankle"
_SOURCES = np.array(
    [
        *_channels(("left_elbow", "right_elbow", *_ENDS), "xyz"),
        *_channels(("head", "left_knee", "right_knee"), "xz"),
        *_channels(["pelvis"], "xyz"),
        TURN,
        *_channels(_ENDS, "x"),
    ]
)
"""The track's channel behind each of the outline's: places, the pelvis's steps, then speeds."""
OUTLINE_WIDTH = len(_SOURCES)
SPEEDS = OUTLINE_WIDTH - len(_ENDS)
PLACES = SPEEDS - 4
"""The outline's speeds start at SPEEDS. A single pose has only the first PLACES channels."""
_STANDS_FOR = np.array([0, 3, 3, 3, 5, 5, 6, 6, 9, 9, 10, 10, 13, 13, 14, 14, 17, 17, 18, 18])
"""The joint that the outline has in place of each joint."""


class Track(NamedTuple):
    samples: np.ndarray
    """(n, CHANNELS) int8."""
    outline: np.ndarray
    """(⌈n / SPAN⌉, OUTLINE_WIDTH) int8."""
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
        _sample(poses.reshape(frames, -1), path, np.empty(_VECTOR, np.float32), samples)
        return cls(samples, outline(samples, SPAN), body.start, frames, float(body.fps))


def outline(samples: np.ndarray, span: int) -> np.ndarray:
    """(⌈n / span⌉, OUTLINE_WIDTH) int8, each row the average of `span` of the n samples."""
    rows = np.empty((-(-len(samples) // span), OUTLINE_WIDTH), np.int8)
    _outline(samples, span, np.empty(OUTLINE_WIDTH, np.float32), rows)
    return rows


@lru_cache(maxsize=64)
def outline_weights(selection: Selection, *, moving: bool) -> np.ndarray:
    """(OUTLINE_WIDTH,) float32 that turn codes into leg lengths a part, or 0. Not to be changed."""
    chosen = np.isin(_SOURCES // 3 % len(JOINTS), _STANDS_FOR[selection.mask])
    chosen[PLACES:] &= moving
    return (chosen / (CODE * math.sqrt(len(selection.parts)))).astype(np.float32)


def decode(samples: np.ndarray) -> np.ndarray:
    """(n, 64) float32: the channels in leg lengths and radians, the pelvis's as its path."""
    decoded = aligned((len(samples), _VECTOR))
    _decode(samples, decoded)
    return decoded


def describe_windows(decoded: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """(n, WIDTH) uint8 descriptors of (n, 2) int64 ranges [start, stop) of decoded samples."""
    return describe_tracks(decoded, RATE, ranges)


@kernel
def _sample(poses: np.ndarray, path: np.ndarray, means: np.ndarray, samples: np.ndarray) -> None:
    frames = len(poses)
    width = frames / len(samples)
    for sample in range(len(samples)):
        low, high = sample * width, (sample + 1) * width
        for c in range(_VECTOR):
            means[c] = 0
        frame = int(low)
        while frame < high and frame < frames:
            inside = (high if high < frame + 1 else frame + 1) - (low if low > frame else frame)
            weight = np.float32(inside / width)
            for c in range(3, TURN):
                means[c] += weight * poses[frame, c]
            frame += 1
        for c in range(3, TURN):
            # Scaled here, as LLVM rounds straight from memory with a load that crashes without AVX.
            samples[sample, c] = np.rint(means[c] * np.float32(CODE))

    # Each step makes up for the rounding of those before it.
    for k in range(4):
        reached = 0.0
        for sample in range(len(samples)):
            middle = (sample + 0.5) * width - 0.5
            before = int(middle)
            after = before + (before + 1 < frames)
            now = CODE * (path[before, k] + (middle - before) * (path[after, k] - path[before, k]))
            step = np.rint(now - reached)
            reached += step
            code = -127.0 if step < -127 else step if step < 127 else 127.0
            samples[sample, k if k < 3 else TURN] = code


@kernel
def _outline(samples: np.ndarray, span: int, total: np.ndarray, rows: np.ndarray) -> None:
    last = len(samples) - 1
    for row in range(len(rows)):
        for i in range(OUTLINE_WIDTH):
            total[i] = 0
        for each in range(row * span, (row + 1) * span):
            now = np.uint64(each if each < last else last)
            moved = np.uint64(1 if now < 1 <= last else now)  # The first sample has no step.
            before = np.uint64(moved - np.uint64(moved > 0))
            for i in range(PLACES):
                total[i] += samples[now, np.uint64(_SOURCES[i])]
            for i in range(PLACES, SPEEDS):
                total[i] += np.float32(_STEP_GAIN) * samples[moved, np.uint64(_SOURCES[i])]
            for i in range(SPEEDS, OUTLINE_WIDTH):
                square = np.float32(0)
                for axis in range(3):
                    c = np.uint64(_SOURCES[i] + axis)
                    square += np.float32(samples[moved, c] - samples[before, c]) ** 2
                speed = math.sqrt(square) * np.float32(RATE / CODE) + np.float32(_SLOWEST)
                total[i] += np.float32(_SPEED_GAIN) * math.sqrt(speed)
        for i in range(OUTLINE_WIDTH):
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
        for c in range(CHANNELS, _VECTOR):
            decoded[sample, c] = 0
        x, y, z = x + samples[sample, 0], y + samples[sample, 1], z + samples[sample, 2]
        turn += samples[sample, TURN]
        decoded[sample, 0], decoded[sample, 1], decoded[sample, 2] = x / CODE, y / CODE, z / CODE
        decoded[sample, TURN] = turn / CODE
