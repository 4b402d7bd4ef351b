"""Kernels that unpack descriptors into features and warp them, 16 clips at a time.

For C channels, features are a (STEPS + 1, 2C + SCALARS, LANES) array. Each step has C offsets from
the mean pose and C components of the direction of movement. The last row describes the clip as a
whole: C means, C shares of its speed, and its size, speed and duration.

Importing this module imports numba.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from motiondb.features.descriptor import (
    MEAN_CODE,
    RECORD,
    SPEED_CODE,
    SPREAD_CODE,
    STEP_CODE,
    STEPS,
    WIDTH,
)
from motiondb.numeric.arrays import aligned, per_thread
from motiondb.numeric.jit import kernel
from motiondb.numeric.simd import (
    LANES,
    TURNED,
    filled,
    least,
    load,
    load_bits,
    log,
    prefetch,
    sqrt,
    store,
    turn_words,
)

SCALARS = 3
_WORDS = RECORD.itemsize // 4
_SECONDS = WIDTH // 4 - 1
_FAR = 1e9

# Weights beside the offsets' 1; docs/ranking.md gives the reasons.
_DIRECTION = 0.7
_SHARE = 0.7
_SIZE = _SPEED = 0.1
_DURATION = 0.25

_STILL = 0.05
"""Movement this small counts half, so that the noise of a limb at rest is not blown up."""
_PAUSE = 0.02
"""A step this short, beside the movement's size, has little direction."""
_INSTANT = 0.2
"""Seconds added to every duration, which is 0 for a pose."""

_BAND = 4
_DIAGONAL = 1.5
_WARP_PENALTY = 0.2
_MIRROR_PENALTY = 0.35


def as_words(descriptors: np.ndarray) -> np.ndarray:
    """(n, WIDTH / 4) int32, writable and C-contiguous, as the kernels are compiled for."""
    flags = descriptors.flags
    return (descriptors if flags.c_contiguous and flags.writeable else descriptors.copy()).view(
        "i4"
    )


class Workspace(NamedTuple):
    rows: np.ndarray
    """The 16 rows to unpack, and the 16 that will follow."""
    packed: np.ndarray
    features: np.ndarray
    table: np.ndarray
    queries: np.ndarray
    """The features of the query and of its mirror image, (2, 2C + SCALARS, STEPS + 1)."""


@per_thread
def workspace(channels: int) -> Workspace:
    width = 2 * channels + SCALARS
    return Workspace(
        np.empty((2, LANES), np.int64),
        aligned((channels, TURNED, LANES), np.int32),
        aligned((STEPS + 1, width, LANES)),
        aligned((STEPS + 1, STEPS + 1, LANES)),
        np.empty((2, width, STEPS + 1), np.float32),
    )


