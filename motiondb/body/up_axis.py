"""Which axis points up: a small network judges the body, and the rig and the format add a prior.

The network sees the clip once for each signed axis, as heights and slopes along it and as spreads
and movements along and across it. So it can weigh what tells lying from standing: flat feet, a
balanced trunk, hanging arms, sway, and a floor at 0. `tools/up_axis` trains it.
"""

import math
from functools import cache
from pathlib import Path

import numpy as np

from motiondb.body.canonical import JOINTS, MIRROR, PARENTS
from motiondb.body.coordinates import AXES
from motiondb.body.landmarks import SIDES, Assignment
from motiondb.body.skeleton import Skeleton, unit_vectors
from motiondb.numeric.jit import kernel
from motiondb.numeric.vectors import offset, unit

WEIGHTS = Path(__file__).parent / "tables" / "up_axis.npz"
FEATURES = 108
# Among them: the heights of pelvis and neck, the trunk's slope, sway, feet, and a floor at 0.
_CLUES = np.array([0, 2, 22, 80, 106, 101])

# Scores are log odds.
_CUSTOMARY = [3.2 * (axis in ("+y", "+z")) for axis in AXES]
_REST_POSE, _HINT = 4.0, 3.0
_CLEAR_LEAD = 2.0
_BUT_FEET = np.array([np.nan if joint.endswith("foot") else 1 for joint in JOINTS], np.float32)
_MIRROR, _PARENTS = (
    np.array(MIRROR),
    np.array([0, 0, 0, *PARENTS[3:]]),
)  # the neck's bone is the trunk


def up_scores(
    joints: np.ndarray, fps: float, metre: float, trusted: np.ndarray, depth_camera: bool
) -> list[float]:
    """For each of AXES, the log odds that it is up for `joints`, (frames, 20, 3).

    `trusted`, (20,) float32, is 1 for a joint that counts as evidence and NaN for the others.
    """
    if depth_camera:  # whose feet slope at random
        trusted = trusted * _BUT_FEET
    signals = inputs = features(joints, fps, metre, trusted, depth_camera)
    for weights, floor in _layers():
        signals = _layer(signals, weights, floor)
    scores: list[float] = [s + c for (s,), c in zip(signals.tolist(), _CUSTOMARY, strict=True)]
    clues = inputs.take(_CLUES, axis=1).tolist()
    for row, pelvis in zip(clues, 2 * joints[-1, 0].tolist(), strict=True):
        row[-1] *= abs(pelvis) > 0.03 * metre  # no floor runs through the pelvis
    _favour_standing(scores, clues)
    return scores


def _favour_standing(scores: list[float], clues: list[list[float]]) -> None:
    """Few people lie, so unless only a rival has a floor, the tallest axis gets two advantages.

    It gains for each kind of evidence that is lacking, and it is not ruled out by a narrow lead.
    """
    heights = [pelvis + neck + trunk for pelvis, neck, trunk, *_ in clues]
    tallest = heights.index(max(heights))
    rival = max((axis for axis in range(6) if axis != tallest), key=scores.__getitem__)
    _, _, trunk, sway, has_feet, floor = clues[tallest]
    adrift = min(1 + floor - clues[rival][-1], 1)
    scores[tallest] += adrift * (1.0 * (sway < 0.01) + 1.25 * (not has_feet) + 2.0 * (not trunk))
    if scores[tallest] < scores[rival]:
        scores[tallest] = min(scores[tallest] + adrift * _CLEAR_LEAD, scores[rival] - 0.01)


