"""Kernels that unpack descriptors into features and warp them, 16 clips at a time.

For C channels, features are a (STEPS + 1, 2C + SCALARS, LANES) array. Each step has C offsets from
the mean pose and C components of the direction of movement. The last row describes the clip as a
whole: C means, C shares of its speed, and its size, speed and duration.

Importing this module imports numba.
"""

import math
from typing import Any

import numpy as np

from motiondb.features.descriptor import (
    MEAN_CODE,
    RECORD,
    SPEED_CODE,
    SPREAD_CODE,
    STEP_CODE,
    STEPS,
    WIDTH,
    aligned,
)
from motiondb.features.lanes import LANES, filled, least, load, load_bits, log, sqrt, store
from motiondb.jit import kernel

SCALARS = 3
_WORDS = RECORD.itemsize // 4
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
    """(n, >= WIDTH / 4) int32, writable and C-contiguous, as the kernels are compiled for."""
    flags = descriptors.flags
    if descriptors.shape[1] % 4 or not (flags.c_contiguous and flags.writeable):
        descriptors = np.array(descriptors[:, :WIDTH], order="C")
    return descriptors.view(np.int32)


def workspace(channels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for packed records, for features and for a table of costs, each on a cache line."""
    width = 2 * channels + SCALARS
    a, b, c = channels * _WORDS, (STEPS + 1) * width, (STEPS + 1) ** 2
    vectors = aligned(a + b + c, LANES)
    return (
        vectors[:a].view(np.int32).reshape(channels, _WORDS, LANES),
        vectors[a : a + b].reshape(STEPS + 1, width, LANES),
        vectors[a + b :].reshape(STEPS + 1, STEPS + 1, LANES),
    )


@kernel
def unpack(
    words: np.ndarray,
    first: int,
    channels: np.ndarray,
    weights: np.ndarray,
    packed: np.ndarray,
    features: np.ndarray,
) -> None:
    """The features of the 16 descriptors from row `first` on; the last row fills spare lanes.

    `weights` is (2, C): each channel's weight in the steps, and in the mean.
    """
    count = len(channels)
    for lane in range(LANES):
        row = first + lane if first + lane < len(words) else len(words) - 1
        for c in range(count):
            at = np.uint64(channels[c] * _WORDS)
            for word in range(_WORDS):
                packed[c, word, lane] = words[row, at + np.uint64(word)]
        seconds = np.int32(words[row, WIDTH // 4 - 1]).view(np.float32)
        features[STEPS, 2 * count + 2, lane] = _DURATION * math.log(seconds + _INSTANT)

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
    for i in range(STEPS + 1):
        for j in range(STEPS + 1):
            store(table, i, j, filled(_FAR if i or j else 0))

    # Eight costs at once, so that the sums neither wait for one another nor for memory.
    for j in range(0, STEPS, 2):
        low, high = j - _BAND if j > _BAND else 0, j + 2 + _BAND if j + _BAND < STEPS else STEPS
        for block in range(low, high, 4):
            i = block if block + 4 < STEPS else STEPS - 4
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = filled(0)
            for k in range(features.shape[1] - SCALARS):
                a, b = load(features, j, k), load(features, j + 1, k)
                q0, q1, q2, q3 = query[k, i], query[k, i + 1], query[k, i + 2], query[k, i + 3]
                a0, b0 = a0 + (a - q0) * (a - q0), b0 + (b - q0) * (b - q0)
                a1, b1 = a1 + (a - q1) * (a - q1), b1 + (b - q1) * (b - q1)
                a2, b2 = a2 + (a - q2) * (a - q2), b2 + (b - q2) * (b - q2)
                a3, b3 = a3 + (a - q3) * (a - q3), b3 + (b - q3) * (b - q3)
            store(table, j + 1, i + 1, a0)
            store(table, j + 1, i + 2, a1)
            store(table, j + 1, i + 3, a2)
            store(table, j + 1, i + 4, a3)
            store(table, j + 2, i + 1, b0)
            store(table, j + 2, i + 2, b1)
            store(table, j + 2, i + 3, b2)
            store(table, j + 2, i + 4, b3)

    for j in range(1, STEPS + 1):
        total = filled(_FAR)
        for i in range(1, STEPS + 1):
            if abs(i - j) > _BAND:
                total = filled(_FAR)
            else:
                cost = sqrt(load(table, j, i))
                both = load(table, j - 1, i - 1) + cost * _DIAGONAL
                total = least(both, least(total, load(table, j - 1, i)) + cost + _WARP_PENALTY)
            store(table, j, i, total)
    return total * (0.5 / STEPS)


@kernel
def compare(
    query_words: np.ndarray,
    words: np.ndarray,
    channels: np.ndarray,
    weights: np.ndarray,
    packed: np.ndarray,
    features: np.ndarray,
    table: np.ndarray,
    queries: np.ndarray,
    out: np.ndarray,
) -> None:
    """Distances into `out`, (queries, blocks, LANES). Each query has its own share of `words`.

    `channels` and `weights` have a second side where the query's mirror image may match too.
    `queries` is room for the query's features, (sides, 2C + SCALARS, STEPS + 1).
    """
    sides, width = len(channels), features.shape[1]
    each = len(words) // len(query_words)
    for n in range(len(query_words)):
        for side in range(sides):
            unpack(query_words, n, channels[side], weights[side], packed, features)
            for step in range(STEPS + 1):
                for k in range(width):
                    queries[side, k, step] = features[step, k, 0]

        for block in range(out.shape[1]):
            unpack(words, n * each + block * LANES, channels[0], weights[0], packed, features)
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
            store(out, n, block, best)


@kernel
def pool(
    words: np.ndarray,
    channels: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    packed: np.ndarray,
    features: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """Into each row of `out`: the whole clip's features, then each step feature's cosine terms."""
    width, terms = features.shape[1], len(gains)
    for first in range(0, len(words), LANES):
        unpack(words, first, channels, weights, packed, features)
        _cosines(features, gains, table)
        clips = LANES if first + LANES < len(words) else len(words) - first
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
