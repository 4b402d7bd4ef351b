"""Measures of whether two aligned stretches of bone directions are one recording."""

import math
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARTS
from motiondb.duplicates.timemap import BONES, LANES
from motiondb.numeric.jit import kernel

_SAME_RIG, _OTHER_RIG = 0.002, 0.01
"""The share of a bone's variance by which a copy may differ, besides noise."""
_ROUNDING = 1e-8
_SMALL = math.radians(3)
_BLOCK = 6
_BEST = 3
_SEGMENT_COUNT = len(PARTS) + 1
_SEGMENTS = np.array([len(PARTS) if "hip" in j else n // LEVELS for n, j in enumerate(JOINTS)])
"""Each bone's part. The hips stand alone."""
_NO_DETAIL = 1e-9


class Evidence(NamedTuple):
    pose: float
    """The slow difference between the bones, over what white noise accounts for: 1 if all."""
    movement: float
    """The same, with each bone's constant offset forgiven."""
    offset: float
    """Those offsets' mean, in degrees."""
    size: float
    """The slow movement, over the slow difference."""
    drift: float
    """By how many frames the clips run ahead of and behind each other, beyond noise."""
    detail: float
    """How unlike the frame-to-frame detail is: 0 for the same, 1 for unrelated."""


def weigh(a: np.ndarray, b: np.ndarray, bones: np.ndarray) -> Evidence:
    """`a` and `b` are (frames, LANES) float32, and `bones` the indices of those to compare."""
    return Evidence(*_residual(a, b, bones, np.empty_like(a)), _detail(a, b, bones))


@kernel
def _gaps(a: np.ndarray, b: np.ndarray, bones: np.ndarray, gaps: np.ndarray) -> None:
    """a − b, less what turning about the vertical explains: first all frames alike, then each.

    The heading is smoothed, so it differs where only one of the clips ends.
    """
    frames = len(a)
    weights, mean = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
    for t in range(frames):
        for c in range(LANES):
            gaps[t, c] = a[t, c] - b[t, c]
        for c in range(LANES if t else 0):
            weights[c] += (gaps[t, c] - gaps[t - 1, c]) ** 2
    for x in range(BONES):
        weights[x] = 1 / ((weights[x] + weights[2 * BONES + x]) / frames + 1e-4)

    for span in (frames, 1):
        for first in range(0, frames, span):
            along, length = 0.0, 1e-9
            for t in range(first, first + span):
                for x in bones:
                    z = 2 * BONES + x
                    side, ahead = a[t, x] + b[t, x], a[t, z] + b[t, z]
                    turned = ahead * (gaps[t, x] - mean[x]) - side * (gaps[t, z] - mean[z])
                    along += weights[x] * turned
                    length += weights[x] * (side * side + ahead * ahead)
            turn = np.float32(along / length)
            for t in range(first, first + span):
                for x in range(BONES):
                    z = 2 * BONES + x
                    gaps[t, x] -= turn * (a[t, z] + b[t, z])
                    gaps[t, z] += turn * (a[t, x] + b[t, x])
        for t in range(frames if span > 1 else 0):
            for c in range(LANES):
                mean[c] += gaps[t, c] / np.float32(frames)
        # Another rig's offsets must not pass for a turn. Small ones come of the turning itself.
        square = 0.0
        for c in range(LANES):
            square += mean[c] * mean[c]
        for c in range(LANES if square < len(bones) * _SMALL**2 else 0):
            mean[c] = 0


@kernel
def _residual(
    a: np.ndarray, b: np.ndarray, bones: np.ndarray, gaps: np.ndarray
) -> tuple[float, float, float, float, float]:
    frames = len(a)
    _gaps(a, b, bones, gaps)
    block = max(1, min(_BLOCK, frames // 3))
    spans = frames - block + 1
    offset, centre = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
    noise, slow, moved = np.zeros(LANES), np.zeros(LANES), np.zeros(LANES)
    for t in range(frames):
        for c in range(LANES):
            offset[c] += gaps[t, c] / np.float32(frames)
            centre[c] += (a[t, c] - a[0, c]) / np.float32(frames)
    # Two frames apart, because interpolation takes most from the highest frequencies.
    lag = 2 if frames > 12 else 1
    for t in range(lag, frames - lag if frames > 4 else 0):
        for c in range(LANES):
            noise[c] += (gaps[t - lag, c] - np.float32(2) * gaps[t, c] + gaps[t + lag, c]) ** 2
    gap, place = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
    for t in range(frames):
        for c in range(LANES):
            gap[c] += gaps[t, c] - offset[c]
            place[c] += a[t, c] - a[0, c] - centre[c]
        for c in range(LANES if t >= block - 1 else 0):
            slow[c] += gap[c] * gap[c]
            moved[c] += place[c] * place[c]
            gap[c] -= gaps[t - block + 1, c] - offset[c]
            place[c] -= a[t - block + 1, c] - a[0, c] - centre[c]

    pose = movement = angle = size = 0.0
    weights = np.zeros(LANES, np.float32)
    for x in bones:
        y, z = BONES + x, 2 * BONES + x
        white = (noise[x] + noise[y] + noise[z]) / (6 * block * max(frames - 2 * lag, 1))
        white += _ROUNDING
        apart = (slow[x] + slow[y] + slow[z]) / (spans * block * block)
        variance = (moved[x] + moved[y] + moved[z]) / (spans * block * block)
        fixed = offset[x] ** 2 + offset[y] ** 2 + offset[z] ** 2
        pose += math.log1p((apart + fixed) / (white + _SAME_RIG * variance)) / len(bones)
        movement += math.log1p(apart / (white + _OTHER_RIG * variance)) / len(bones)
        angle += math.degrees(math.sqrt(fixed)) / len(bones)
        # Only rising and falling count: a held pose turns with the smoothed heading.
        size += 3 * moved[y] / (spans * block * block) / (apart + white) / len(bones)
        weights[x] = weights[y] = weights[z] = 2 / (block * (apart + white))
    drift = _drift(a, b, gaps, offset, weights)
    return math.expm1(pose), math.expm1(movement), angle, size, drift


@kernel
def _drift(
    a: np.ndarray, b: np.ndarray, gaps: np.ndarray, offset: np.ndarray, weights: np.ndarray
) -> float:
    """The RMS of the lags that each sixth of the stretch would rather have.

    `weights` are the inverse variances of the gaps, so that chance explains 1 in each sixth.
    """
    frames = len(a)
    explained, total = -12.0, 1e-9
    for sixth in range(6):
        h, g = np.float32(1e-9), np.float32(0)
        for t in range(max(1, sixth * frames // 6), min(frames - 1, (sixth + 1) * frames // 6)):
            for c in range(LANES):
                speed = np.float32(0.25) * (a[t + 1, c] - a[t - 1, c] + b[t + 1, c] - b[t - 1, c])
                h += weights[c] * speed * speed
                g += weights[c] * speed * (gaps[t, c] - offset[c])
        explained, total = explained + float(g * g / h), total + float(h)
    return math.sqrt(max(explained, 0.0) / total)


@kernel
def _sixth(frames: np.ndarray, t: int, out: np.ndarray) -> None:
    """The sixth difference about frame t, less what uneven timing would explain."""
    along, length = np.float32(0), np.float32(1e-12)
    for c in range(LANES):
        near, far = frames[t - 1, c] + frames[t + 1, c], frames[t - 2, c] + frames[t + 2, c]
        out[c] = np.float32(15) * near - np.float32(6) * far - np.float32(20) * frames[t, c]
        out[c] += frames[t - 3, c] + frames[t + 3, c]
        speed = frames[t + 2, c] - frames[t - 2, c]
        along, length = along + out[c] * speed, length + speed * speed
    for c in range(LANES):
        out[c] -= along / length * (frames[t + 2, c] - frames[t - 2, c])
    for x in range(BONES):
        y, z = BONES + x, 2 * BONES + x
        square = out[x] * out[x] + out[y] * out[y] + out[z] * out[z]
        scale = np.float32(1) / math.sqrt(square) if square > _NO_DETAIL else np.float32(0)
        out[x], out[y], out[z] = scale * out[x], scale * out[y], scale * out[z]


@kernel
def _detail(a: np.ndarray, b: np.ndarray, bones: np.ndarray) -> float:
    """1 − the mean cosine of the sixth differences, for the best bone of the best parts.

    Another rig places some joints otherwise, but seldom all. Detail that changes little from frame
    to frame is no accident of the recording, and a repeat has it too, so it counts against them.
    """
    one, other = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    before = np.zeros(LANES, np.float32)
    seen, alike, steady = np.zeros(LANES), np.zeros(LANES), np.zeros(LANES)
    for t in range(3, len(a) - 3):
        _sixth(a, t, one)
        _sixth(b, t, other)
        for c in range(LANES):
            seen[c] += 0.5 * (one[c] * one[c] + other[c] * other[c])
            alike[c] += one[c] * other[c]
            steady[c] += (one[c] - before[c]) ** 2 if t > 3 else 0.0
            before[c] = one[c]

    scores = np.full(_SEGMENT_COUNT, np.inf)
    for x in bones:
        y, z = BONES + x, 2 * BONES + x
        count = seen[x] + seen[y] + seen[z]
        unlike = count - alike[x] - alike[y] - alike[z]
        rough = min(count, 0.5 * (steady[x] + steady[y] + steady[z]))
        # As if two more frames had been unrelated, so that a short stretch proves less.
        score = (unlike + 0.5 * (count - rough) + 2) / (rough + 2)
        scores[_SEGMENTS[x]] = min(scores[_SEGMENTS[x]], score)
    total, used = 0.0, 0
    for _ in range(_BEST):
        best = 0
        for segment in range(_SEGMENT_COUNT):
            best = segment if scores[segment] < scores[best] else best
        if scores[best] < np.inf:
            total, used = total + math.log(scores[best]), used + 1
        scores[best] = np.inf
    return math.exp(total / used)
