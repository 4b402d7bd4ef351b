"""The DTW distance between descriptors, in a Sakoe-Chiba band, for 16 clips at once by SIMD.

For C channels, features are a (STEPS + 1, 2C + SCALARS, LANES) array. Each step has C offsets from
the mean pose and C components of the direction of movement. The last row describes the clip as a
whole: C means, C shares of its speed, and its size, speed and duration.

Importing this module imports numba.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from motiondb.body.selection import Selection
from motiondb.features.descriptor import (
    CHANNELS,
    MEAN_CODE,
    MIRROR_CHANNELS,
    MIRROR_SIGNS,
    RECORD,
    SPEED_CODE,
    SPREAD_CODE,
    STEP_CODE,
    STEPS,
    TURN,
    WIDTH,
)
from motiondb.numeric.jit import kernel
from motiondb.numeric.simd import (
    LANES,
    TURNED,
    filled,
    least,
    load,
    load_bits,
    sqrt,
    store,
    turn_words,
)

SCALARS = 3
_WORDS = RECORD.itemsize // 4
_SECONDS = WIDTH // 4 - 1
_FAR = 1e9

# Weights beside the offsets' 1; docs/ranking.md gives the reasons.
_MEAN = 0.8
_NET_TRAVEL, _NET_TURN = 0.2, 0.3
_DIRECTION = 0.7
_SHARE = 0.7
_SIZE = _SPEED = 0.1
_DURATION = 0.25

_PELVIS = 0
_TURN_RADIUS = 0.5
"""The pelvis's turn counts as the arc of a point this many leg lengths away."""
_STILL = 0.05
"""Movement this small counts half, so that the noise of a limb at rest is not blown up."""
_PAUSE = 0.02
"""A step this short, beside the movement's size, has little direction."""
INSTANT = 0.2
"""Seconds added to every duration, which is 0 for a pose."""

_BAND = 4
_DIAGONAL = 1.5
_WARP_PENALTY = 0.2
_MIRROR_PENALTY = 0.35
_CAP = 3 * math.sqrt(CHANNELS)
"""Over C channels, warping costs at most _CAP / √C times the distance between the shares of speed.

Where every channel moves just as much in both clips, they differ mainly in where they were cut.
"""


def distances(
    query: np.ndarray, others: np.ndarray, selection: Selection
) -> tuple[np.ndarray, np.ndarray]:
    """(n,) float32 from one descriptor to n others, on the selected joints; 0 for a copy.

    The distance is √(warp² + whole²): DTW of the steps' features, and the L2 between the features
    of the clips as wholes. It is symmetric. Where the selection is the same on both sides, the
    query's mirror image matches too, at a penalty. The (n,) bools tell where it won.
    """
    return _compare(query, others, *_weighting(selection))


def features_of(descriptors: np.ndarray, selection: Selection) -> np.ndarray:
    """The features of the first 16 descriptors, one in each lane."""
    channels, weights = _weighting(selection)
    return _features(descriptors, channels[0], weights[0])


def clip_features(descriptors: np.ndarray, selection: Selection) -> np.ndarray:
    """(n, 2C + SCALARS) float32: the features of the clips as wholes, whose L2 is `whole`."""
    starts = range(0, len(descriptors), LANES)
    blocks = [features_of(descriptors[at:], selection)[STEPS].T.copy() for at in starts]
    return np.concatenate(blocks)[: len(descriptors)]


