"""Which axis points up: a small network judges the body, and the rig and the format add a prior.

The network sees the clip once for each signed axis, as heights and slopes along it and as spreads
and movements along and across it. So it can weigh what tells lying from standing: flat feet that
stay planted, a balanced trunk, hanging arms, sway, and a floor at 0. `tools/up_axis` trains it.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, MIRROR, PARENTS
from motiondb.body.coordinates import AXES
from motiondb.body.landmarks import SIDES, Assignment
from motiondb.body.posture import Posture
from motiondb.body.skeleton import Skeleton, unit_vectors
from motiondb.numeric.jit import kernel
from motiondb.numeric.vectors import offset, unit

WEIGHTS = Path(__file__).parent / "tables" / "up_axis.npz"
FEATURES = 148
_MOVEMENTS = slice(60, 100)  # among them

# Scores and margins are log odds. The network is overconfident about postures that it has not seen,
# so the margin that it needs is wide, and falls only where plainer signs agree with it.
_CUSTOMARY, _RIG, _HINT = 4.0, 7.0, 3.0
_MARGIN, _MARGIN_ON_GROUND, _MARGIN_ON_FEET, _MARGIN_ON_BOTH = 10.0, 7.0, 6.0, 2.4
_MARGIN_AT_REST = 12.0  # with no sway at all
_TRACKABLE = 4.0  # a depth camera loses people who are not upright
_OVER_ORIGIN = 6.0  # where animators start a character
_AT_ZERO = 0.03  # metres
_WINDOW, _MOST_WINDOWS = 1.5, 16  # the shortest, in seconds
_UPRIGHT, _PLUMB, _FLAT, _PLANTED = 0.8, 0.92, -0.5, -0.7  # cosines between a bone and the axis
_ON_FLOOR, _NEAR_FLOOR = 0.5, 0.25  # the floor feature when the lowest joint is 8 and 14 cm off
_FROZEN, _PELVIS_SWAY, _NECK_SWAY, _GESTURE = 0.01, 0.4, 0.8, 1.0  # 0.06, 5, 20 and 40 mm
_CARTOON = 0.25  # a Posture's disproportion
_BUT_FEET = np.array([np.nan if joint.endswith("foot") else 1 for joint in JOINTS], np.float32)
_MIRROR = np.array(MIRROR)
_PARENTS = np.array([0, 0, 0, *PARENTS[3:]])  # the neck's bone is the trunk


class Choice(NamedTuple):
    up: str
    rival: str
    clear: bool


class _NamedFeatures(NamedTuple):
    """One axis's features that set its margins. A slope is twice a cosine; unknown is 0."""

    trunk: float
    lower_thigh: float
    higher_thigh: float
    lower_shin: float
    higher_shin: float
    flatter_foot: float
    has_foot: float
    floor: float
    pelvis_sway: float
    neck_sway: float


_NAMED = np.array(_NamedFeatures(22, 33, 37, 34, 38, 39, 146, 141, 80, 82))


