"""How two aligned stretches of bones differ. docs/duplicates.md explains the measures."""

import math
import statistics
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARTS
from motiondb.duplicates.bones import BONES, WIDTH, by_bone, without_turn
from motiondb.numeric.jit import kernel

_SAME_RIG, _OTHER_RIG = 0.002, 0.01
"""The share of a bone's variance by which a copy may differ, besides noise."""
_ROUNDING, _NO_DETAIL = 1e-8, 1e-9
_SMALL = math.radians(3)
_BLOCK = 6
"""The slow movement is that of the means over this many frames."""
_BEST = 3
_SIXTH = np.array([1, -6, 15, -20, 15, -6, 1], np.float32)
_SEGMENTS = np.arange(len(PARTS) + 1)[:, None] == [
    len(PARTS) if "hip" in joint else n // LEVELS for n, joint in enumerate(JOINTS)
]
"""Which bones each part has. The hips stand alone."""

_LIMB_BONES = np.arange(LEVELS, BONES).reshape(-1, LEVELS)[:, 1:3]
"""The two long bones of each limb, on which rigs agree."""
_OWN_MOVEMENT, _OWN_ANGLE = 0.5, math.radians(45)
"""A limb is another animation's if this share of its movement differs, or its mean direction."""
_SLIGHT = 2 * math.radians(8) ** 2
"""The variance of two bones that noise or another rig may explain."""


class Measures(NamedTuple):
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


