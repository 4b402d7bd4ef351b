"""Made-up gestures: a few key poses from real frames, performed as two people would.

They stand in for the many movements that the free recordings lack. Clips are as in `augment`.
"""

import numpy as np

from motiondb.body.canonical import LEVELS
from motiondb.features.frame import BONES
from tools.embedding.augment import (
    FPS,
    LEFT_ARM,
    LEFT_LEG,
    RIGHT_ARM,
    RIGHT_LEG,
    TORSO,
    chance,
    factor,
    jit,
    mirrored,
    pose_distance,
    rotate,
)

KINDS = ONE_ARM, BOTH_ARMS, ALTERNATE_ARMS, ONE_LEG, WHOLE_BODY = range(5)


@jit
def key_poses(kind, poses):
    """(keys, 21, 3). A key is a fresh one of `poses`, or a small move from the one before."""
    keys = np.empty((np.random.randint(1, 5), 21, 3), np.float32)
    near = chance(0.55)
    for n in range(len(keys)):
        keys[n] = poses[np.random.randint(len(poses))]
        if n and near and kind == WHOLE_BODY:
            keys[n] = 0.5 * (keys[n] + keys[n - 1])
        elif n and near:
            keys[n] = keys[n - 1]
            limb = RIGHT_LEG if kind == ONE_LEG else RIGHT_ARM
            x, y, z = np.random.normal(0, 0.45 * np.random.random() + 0.1, 3)
            rotate(keys[n, limb + 1], x, y, z)
            a, b, c = np.random.normal(0, 0.55, 3)
            rotate(keys[n, limb + 2], x + a, y + b, z + c)
    if kind in (BOTH_ARMS, ALTERNATE_ARMS):
        images = mirrored(keys)
        for n in range(len(keys)):
            other = (n + (kind == ALTERNATE_ARMS)) % len(keys)
            keys[n, LEFT_ARM:RIGHT_ARM] = images[other, LEFT_ARM:RIGHT_ARM]
    return keys


@jit
def _moves(kind, joint):
    part = joint // LEVELS * LEVELS
    if kind == WHOLE_BODY or joint == part:  # Shoulders and hips go with the trunk.
        return kind == WHOLE_BODY
    if kind == ONE_LEG:
        return part == RIGHT_LEG
    return part == RIGHT_ARM or (part == LEFT_ARM and kind != ONE_ARM)


@jit
def perform(kind, keys, cyclic, pace, tension, rest):
    """From `rest`'s first pose through `keys` and back, on a cardinal spline, with errors."""
    cycles = np.random.randint(2, 4 + 3 * (len(keys) < 3)) if cyclic else 1
    if len(keys) == 1 and chance(0.5):  # The pose is held.
        cycles = np.random.randint(2, 6)
    centre, gain = keys.sum(axis=0) / len(keys), factor(0.35 if cyclic else 0.15)
    stops = np.empty((len(keys) * cycles + 2, 21, 3), np.float32)
    stops[:] = rest[0]
    habit, errors = np.random.normal(0, 0.17, (21, 3)), np.random.normal(0, 0.08, keys.shape)
    lean = np.random.normal(0, 0.06, 3) + np.random.normal(0, 0.04, (len(keys), 3))
    for n in range(1, len(stops) - 1):
        key = (n - 1) % len(keys)
        for j in range(1, 20):
            if _moves(kind, j):
                stops[n, j] = centre[j] + gain * (keys[key, j] - centre[j])
                careful = 0.4 if j >= LEFT_LEG or j < LEFT_ARM or j % LEVELS == 0 else 1.0
                x, y, z = (habit[j] + errors[key, j]) * careful
                rotate(stops[n, j], x, y, z)
            if j < LEFT_LEG:
                rotate(stops[n, j], lean[key, 0], lean[key, 1], lean[key, 2] / 2)
    if len(keys) > 1:  # A cut may start or end at a key.
        stops = stops[int(chance(0.2)) : len(stops) - int(chance(0.2))]

    last, frames = len(stops) - 1, np.empty(len(stops) - 1, np.int64)
    for n in range(last):
        way = pose_distance(stops[n], stops[n + 1], 0, 20) / (
            1 if kind in (ONE_ARM, ONE_LEG) else 1.5
        )
        frames[n] = max(3, FPS * (0.14 + 0.22 * way) * pace * factor(0.2))
    clip, t = np.zeros((frames.sum() + 1, 21, 3), np.float32), 0
    for n in range(last):
        p, a, b, q = stops[max(n - 1, 0)], stops[n], stops[n + 1], stops[min(n + 2, last)]
        leaving, arriving = tension * (n > 0), tension * (n + 1 < last)
        for frame in range(frames[n] + (n + 1 == last)):
            s = frame / frames[n]
            blend, sway = s * s * (3 - 2 * s), rest[min(t // 2, len(rest) - 1)]
            for j in range(1, 20):
                for k in range(3):
                    value = a[j, k] + blend * (b[j, k] - a[j, k]) + sway[j, k] - rest[0, j, k]
                    value += leaving * s * (1 - s) ** 2 * (b[j, k] - p[j, k])
                    clip[t, j, k] = value - arriving * s * s * (1 - s) * (q[j, k] - a[j, k])
            t += 1
    _stand(clip)
    return clip


@jit
def _stand(clip):
    """Give the bones unit length, and raise and lower the pelvis so that a foot stays down."""
    before = 0.0
    for t in range(len(clip)):
        for j in range(TORSO + 1, 20):
            v = clip[t, j]
            length = np.sqrt(v[0] ** 2 + v[1] ** 2 + v[2] ** 2) + 1e-6
            v[0], v[1], v[2] = v[0] / length, v[1] / length, v[2] / length
        height = -1.0
        for leg in LEFT_LEG, RIGHT_LEG:
            height = max(height, -BONES[leg + 1] * (clip[t, leg + 1, 1] + clip[t, leg + 2, 1]))
        clip[t, 0, 1], before = (height - before) * FPS * (t > 0), height
