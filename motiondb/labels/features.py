"""The classifiers' features. None is fitted, so they leak nothing between folds."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from motiondb.body.canonical import JOINTS, MIRROR, Body
from motiondb.features.angles import bone_starts, bones_of, postures, thinned
from motiondb.features.descriptor import as_track, describe
from motiondb.features.frame import body_frame
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import resample

PATH = 4
"""A track's last channels: the pelvis's path to the left, upwards and ahead, and its turn."""
PATH_SIGNS = (-1, 1, 1, -1)
"""What a mirror does to them."""

_MAIN = ("head", "elbow", "wrist", "knee", "ankle")
_FEW = 9

Features = dict[str, np.ndarray]
"""Arrays with one row a clip.

postures     the angles that the dynemes are counted on
histograms   those counts, once there is a codebook
descriptors  for the ranking distance
moments      how poses, velocities and time go together
ranges       quantiles of each bone's direction
tempo        the duration, and how fast the joints and the pelvis move
"""

_RATE, _FEWEST_STEPS, _MOST_STEPS = 16, 32, 512
_QUANTILES = np.linspace(0, 1, 5)
FLOOR = 3e-3
"""Variance below this, in squared leg lengths, is noise."""
_POLES, _POLE_STEP = 4, 2.2
_WILD = 5.0
"""Only a glitch in the path goes beyond this, and it must not swamp float32."""
_CLOCKS = 3


@cache
def followed(joints: tuple[int, ...]) -> np.ndarray:
    """The joints that a track follows. Of many, it keeps those that every sensor sees well."""
    moving = bones_of(joints)
    main = [joint for joint in moving if JOINTS[joint].endswith(_MAIN)]
    return np.array(main) if len(moving) > _FEW and main else moving


def track(poses: np.ndarray, path: np.ndarray, joints: tuple[int, ...]) -> np.ndarray:
    """(frames, 3 × followed joints + PATH) from `body_frame`. The path is 0 without the pelvis."""
    positions = poses[:, followed(joints)].reshape(len(poses), -1)
    return np.concatenate([positions, path * (JOINTS.index("pelvis") in joints)], axis=1)


def symmetric(joints: tuple[int, ...]) -> bool:
    return {MIRROR[joint] for joint in joints} == set(joints)


def mirror_channels(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the coordinates of symmetric `joints`, `values[:, order] * signs` is the mirror image."""
    places = joints.searchsorted(np.take(MIRROR, joints))
    return (3 * places[:, None] + np.arange(3)).ravel(), np.tile([-1, 1, 1], len(joints))


def gather(bodies: Iterable[Body], joints: tuple[int, ...], method: str) -> Features:
    """The features of `bodies` on `joints`. Only the default method needs the last three."""
    bones = bones_of(joints)
    rows = []
    for body in bodies:
        poses, path = body_frame(body)
        descriptor = describe(as_track(poses, path), body.fps)
        row = {"postures": postures(thinned(body), bones), "descriptors": descriptor}
        if method == "auto":
            steps = int(min(max(_RATE * len(poses) / body.fps, _FEWEST_STEPS), _MOST_STEPS))
            even = resample(track(poses, path, joints), steps)
            row["moments"], row["tempo"] = _moments(even), _tempo(even, len(poses) / body.fps)
            row["ranges"] = _ranges(poses, bones)
        rows.append(row)
    return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}


def rows_of(features: Features, rows: np.ndarray | slice) -> Features:
    return {name: values[rows] for name, values in features.items()}