class AxisScores(NamedTuple):
    """What a body says of each of AXES."""

    scores: list[float]
    margins: list[tuple[float, float]]
    """By how much it must win: in all, and without the help of the file's hint."""
    floors: list[str]
    """Those of +Y and +Z along which the body rests on a floor at 0."""
    least: float = _MARGIN_ON_BOTH
    """By how much any must win without the help of the rig or the force plates."""

    @classmethod
    def of(
        cls, joints: np.ndarray, fps: float, posture: Posture, trusted: np.ndarray, camera: bool
    ) -> "AxisScores":
        """`trusted`, (20,) float32, is 1 for each of `joints` that counts, and else NaN."""
        if camera:  # whose feet slope at random
            trusted = trusted * _BUT_FEET
        signals = inputs = features(joints, fps, posture.metre, trusted, camera)
        for weights, floor in _layers():
            signals = _layer(signals, weights, floor)
        named = [*map(_NamedFeatures._make, inputs.take(_NAMED, axis=1).tolist())]
        human = posture.disproportion - posture.stretch < _CARTOON
        has_trunk, has_legs = any(c.trunk for c in named), any(c.lower_thigh for c in named)
        # With less than a whole body, lying straight can look just like standing.
        whole = has_trunk and has_legs and bool(named[0].has_foot)
        near, pelvis = _AT_ZERO * posture.metre, joints[:, 0]
        nearness = {AXES[k]: named[k].floor for k in (1, 2) if pelvis[-1, k] > near and not camera}
        floors = [axis for axis, value in nearness.items() if value > _ON_FLOOR]
        off_origin = [AXES[k] for k, x in enumerate(pelvis[0].tolist()) if not abs(x) < near]
        least = _MARGIN_ON_BOTH if whole or camera or not has_legs else _MARGIN_ON_FEET
        found = cls([], [], floors, least)
        for axis, (score,), own in zip(AXES, signals.tolist(), named, strict=True):
            trunk, foot = own.trunk / 2, own.flatter_foot / 2 if own.has_foot else -1
            upright = human and (trunk > _UPRIGHT or not has_trunk)
            if camera:  # whose subjects often sit, and whose origin is never on the floor
                found.scores.append(score + _TRACKABLE * upright)
                found.margins.append(
                    (_MARGIN_ON_BOTH if upright else _MARGIN_ON_GROUND, _MARGIN_ON_BOTH)
                )
                continue
            on_legs = human and -(own.lower_thigh + own.higher_thigh) / 4 > _UPRIGHT
            stands = upright and (on_legs or not has_legs)
            shins = -(own.lower_shin + own.higher_shin) / 4
            sits = human and trunk > _PLUMB and shins > _UPRIGHT and foot > _PLANTED
            # Someone who lies with their feet at the origin seems to stand on a floor as well.
            on_floor = nearness.get(axis, 0) > _NEAR_FLOOR and floors in ([], [axis])
            flat_footed = stands and trunk > _PLUMB and foot > _FLAT
            grounded = flat_footed or (on_floor and (whole or not stands))
            if stands or on_legs or sits:
                margin = _MARGIN_ON_BOTH if grounded else _MARGIN_ON_FEET
            else:
                margin = _MARGIN_ON_GROUND if grounded else _MARGIN
            margins = margin, _MARGIN_ON_BOTH if whole else _MARGIN_ON_FEET
            found.scores.append(score + _OVER_ORIGIN * (on_floor and off_origin == [axis]))
            found.margins.append((stands and _margins_at_rest(own, inputs, whole=whole)) or margins)
        return found

    def choose(self, rig: str | None, hint: str | None) -> Choice:
        """The best axis, given the rig's or the force plates' and the file's hint.

        Those count for less if they disagree.
        """
        prior = _RIG if hint in (None, rig) else _HINT
        totals = [
            score + _CUSTOMARY * (axis in ("+y", "+z", rig, hint)) + prior * (axis in (rig, hint))
            for score, axis in zip(self.scores, AXES, strict=True)
        ]
        ranked = sorted(zip(totals, AXES, self.margins, strict=True), reverse=True)
        (most, best, (margin, unaided)), (second, rival, _) = ranked[:2]
        if best in (rig, hint):
            if self.floors not in ([], [best]):  # which casts doubt on them
                margin += prior - _HINT * (best in self.floors)
            margin = max(margin, prior + (self.least if best == rig else unaided))
        return Choice(best, rival, most - second > margin)


def _margins_at_rest(
    own: _NamedFeatures, inputs: np.ndarray, *, whole: bool
) -> tuple[float, float] | None:
    """The margins of a straight body whose trunk keeps still, as that of someone who lies does."""
    if own.pelvis_sway > _PELVIS_SWAY or own.neck_sway > _NECK_SWAY:
        return None
    most = inputs[:, _MOVEMENTS].max()
    if own.pelvis_sway < _FROZEN < most:  # keyframed, or centred on the pelvis
        return None
    if whole and most < _GESTURE:  # a lab's static trial, where the file counts
        return _MARGIN_ON_FEET + _HINT, _MARGIN_ON_FEET
    margin = _MARGIN_AT_REST * (1 - own.pelvis_sway)
    return margin, margin


def windows(joints: np.ndarray, fps: float) -> list[np.ndarray]:
    """A clip in equal pieces; none if it is too short for two."""
    count = min(int(len(joints) / max(_WINDOW * fps, 1)), _MOST_WINDOWS)
    return np.array_split(joints, count) if count > 1 else []


def rest_up(skeleton: Skeleton, assignment: Assignment) -> str | None:
    """The axis from a skeleton's ankles to its shoulders at rest, if it stands along one."""
    found = dict(assignment.points)
    wanted = [f"{side}_{kind}" for kind in ("ankle", "hip", "shoulder") for side in SIDES]
    if not all(name in found for name in wanted):
        return None
    chain = skeleton.rest_pose()[[found[name][0] for name in wanted]]
    rise = unit_vectors(chain[2:] - chain[:4]).mean(axis=0)
    along = np.concatenate([rise, -rise])
    return AXES[along.argmax()] if along.max() > 0.9 else None


@cache
def _layers() -> list[tuple[np.ndarray, np.ndarray]]:
    with np.load(WEIGHTS) as file:
        arrays = list(file.values())
    return list(zip(arrays[::2], arrays[1::2], strict=True))


