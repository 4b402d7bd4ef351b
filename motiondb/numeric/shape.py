"""The features that DTW compares: a sequence scaled to unit size, and its direction of change."""

import math

import numpy as np

from motiondb.numeric.jit import kernel


@kernel
def standardise(values: np.ndarray, weights: np.ndarray, floor: float, mean: np.ndarray) -> None:
    """In place, (x − mean) / √(variance + floor²), with one variance for all channels.

    The steps' `weights` sum to 1. The floor keeps the noise of a still sequence small.
    """
    steps, width = values.shape
    for c in range(width):
        mean[c] = 0
    for step in range(steps):
        for c in range(width):
            mean[c] += weights[step] * values[step, c]
    variance = np.float32(0)
    for step in range(steps):
        for c in range(width):
            values[step, c] -= mean[c]
            variance += weights[step] * values[step, c] * values[step, c]
    scale = np.float32(1 / math.sqrt(variance + floor * floor))
    for step in range(steps):
        for c in range(width):
            values[step, c] *= scale


@kernel
def directions(values: np.ndarray, radius: int, floor: float, unit: bool, out: np.ndarray) -> None:
    """Each step's change d over ±`radius` steps, as d / s if `unit`, else as d / √s.

    s = √(|d|² + floor²), so a change much shorter than the floor has little direction.
    """
    steps, width = values.shape
    for step in range(steps):
        before, after = max(step - radius, 0), min(step + radius, steps - 1)
        stretch = np.float32(2 * radius / max(after - before, 1))
        square = np.float32(floor * floor)
        for c in range(width):
            change = stretch * (values[after, c] - values[before, c])
            out[step, c] = change
            square += change * change
        scale = np.float32(1) / math.sqrt(square if unit else math.sqrt(square))
        for c in range(width):
            out[step, c] *= scale
