"""The ranking distance: dynamic time warping between descriptors."""

import numpy as np

from motiondb.body.selection import Selection
from motiondb.features.descriptor import CHANNELS, STEPS, WIDTH
from motiondb.jit import kernel


def distances(query: np.ndarray, others: np.ndarray, selection: Selection) -> np.ndarray:
    """(n,) float32 from one descriptor to n others, on the selected joints; 0 for a copy."""
    out = np.empty(len(others), np.float32)
    _warp(frame_features(query[None], selection)[0], frame_features(others, selection), out)
    return out


def frame_features(descriptors: np.ndarray, selection: Selection) -> np.ndarray:
    """(n, STEPS, features) float32."""
    channels = [3 * joint + axis for joint in selection.joints for axis in range(3)]
    out = np.zeros((len(descriptors), STEPS, 3 * len(channels) + 4), np.float32)
    steps = np.array(descriptors[:, :WIDTH]).view(np.int8).reshape(-1, STEPS, CHANNELS)
    _expand(steps, np.array(channels), out)
    return out


@kernel
def _expand(steps: np.ndarray, channels: np.ndarray, out: np.ndarray) -> None:
    width = len(channels)
    for n in range(len(steps)):
        energy = 0.0
        for k in range(width):
            mean = 0.0
            for t in range(STEPS):
                mean += steps[n, t, channels[k]] / (90 * STEPS)
            for t in range(STEPS):
                out[n, t, k] = steps[n, t, channels[k]] / 90 - mean
                out[n, t, width + k] = 0.9 * mean
                energy += out[n, t, k] ** 2 / STEPS
        for t in range(STEPS):
            for k in range(width):
                out[n, t, k] /= np.sqrt(energy) + 0.02
        for t in range(STEPS):
            speed = 1e-9
            for k in range(width):
                out[n, t, 2 * width + k] = out[n, min(t + 1, STEPS - 1), k] - out[n, t, k]
                speed += out[n, t, 2 * width + k] ** 2
            for k in range(width):
                out[n, t, 2 * width + k] /= speed**0.25
            if channels[0] == 0:
                for k in range(4):
                    out[n, t, 3 * width + k] = steps[n, t, 60 + k] / 45


@kernel
def _warp(query: np.ndarray, others: np.ndarray, out: np.ndarray) -> None:
    total = np.empty((STEPS + 1, STEPS + 1), np.float32)
    total.fill(np.inf)
    total[0, 0] = 0
    for n in range(len(others)):
        for i in range(STEPS):
            for j in range(max(0, i - 8), min(STEPS, i + 9)):
                cost = np.float32(0)
                for k in range(query.shape[1]):
                    cost += (query[i, k] - others[n, j, k]) ** 2
                cost = np.sqrt(cost)
                total[i + 1, j + 1] = cost + min(
                    total[i, j] + cost, total[i, j + 1], total[i + 1, j]
                )
        out[n] = total[STEPS, STEPS] / (2 * STEPS)