@kernel
def _layer(inputs: np.ndarray, weights: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """max(inputs @ weights.T, floor), for six rows. numpy takes four times as long over so few."""
    outputs = np.empty((6, len(weights)), np.float32)
    for n in range(len(weights)):
        a = b = c = d = e = f = np.float32(0)
        for i in range(weights.shape[1]):
            w = weights[n, i]
            a, b, c = a + w * inputs[0, i], b + w * inputs[1, i], c + w * inputs[2, i]
            d, e, f = d + w * inputs[3, i], e + w * inputs[4, i], f + w * inputs[5, i]
        for axis, total in enumerate((a, b, c, d, e, f)):
            outputs[axis, n] = max(total, floor[n])
    return outputs


@kernel
def features(
    joints: np.ndarray, fps: float, metre: float, trusted: np.ndarray, depth_camera: bool
) -> np.ndarray:
    """(6, FEATURES) float32: seven values for each joint, then eight for the clip. Unknown is 0.

    A joint has its height, its bone's slope, its distance from the plumb line through the body's
    centre, and how much it moves: along the axis, across it, against its parent and against its
    twin. Left and right are sorted by value, so that a mirror image gives the same.
    """
    means, ground = _moments(
        joints, min(len(joints), 8 + int(len(joints) / fps), 256), metre, trusted
    )
    found, spreads = np.zeros((6, FEATURES), np.float32), np.zeros((5, 20), np.float32)
    for m, j in np.ndindex(2, 20):
        spreads[3 + m, j] = _movement(means[4 + m, j, 0] + means[4 + m, j, 1] + means[4 + m, j, 2])
    for k in range(3):
        a, b = (k + 1) % 3, (k + 2) % 3
        for j in range(20):
            spreads[0, j] = np.sqrt(means[2, j, a] + means[2, j, b])
            spreads[1, j] = _movement(means[3, j, k])
            spreads[2, j] = _movement(means[3, j, a] + means[3, j, b])
        for axis, sign in ((k, 1), (k + 3, -1)):
            row, level, floor = found[axis], ground[0, axis], ground[1, axis]
            for j in range(20):
                own = j if sign > 0 else _MIRROR[j]
                row[j] = 2 * (sign * means[0, own, k] - level)
                row[20 + j] = 2 * sign * means[1, own, k]
                for m in range(5):
                    row[40 + 20 * m + j] = _sorted(spreads[m, j], spreads[m, _MIRROR[j]], j)
            row[140] = math.log1p((level - floor) * 100) / 2
            row[141] = 1 / (1 + ((floor - 0.03) / 0.08) ** 2)
            row[142] = 1 / (1 + ((floor + 0.08) / 0.05) ** 2)
            row[143] = min(math.log1p((len(joints) - 1) / fps), 3)
            row[144], row[145] = trusted[1], trusted[3]
            row[146], row[147] = trusted[15] == 1 or trusted[19] == 1, depth_camera
            for i in range(FEATURES):
                row[i] = row[i] if abs(row[i]) < 100 else 0
    return found


@kernel
def _movement(variance: float) -> float:
    return math.log1p(math.sqrt(variance) * np.float32(500)) / 3


@kernel
def _moments(
    joints: np.ndarray, samples: int, metre: float, trusted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Means over some frames, in metres, and the ground under each of AXES.

    The means, (6, 20, 3), are of each joint's place, its bone's direction and its squared offset
    from the body's centre; then the variances of its place and of its offsets from its parent and
    its twin. The ground, (2, 6), is the mean and the least height of the lowest joint.
    """
    means, shifts = np.zeros((6, 20, 3), np.float32), np.zeros((3, 20, 3), np.float32)
    pose, bones = np.zeros((20, 3), np.float32), np.zeros((20, 3), np.float32)
    ground, moved = np.zeros((2, 6), np.float32), np.zeros((20, 3), np.float32)
    share, scale = np.float32(1 / samples), np.float32(1 / metre)
    for s in range(samples):
        t = (len(joints) - 1) * s // max(samples - 1, 1)
        for j in range(20):
            bones[j, 0], bones[j, 1], bones[j, 2] = unit(offset(joints, t, _PARENTS[j], j))
            for k in range(3):
                pose[j, k] = joints[t, j, k] * scale * trusted[j]
                moved[j, k] = pose[j, k] - joints[0, j, k] * scale
                bones[j, k] *= trusted[j] * trusted[_PARENTS[j]]
        for k in range(3):
            low, high, total, count = np.float32(np.inf), np.float32(-np.inf), np.float32(0), 0
            for x in pose[:, k]:
                if x == x:
                    low, high, total, count = min(low, x), max(high, x), total + x, count + 1
            for axis, lowest in ((k, low), (k + 3, -high)):
                ground[0, axis] += share * lowest
                ground[1, axis] = min(ground[1, axis], lowest) if s else lowest
            for j in range(20):
                means[0, j, k] += share * _sorted(pose[j, k], pose[_MIRROR[j], k], j)
                means[1, j, k] += share * _sorted(bones[j, k], bones[_MIRROR[j], k], j)
                means[2, j, k] += share * (pose[j, k] - total / count) ** 2
                bases = np.float32(0), moved[_PARENTS[j], k], moved[_MIRROR[j], k]
                for m in range(3):
                    means[3 + m, j, k] += share * (moved[j, k] - bases[m]) ** 2
                    shifts[m, j, k] += share * (moved[j, k] - bases[m])
    for m, j, k in np.ndindex(shifts.shape):
        means[3 + m, j, k] = abs(means[3 + m, j, k] - shifts[m, j, k] ** 2)
    return means, ground


@kernel
def _sorted(own: float, other: float, joint: int) -> float:
    """The smaller for a left joint and the larger for a right one, or whichever is not NaN."""
    wanted = own < other if joint < _MIRROR[joint] else own > other
    return own if wanted or other != other else other