@cache
def mirrors(joints: tuple[int, ...]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """`values[:, order] * signs` is the mirror image's; none where `joints` differ by side."""
    if not symmetric(joints):
        return {}
    order, signs = mirror_channels(followed(joints))
    width = len(order)
    order = np.r_[order, width + order, 2 * width + np.arange(PATH + 1 + _CLOCKS)]
    signs = np.r_[signs, signs, PATH_SIGNS, [1] * (1 + _CLOCKS)]
    upper = _upper(len(order))
    places = np.zeros(len(order) ** 2, np.int64)
    places[upper] = np.arange(len(upper))
    square = places.reshape(len(order), -1)
    square = np.maximum(square, square.T)
    moments = square[np.ix_(order, order)].take(upper), np.outer(signs, signs).take(upper)

    order, signs = mirror_channels(bones_of(joints))
    levels = np.arange(len(_QUANTILES))[:, None]
    levels = np.where(signs < 0, levels[::-1], levels)  # the least to the left is the most right
    ranges = (levels * len(order) + order).ravel(), np.tile(signs, len(_QUANTILES))
    both = {"moments": moments, "ranges": ranges}
    return {name: (order, signs.astype(np.float32)) for name, (order, signs) in both.items()}


@cache
def _upper(size: int) -> np.ndarray:
    return np.ravel_multi_index(np.triu_indices(size), (size, size))


def _moments(steps: np.ndarray) -> np.ndarray:
    """The upper half of log(I + M / floor), where M = ZᵀZ / n and Z has a row for each step.

    Products of poses and velocities tell which way a limb circles, and those with the clock what
    comes first, while the number of repeats and their phase count little. The matrix logarithm
    gives small movements a say beside large ones.
    """
    width = steps.shape[1] - PATH
    channels = np.empty((len(steps) - 1, 2 * width + PATH + 1 + _CLOCKS), np.float32)
    _channels(steps, steps.mean(axis=0), channels)
    channels.clip(-_WILD, _WILD, out=channels)
    return log_moments(channels).take(_upper(channels.shape[1])).astype(np.float16)


def log_moments(rows: np.ndarray) -> np.ndarray:
    """log(I + ZᵀZ / (n × FLOOR)) for n float32 rows Z, to within 0.15."""
    size = rows.shape[1]
    products, work, logarithm = np.zeros((3, size, -(-size // 16) * 16), np.float32)
    _logarithm(rows, products, work, logarithm)
    return logarithm[:, :size]


@kernel
def _logarithm(
    channels: np.ndarray, products: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """log(I + M / floor) ≈ h Σ (I − s (M + s I)⁻¹), over poles s = floor × e^(h/2, 3h/2, ...).

    This is the midpoint rule on the logarithm's integral. It is quicker than eigenvectors, for
    which LAPACK wakes threads: on a busy machine that takes fifty times as long.
    """
    size, padded = out.shape
    for t in range(len(channels)):
        for i in range(size):
            own = channels[t, i] / np.float32(len(channels))
            for j in range(size):
                products[i, j] += own * channels[t, j]
    pivot = np.empty(padded, np.float32)
    for number in range(_POLES):
        pole = np.float32(FLOOR * math.exp((number + 0.5) * _POLE_STEP))
        for i in range(size):
            for j in range(padded):
                work[i, j] = products[i, j] / pole
            work[i, i] += 1
        for k in range(size):  # Gauss-Jordan elimination, in place.
            scale, work[k, k] = np.float32(1) / work[k, k], 1
            for j in range(padded):
                pivot[j] = work[k, j] * scale
            scale, pivot[k] = pivot[k], pivot[k] + 1  # so that this pass sets column k too
            for i in range(size):
                share = work[i, k]
                for j in range(padded):
                    work[i, j] -= share * pivot[j]
            for j in range(padded):
                work[k, j] = pivot[j]
            work[k, k] = scale
        for i in range(size):
            for j in range(padded):
                out[i, j] -= np.float32(_POLE_STEP) * work[i, j]
            out[i, i] += _POLE_STEP


@kernel
def _channels(steps: np.ndarray, mean: np.ndarray, out: np.ndarray) -> None:
    """Poses, velocities, the path's velocity, the pelvis's height, and three clocks.

    The range of movement and the speeds are compressed, since performers differ most in those.
    """
    count, width = len(out), steps.shape[1] - PATH
    energy = 0.0
    for t in range(len(steps)):
        for c in range(width):
            energy += (steps[t, c] - mean[c]) ** 2
    gain = (0.3 / (math.sqrt(energy / len(steps)) + 0.05)) ** 0.4
    pace = len(steps) / _FEWEST_STEPS
    for t in range(count):
        speed = travel = 1e-12
        for c in range(width):
            speed += (pace * (steps[t + 1, c] - steps[t, c])) ** 2
        for c in range(width, width + PATH):
            travel += (pace * (steps[t + 1, c] - steps[t, c])) ** 2
        speed, travel = 2.4 * math.sqrt(gain) * pace / speed**0.3, pace / travel**0.25
        for c in range(width):
            out[t, c] = gain * (0.5 * (steps[t, c] + steps[t + 1, c]) - mean[c]) + 0.4 * mean[c]
            out[t, width + c] = speed * (steps[t + 1, c] - steps[t, c])
        for c in range(width, width + PATH):
            out[t, width + c] = travel * (steps[t + 1, c] - steps[t, c])
        last, time = 2 * width + PATH, (t + 0.5) / count - 0.5
        out[t, last] = steps[t + 1, width + 1] - mean[width + 1]
        out[t, last + 1] = 0.3
        out[t, last + 2] = time
        out[t, last + 3] = 0.4 * math.cos(2 * math.pi * time)


def _tempo(steps: np.ndarray, seconds: float) -> np.ndarray:
    moves = np.square(steps[1:] - steps[:-1])
    joints, pelvis = np.sqrt(np.add.reduceat(moves, (0, steps.shape[1] - PATH), axis=1)).sum(axis=0)
    return np.log([seconds, 0.1 + joints / seconds, 0.2 + pelvis / seconds], dtype=np.float32)


def _ranges(poses: np.ndarray, bones: np.ndarray) -> np.ndarray:
    steps = resample(poses.reshape(len(poses), -1), min(max(len(poses) // 3, 8), 64))
    steps = steps.reshape(len(steps), -1, 3)
    directions = steps[:, bones] - steps[:, bone_starts(bones)]
    directions /= np.sqrt(np.einsum("tbc,tbc->tb", directions, directions))[..., None] + 1e-6
    directions.sort(axis=0)
    places = (len(steps) - 1) * _QUANTILES
    between = directions[np.floor(places).astype(int)] + directions[np.ceil(places).astype(int)]
    return (between / 2).ravel().astype(np.float16)
