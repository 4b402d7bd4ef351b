"""The descriptor: all that DTW needs of a clip, in a fixed number of bytes.

A descriptor is one record for each channel of a `body_track`, then the clip's duration.
"""

import math

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, MIRROR
from motiondb.features.frame import CHANNELS, PADDED, TURN
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import linear_span_mean

STEPS = 24

RECORD = np.dtype([("steps", "i1", STEPS), ("mean", "<i2"), ("spread", "u1"), ("speed", "u1")])
"""One channel, with each field multiplied by its code below.

steps   averages over equal spans of time, less their mean, over their standard deviation
mean    of a limb's joint, from its shoulder or hip; for the pelvis, asinh of the net change
spread  the root of that standard deviation
speed   the root of the RMS change per second
"""
STEP_CODE, MEAN_CODE, SPREAD_CODE, SPEED_CODE = 32, 2048, 160, 64
LAYOUT = np.dtype([("channels", RECORD, CHANNELS), ("seconds", "<f4")])
WIDTH = LAYOUT.itemsize

MIRROR_CHANNELS = np.array([*(3 * joint + axis for joint in MIRROR for axis in range(3)), TURN])
MIRROR_SIGNS = np.array([*(-1, 1, 1) * len(JOINTS), -1], np.int8)

_SPEED_SECONDS = 0.08
"""Speed is taken between averages over this long, whatever the frame rate or the sensor's noise."""
_RECORD_BYTES = RECORD.itemsize
_IDLE, _MARGIN_SECONDS = 0.08, 0.2
"""A body is idle within this many leg lengths of a pose, or up to twice that in a large move."""
_STEADY = np.isin(np.arange(PADDED) // 3, (0, 2, 5, 6, 9, 10, 13, 14, 17, 18)).astype(np.float32)
"""The channels that tell whether a body moves. Hands, feet and head are too noisy."""


def describe(track: np.ndarray, fps: float) -> np.ndarray:
    """(WIDTH,) uint8, for a track less its idle ends. An absent part's bytes are 0."""
    return _describe(track, float(fps), _active_range(track, round(_MARGIN_SECONDS * fps)))[0]


def describe_ranges(
    tracks: np.ndarray, fps: float, ranges: np.ndarray | list[tuple[int, int]]
) -> np.ndarray:
    """(n, WIDTH) uint8, for n ranges [start, stop) of a track's frames, none of them empty."""
    return _describe(tracks, float(fps), np.array(ranges, np.int64, order="C"))


@kernel
def _active_range(track: np.ndarray, margin: int) -> np.ndarray:
    """(1, 2): from `margin` frames before the body starts to move to as many after it rests."""
    frames = len(track)
    away = np.empty((2, frames), np.float32)  # squared, from the first pose and from the last
    extent = 0.0
    for frame in range(frames):
        first = last = np.float32(0)
        for c in range(PADDED):
            first += _STEADY[c] * (track[frame, c] - track[0, c]) ** 2
            last += _STEADY[c] * (track[frame, c] - track[frames - 1, c]) ** 2
        away[0, frame], away[1, frame] = first, last
        extent = max(extent, float(first), float(last))
    idle = _IDLE**2 * min(max(extent, 1.0), 4.0)
    start, stop = 0, frames
    if extent >= 9 * idle:
        while start < frames - 1 and away[0, start] < idle:
            start += 1
        while stop > start + 1 and away[1, stop - 1] < idle:
            stop -= 1
    out = np.empty((1, 2), np.int64)
    out[0, 0], out[0, 1] = max(start - 1 - margin, 0), min(stop + 1 + margin, frames)
    return out


# Rows of the work array that follow the steps.
_NET, _MEAN, _VARIANCE, _SPEED, _NOW, _BEFORE = range(STEPS, STEPS + 6)


@kernel
def _average(
    tracks: np.ndarray, first: int, last: int, span: int, spans: int, work: np.ndarray, row: int
) -> None:
    """Into `row`: the mean of the lines between frames, over one of equal spans of first..last."""
    width = (last - first) / spans
    linear_span_mean(tracks, first + span * width, first + (span + 1) * width, work, row)
    # Take out the pelvis's steady travel, which would outweigh all else. Its sway remains.
    for c in (0, 2):
        work[row, c] -= tracks[first, c] + work[_NET, c] * (span + 0.5) / spans


@kernel
def _code(value: float, limit: int) -> int:
    return round(-limit if value < -limit else value if value < limit else limit)


@kernel
def _measure(tracks: np.ndarray, first: int, last: int, seconds: float, work: np.ndarray) -> None:
    """Fill the work array with one range's steps and statistics."""
    for c in range(PADDED):
        work[_NET, c] = tracks[last, c] - tracks[first, c]
        work[_MEAN, c] = work[_VARIANCE, c] = work[_SPEED, c] = 0
    for step in range(STEPS):
        _average(tracks, first, last, step, STEPS, work, step)
        for c in range(PADDED):
            work[_MEAN, c] += work[step, c] * np.float32(1 / STEPS)

    # Spread and speed use shorter spans, as a long clip's steps average quick movement away.
    spans = int(seconds / _SPEED_SECONDS + 0.5) if seconds > 8 * _SPEED_SECONDS else 8
    share = np.float32(1 / spans)
    rate = np.float32((spans / seconds) ** 2 / (spans - 1) if seconds else 0)
    for span in range(spans):
        _average(tracks, first, last, span, spans, work, _NOW)
        weight = rate if span else np.float32(0)
        for c in range(PADDED):
            offset = work[_NOW, c] - work[_MEAN, c]
            change = work[_NOW, c] - work[_BEFORE, c] if span else np.float32(0)
            work[_VARIANCE, c] += share * offset * offset
            work[_SPEED, c] += weight * change * change
            work[_BEFORE, c] = work[_NOW, c]


@kernel
def _describe(tracks: np.ndarray, fps: float, ranges: np.ndarray) -> np.ndarray:
    out, work = (
        np.empty((len(ranges), WIDTH), np.uint8),
        np.empty((_BEFORE + 1, PADDED), np.float32),
    )
    for n in range(len(ranges)):
        first, last = ranges[n, 0], ranges[n, 1] - 1
        seconds = (last - first) / fps
        _measure(tracks, first, last, seconds, work)
        for c in range(CHANNELS):
            mean = work[_MEAN, c] + 0.0
            if c < 3 or c == TURN:
                mean = math.asinh(work[_NET, c])
            elif c >= 3 * LEVELS and c % (3 * LEVELS) >= 3:
                mean -= work[_MEAN, c - c % (3 * LEVELS) + c % 3]
            mean_code = _code(MEAN_CODE * mean, 32767)
            spread = _code(SPREAD_CODE * math.sqrt(math.sqrt(work[_VARIANCE, c])) + 0.0, 255)
            speed = _code(SPEED_CODE * math.sqrt(math.sqrt(work[_SPEED, c])) + 0.0, 255)

            at = c * _RECORD_BYTES
            scale = STEP_CODE * (SPREAD_CODE / spread) ** 2 if spread else 0.0
            for step in range(STEPS):
                out[n, at + step] = _code(scale * (work[step, c] - work[_MEAN, c]), 127)
            out[n, at + STEPS], out[n, at + STEPS + 1] = mean_code, mean_code >> 8
            out[n, at + STEPS + 2], out[n, at + STEPS + 3] = spread, speed
        out[n].view(np.float32)[-1] = seconds
    return out