@kernel
def unpack(
    words: np.ndarray,
    rows: np.ndarray,
    channels: np.ndarray,
    weights: np.ndarray,
    packed: np.ndarray,
    features: np.ndarray,
) -> None:
    """The features of the descriptors in `rows[0]`, while those in `rows[1]` are fetched.

    `weights` is (2, C): each channel's weight in the steps, and in the mean.
    """
    count, now, coming = len(channels), rows[0], rows[1]
    for c in range(count):
        # One word too many is read, which after the last record is the duration.
        turn_words(words, now, channels[c] * _WORDS, packed, c)
        prefetch(words, coming, channels[c] * _WORDS + (_WORDS - 1 if c else 0))
    prefetch(words, coming, _SECONDS)
    for lane in range(LANES):
        features[STEPS, 0, lane] = np.int32(words[now[lane], _SECONDS]).view(np.float32)
    store(features, STEPS, 2 * count + 2, log(load(features, STEPS, 0) + _INSTANT) * _DURATION)

    size = speed = filled(0)
    for c in range(count):
        root = load_bits(packed, c, _WORDS - 1, 16, 8, False)
        spread = root * root * (weights[0, c] / SPREAD_CODE**2)
        root = load_bits(packed, c, _WORDS - 1, 24, 8, False)
        rate = root * root * (weights[0, c] / SPEED_CODE**2)
        size, speed = size + spread * spread, speed + rate * rate
    moving = size / (size + _STILL**2)
    size, speed = sqrt(size) + 1e-9, sqrt(speed) + _STILL
    store(features, STEPS, 2 * count, log(size + _STILL) * _SIZE)
    store(features, STEPS, 2 * count + 1, log(speed) * _SPEED)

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
def compare(
    query_words: np.ndarray,
    words: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    channels: np.ndarray,
    weights: np.ndarray,
    lanes: np.ndarray,
    packed: np.ndarray,
    features: np.ndarray,
    table: np.ndarray,
    queries: np.ndarray,
    out: np.ndarray,
) -> None:
    """Into `out`: the distances from query n to `words[rows[ends[n] : ends[n + 1]]]`.

    `channels` and `weights` have a second side where the query's mirror image may match too.
    """
    sides, width = len(channels), features.shape[1]
    for n in range(len(query_words)):
        stop = ends[n + 1]
        if ends[n] == stop:
            continue
        for lane in range(LANES):
            lanes[0, lane] = lanes[1, lane] = n
        for side in range(sides):
            unpack(query_words, lanes, channels[side], weights[side], packed, features)
            for step in range(STEPS + 1):
                for k in range(width):
                    queries[side, k, step] = features[step, k, 0]

        for first in range(ends[n], stop, LANES):
            for lane in range(2 * LANES):
                at = first + lane if first + lane < stop else first
                lanes[lane // LANES, lane % LANES] = rows[at]
            unpack(words, lanes, channels[0], weights[0], packed, features)
            best = filled(_FAR)
            for side in range(sides):
                whole = filled(0)
                for k in range(width):
                    gap = load(features, STEPS, k) - queries[side, k, STEPS]
                    whole += gap * gap
                # Mirror images seldom come near enough to be worth warping.
                store(table, 0, 0, best - sqrt(whole) - side * _MIRROR_PENALTY)
                may_win = False
                for lane in range(LANES):
                    may_win |= table[0, 0, lane] > 0
                if may_win:
                    warped = _warp(queries[side], features, table)
                    best = least(best, sqrt(whole + warped * warped) + side * _MIRROR_PENALTY)
            store(table, 0, 0, best)
            for lane in range(LANES if first + LANES < stop else stop - first):
                out[first + lane] = table[0, 0, lane]


@kernel
def pool(
    words: np.ndarray,
    channels: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    lanes: np.ndarray,
    packed: np.ndarray,
    features: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """Into each row of `out`: the whole clip's features, then each step feature's cosine terms."""
    width, terms = features.shape[1], len(gains)
    for first in range(0, len(words), LANES):
        clips = LANES if first + LANES < len(words) else len(words) - first
        for lane in range(LANES):
            lanes[0, lane] = lanes[1, lane] = first + lane if lane < clips else first
        unpack(words, lanes, channels, weights, packed, features)
        _cosines(features, gains, table)
        for k in range(width - SCALARS):
            for term in range(terms):
                total = filled(0)
                for step in range(STEPS):
                    total += load(features, step, k) * load(table, term, step)
                store(table, STEPS, term, total)
            for lane in range(clips):
                for term in range(terms):
                    out[first + lane, width + k * terms + term] = table[STEPS, term, lane]
        for lane in range(clips):
            for k in range(width):
                out[first + lane, k] = features[STEPS, k, lane]


@kernel
def _cosines(features: np.ndarray, gains: np.ndarray, table: np.ndarray) -> None:
    """Into `table[term, step]`: gain × cos(π × term × progress) × the step's share of progress.

    Progress runs from 0 to 1, partly with time and partly with the distance that joints cover,
    so that clips which differ in pace get much the same terms, without being aligned.
    """
    covered = filled(0)
    for step in range(STEPS):
        before, after = step - (step > 0), step + (step < STEPS - 1)
        square = filled(1e-6)
        for c in range((features.shape[1] - SCALARS) // 2):
            change = load(features, after, c) - load(features, before, c)
            square += change * change
        store(table, STEPS, step, sqrt(square) / (after - before))
        covered += load(table, STEPS, step)

    progress = filled(0)
    for step in range(STEPS):
        share = load(table, STEPS, step) / covered * 0.6 + 0.4 / STEPS
        centred = progress * 2 + share - 1
        progress += share
        cosine = centred * (centred * centred * 0.5 - 1.5)  # Within 0.02 of it.
        wave, previous = share, share * cosine
        for term in range(len(gains)):
            store(table, term, step, wave * gains[term])
            wave, previous = wave * cosine * 2 - previous, wave
