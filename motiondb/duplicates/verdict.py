"""The verdict on one pair of clips, from the bone directions of their raw motions."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.duplicates import bones
from motiondb.duplicates.measures import Measures, limbs_agree, measure, roughness
from motiondb.duplicates.timemap import RADIUS, TimeMap, fit, resample

RATE = 30
"""Clips are compared at about this rate, or at the lower of their own."""
SHARED_SECONDS, SHARED_PART = 1.0, 1 / 3
"""Copies share this long, or this much of the shorter clip."""

# Limits on the Measures.
DETAIL = 0.15
"""Detail that agrees this well proves a copy. The other measures count only without drift."""
DRIFT, SIZE = 0.1, 5.0
POSE = 1.3
"""For a copy on the same rig, whose detail may be drowned or smoothed away."""
EXACT, OTHER_RIG = 0.02, 2.5
"""Offsets in degrees: below EXACT they are rounding, and above OTHER_RIG perhaps a rig's."""
MOVEMENT = 1.2
"""For a noisy copy on another rig."""
_LONG, _LARGE = 80, 150
"""With fewer frames and a smaller size, a repeat can hide in the noise, so MOVEMENT shrinks."""

_STRAYED = 3
"""Frames between a guess and the fitted map, past which the guess is judged as well."""
_RIGHT_HIP = JOINTS.index("right_hip")


class Recording(NamedTuple):
    bones: np.ndarray
    fps: float


class Pair(NamedTuple):
    """Two clips by their rows. `timing` takes the frames of one's body to those of the other's."""

    one: int
    other: int
    mirrored: bool
    timing: TimeMap

    def reversed(self) -> "Pair":
        return Pair(self.other, self.one, self.mirrored, self.timing.inverse())


class Verdict(NamedTuple):
    """Verdicts sort from the surest."""

    doubtful: bool
    """True where noise hides the detail, and the pose or the movement alone has to tell."""
    margin: float
    """The deciding measure over its limit, so below 1."""
    pair: Pair
    """If the verdict is doubtful, the noisier clip is its `one`."""


def judge(guess: Pair, recording: Callable[[int], Recording]) -> Verdict | None:
    """The pair with the time map that fits it, if the clips are copies."""
    pair = guess if guess.timing.scale >= 1 else guess.reversed()
    (coarse, coarse_fps), (fine, fine_fps) = recording(pair.one), recording(pair.other)
    offset, scale = pair.timing
    if abs(scale / round(scale) - 1) < 0.002:  # as from 119.88 Hz to 30
        scale = round(scale)
    rate, shorter = min(coarse_fps, fine_fps / scale), min(len(coarse), len(fine) / scale)
    stride = max(1, min(round(rate / RATE), int(shorter) // 8))
    least = math.ceil(max(min(SHARED_SECONDS * rate, SHARED_PART * shorter) / stride, 2))

    # Only the stretch of a long take that can matter is worked on.
    near, margin = TimeMap(offset, scale).shared(len(coarse), len(fine)), stride * RADIUS
    grid = TimeMap(max(near.start - margin, 0), stride)
    a = coarse[int(grid.offset) : max(near.stop + margin, 0) : stride]
    if len(a) < 2:
        return None
    a = bones.mirrored(a) if pair.mirrored else a
    used = bones.by_bone(a[0] ** 2) * bones.by_bone(fine[0] ** 2) > 0
    used[_RIGHT_HIP] &= not used[JOINTS.index("left_hip")]  # It only repeats the other.
    mask = np.concatenate([used] * 3, dtype=np.float32)
    a, guessed = a * mask, grid.then(TimeMap(offset, scale))

    def weigh(timing: TimeMap) -> tuple[Verdict | None, bool]:
        """The verdict by one map, and whether a slightly better map could change it."""
        shared = timing.shared(len(a), len(fine))
        if len(shared) < least:
            return None, True
        one, other = a[shared.start : shared.stop], resample(fine, timing, shared) * mask
        whole = len(shared) + 1 >= max(len(coarse) / stride, len(fine) / timing.scale)
        measures = measure(one, other, used)
        placed = pair._replace(timing=grid.inverse().then(timing))
        verdict = _verdict(placed, measures, len(shared), rate / stride, whole)
        if not verdict or not limbs_agree(one, other):
            return None, measures.detail < 4 * DETAIL or measures.movement < 2 * MOVEMENT
        if verdict.doubtful and roughness(other) > roughness(one):
            verdict = verdict._replace(pair=placed.reversed())
        return verdict, True

    fitted = fit(a, fine, guessed, least)
    verdict, close = weigh(fitted)
    # Frames that were kept, rather than interpolated, agree best at a whole offset.
    shared = fitted.shared(len(a), len(fine))
    middle = (shared.start + shared.stop - 1) / 2
    offsets = [fitted(middle) - guessed.scale * middle] if close else []
    # Where one clip ends beside a sharp turn, their headings differ, and another stride may win.
    if abs(fitted(middle) - guessed(middle)) > _STRAYED * guessed.scale:
        offsets.append(guessed.offset)
    others = (weigh(TimeMap(round(each), guessed.scale))[0] for each in offsets)
    return min(filter(None, (verdict, *others)), default=None)


def _verdict(
    pair: Pair, measures: Measures, frames: int, rate: float, whole: bool
) -> Verdict | None:
    """Held poses prove nothing, unless they are the `whole` of both clips."""
    # At a low rate, what passes for detail is partly the movement, which a repeat has too.
    detail = measures.detail / DETAIL / min(rate / RATE, 1)
    in_time, moves = measures.drift < DRIFT, measures.size >= SIZE
    if measures.offset > OTHER_RIG:
        # Rigs that are far apart change much of the detail.
        sure = detail / 2 if in_time and measures.offset > 2 * OTHER_RIG else detail
        limit = MOVEMENT * min(max(frames / _LONG, measures.size / _LARGE), 1)
        unsure = measures.movement / limit if in_time and moves else math.inf
    else:
        # On one rig, nothing excuses a difference in the movement.
        sure = detail * max(1, measures.movement)
        pose = measures.pose / POSE if in_time else math.inf
        if moves or (whole and measures.offset < EXACT):
            sure = min(sure, pose)
        unsure = pose if whole else math.inf
    if sure < 1:
        return Verdict(False, sure, pair)
    return Verdict(True, unsure, pair) if unsure < 1 else None