def likely_ups(scores: list[float], rest: str | None, hint: str | None) -> list[str]:
    """The best axis, then any that come close, given the rest pose's axis and the format's."""
    total = scores.copy()
    for axis, weight in ((rest, _REST_POSE), (hint, _HINT)):
        if axis:
            total[AXES.index(axis)] += weight
    ranked = sorted(zip(total, AXES, strict=True), reverse=True)
    return [axis for score, axis in ranked if not score < ranked[0][0] - _CLEAR_LEAD]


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
    """(6, FEATURES) float32: five values for each joint, then eight for the clip. Unknown is 0.

    A joint has its height, its bone's slope, its distance from the plumb line through the body's
    centre, and how much it moves along the axis and across it. Left and right are sorted by value,
    so that a mirror image gives the same.
    """
    means, ground = _moments(
        joints, min(len(joints), 8 + int(len(joints) / fps), 256), metre, trusted
    )
    found, spreads = np.zeros((6, FEATURES), np.float32), np.zeros((3, 20), np.float32)
    for k in range(3):
        a, b = (k + 1) % 3, (k + 2) % 3
        for j in range(20):
            spreads[0, j] = np.sqrt(means[2, j, a] + means[2, j, b])
            for m, variance in ((1, means[3, j, k]), (2, means[3, j, a] + means[3, j, b])):
                spreads[m, j] = np.log1p(np.sqrt(variance) * np.float32(500)) / 3
        for axis, sign in ((k, 1), (k + 3, -1)):
            row, level, floor = found[axis], ground[0, axis], ground[1, axis]
            for j in range(20):
                own = j if sign > 0 else _MIRROR[j]
                row[j], row[20 + j] = (
                    2 * (sign * means[0, own, k] - level),
                    2 * sign * means[1, own, k],
                )
                for m in range(3):
                    row[40 + 20 * m + j] = _sorted(spreads[m, j], spreads[m, _MIRROR[j]], j)
            row[100] = math.log1p((level - floor) * 100) / 2
            row[101] = 1 / (1 + ((floor - 0.03) / 0.08) ** 2)
            row[102] = 1 / (1 + ((floor + 0.08) / 0.05) ** 2)
            row[103] = min(math.log1p((len(joints) - 1) / fps), 3)
            row[104], row[105] = trusted[1], trusted[3]
            row[106], row[107] = trusted[15] == 1 or trusted[19] == 1, depth_camera
            for i in range(FEATURES):
                row[i] = row[i] if abs(row[i]) < 100 else 0
    return found


@kernel
def _moments(
    joints: np.ndarray, samples: int, metre: float, trusted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Means over some frames, in metres, and the ground under each of AXES.

    The means, (4, 20, 3), are of each joint's place, its bone's direction, its squared offset from
    the body's centre, and its squared offset from its mean place. The ground, (2, 6), is the mean
    and the least height of the lowest joint.
    """
    means, shifts = np.zeros((4, 20, 3), np.float32), np.zeros((20, 3), np.float32)
    pose, bones = np.zeros((20, 3), np.float32), np.zeros((20, 3), np.float32)
    ground = np.zeros((2, 6), np.float32)
    share, scale = np.float32(1 / samples), np.float32(1 / metre)
    for s in range(samples):
        t = (len(joints) - 1) * s // max(samples - 1, 1)
        for j in range(20):
            bones[j, 0], bones[j, 1], bones[j, 2] = unit(offset(joints, t, _PARENTS[j], j))
            for k in range(3):
                pose[j, k] = joints[t, j, k] * scale * trusted[j]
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
                shift = pose[j, k] - joints[0, j, k] * scale
                means[0, j, k] += share * _sorted(pose[j, k], pose[_MIRROR[j], k], j)
                means[1, j, k] += share * _sorted(bones[j, k], bones[_MIRROR[j], k], j)
                means[2, j, k] += share * (pose[j, k] - total / count) ** 2
                means[3, j, k] += share * shift**2
                shifts[j, k] += share * shift
    for j in range(20):
        for k in range(3):
            means[3, j, k] = abs(means[3, j, k] - shifts[j, k] ** 2)
    return means, ground


@kernel
def _sorted(own: float, other: float, joint: int) -> float:
    """The smaller for a left joint and the larger for a right one, or whichever is not NaN."""
    wanted = own < other if joint < _MIRROR[joint] else own > other
    return own if wanted or other != other else other
