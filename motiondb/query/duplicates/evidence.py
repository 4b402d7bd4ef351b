"""Measures of whether two aligned stretches of bone directions are one recording."""

import math
from typing import NamedTuple

import numpy as np

from motiondb.jit import kernel
from motiondb.query.duplicates.timemap import BONES, LANES

_SAME_RIG, _OTHER_RIG = 0.002, 0.01
"""The share of a bone's variance by which a copy may differ, besides noise."""
_ROUNDING = 1e-8
_BLOCK = 6
_BEST_BONES = 6
_NO_DETAIL = 1e-10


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
    """a − b, less what a turn about the vertical explains of each frame's change in it.

    The heading is smoothed, so it differs where only one of the clips ends.
    """
    for t in range(len(a)):
        for c in range(LANES):
            gaps[t, c] = a[t, c] - b[t, c]
    mean = np.zeros(LANES, np.float32)
    weights = np.zeros(BONES, np.float32)
    for t in range(len(a)):
        for c in range(LANES):
            mean[c] += gaps[t, c] / np.float32(len(a))
        for j in range(BONES if t else 0):
            weights[j] += (gaps[t, j] - gaps[t - 1, j]) ** 2
            weights[j] += (gaps[t, 2 * BONES + j] - gaps[t - 1, 2 * BONES + j]) ** 2
    for j in range(BONES):
        weights[j] = 1 / (weights[j] / len(a) + 1e-4)
    for t in range(len(a)):
        along, length = 0.0, 1e-9
        for x in bones:
            z = 2 * BONES + x
            along += weights[x] * (
                a[t, z] * (gaps[t, x] - mean[x]) - a[t, x] * (gaps[t, z] - mean[z])
            )
            length += weights[x] * (a[t, z] ** 2 + a[t, x] ** 2)
        turn = np.float32(along / length)
        for x in range(BONES):
            gaps[t, x] -= turn * a[t, 2 * BONES + x]
            gaps[t, 2 * BONES + x] += turn * a[t, x]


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

    # Turning the whole body does not change a pose.
    along, length = 0.0, 1e-9
    for x in bones:
        z = 2 * BONES + x
        weight = 1 / ((noise[x] + noise[z]) / frames + 1e-3)
        along += weight * ((a[0, z] + centre[z]) * offset[x] - (a[0, x] + centre[x]) * offset[z])
        length += weight * ((a[0, z] + centre[z]) ** 2 + (a[0, x] + centre[x]) ** 2)

    pose = movement = angle = size = 0.0
    weights = np.zeros(LANES, np.float32)
    for x in bones:
        y, z = BONES + x, 2 * BONES + x
        white = (noise[x] + noise[y] + noise[z]) / (6 * block * max(frames - 2 * lag, 1))
        white += _ROUNDING
        apart = (slow[x] + slow[y] + slow[z]) / (spans * block * block)
        variance = (moved[x] + moved[y] + moved[z]) / (spans * block * block)
        fixed = offset[y] ** 2 + (offset[x] - along / length * (a[0, z] + centre[z])) ** 2
        fixed += (offset[z] + along / length * (a[0, x] + centre[x])) ** 2
        pose += math.log1p((apart + fixed) / (white + _SAME_RIG * variance)) / len(bones)
        movement += math.log1p(apart / (white + _OTHER_RIG * variance)) / len(bones)
        angle += math.degrees(math.sqrt(fixed)) / len(bones)
        size += variance / (apart + white) / len(bones)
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
        explained, total = explained + g * g / h, total + h
    return math.sqrt(max(explained, 0.0) / total)


@kernel
def _fourth(frames: np.ndarray, t: int, out: np.ndarray) -> None:
    """The fourth difference about frame t, less what uneven timing would explain."""
    along, length = np.float32(0), np.float32(1e-12)
    for c in range(LANES):
        near, far = frames[t - 1, c] + frames[t + 1, c], frames[t - 2, c] + frames[t + 2, c]
        out[c] = far - np.float32(4) * near + np.float32(6) * frames[t, c]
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
    """1 − the mean cosine of the fourth differences, over the bones that agree best.

    Another rig places some joints otherwise, but seldom all. Detail that changes little from frame
    to frame is no accident of the recording, and a repeat has it too, so it counts against them.
    """
    one, other = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    before = np.zeros(LANES, np.float32)
    seen, alike, steady = np.zeros(LANES), np.zeros(LANES), np.zeros(LANES)
    for t in range(2, len(a) - 2):
        _fourth(a, t, one)
        _fourth(b, t, other)
        for c in range(LANES):
            seen[c] += 0.5 * (one[c] * one[c] + other[c] * other[c])
            alike[c] += one[c] * other[c]
            steady[c] += (one[c] - before[c]) ** 2 if t > 2 else 0.0
            before[c] = one[c]

    scores = np.empty(len(bones))
    for n, x in enumerate(bones):
        y, z = BONES + x, 2 * BONES + x
        count = seen[x] + seen[y] + seen[z]
        unlike = count - alike[x] - alike[y] - alike[z]
        rough = min(count, 0.5 * (steady[x] + steady[y] + steady[z]))
        # As if a few more frames had been unrelated, so that a short stretch proves less.
        score = (unlike + 0.5 * (count - rough) + 4) / (rough + 4)
        at = n
        while at and scores[at - 1] > score:
            scores[at] = scores[at - 1]
            at -= 1
        scores[at] = score
    total, best = 0.0, min(len(bones), _BEST_BONES)
    for n in range(best):
        total += scores[n]
    return total / best
