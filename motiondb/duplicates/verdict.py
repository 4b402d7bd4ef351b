"""The verdict on one pair of clips, from the bone directions of their raw motions.

docs/duplicates.md explains the measures and their limits.
"""

import dataclasses
import math
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, MIRROR, PARTS, Body
from motiondb.body.selection import part_bits
from motiondb.duplicates import timemap
from motiondb.duplicates.timemap import BONES, WIDTH, TimeMap, channel_mask
from motiondb.features.frame import HEADING_SECONDS, body_frame
from motiondb.numeric.jit import kernel

RATE = 30
"""Clips are compared at about this rate, or at the lower of their own."""
SHARED_SECONDS, SHARED_PART = 1.0, 1 / 3
"""Copies share this long, or this much of the shorter clip."""

# Limits on the Measures.
DETAIL = 0.15
"""Detail that agrees this well proves a copy. The other measures count only without drift."""
DRIFT, SIZE = 0.1, 5.0
POSE = 1.5
"""For a copy on the same rig, whose detail may be drowned or smoothed away."""
EXACT, OTHER_RIG = 0.02, 2.5
"""Offsets in degrees: below EXACT they are rounding, and above OTHER_RIG perhaps a rig's."""
MOVEMENT = 1.2
"""For a noisy copy on another rig."""
OWN_MOVEMENT, OWN_ANGLE = 0.5, math.radians(45)
"""A limb is another animation's if this share of its movement differs, or its mean direction."""
LONG = 16_384
"""Frames."""

_LIMB_BONES = np.arange(LEVELS, BONES).reshape(-1, LEVELS)[:, 1:3]
"""The two long bones of each limb, on which rigs agree."""
_MIRROR = np.array(MIRROR)
_IDENTITY = np.arange(BONES)