@lru_cache(maxsize=64)
def _weighting(selection: Selection) -> tuple[np.ndarray, np.ndarray]:
    """The selection's C channels, (sides, C), and their weights, (sides, 2, C) float32.

    The weights are for the steps and for the mean. A second side reads the mirror image.
    """
    channels = [3 * joint + axis for joint in selection.joints for axis in range(3)]
    if _PELVIS in selection.joints:
        channels.append(TURN)
    weights = np.outer([1, _MEAN], np.full(CHANNELS, 2 / np.sqrt(len(selection.joints))))
    weights[0, TURN] *= _TURN_RADIUS
    weights[1, :3], weights[1, TURN] = _NET_TRAVEL, _NET_TURN

    sides = 2 if selection == selection.mirrored() else 1
    signed = np.array([weights, weights * MIRROR_SIGNS])[:sides, :, channels]
    return np.array([channels, MIRROR_CHANNELS[channels]][:sides]), signed.astype("f4", order="C")


@kernel
def _features(descriptors: np.ndarray, channels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the first 16 descriptors; fewer are repeated to fill the lanes.

    `weights` is (2, C): each channel's weight in the steps, and in the mean.
    """
    count, words, rows = len(channels), descriptors.view(np.int32), np.empty(LANES, np.int64)
    packed = np.empty((count, TURNED, LANES), np.int32)
    features = np.empty((STEPS + 1, 2 * count + SCALARS, LANES), np.float32)
    for lane in range(LANES):
        rows[lane] = lane % len(words)
    for c in range(count):
        # One word too many is read, which after the last record is the duration.
        turn_words(words, rows, channels[c] * _WORDS, packed, c)

    size = speed = filled(0)
    for c in range(count):
        root = load_bits(packed, c, _WORDS - 1, 16, 8, False)
        spread = root * root * (weights[0, c] / SPREAD_CODE**2)
        root = load_bits(packed, c, _WORDS - 1, 24, 8, False)
        rate = root * root * (weights[0, c] / SPEED_CODE**2)
        size, speed = size + spread * spread, speed + rate * rate
    moving = size / (size + _STILL**2)
    size, speed = sqrt(size) + 1e-9, sqrt(speed) + _STILL
    store(features, STEPS, 2 * count, size + _STILL)
    store(features, STEPS, 2 * count + 1, speed)
    scalars = features[STEPS, 2 * count :]
    for lane in range(LANES):
        seconds = np.int32(words[rows[lane], _SECONDS]).view(np.float32)
        scalars[0, lane] = _SIZE * math.log(scalars[0, lane])
        scalars[1, lane] = _SPEED * math.log(scalars[1, lane])
        scalars[2, lane] = _DURATION * math.log(seconds + np.float32(INSTANT))

    per_size = moving / size * (1 / (STEP_CODE * SPREAD_CODE**2))
    per_speed = filled(_SHARE / SPEED_CODE) / sqrt(speed)
    for c in range(count):
        mean = load_bits(packed, c, _WORDS - 1, 0, 16, True)
        store(features, STEPS, c, mean * (weights[1, c] / MEAN_CODE))
        root = load_bits(packed, c, _WORDS - 1, 24, 8, False)
        store(features, STEPS, count + c, root * per_speed * math.sqrt(abs(weights[0, c])))
        root = load_bits(packed, c, _WORDS - 1, 16, 8, False)
        scale = root * root * per_size * weights[0, c]
        for word in range(STEPS // 4):
            for byte in range(4):
                offset = load_bits(packed, c, word, 8 * byte, 8, True)
                store(features, 4 * word + byte, c, offset * scale)

    pause = moving * _PAUSE + 1e-9
    for step in range(STEPS):
        early = step if step < STEPS - 1 else step - 1
        length = pause * pause
        for c in range(count):
            change = load(features, early + 1, c) - load(features, early, c)
            store(features, step, count + c, change)
            length += change * change
        scale = moving * _DIRECTION / sqrt(length)
        for c in range(count, 2 * count):
            store(features, step, c, load(features, step, c) * scale)
    return features


@kernel
def _warp(query: np.ndarray, features: np.ndarray, table: np.ndarray) -> Any:
    """The mean cost along the cheapest alignment of `query`'s steps with each lane's."""
    totals = 2  # This row of `table` has the latest step's totals. Those before it have costs.
    for i in range(STEPS):
        store(table, totals, i, filled(_FAR))

    total = filled(0)
    for pair in range(0, STEPS, 2):
        # Ten costs at once, so that the sums neither wait for one another nor for memory.
        low = pair - _BAND if pair > _BAND else 0
        for block in range(low, pair + 2 + _BAND if pair + _BAND < STEPS else STEPS, 5):
            i = block if block + 5 < STEPS else STEPS - 5
            a0 = a1 = a2 = a3 = a4 = b0 = b1 = b2 = b3 = b4 = filled(0)
            for k in range(features.shape[1] - SCALARS):
                a, b = load(features, pair, k), load(features, pair + 1, k)
                q0, q1, q2 = query[k, i], query[k, i + 1], query[k, i + 2]
                q3, q4 = query[k, i + 3], query[k, i + 4]
                a0, b0 = a0 + (a - q0) * (a - q0), b0 + (b - q0) * (b - q0)
                a1, b1 = a1 + (a - q1) * (a - q1), b1 + (b - q1) * (b - q1)
                a2, b2 = a2 + (a - q2) * (a - q2), b2 + (b - q2) * (b - q2)
                a3, b3 = a3 + (a - q3) * (a - q3), b3 + (b - q3) * (b - q3)
                a4, b4 = a4 + (a - q4) * (a - q4), b4 + (b - q4) * (b - q4)
            squares = a0, a1, a2, a3, a4, b0, b1, b2, b3, b4
            for n in range(10):
                store(table, n // 5, i + n % 5, sqrt(squares[n]))

        for j in range(pair, pair + 2):
            first = j - _BAND if j > _BAND else 0
            diagonal = load(table, totals, first - 1) if first else filled(_FAR if j else 0)
            total = filled(_FAR)
            for i in range(first, j + _BAND + 1 if j + _BAND < STEPS else STEPS):
                cost, above = load(table, j - pair, i), load(table, totals, i)
                aside = cost + _WARP_PENALTY
                total = least(least(diagonal + cost * _DIAGONAL, above + aside), total + aside)
                store(table, totals, i, total)
                diagonal = above
    return total * (0.5 / STEPS)


@kernel
def _compare(
    query: np.ndarray, others: np.ndarray, channels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sides, count = channels.shape
    width = 2 * count + SCALARS
    out, mirrored = np.empty(len(others), np.float32), np.empty(len(others), np.bool_)
    table = np.empty((STEPS + 1, STEPS + 1, LANES), np.float32)
    queries = np.empty((sides, width, STEPS + 1), np.float32)
    for side in range(sides):
        features = _features(query.reshape(1, WIDTH), channels[side], weights[side])
        for step in range(STEPS + 1):
            for k in range(width):
                queries[side, k, step] = features[step, k, 0]

    for first in range(0, len(others), LANES):
        clips = min(LANES, len(others) - first)
        features = _features(others[first:], channels[0], weights[0])
        for side in range(sides):
            whole = shares = filled(0)
            for k in range(width):
                difference = load(features, STEPS, k) - queries[side, k, STEPS]
                whole += difference * difference
                if count <= k < 2 * count:
                    shares += difference * difference
            # `whole` is a lower bound, and mirror images seldom come near enough to need DTW.
            store(table, 0, 0, sqrt(whole) + side * _MIRROR_PENALTY)
            may_win = side == 0
            for lane in range(clips if side else 0):
                may_win |= table[0, 0, lane] < out[first + lane]
            if may_win:
                cap = sqrt(shares) * (_CAP / math.sqrt(count))
                warped = least(_warp(queries[side], features, table), cap)
                store(table, 0, 0, sqrt(whole + warped * warped) + side * _MIRROR_PENALTY)
                for lane in range(clips):
                    if side == 0 or table[0, 0, lane] < out[first + lane]:
                        out[first + lane], mirrored[first + lane] = table[0, 0, lane], side == 1
    return out, mirrored
