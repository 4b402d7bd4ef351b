"""Filters for (frames, channels) signals, whose strength follows the noise in the signal."""

import math

import numpy as np

from motiondb.numeric.jit import kernel

_TILE = 1024
"""Numbers that take every weight while they are in the CPU's cache."""


def gaussian(values: np.ndarray, sigma: float, *, level_ends: bool = False) -> np.ndarray:
    """`values` under a Gaussian of `sigma` frames. scipy's would take longer to import than to run.

    A straight line is kept to its ends, and so the first and last samples stay as they are. With
    `level_ends`, those are smoothed too.
    """
    radius = min(int(3 * sigma + 0.5), len(values) - 1)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(sigma, 0.1)) ** 2)
    before, after = values[1 : radius + 1][::-1], values[::-1][1 : radius + 1]
    if not level_ends:
        before, after = 2 * values[0] - before, 2 * values[-1] - after
    padded = np.concatenate([before, values, after], dtype=np.result_type(values, weights))
    numbers = np.ascontiguousarray(padded).reshape(len(padded), -1).view(np.float64)
    return _convolve(numbers, weights / weights.sum()).view(padded.dtype).reshape(values.shape)


def despiked(values: np.ndarray, longest: int, least: float) -> np.ndarray:
    """`values`, with each glitch of up to `longest` frames bridged by a line.

    A glitch jumps out from the signal's course and back, both times by more than `least` and by
    more than the signal bends on either side. A true peak, even a sharp one, bends inwards instead.
    """
    out = np.array(values, np.float64, order="C")
    if len(values) >= longest + 6:
        _bridge(out, longest, least)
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
def _convolve(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column with `weights`, wherever all of them fit."""
    frames, width = len(values) - len(weights) + 1, values.shape[1]
    flat, out = values.ravel(), np.zeros(frames * width)
    for first in range(0, len(out), _TILE):
        tile = out[first : first + _TILE]
        for tap in range(len(weights)):
            shifted = flat[first + tap * width :]
            for n in range(len(tile)):
                tile[n] += weights[tap] * shifted[n]
    return out.reshape(frames, width)


@kernel
def _bridge(values: np.ndarray, longest: int, least: float) -> None:
    frames = len(values)
    for c in range(values.shape[1]):
        x = values[:, c]
        for start in range(frames):
            # Within three frames of an end there is no course, and the other jump must tell.
            early = start < 3
            enter = 0.0 if early else x[start] - 2 * x[start - 1] + x[start - 2]
            if not early and abs(enter) <= least:
                continue
            before = 0.0 if early else abs(x[start - 1] - 2 * x[start - 2] + x[start - 3])
            for stop in range(start + 1, min(start + longest, frames) + 1):
                late = stop > frames - 3
                leave = 0.0 if late else x[stop - 1] - 2 * x[stop] + x[stop + 1]
                after = 0.0 if late else abs(x[stop] - 2 * x[stop + 1] + x[stop + 2])
                if early or late:
                    inner = x[start] - x[start - 1] if early and start else 0.0
                    inner = x[stop - 1] - x[stop] if late and stop < frames else inner
                    whole = start == 0 or stop == frames or inner * (enter + leave) > least**2
                    glitch = whole and abs(enter + leave) > 1.5 * least + 3 * (before + after)
                else:
                    jump = min(abs(enter), abs(leave))
                    bulge = x[start] + x[stop - 1] - x[start - 1] - x[stop]
                    outward = enter * bulge > 0 and leave * bulge > 0
                    glitch = outward and jump > least + 0.5 * (before + after)
                if glitch:
                    first = x[start - 1] if start else x[stop]
                    last = x[stop] if stop < frames else first
                    for t in range(start, stop):
                        x[t] = first + (last - first) * (t - start + 1) / (stop - start + 1)
                    break