_SAME_RIG, _OTHER_RIG = 0.002, 0.01
"""The share of a bone's variance by which a copy may differ, besides noise."""
_ROUNDING = 1e-8
_SMALL = math.radians(3)
_SLIGHT = 2 * math.radians(8) ** 2
"""The variance of two bones that noise or another rig may explain."""
_BLOCK = 6
_BEST = 3
_SEGMENT_COUNT = len(PARTS) + 1
_SEGMENTS = np.array([len(PARTS) if "hip" in j else n // LEVELS for n, j in enumerate(JOINTS)])
"""Each bone's part. The hips stand alone."""
_NO_DETAIL = 1e-9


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


class Pair(NamedTuple):
    """Two clips by their rows. `timing` takes the frames of one's body to those of the other's."""

    one: int
    other: int
    mirrored: bool
    timing: TimeMap

    def reversed(self) -> "Pair":
        return Pair(self.other, self.one, self.mirrored, self.timing.inverse())


class Verdict(NamedTuple):
    pair: Pair
    """Unless the verdict is certain, the noisier clip is its `one`."""
    doubt: float
    """The deciding measure over its limit, so below 1."""
    certain: bool
    """False where noise hides the detail, and the pose or the movement alone has to tell."""


class Judge:
    """Any thread may call it. It caches a few clips, so pairs should come clip by clip.

    Pairs with a long clip take turns and share one small cache, which bounds the memory.
    """

    def __init__(self, body_of: Callable[[int], Body], frames: np.ndarray) -> None:
        """`frames` has each row's length."""
        self._long = frames > LONG
        self._short_body, self._long_body = lru_cache(32)(body_of), lru_cache(2)(body_of)
        self._short_bones = lru_cache(32)(lambda row, *how: _bones(self._short_body(row), *how))
        self._turn = threading.Lock()

    def __call__(self, guess: Pair) -> Verdict | None:
        """The pair with the time map that fits it, if the clips are copies."""
        with self._turn if self._long[guess.one] or self._long[guess.other] else nullcontext():
            return self._judge(guess if guess.timing.scale >= 1 else guess.reversed())

    def _body(self, row: int) -> Body:
        return (self._long_body if self._long[row] else self._short_body)(row)

    def _bones(self, row: int, fps: float, mirrored: bool, wanted: range) -> tuple[np.ndarray, int]:
        if self._long[row]:
            return _bones(self._long_body(row), fps, mirrored, wanted)
        return self._short_bones(row, fps, mirrored, range(LONG))

    def _judge(self, pair: Pair) -> Verdict | None:
        coarse, fine = self._body(pair.one), self._body(pair.other)
        scale = pair.timing.scale
        if abs(scale / round(scale) - 1) < 0.002:  # as from 119.88 Hz to 30
            scale = round(scale)
        rate = min(coarse.fps, fine.fps / scale)
        shorter = min(len(coarse.joints), len(fine.joints) / scale)
        stride = max(1, min(round(rate / RATE), int(shorter) // 8))
        least = math.ceil(max(min(SHARED_SECONDS * rate, SHARED_PART * shorter) / stride, 2))

        # Only the stretch of a long take that can matter is worked on.
        guess, margin = TimeMap(pair.timing.offset, scale), stride * timemap.RADIUS
        near = guess.shared(len(coarse.joints), len(fine.joints))
        steps = range(
            max(near.start - margin, 0), min(near.stop + margin, len(coarse.joints)), stride
        )
        if len(steps) < 2:
            return None
        reached = range(int(guess(near.start - 4 * margin)), int(guess(near.stop + 4 * margin)))

        # The body frame smooths over seconds, so both need one clock. The shorter clip adapts.
        if len(coarse.joints) < len(fine.joints) / scale:
            a, a_parts = self._bones(pair.one, fine.fps / scale, pair.mirrored, steps)
            b, b_parts = self._bones(pair.other, fine.fps, False, reached)
        else:
            a, a_parts = self._bones(pair.one, coarse.fps, False, steps)
            b, b_parts = self._bones(pair.other, coarse.fps * scale, pair.mirrored, reached)
        grid = TimeMap(steps.start, stride)
        a = timemap.resample(a, TimeMap(0, 1), steps)
        bones = _bones_of(a_parts & b_parts)
        if a_parts != b_parts:
            a *= channel_mask(a_parts & b_parts)

        best = None
        for timing in timemap.fits(a, b, grid.then(guess), least):
            shared = timing.shared(len(a), len(b))
            if len(shared) < least:
                continue
            one, other = a[shared.start : shared.stop], timemap.resample(b, timing, shared)
            if a_parts != b_parts:
                other *= channel_mask(a_parts & b_parts)
            whole = len(shared) + 1 >= max(len(coarse.joints) / stride, len(b) / timing.scale)
            measures = measure(one, other, bones)
            fitted = pair._replace(timing=grid.inverse().then(timing))
            verdict = _verdict(fitted, measures, rate / stride, whole)
            if (
                verdict
                and (best is None or rank(verdict) < rank(best))
                and _limbs_agree(one, other)
            ):
                best = verdict
                if not best.certain and _roughness(other) > _roughness(one):
                    best = best._replace(pair=best.pair.reversed())
        return best


def _bones(body: Body, fps: float, mirrored: bool, wanted: range) -> tuple[np.ndarray, int]:
    """(frames, WIDTH) float32 bone directions, 0 outside the `wanted` frames; and the parts."""
    bones, context = np.zeros((len(body.joints), WIDTH), np.float32), int(HEADING_SECONDS * fps) + 1
    chunk = max(LONG, 4 * context)
    for start in range(max(wanted.start, 0), min(wanted.stop, len(bones)), chunk):
        first, stop = max(start - context, 0), min(start + chunk, wanted.stop)
        piece = dataclasses.replace(body, joints=body.joints[first : stop + context], fps=fps)
        poses = body_frame(piece)[0][start - first : stop - first]
        _directions(
            poses, _MIRROR if mirrored else _IDENTITY, -1.0 if mirrored else 1.0, bones[start:]
        )
    parts = part_bits(body.parts)
    return bones, mirrored_bits(parts) if mirrored else parts


def rank(verdict: Verdict) -> tuple[bool, float]:
    """Lower is surer."""
    return not verdict.certain, verdict.doubt


@cache
def mirrored_bits(parts: int) -> int:
    """The parts that a clip's mirror image has."""
    return sum({1 << MIRROR[j] // LEVELS for j in range(BONES) if parts >> j // LEVELS & 1})


def _verdict(pair: Pair, measures: Measures, rate: float, whole: bool) -> Verdict | None:
    """Held poses prove nothing, unless they are the `whole` of both clips."""
    # At a low rate, what passes for detail is partly the movement, which a repeat has too.
    detail = measures.detail / DETAIL / min(rate / RATE, 1)
    in_time, moves = measures.drift < DRIFT, measures.size >= SIZE
    if measures.offset > OTHER_RIG:
        # Rigs that are far apart change much of the detail.
        sure = detail / 2 if in_time and measures.offset > 2 * OTHER_RIG else detail
        unsure = measures.movement / MOVEMENT if in_time and moves else math.inf
    else:
        # On one rig, nothing excuses a difference in the movement.
        sure = detail * max(1, measures.movement)
        pose = measures.pose / POSE if in_time else math.inf
        if moves or (whole and measures.offset < EXACT):
            sure = min(sure, pose)
        unsure = pose if whole else math.inf
    if sure < 1:
        return Verdict(pair, sure, certain=True)
    return Verdict(pair, unsure, certain=False) if unsure < 1 else None


def _limbs_agree(a: np.ndarray, b: np.ndarray) -> bool:
    """False for clips built on one animation, such as the same legs under other arms."""
    a, b = (
        x[:: 1 + len(x) // 512, : 3 * BONES].reshape(-1, 3, BONES)[..., _LIMB_BONES] for x in (a, b)
    )
    differs, moves = (
        x.sum(axis=(0, 2)) for x in ((a - b).var(axis=0), a.var(axis=0) + b.var(axis=0))
    )
    offset = np.linalg.norm((a - b).mean(axis=0), axis=0).mean(axis=1)
    return bool((differs < OWN_MOVEMENT * moves + _SLIGHT).all() and (offset < OWN_ANGLE).all())


def _roughness(bones: np.ndarray) -> float:
    return float(np.square(np.diff(bones, 2, axis=0)).sum())


@cache
def _bones_of(parts: int) -> np.ndarray:
    """The pelvis has no bone, and one hip's only repeats the other's."""
    bones = [joint for joint in range(1, BONES) if parts >> joint // LEVELS & 1]
    if JOINTS.index("left_hip") in bones and JOINTS.index("right_hip") in bones:
        bones.remove(JOINTS.index("right_hip"))
    return np.array(bones)


@kernel
def _directions(poses: np.ndarray, joints: np.ndarray, side: float, bones: np.ndarray) -> None:
    for frame in range(len(poses)):
        for bone in range(BONES):
            joint = joints[bone]
            parent = joint - 1 if joint % LEVELS else 0
            x = poses[frame, joint, 0] - poses[frame, parent, 0]
            y = poses[frame, joint, 1] - poses[frame, parent, 1]
            z = poses[frame, joint, 2] - poses[frame, parent, 2]
            scale = 1 / math.sqrt(x * x + y * y + z * z + 1e-12)
            bones[frame, bone] = side * scale * x
            bones[frame, BONES + bone] = scale * y
            bones[frame, 2 * BONES + bone] = scale * z


def measure(a: np.ndarray, b: np.ndarray, bones: np.ndarray) -> Measures:
    """`a` and `b` are (frames, WIDTH) float32, and `bones` the indices of those to compare."""
    return Measures(*_slow_measures(a, b, bones, np.empty_like(a)), _detail(a, b, bones))


@kernel
def _residuals(a: np.ndarray, b: np.ndarray, bones: np.ndarray, residuals: np.ndarray) -> None:
    """a − b, less what turning about the vertical explains: first all frames alike, then each.

    The heading is smoothed, so it differs where only one of the clips ends.
    """
    frames = len(a)
    weights, mean = np.zeros(WIDTH, np.float32), np.zeros(WIDTH, np.float32)
    for t in range(frames):
        for c in range(WIDTH):
            residuals[t, c] = a[t, c] - b[t, c]
        for c in range(WIDTH if t else 0):
            weights[c] += (residuals[t, c] - residuals[t - 1, c]) ** 2
    for x in range(BONES):
        weights[x] = 1 / ((weights[x] + weights[2 * BONES + x]) / frames + 1e-4)

    for span in (frames, 1):
        for first in range(0, frames, span):
            along, length = 0.0, 1e-9
            for t in range(first, first + span):
                for x in bones:
                    z = 2 * BONES + x
                    side, ahead = a[t, x] + b[t, x], a[t, z] + b[t, z]
                    turned = ahead * (residuals[t, x] - mean[x]) - side * (
                        residuals[t, z] - mean[z]
                    )
                    along += weights[x] * turned
                    length += weights[x] * (side * side + ahead * ahead)
            turn = np.float32(along / length)
            for t in range(first, first + span):
                for x in range(BONES):
                    z = 2 * BONES + x
                    residuals[t, x] -= turn * (a[t, z] + b[t, z])
                    residuals[t, z] += turn * (a[t, x] + b[t, x])
        for t in range(frames if span > 1 else 0):
            for c in range(WIDTH):
                mean[c] += residuals[t, c] / np.float32(frames)
        # Another rig's offsets must not pass for a turn. Small ones come of the turning itself.
        square = 0.0
        for c in range(WIDTH):
            square += mean[c] * mean[c]
        for c in range(WIDTH if square < len(bones) * _SMALL**2 else 0):
            mean[c] = 0


@kernel
def _slow_measures(
    a: np.ndarray, b: np.ndarray, bones: np.ndarray, residuals: np.ndarray
) -> tuple[float, float, float, float, float]:
    frames = len(a)
    _residuals(a, b, bones, residuals)
    block = max(1, min(_BLOCK, frames // 3))
    spans = frames - block + 1
    offset, centre = np.zeros(WIDTH, np.float32), np.zeros(WIDTH, np.float32)
    noise, slow, moved = np.zeros(WIDTH), np.zeros(WIDTH), np.zeros(WIDTH)
    for t in range(frames):
        for c in range(WIDTH):
            offset[c] += residuals[t, c] / np.float32(frames)
            centre[c] += (a[t, c] - a[0, c]) / np.float32(frames)
    # Two frames apart, because interpolation takes most from the highest frequencies.
    lag = 2 if frames > 12 else 1
    for t in range(lag, frames - lag if frames > 4 else 0):
        for c in range(WIDTH):
            noise[c] += (
                residuals[t - lag, c] - np.float32(2) * residuals[t, c] + residuals[t + lag, c]
            ) ** 2
    block_sum, place = np.zeros(WIDTH, np.float32), np.zeros(WIDTH, np.float32)
    for t in range(frames):
        for c in range(WIDTH):
            block_sum[c] += residuals[t, c] - offset[c]
            place[c] += a[t, c] - a[0, c] - centre[c]
        for c in range(WIDTH if t >= block - 1 else 0):
            slow[c] += block_sum[c] * block_sum[c]
            moved[c] += place[c] * place[c]
            block_sum[c] -= residuals[t - block + 1, c] - offset[c]
            place[c] -= a[t - block + 1, c] - a[0, c] - centre[c]

    pose = movement = angle = size = 0.0
    weights = np.zeros(WIDTH, np.float32)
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
    drift = _drift(a, b, residuals, offset, weights)
    return math.expm1(pose), math.expm1(movement), angle, size, drift


@kernel
def _drift(
    a: np.ndarray, b: np.ndarray, residuals: np.ndarray, offset: np.ndarray, weights: np.ndarray
) -> float:
    """The RMS of the best-fitting lags of each sixth of the stretch.

    `weights` are the inverse variances of the residuals, so chance explains 1 in each sixth.
    """
    frames = len(a)
    explained, total = -12.0, 1e-9
    for sixth in range(6):
        h, g = np.float32(1e-9), np.float32(0)
        for t in range(max(1, sixth * frames // 6), min(frames - 1, (sixth + 1) * frames // 6)):
            for c in range(WIDTH):
                speed = np.float32(0.25) * (a[t + 1, c] - a[t - 1, c] + b[t + 1, c] - b[t - 1, c])
                h += weights[c] * speed * speed
                g += weights[c] * speed * (residuals[t, c] - offset[c])
        explained, total = explained + float(g * g / h), total + float(h)
    return math.sqrt(max(explained, 0.0) / total)


@kernel
def _sixth_difference(frames: np.ndarray, t: int, out: np.ndarray) -> None:
    """The sixth difference about frame t, less what uneven timing would explain."""
    along, length = np.float32(0), np.float32(1e-12)
    for c in range(WIDTH):
        near, far = frames[t - 1, c] + frames[t + 1, c], frames[t - 2, c] + frames[t + 2, c]
        out[c] = np.float32(15) * near - np.float32(6) * far - np.float32(20) * frames[t, c]
        out[c] += frames[t - 3, c] + frames[t + 3, c]
        speed = frames[t + 2, c] - frames[t - 2, c]
        along, length = along + out[c] * speed, length + speed * speed
    for c in range(WIDTH):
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
    one, other = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    before = np.zeros(WIDTH, np.float32)
    seen, alike, steady = np.zeros(WIDTH), np.zeros(WIDTH), np.zeros(WIDTH)
    for t in range(3, len(a) - 3):
        _sixth_difference(a, t, one)
        _sixth_difference(b, t, other)
        for c in range(WIDTH):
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
