"""Filters for (frames, channels) signals, whose strength follows the noise in the signal."""

import math

import numpy as np

from motiondb.numeric.jit import kernel


def gaussian(values: np.ndarray, sigma: float, *, level_ends: bool = False) -> np.ndarray:
    """`values` under a Gaussian of `sigma` frames.

    A straight line is kept to its ends, and so the first and last samples stay as they are. With
    `level_ends`, those are smoothed too.
    """
    values = np.ascontiguousarray(values, np.float64)
    reach = min(int(3 * sigma + 0.5), len(values) - 1)
    if reach < 1:
        return values
    weights = np.exp(-0.5 * (np.arange(reach + 1) / sigma) ** 2)
    out = np.empty_like(values)
    _convolve(values, weights / (2 * weights.sum() - 1), level_ends, out)
    return out


def despiked(values: np.ndarray, reach: int, least: float) -> np.ndarray:
    """`values` without glitches of up to `reach` frames, by a Hampel filter.

    A sample gives way to the median of the ±`reach` frames about it if it lies further from that
    than `least`, and than the signal travels at its usual speed there. So true peaks are kept.
    """
    values = np.ascontiguousarray(values, np.float64)
    out = values.copy()
    if len(values) > 2 * reach > 0:
        _hampel(values, reach, least, np.empty(2 * reach + 1), out)
    return out


def noise(values: np.ndarray, fps: float) -> np.ndarray:
    """(channels,): the standard deviation of what changes too fast to be movement.

    It is taken from fourth differences at about 30 Hz, without their largest fifth.
    """
    rough = np.abs(np.diff(values[:: max(1, round(fps / 30))], 4, axis=0))
    if not len(rough):
        return np.zeros(values.shape[1])
    rough.sort(axis=0)
    # For white noise, the smaller 80% of the sizes average 0.56 of their deviation, σ√70.
    return rough[: math.ceil(0.8 * len(rough))].mean(axis=0) / (0.56 * math.sqrt(70))


@kernel
def _convolve(values: np.ndarray, weights: np.ndarray, even: bool, out: np.ndarray) -> None:
    """With half a symmetric kernel. The signal goes on past each end by even or odd reflection."""
    last = len(values) - 1
    own, image = (0.0, 1.0) if even else (2.0, -1.0)
    for t in range(last + 1):
        for c in range(values.shape[1]):
            total = weights[0] * values[t, c]
            for k in range(1, len(weights)):
                before = (
                    values[t - k, c] if t >= k else own * values[0, c] + image * values[k - t, c]
                )
                if t + k <= last:
                    after = values[t + k, c]
                else:
                    after = own * values[last, c] + image * values[2 * last - t - k, c]
                total += weights[k] * (before + after)
            out[t, c] = total


@kernel
def _hampel(
    values: np.ndarray, reach: int, least: float, window: np.ndarray, out: np.ndarray
) -> None:
    frames = len(values)
    for c in range(values.shape[1]):
        for t in range(frames):
            start = min(max(t - reach, 0), frames - 1 - 2 * reach)
            far = 0
            for k in range(2 * reach + 1):
                far += abs(values[start + k, c] - values[t, c]) > least
            if far <= reach:  # then the median is near too, and nothing need be sorted
                continue
            for k in range(2 * reach + 1):
                _insert(window, k, values[start + k, c])
            median = window[reach]
            if abs(values[t, c] - median) <= least:
                continue
            for k in range(2 * reach):
                _insert(window, k, abs(values[start + k + 1, c] - values[start + k, c]))
            speed = window[reach - 1]
            if abs(values[t, c] - median) > least + speed * (0.75 * reach + abs(start + reach - t)):
                out[t, c] = median


@kernel
def _insert(ordered: np.ndarray, count: int, value: float) -> None:
    """Put `value` among the first `count` of `ordered`."""
    while count and ordered[count - 1] > value:
        ordered[count] = ordered[count - 1]
        count -= 1
    ordered[count] = value
