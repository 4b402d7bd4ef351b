"""Rest poses at the ends of a clip, which calibrate a rig and are no part of the movement."""

import math

import numpy as np

from motiondb.numeric.jit import exact_kernel
from motiondb.numeric.vectors import distance

_JUMP, _JUMP_SECONDS, _JUMP_SPEED = 0.2, 0.08, 10.0  # metres, seconds, metres a second
_FROZEN, _HELD = 0.002, 0.1  # metres that a wrist or ankle may move
_HOLD_SECONDS, _EASE_SECONDS = 0.25, 1.5
_T_POSE, _EXACT = 0.35, 0.03  # radians between the arms and the line of the shoulders


def rest_frames(joints: np.ndarray, fps: float, metre: float) -> tuple[int, int]:
    """How many frames of `joints`, (frames, 20, 3), to leave out at the start and at the end."""
    count = len(joints)
    first = _rest_frames(joints, 0, 1, count, fps, metre)
    return first, _rest_frames(joints, count - 1, -1, count - first, fps, metre)


@exact_kernel
def _rest_frames(
    joints: np.ndarray, end: int, step: int, count: int, fps: float, metre: float
) -> int:
    """The frames, counted from `end` by `step`, of a rest pose and of the way out of it.

    That is any frozen pose that the body leaves with a jump, or a T-pose that is held or exact.
    """
    frozen = _held(joints, end, step, count, _FROZEN * metre)
    last = end + step * (frozen - 1)
    longest = max(min(int(_JUMP_SECONDS * fps), count // 8), 1)
    for frames in range(min(longest, count - frozen - 2), 0, -1):
        if _jumps(joints, last, step, frames, _JUMP * metre, _JUMP_SPEED * metre / fps):
            return frozen - 1 + frames
    angle = _arms_from_t(joints, end)
    for hip in (12, 16):
        if not angle < _T_POSE or distance(joints, end, hip, end, hip + 2) < 0.93 * _limb(
            joints, end, hip
        ):
            return 0
    held = _held(joints, end, step, count, _HELD * metre)
    if held > count - 3:
        return 0
    # The way out lasts until the arms slow down. If it is much of the clip, it is the movement.
    stride, fastest, long = max(int(fps / 30), 1), 0.0, held >= _HOLD_SECONDS * fps
    for t in range(held - 1, held + min(int(_EASE_SECONDS * fps), (count - held) // 4), stride):
        now = _arms_from_t(joints, end + step * t)
        speed = _arms_from_t(joints, end + step * min(t + stride, count - 1)) - now
        fastest = max(fastest, speed)
        if now > _T_POSE and speed < 0.3 * fastest:
            return t if long or angle < _EXACT else 0
        if t < held and now < _T_POSE and now + speed > 2 * _T_POSE:  # left in a single frame
            long = True
    return held if long else 0


@exact_kernel
def _held(joints: np.ndarray, end: int, step: int, count: int, reach: float) -> int:
    """For how many frames the wrists and ankles stay within `reach` of where they are at `end`."""
    for frames in range(1, count):
        for j in range(6, 20, 4):
            if distance(joints, end, j, end + step * frames, j) > reach:
                return frames
    return count


@exact_kernel
def _jumps(joints: np.ndarray, end: int, step: int, frames: int, jump: float, pace: float) -> bool:
    """Whether two wrists or ankles go further than `jump` in `frames`, and then slow abruptly.

    A jump that is smoothed over several frames must also be faster than `pace` a frame.
    """
    t, count = end + step * frames, 0
    for j in range(6, 20, 4):
        leap, last = distance(joints, end, j, t, j), distance(joints, t - step, j, t, j)
        then = distance(joints, t, j, t + step, j) ** 2
        then += distance(joints, t + step, j, t + 2 * step, j) ** 2
        if frames == 1:
            count += leap > jump and last**2 > 12 * then
        elif leap > max(jump, pace * frames):
            count += last**2 > 3 * then and last > 0.05 * jump
    return count >= 2


@exact_kernel
def _arms_from_t(joints: np.ndarray, t: int) -> float:
    """About the angle by which the arms miss a T-pose, from how far the wrists fall short of it."""
    span = distance(joints, t, 6, t, 10) - distance(joints, t, 4, t, 8)
    cosine = span / (_limb(joints, t, 4) + _limb(joints, t, 8))
    return math.acos(1.0 if cosine > 1 else -1.0 if cosine < -1 else cosine)


@exact_kernel
def _limb(joints: np.ndarray, t: int, root: int) -> float:
    return distance(joints, t, root, t, root + 1) + distance(joints, t, root + 1, t, root + 2)
