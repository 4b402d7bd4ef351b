"""Checks that named points are really a body's positions."""

import numpy as np

from motiondb.body.posture import Posture

_MOST_FLAWS = 1.35
_MOST_STRETCH = 0.4  # the worst Kinect clips reach 0.3
_CROSSED = -0.7  # no trunk stays twisted by 135°


def why_no_body(posture: Posture) -> str:
    """The cause if this is no body's posture; or else "".

    A noisy sensor has a little of every flaw. A cartoon's odd proportions or a gymnast's contortion
    alone is no cause while the bones are rigid, as each counts only up to a limit.
    """
    flaws = posture.asymmetry + 2 * min(posture.disproportion, 0.45 + posture.stretch)
    flaws += 5 * min(posture.contortion, 0.15)
    flaws += 0.2 * (posture.contortion > 0.2 and abs(posture.facing) < 0.35)  # bent every which way
    tangled = posture.contortion > 0.4
    if flaws <= _MOST_FLAWS and posture.stretch <= (0.1 if tangled else _MOST_STRETCH):
        return ""
    if posture.stretch > 0.1:
        return f"its bones change their length by {posture.stretch:.0%}"
    return "its proportions and its pose are not a person's"


def why_not_3d(
    points: np.ndarray, joints: np.ndarray, posture: Posture, thickness: float, *, up_given: bool
) -> str:
    """The cause, with its remedy, if `points` are image coordinates; or else ""."""
    if thickness < 0.01 * posture.stature:
        return "the points lie in one plane, as 2-D points with a confidence do; give 3-D positions"
    if posture.rise > -0.15 or posture.stature > 3:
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


def swapped_sides(posture: Posture, *, by_hand: bool) -> str:
    """The pair, if any, whose left lies on the hips' right.

    Crossed knees are a slip in markers or a mapping made `by_hand`, but noise in a camera.
    """
    if posture.untwisted < _CROSSED:
        return "shoulders"
    return "knees" if by_hand and posture.uncrossed < 0 else ""
