"""The verdict on one pair of clips, from their raw motions."""

import dataclasses
import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, MIRROR, Body
from motiondb.body.selection import part_bits
from motiondb.duplicates import timemap
from motiondb.duplicates.evidence import Evidence, weigh
from motiondb.duplicates.timemap import BONES, LANES, TimeMap
from motiondb.features.frame import body_frame
from motiondb.numeric.jit import kernel

RATE = 30
"""Clips are compared at about this rate, or at the lower of their own."""
SHARED_SECONDS, SHARED_PART = 1.0, 1 / 3
"""Copies share this long, or this much of the shorter clip."""

# Limits on the Evidence.
DETAIL = 0.15
"""Detail that agrees this well settles it. All else holds only for clips that keep time."""
DRIFT, SIZE = 0.1, 5.0
POSE = 1.5
"""For a copy on the same rig, whose detail may be drowned or smoothed away."""
EXACT, OTHER_RIG = 0.02, 2.5
"""Offsets. Below the one, bones differ by rounding alone; above the other, perhaps by their rig."""
MOVEMENT = 1.2
"""For a noisy copy on another rig."""

_MIRROR = np.array(MIRROR)
_IDENTITY = np.arange(BONES)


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
    """Below 1 for a copy: the evidence over its limit."""
    certain: bool
    """False where noise hides the detail, and the pose or the movement alone has to tell."""


class Judge:
    """Any thread may call it. It keeps the last few clips, so pairs should come clip by clip."""

    def __init__(self, body_of: Callable[[int], Body]) -> None:
        self._body = lru_cache(maxsize=8)(body_of)
        self._bones = lru_cache(maxsize=8)(self._load)

    def __call__(self, guess: Pair) -> Verdict | None:
        """The pair with the time map that fits it, if the clips are copies."""
        pair = guess if guess.timing.scale >= 1 else guess.reversed()
        coarse, fine = self._body(pair.one), self._body(pair.other)
        scale = pair.timing.scale
        if abs(scale / round(scale) - 1) < 0.002:  # as from 119.88 Hz to 30
            scale = round(scale)
        rate = min(coarse.fps, fine.fps / scale)
        shorter = min(len(coarse.joints), len(fine.joints) / scale)
        stride = max(1, min(round(rate / RATE), int(shorter) // 8))
        least = math.ceil(max(min(SHARED_SECONDS * rate, SHARED_PART * shorter) / stride, 2))

        # The body frame smooths over seconds, so both need one clock. The shorter clip adapts.
        if len(coarse.joints) < len(fine.joints) / scale:
            a, a_parts = self._bones(pair.one, fine.fps / scale, pair.mirrored)
            b, b_parts = self._bones(pair.other, fine.fps, False)
        else:
            a, a_parts = self._bones(pair.one, coarse.fps, False)
            b, b_parts = self._bones(pair.other, coarse.fps * scale, pair.mirrored)

        # Only the stretch of a long take that can matter is worked on.
        near = TimeMap(pair.timing.offset, scale).shared(len(a), len(b))
        margin = stride * timemap.REACH
        steps = range(max(near.start - margin, 0), min(near.stop + margin, len(a)), stride)
        if len(steps) < 2:
            return None
        grid = TimeMap(steps.start, stride)
        a = timemap.resample(a, TimeMap(0, 1), steps)
        bones = _bones_of(a_parts & b_parts)
        if a_parts != b_parts:
            a *= _lanes_of(a_parts & b_parts)

        best = None
        for timing in timemap.fits(a, b, grid.then(TimeMap(pair.timing.offset, scale)), least):
            shared = timing.shared(len(a), len(b))
            if len(shared) < least:
                continue
            one, other = a[shared.start : shared.stop], timemap.resample(b, timing, shared)
            if a_parts != b_parts:
                other *= _lanes_of(a_parts & b_parts)
            whole = len(shared) + 1 >= max(len(coarse.joints) / stride, len(b) / timing.scale)
            evidence = weigh(one, other, bones)
            fitted = pair._replace(timing=grid.inverse().then(timing))
            verdict = _verdict(fitted, evidence, rate / stride, whole)
            if verdict and (best is None or rank(verdict) < rank(best)):
                best = verdict
                if not best.certain and _roughness(other) > _roughness(one):
                    best = best._replace(pair=best.pair.reversed())
        return best

    def _load(self, row: int, fps: float, mirrored: bool) -> tuple[np.ndarray, int]:
        """(frames, LANES) float32 bone directions in the body frame, and the parts' bits."""
        body = self._body(row)
        poses, _ = body_frame(body if fps == body.fps else dataclasses.replace(body, fps=fps))
        bones = np.zeros((len(poses), LANES), np.float32)
        _directions(poses, _MIRROR if mirrored else _IDENTITY, -1.0 if mirrored else 1.0, bones)
        parts = part_bits(body.parts)
        return bones, mirrored_bits(parts) if mirrored else parts


def rank(verdict: Verdict) -> tuple[bool, float]:
    """Lower is surer."""
    return not verdict.certain, verdict.doubt


@cache
def mirrored_bits(parts: int) -> int:
    """The parts that a clip's mirror image has."""
    return sum({1 << MIRROR[j] // LEVELS for j in range(BONES) if parts >> j // LEVELS & 1})


def _verdict(pair: Pair, evidence: Evidence, rate: float, whole: bool) -> Verdict | None:
    """Held poses prove nothing, unless they are the `whole` of both clips."""
    # At a low rate, what passes for detail is partly the movement, which a repeat has too.
    detail = evidence.detail / DETAIL / min(rate / RATE, 1)
    in_time, moves = evidence.drift < DRIFT, evidence.size >= SIZE
    if evidence.offset > OTHER_RIG:
        # Rigs that are far apart change much of the detail.
        sure = detail / 2 if in_time and evidence.offset > 2 * OTHER_RIG else detail
        unsure = evidence.movement / MOVEMENT if in_time and moves else math.inf
    else:
        # On one rig, nothing excuses a difference in the movement.
        sure = detail * max(1, evidence.movement)
        pose = evidence.pose / POSE if in_time else math.inf
        if moves or (whole and evidence.offset < EXACT):
            sure = min(sure, pose)
        unsure = pose if whole else math.inf
    if sure < 1:
        return Verdict(pair, sure, certain=True)
    return Verdict(pair, unsure, certain=False) if unsure < 1 else None


def _roughness(bones: np.ndarray) -> float:
    return float(np.square(np.diff(bones, 2, axis=0)).sum())


@cache
def _bones_of(parts: int) -> np.ndarray:
    """The pelvis has no bone, and one hip's only repeats the other's."""
    bones = [joint for joint in range(1, BONES) if parts >> joint // LEVELS & 1]
    if JOINTS.index("left_hip") in bones and JOINTS.index("right_hip") in bones:
        bones.remove(JOINTS.index("right_hip"))
    return np.array(bones)


@cache
def _lanes_of(parts: int) -> np.ndarray:
    return (parts >> np.arange(LANES) % BONES // LEVELS & 1).astype(np.float32)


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
