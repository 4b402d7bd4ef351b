"""Versions of a clip as another performer, rig, sensor and cut would give it.

A clip here is (frames, 21, 3) float32 at FPS. Rows 1 to 19 are the bones' unit directions in the
body frame, row 0 is the pelvis's velocity, and `[TURNING, 0]` is its rate of turn.
"""

import numpy as np
from numba import njit

from motiondb.body.canonical import LEVELS, MIRROR
from motiondb.features.frame import BONES

FPS = 30
OUT_FPS = 15
LONGEST = 5.0
"""Seconds of a version, at most."""
TURNING = 20
TORSO, LEFT_ARM, RIGHT_ARM, LEFT_LEG, RIGHT_LEG = range(0, 20, LEVELS)
_MIRROR = np.array([*MIRROR, TURNING])
_RIG_ERROR = np.radians([0, 8, 8, 16, *(4, 7, 8, 0) * 2, *(0, 4, 4, 0) * 2])
"""How far rigs and habits differ in each bone's direction."""

jit = njit(fastmath=True, error_model="numpy", cache=True)


def from_body_frame(poses: np.ndarray, path: np.ndarray) -> np.ndarray:
    clip = np.zeros((len(poses), 21, 3), np.float32)
    for joint in range(1, 20):
        bone = poses[:, joint] - (poses[:, joint - 1] if joint % LEVELS else 0)
        clip[:, joint] = bone / BONES[joint]
    rates = np.gradient(path, axis=0) * FPS
    clip[:, 0], clip[:, TURNING, 0] = rates[:, :3], rates[:, 3]
    return clip


@jit
def chance(p):
    return np.random.random() < p


@jit
def factor(sigma):
    return np.exp(np.random.normal(0, sigma))


@jit
def mirrored(clip):
    out = np.empty_like(clip)
    for t in range(len(clip)):
        for j in range(21):
            x, y, z = clip[t, _MIRROR[j]]
            out[t, j, 0], out[t, j, 1], out[t, j, 2] = -x, y, z
    return out


@jit
def rotate(v, x, y, z):
    """Turn `v` in place by the small rotation vector (x, y, z), by Cayley's formula."""
    x, y, z = x / 2, y / 2, z / 2
    a, b, c = y * v[2] - z * v[1], z * v[0] - x * v[2], x * v[1] - y * v[0]
    k = 2 / (1 + x * x + y * y + z * z)
    v[0] += k * (a + y * c - z * b)
    v[1] += k * (b + z * a - x * c)
    v[2] += k * (c + x * b - y * a)


@jit
def pose_distance(a, b, first, stop):
    total = 0.0
    for j in range(first, stop):
        for k in range(3 if j % LEVELS in (1, 2) else 0):
            total += (a[j, k] - b[j, k]) ** 2
    return np.sqrt(total)


@jit
def extent(clip, first, stop):
    """How far these bones get from where they start."""
    farthest = 0.0
    for t in range(0, len(clip), 2):
        farthest = max(farthest, pose_distance(clip[0], clip[t], first, stop))
    return farthest


@jit
def part_extents(clip):
    return np.array([extent(clip, part, part + LEVELS) for part in range(0, 20, LEVELS)])


@jit
def retimed(clip):
    """At OUT_FPS: repeated if it ends as it starts, cropped, at another pace, with idle ends."""
    span = len(clip) - 1
    closed = pose_distance(clip[0], clip[-1], 0, 20) < 0.3 * extent(clip, 0, 20)
    closed &= abs(clip[:, 0, 1].sum()) < 0.1 * FPS
    repeats = np.random.randint(2, 4) if closed and span < 2.5 * FPS and chance(0.25) else 1
    crop = 0.3 if chance(0.25) else 0.1
    at, stop = span * crop * np.random.random(), span * (repeats - crop * np.random.random())
    pace = max(factor(0.28), (stop - at) / FPS / LONGEST) * FPS / OUT_FPS
    lead, tail = [np.random.randint(12) if chance(0.25) else 0 for _ in range(2)]
    wobble, rate, phase = np.random.normal(0, 0.25), np.random.uniform(0.1, 0.4), 7 * factor(1)
    out = np.empty((int(2 * LONGEST * OUT_FPS), 21, 3), np.float32)
    count = 0
    while count < len(out) and (tail or at < stop or count < 4):
        place = min(at, stop - 1e-3) % span
        before, late = int(place), np.float32(place % 1)
        step = pace * np.exp(wobble * np.sin(rate * count + phase))
        if count < lead or at >= stop:
            step, tail = 0.0, max(tail - (at >= stop), 0)
        for j in range(21):
            scale = step * OUT_FPS / FPS if j in (0, TURNING) else 1.0
            for k in range(3):
                a = clip[before, j, k]
                out[count, j, k] = scale * (a + late * (clip[before + 1, j, k] - a))
        at, count = at + step, count + 1
    return out[:count]


