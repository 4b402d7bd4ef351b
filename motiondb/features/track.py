"""The track: a whole take in the body frame at a low rate, from which any range can be described.

A track's samples are averages over equal spans that tile the take. They have the descriptor's
channels, but the pelvis's hold each sample's step, not the path so far. The outline is coarser
still: the few channels that say most about each part, at half the rate.
"""

import math
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARTS, Body
from motiondb.features import descriptor
from motiondb.features.descriptor import CHANNELS, TURN
from motiondb.features.frame import body_frame
from motiondb.jit import kernel

RATE = 10
"""Samples a second, as nearly as a whole number of them fits the take."""
CODE = 85
"""Codes to a leg length or a radian. A raised hand is 1.48 leg lengths above the pelvis."""
SPAN = 2
"""Samples that one row of the outline averages."""

_PLACE, _STEP, _SPEED = range(3)
_STEP_GAIN, _SPEED_GAIN, _SLOWEST = 3.0, 30.0, 0.15
_VECTOR = 64


def _channels(joint: str, axes: str, kind: int = _PLACE) -> list[tuple[int, int]]:
    return [(3 * JOINTS.index(joint) + "xyz".index(axis), kind) for axis in axes]


def _limb(middle: str, axes: str, end: str) -> list[tuple[int, int]]:
    return [*_channels(middle, axes), *_channels(end, "xyz"), *_channels(end, "x", _SPEED)]


_OUTLINE = np.array(
    [
        *_channels("pelvis", "xyz", _STEP),
        (TURN, _STEP),
        *_channels("head", "xz"),
        *_limb("left_elbow", "xyz", "left_wrist"),
        *_limb("right_elbow", "xyz", "right_wrist"),
        *_limb("left_knee", "xz", "left_ankle"),
        *_limb("right_knee", "xz", "right_ankle"),
    ]
)
"""For each of the outline's channels, the track's that it is made from, and how."""
OUTLINE_WIDTH = len(_OUTLINE)
OUTLINE_PARTS = _OUTLINE[:, 0] // (3 * LEVELS) % len(PARTS)
OUTLINE_PLACES = _OUTLINE[:, 1] == _PLACE
"""The channels that a single pose has."""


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
        poses, path = body_frame(body)
        frames = len(poses)
        count = max(1, round(frames / body.fps * RATE)) if frames > 1 else 1
        samples = np.empty((count, CHANNELS), np.int8)
        _sample(poses.reshape(frames, -1), path, np.empty(_VECTOR, np.float32), samples)
        return cls(samples, outline(samples, SPAN), body.start, frames, float(body.fps))


def outline(samples: np.ndarray, span: int) -> np.ndarray:
    """(⌈n / span⌉, OUTLINE_WIDTH) int8, each row the average of `span` of the n samples."""
    rows = np.empty((-(-len(samples) // span), OUTLINE_WIDTH), np.int8)
    _outline(samples, _OUTLINE, span, rows)
    return rows


def decode(samples: np.ndarray) -> np.ndarray:
    """(n, 64) float32: the channels in leg lengths and radians, the pelvis's as its path."""
    decoded = np.empty((len(samples), _VECTOR), np.float32)
    _decode(samples, decoded)
    return decoded


def describe_windows(decoded: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """(n, WIDTH) uint8 descriptors of (n, 2) int64 ranges [start, stop) of decoded samples."""
    out = np.empty((len(ranges), descriptor.WIDTH), np.uint8)
    work = np.empty((descriptor._BEFORE + 1, _VECTOR), np.float32)
    descriptor._describe(decoded, float(RATE), ranges, work, out, out.view(np.float32))
    return out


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
            weight = np.float32(CODE * inside / width)
            for c in range(3, TURN):
                means[c] += weight * poses[frame, c]
            frame += 1
        for c in range(3, TURN):
            samples[sample, c] = np.rint(means[c])

    # Each step makes up for the rounding of those before it.
    for k in range(4):
        reached = 0.0
        for sample in range(len(samples)):
            middle = (sample + 0.5) * width - 0.5
            before = int(middle)  # At under RATE frames a second, `middle` starts below 0.
            after = before + (before + 1 < frames)
            now = CODE * (path[before, k] + (middle - before) * (path[after, k] - path[before, k]))
            step = np.rint(now - reached)
            reached += step
            code = -127.0 if step < -127 else step if step < 127 else 127.0
            samples[sample, k if k < 3 else TURN] = code


@kernel
def _outline(samples: np.ndarray, channels: np.ndarray, span: int, rows: np.ndarray) -> None:
    last = len(samples) - 1
    for row in range(len(rows)):
        for i in range(len(channels)):
            c, kind, total = channels[i, 0], channels[i, 1], 0.0
            for each in range(row * span, (row + 1) * span):
                now = each if each < last else last
                moved = now + (now < 1 <= last)  # The first sample has no step of its own.
                if kind == _PLACE:
                    total += samples[now, c]
                elif kind == _STEP:
                    total += _STEP_GAIN * samples[moved, c]
                else:
                    square = 0.0
                    for axis in range(c, c + 3):
                        change = samples[moved, axis] - samples[moved - (moved > 0), axis]
                        square += change * change
                    total += _SPEED_GAIN * math.sqrt(math.sqrt(square) * RATE / CODE + _SLOWEST)
            mean = total / span
            rows[row, i] = np.rint(-127.0 if mean < -127 else mean if mean < 127 else 127.0)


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