def measure(a: np.ndarray, b: np.ndarray, used: np.ndarray) -> Measures:
    """`used` tells which bones to compare. The others are 0 in both."""
    residuals, block = _residuals(a, b, used), min(max(len(a) // 3, 1), _BLOCK)
    offsets, apart = _centre(residuals, block)
    moved = _centre(a.copy(), block)[1]
    # Frames two apart, because interpolation takes most from the highest frequencies.
    noise = _bends(residuals, 2 if len(a) > 12 else 1) * (len(a) > 4) / (6 * block)
    fixed, apart, variance, white = by_bone(np.array([offsets**2, apart, moved, noise]))
    white += _ROUNDING
    each = [
        np.log1p((apart + fixed) / (white + _SAME_RIG * variance)),
        np.log1p(apart / (white + _OTHER_RIG * variance)),
        np.degrees(np.sqrt(fixed)),
        3 * moved[BONES:-BONES] / (apart + white),  # Only heights: a held pose may seem to turn.
    ]
    pose, movement, offset, size = (np.array(each) @ used / used.sum()).tolist()
    drift = _drift(a + b, residuals, used * 2 / (block * (apart + white)))
    return Measures(
        math.expm1(pose), math.expm1(movement), offset, size, drift, _detail(a, b, used)
    )


def limbs_agree(a: np.ndarray, b: np.ndarray) -> bool:
    """False for clips built on one animation, such as the same legs under other arms."""
    a, b = (x[:: 1 + len(x) // 512].reshape(-1, 3, BONES)[..., _LIMB_BONES] for x in (a, b))
    differs, moves = (
        x.sum(axis=(0, 2)) for x in ((a - b).var(axis=0), a.var(axis=0) + b.var(axis=0))
    )
    offset = np.linalg.norm((a - b).mean(axis=0), axis=0).mean(axis=1)
    return bool((differs < _OWN_MOVEMENT * moves + _SLIGHT).all() and (offset < _OWN_ANGLE).all())


def roughness(bones: np.ndarray) -> float:
    return float(_bends(bones, 1).sum())


def _residuals(a: np.ndarray, b: np.ndarray, used: np.ndarray) -> np.ndarray:
    """a − b, less the turn in each frame, which is taken from the bones with the least noise."""
    residuals, both = a - b, a + b
    weights = 1 / (by_bone(_bends(residuals, 1)) / 3 + np.float32(1e-4))
    weights = np.concatenate([weights] * 3)
    straight = without_turn(residuals, both, weights)
    # Another rig's offsets must not pass for a turn. Small ones come of the turning itself.
    offsets = straight.sum(axis=0) / len(a)
    if offsets @ offsets < used.sum() * _SMALL**2:
        return straight
    return without_turn(residuals - offsets, both, weights) + offsets


@kernel
def _bends(values: np.ndarray, lag: int) -> np.ndarray:
    """(WIDTH,): the mean squared second difference of frames `lag` apart."""
    means, count = np.zeros(WIDTH, np.float32), len(values) - 2 * lag
    for t in range(count):
        for c in range(WIDTH):
            bend = values[t, c] - np.float32(2) * values[t + lag, c] + values[t + 2 * lag, c]
            means[c] += bend * bend / np.float32(count)
    return means


@kernel
def _centre(values: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Take away the mean, in place. Returns it, and the variance of means over `block` frames."""
    mean, moving, variance = np.zeros(WIDTH), np.zeros(WIDTH), np.zeros(WIDTH)
    for t in range(len(values)):
        for c in range(WIDTH):
            mean[c] += values[t, c] / len(values)
    for t in range(len(values)):
        for c in range(WIDTH):
            values[t, c] -= mean[c]
            moving[c] += values[t, c] / block
        for c in range(WIDTH if t >= block - 1 else 0):
            variance[c] += moving[c] ** 2 / (len(values) - block + 1)
            moving[c] -= values[t - block + 1, c] / block
    return mean, variance


@kernel
def _drift(both: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> float:
    """The RMS of the best-fitting lags of each sixth of the stretch.

    `weights` are the inverse variances of the bones' residuals, so chance explains 1 in each sixth.
    """
    frames, explained, total = len(both), -2.0 * 6, 1e-9
    for sixth in range(6):
        h, g = 1e-9, 0.0
        for t in range(max(1, sixth * frames // 6), min(frames - 1, (sixth + 1) * frames // 6)):
            for c in range(WIDTH):
                speed = (both[t + 1, c] - both[t - 1, c]) / 4
                h += weights[c % BONES] * speed * speed
                g += weights[c % BONES] * speed * residuals[t, c]
        explained, total = explained + g * g / h, total + h
    return math.sqrt(max(explained, 0.0) / total)


def _detail(a: np.ndarray, b: np.ndarray, used: np.ndarray) -> float:
    """1 − the mean cosine of the sixth differences, for the best bone of the best parts.

    Another rig places some joints otherwise, but seldom all. Detail that changes little from frame
    to frame is no accident of the recording, and a repeat has it too, so it counts against them.
    """
    a, b = _sixth_differences(a), _sixth_differences(b)
    sums = [np.einsum("tc,tc->c", x, x) for x in (a, b, a - b, a[1:] - a[:-1])]
    own, other, unlike, changing = by_bone(np.array(sums)) / 2
    rough = np.minimum(own + other, changing)
    # As if two more frames had been unrelated, so that a short stretch proves less.
    scores = (unlike + (own + other - rough) / 2 + 2) / (rough + 2)
    best = np.where(_SEGMENTS & used, scores, np.inf).min(axis=1)
    return statistics.geometric_mean(sorted(best[best < np.inf].tolist())[:_BEST])


@kernel
def _sixth_differences(bones: np.ndarray) -> np.ndarray:
    """Their directions, once what uneven timing would explain is taken out."""
    out = np.zeros((max(len(bones) - 6, 0), WIDTH), np.float32)
    for t in range(len(out)):
        along, length = np.float32(0), np.float32(1e-12)
        for c in range(WIDTH):
            for tap in range(7):
                out[t, c] += _SIXTH[tap] * (bones[t + tap, c] - bones[t + 3, c])
            speed = bones[t + 5, c] - bones[t + 1, c]
            along, length = along + out[t, c] * speed, length + speed * speed
        for c in range(WIDTH):
            out[t, c] -= along / length * (bones[t + 5, c] - bones[t + 1, c])
        for x in range(BONES):
            square = out[t, x] ** 2 + out[t, BONES + x] ** 2 + out[t, 2 * BONES + x] ** 2
            for c in x, BONES + x, 2 * BONES + x:
                out[t, c] = out[t, c] / math.sqrt(square) if square > _NO_DETAIL else 0
    return out