@jit
def restyle(clip, rest):
    """Another amplitude for each limb, another habit for a quiet arm, and a turn of each bone."""
    moved = extent(clip, 0, 20)
    for arm in LEFT_ARM, RIGHT_ARM:
        own = extent(clip, arm, arm + LEVELS)
        if (own < 0.3 * moved and chance(0.4)) or (extent(clip, 12, 20) > 1.2 and chance(0.12)):
            for t in range(len(clip)):
                clip[t, arm + 1 : arm + LEVELS] = rest[min(t, len(rest) - 1), arm + 1 : arm + 4]
    overall, legs = factor(0.14), factor(0.1)
    errors = np.random.normal(0, 1, (21, 3))
    for part in range(0, 20, LEVELS):
        gain = overall * (legs if part >= LEFT_LEG else factor(0.2 if part == TORSO else 0.12))
        for j in range(max(part, 1), part + LEVELS):
            shared = errors[min(j, _MIRROR[j])] * _RIG_ERROR[j]
            side = -1 if j > _MIRROR[j] else 1
            x, y, z = np.random.normal(0, 0.6 * _RIG_ERROR[j], 3)
            wide = 0.0 if part == TORSO else side
            centre = (clip[0, j] + clip[:, j].sum(axis=0) / len(clip)) / 2
            for t in range(len(clip)):
                for k in range(3):
                    clip[t, j, k] = centre[k] + gain * (clip[t, j, k] - centre[k])
                rotate(clip[t, j], x + shared[0], y + wide * shared[1], z + wide * shared[2])
    travel = 0.0 if chance(0.08) else overall * factor(0.15)  # Game clips play in place.
    for t in range(len(clip)):
        clip[t, 0, 0] *= travel
        clip[t, 0, 1] *= overall
        clip[t, 0, 2] *= travel


@jit
def sensed(clip):
    """The (frames, 64) track that a tilted, noisy sensor would give."""
    noisy = np.random.random() ** 2 if chance(0.6) else 0.0
    pitch, roll = np.random.normal(0, 0.04 + 0.12 * noisy), np.random.normal(0, 0.03 + 0.05 * noisy)
    yaw, drift, heading = np.random.normal(0, 0.1 + 0.2 * noisy), 0.0, 0.0
    jitter = 0.07 * noisy * np.exp(np.random.normal(0, 0.5, 21))
    wander, glitch = np.zeros((21, 3)), np.zeros((21, 3))
    track, place = np.zeros((len(clip), 64), np.float32), np.zeros(3)
    for t in range(len(clip)):
        drift = 0.85 * drift + np.random.normal(0, 0.002 + 0.012 * noisy) - 0.02 * wander[20, 0]
        wander[20, 0] += drift
        heading += clip[t, TURNING, 0] / OUT_FPS
        cos, sin = np.cos(heading), np.sin(heading)
        tilt = pitch * cos - roll * sin, yaw - wander[20, 0], pitch * sin + roll * cos
        for j in range(20):
            v = clip[t, j]
            if noisy and (j < LEVELS or j % LEVELS in (1, 2)):
                if chance(0.25):
                    glitch[j] = 0
                if j and chance(0.015 * noisy):  # The sensor loses a joint for a few frames.
                    glitch[j] = np.random.normal(0, 6 * jitter[j], 3)
                for k in range(3):
                    wander[j, k] = 0.7 * wander[j, k] + jitter[j] * 3 * (np.random.random() - 0.5)
                    v[k] += wander[j, k] + glitch[j, k]
            rotate(v, *tilt)
            length = BONES[j] / (np.sqrt(v[0] ** 2 + v[1] ** 2 + v[2] ** 2) + 1e-6)
            for k in range(3):
                if j:
                    start = track[t, 3 * j - 3 + k] if j % LEVELS and j > 1 else 0
                    track[t, 3 * j + k] = start + length * v[k]
                else:
                    place[k] += v[k] / OUT_FPS
                    track[t, k] = place[k]
        track[t, 60] = heading + wander[20, 0]
    return track


@jit
def version(clip, rest):
    """`rest` is a clip of someone standing, which lends its arms."""
    out = retimed(clip)
    restyle(out, rest)
    return sensed(out)
