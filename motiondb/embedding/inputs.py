"""What the networks read: a few joints of the body frame, five steps a second, in real time."""

import math

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.features.descriptor import MIRROR_CHANNELS, MIRROR_SIGNS, TURN
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import linear_span_mean

STEPS_PER_SECOND = 5
SUBSTEPS = 3
"""Velocities in one step."""
PER_CHANNEL = 2 + SUBSTEPS
_FEWEST_STEPS = 4
_STILL = 0.05
"""A step shorter than this, in leg lengths, counts for little in a mean."""
_SMALL = 0.15
"""Added to a movement's size before dividing by it, so that noise at rest stays small."""


def _vector(start: str, end: str, scale: float) -> list[tuple[int, int, float]]:
    """Three channels, each `scale` × (one channel of the track - another)."""
    a, b = 3 * JOINTS.index(start), 3 * JOINTS.index(end)
    return [(b + axis, a + axis if a else -1, scale) for axis in range(3)]


def _limb(root: str, middle: str, end: str, scale: float) -> list[tuple[int, int, float]]:
    return _vector(root, middle, scale) + _vector(root, end, scale)


# Hands and feet are left out, as rigs and sensors disagree most about them.
_ARMS = [_limb(f"{s}_shoulder", f"{s}_elbow", f"{s}_wrist", 1.5) for s in ("right", "left")]
_LEGS = [_limb(f"{s}_hip", f"{s}_knee", f"{s}_ankle", 1.2) for s in ("right", "left")]
_TORSO = [
    *((0, -1, 0.7), (2, -1, 0.7), (TURN, -1, 0.5), (1, -1, 1.5)),  # travel, turn and height
    *_vector("pelvis", "neck", 1.7),
    *_vector("neck", "head", 1.5),
]
_SHOULDERS = _vector("right_shoulder", "left_shoulder", 1)
NETWORKS = {
    "body": [*_TORSO, *_SHOULDERS, *_ARMS[0], *_ARMS[1], *_LEGS[0], *_LEGS[1]],
    "torso": _TORSO,
    "arm": _ARMS[0],
    "leg": _LEGS[0],
}
"""Each network's channels. A left limb is read as the right one of the mirror image."""


def selector(network: str, mirrored: bool) -> np.ndarray:
    """(C, 4) float32: channel c is `track[s[c, 0]] * s[c, 1] - track[s[c, 2]] * s[c, 3]`."""
    rows = []
    for plus, minus, scale in NETWORKS[network]:
        row: list[float] = []
        for channel, weight in (plus, scale), (max(minus, 0), scale * (minus >= 0)):
            flipped = MIRROR_CHANNELS[channel], weight * MIRROR_SIGNS[channel]
            row += flipped if mirrored else (channel, weight)
        rows.append(row)
    return np.array(rows, np.float32)


@kernel
def sampled(track: np.ndarray, fps: float) -> np.ndarray:
    """A (frames, 64) track at SUBSTEPS × steps + 1 even times, each the mean about its time."""
    last = len(track) - 1.0
    spans = SUBSTEPS * max(_FEWEST_STEPS, round(last / fps * STEPS_PER_SECOND))
    samples = np.empty((spans + 1, track.shape[1]), np.float32)
    for row in range(spans + 1):
        low, high = max(row - 0.5, 0.0) / spans, min((row + 0.5) / spans, 1.0)
        linear_span_mean(track, low * last, high * last, samples, row)
    return samples


@kernel
def step_features(
    samples: np.ndarray, seconds: float, selector: np.ndarray, out: np.ndarray, weights: np.ndarray
) -> None:
    """Fill `out`, (steps, PER_CHANNEL × C), and each step's share of the movement, `weights`.

    `samples` are from `sampled`. A step has each channel's value,
    its offset from the clip's mean over the movement's size, and its compressed velocities. Travel
    and turn have no meaningful value, so their rates stand in for it. The mean and the size are
    weighted by speed, so that idle ends and repeats change neither.
    """
    steps, channels = len(out), len(selector)
    rates = 3 if selector[0, 0] == 0 else 0
    per_second = np.float32((len(samples) - 1) / max(seconds, 0.1))
    signal = np.empty((len(samples), channels), np.float32)
    for c in range(channels):
        plus, minus = np.uint64(selector[c, 0]), np.uint64(selector[c, 2])
        for t in range(len(samples)):
            signal[t, c] = samples[t, plus] * selector[c, 1] - samples[t, minus] * selector[c, 3]

    mean, total = np.zeros(channels, np.float32), np.float32(0)
    for step in range(steps):
        t, square = SUBSTEPS * step, np.float32(0)
        for c in range(channels):
            out[step, c] = np.float32(0.5) * (signal[t + 1, c] + signal[t + 2, c])
        for c in range(rates, channels):
            square += (signal[t + SUBSTEPS, c] - signal[t, c]) ** 2
        for c in range(rates):
            out[step, c] = (signal[t + SUBSTEPS, c] - signal[t, c]) * per_second / SUBSTEPS
        weights[step] = square / (math.sqrt(square) + _STILL) + 1e-4
        total += weights[step]
        for sub in range(SUBSTEPS):
            velocities = out[step, (2 + sub) * channels :]
            for c in range(channels):
                velocities[c] = _compress(
                    (signal[t + sub + 1, c] - signal[t + sub, c]) * per_second
                )
    for step in range(steps):
        weights[step] /= total
        for c in range(channels):
            mean[c] += weights[step] * out[step, c]

    variance = np.float32(0)
    for step in range(steps):
        for c in range(rates, channels):
            variance += weights[step] * (out[step, c] - mean[c]) ** 2
    scale = np.float32(2 / (math.sqrt(variance) + _SMALL))
    for step in range(steps):
        for c in range(channels):
            out[step, channels + c] = (out[step, c] - mean[c]) * scale
        for c in range(rates):
            out[step, c], out[step, channels + c] = _compress(out[step, c]), _compress(mean[c])
        if rates:  # A height counts from the first frame, which a cut moves.
            out[step, rates] -= mean[rates]


@kernel
def _compress(x: np.float32) -> np.float32:
    """x for small values and about √x for large ones: like asinh, but it vectorises."""
    return x / np.sqrt(np.float32(1) + np.abs(x))
