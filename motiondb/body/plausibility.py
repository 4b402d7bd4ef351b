"""Checks that named points are really a body's positions."""

import math

import numpy as np

from motiondb.body.orient import Posture
from motiondb.numeric.jit import exact_kernel

# Thighs, shanks, upper arms and forearms, left before right; then hips, shoulders and trunk.
_BONES = np.array(
    [
        [12, 16, 13, 17, 4, 8, 5, 9, 12, 4, 0],
        [13, 17, 14, 18, 5, 9, 6, 10, 16, 8, 2],
    ]
)
_SAMPLES = 16
_MOST_STRETCH = 0.33  # a bone's standard deviation over its mean; the worst Kinect clips reach 0.27
_MOST_ODDITY = 0.21
_FALSE_DETECTION = 0.1  # stretch
_CROSSED = -0.7  # no trunk stays twisted by 135°


def why_no_body(joints: np.ndarray) -> str:
    """The cause if `joints`, (frames, 20, 3), are no body's; or else "".

    A cartoon has odd proportions but rigid, symmetric bones, and a noisy sensor gives the opposite.
    So the test is on the product of the two kinds of flaw.
    """
    if (cause := _flaw(joints)) and len(joints) > _SAMPLES:
        # A badly tracked frame that is held at an end must not outvote the frames that move.
        steps = np.nanmean(np.abs(np.diff(joints, axis=0)), axis=(1, 2))
        moving = np.flatnonzero(steps >= steps.mean() / 2)
        return _flaw(joints[moving[0] : moving[-1] + 2])
    return cause


def _flaw(joints: np.ndarray) -> str:
    stretch, jitter, asymmetry, disproportion, skew = _measure(joints, _BONES, np.zeros((11, 6)))
    oddity = (stretch - jitter + asymmetry) * (2 * disproportion + skew)
    if oddity <= _MOST_ODDITY and stretch <= _MOST_STRETCH:
        return ""
    if stretch > 0.1:
        return f"its bones change their length by {stretch:.0%}"
    return "its proportions are not a person's, and its left and right bones differ in length"


def why_not_3d(points: np.ndarray, joints: np.ndarray, posture: Posture, *, up_given: bool) -> str:
    """The cause, with its remedy, if `points` are image coordinates; or else ""."""
    if _thickness(points) < 0.01 * posture.stature:
        return "the points lie in one plane, as 2-D points with a confidence do; give 3-D positions"
    if posture.upright[1] > -0.15 or posture.stature > 3:
        return ""
    # In a picture y points down, and x and y are shares of its width and height.
    if not 0 < np.median(joints[:, 2, 0]) < 1 or not 0 < np.median(joints[:, 2, 1]) < 1:
        return ""
    low, high = np.nanmin(points, axis=(0, 1)), np.nanmax(points, axis=(0, 1))
    too_small = posture.stature < 1.4 or (low[2] > 0.3 and np.max(high - low) < 1)
    if too_small and low[2] >= 0 and high[2] <= 1.05:
        return "the points are x and y in a picture, with a confidence; give 3-D positions"
    if not up_given and np.abs(joints[:, 0, 2]).max() < 0.04 < joints[:, 0, 0].min():
        return (
            "x and y are shares of a picture, and depth has another scale, which distorts the "
            "body; export the world landmarks, or accept that with --up=-y (up='-y')"
        )
    return ""


def has_false_detection(joints: np.ndarray) -> bool:
    """Whether every other frame is too unsteady for a person, as when a camera tracks a chair."""
    halves = (np.ascontiguousarray(joints[first::2]) for first in (0, 1))
    return any(_measure(half, _BONES, np.zeros((11, 6)))[0] > _FALSE_DETECTION for half in halves)


def swapped_sides(posture: Posture, *, by_hand: bool) -> str:
    """The pair, if any, whose left lies on the hips' right.

    Crossed knees are a slip in markers or a mapping made `by_hand`, but noise in a camera.
    """
    if posture.untwisted < _CROSSED:
        return "shoulders"
    return "knees" if by_hand and posture.uncrossed < 0 else ""


@exact_kernel
def _thickness(points: np.ndarray) -> float:
    """The shortest side of the box around the points of a few frames."""
    shortest = np.inf
    for k in range(3):
        low, high = np.inf, -np.inf
        for t in range(0, len(points), len(points) // 4 + 1):
            for x in points[t, :, k]:
                low, high = x if x < low else low, x if x > high else high
        shortest = min(shortest, high - low)
    return shortest


@exact_kernel
def _measure(
    joints: np.ndarray, bones: np.ndarray, sums: np.ndarray
) -> tuple[float, float, float, float, float]:
    """Five means over the bones that are there. `sums` is zeroed space to work in.

    They are: a length's relative deviation; its relative change from frame to frame; the log ratio
    of left to right; that of six proportions to an adult's; and the cosine between the trunk and
    the lines of the hips and shoulders.
    """
    samples, skew = min(len(joints), _SAMPLES), 0.0
    for s in range(samples):
        t = (len(joints) - 1) * s // max(samples - 1, 1)
        u = t - 1 if t else min(1, len(joints) - 1)
        for b in range(10, -1, -1):
            now = near = along = 0.0
            for k in range(3):
                x = float(joints[t, bones[1, b], k] - joints[t, bones[0, b], k])
                now += x * x
                near += float(joints[u, bones[1, b], k] - joints[u, bones[0, b], k]) ** 2
                along += x * (joints[t, 2, k] - joints[t, 0, k])
            sums[b, 3] = math.sqrt(now) + 1e-30
            sums[b, 0] += sums[b, 3] / samples
            sums[b, 1] += now / samples
            sums[b, 2] += abs(sums[b, 3] - math.sqrt(near)) / samples
            if 8 <= b <= 9 and along == along:
                skew += abs(along) / (sums[b, 3] * sums[10, 3] * 2 * samples)
    for b in range(11):
        sums[b, 1] = math.sqrt(abs(sums[b, 1] - sums[b, 0] ** 2)) / sums[b, 0]
        sums[b, 2] /= sums[b, 0]
    for b in range(4):
        sums[b, 3] = abs(math.log(sums[2 * b, 0] / sums[2 * b + 1, 0]))
        sums[b, 4] = _mean(sums[2 * b : 2 * b + 2, 0], np.nan)
    thigh, shank, upper_arm, forearm = sums[0, 4], sums[1, 4], sums[2, 4], sums[3, 4]
    leg, arm = thigh + shank, upper_arm + forearm
    for b, ratio in enumerate(
        (
            shank / thigh / 0.95,
            forearm / upper_arm / 0.9,
            sums[10, 0] / leg / 0.55,
            arm / leg / 0.66,
            sums[8, 0] / leg / 0.22,
            sums[9, 0] / arm / 0.62,
        )
    ):
        # Seen from the side, a camera's hips and shoulders are too narrow.
        sums[b, 5] = 0.0 if b >= 4 and ratio < 1 else abs(math.log(ratio))
    stretch, jitter = _mean(sums[:, 1], 0.0), _mean(sums[:, 2], 0.0)
    return stretch, jitter, _mean(sums[:4, 3], 0.0), _mean(sums[:6, 5], 0.0), skew


@exact_kernel
def _mean(values: np.ndarray, default: float) -> float:
    total, count = 0.0, 0
    for value in values:
        if value == value:
            total, count = total + value, count + 1
    return total / count if count else default
