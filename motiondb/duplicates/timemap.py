"""Linear time maps between two clips, and the search for the one that fits their bones best."""

import math
from typing import NamedTuple

import numpy as np

from motiondb.duplicates.bones import WIDTH, without_turn
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import interpolate_row

RADIUS = 100
"""Steps to either side of a guess that are tried. The guess for a still clip is poor."""
_PROBES = 48
_ROUNDS, _SETTLED = 5, 0.01


class TimeMap(NamedTuple):
    """Frame t of one clip shows frame offset + scale × t of another."""

    offset: float
    scale: float

    def __call__(self, frame: float) -> float:
        return self.offset + self.scale * frame

    def inverse(self) -> "TimeMap":
        return TimeMap(-self.offset / self.scale, 1 / self.scale)

    def then(self, other: "TimeMap") -> "TimeMap":
        return TimeMap(other(self.offset), self.scale * other.scale)

    def shared(self, frames: int, other_frames: int) -> range:
        """Those of the one clip's frames that the other has too."""
        back = self.inverse()
        start, stop = math.ceil(back(0) - 0.1), math.floor(back(other_frames - 1) + 0.1) + 1
        return range(max(start, 0), min(stop, frames))


def resample(bones: np.ndarray, timing: TimeMap, steps: range) -> np.ndarray:
    """The `bones`, interpolated where `timing` puts these steps."""
    return _resample(
        bones, float(timing(steps.start)), float(timing.scale * steps.step), len(steps)
    )


def fit(a: np.ndarray, b: np.ndarray, guess: TimeMap, least: int) -> TimeMap:
    """The map near `guess` that takes the bones `a` to `b` best, and shares `least` frames of `a`.

    It departs from the guess's scale by a frame at most over the stretch that they share.
    """
    # Changes are compared, and small movements count nearly as much as large ones.
    span, lag = 3 if least > 9 else 1, round(guess.offset / guess.scale)
    anchored = TimeMap(0, guess.scale)
    steps = anchored.shared(len(a) + lag + RADIUS, len(b))[max(lag - RADIUS, 0) :]
    own, other = (x[span:] - x[:-span] for x in (a, resample(b, anchored, steps)))
    sizes = np.einsum("tc,tc->c", own, own)
    weights = (sizes > 0) / (sizes / (sizes.sum() + 1e-12) + 0.3 / WIDTH)
    lag, merit = _slide(own, other, weights, lag - steps.start, least - span - 1)
    offset = anchored(lag + steps.start) if merit else guess.offset
    return _refine(a, b, weights, TimeMap(offset, guess.scale))


@kernel
def _resample(bones: np.ndarray, start: float, step: float, count: int) -> np.ndarray:
    out = np.empty((count, WIDTH), np.float32)
    for n in range(count):
        interpolate_row(bones, min(max(start + step * n, 0.0), len(bones) - 1.0), out, n)
    return out


@kernel
def _slide(
    a: np.ndarray, b: np.ndarray, weights: np.ndarray, guess: int, least: int
) -> tuple[int, float]:
    """The lag near `guess` at which `least` or more rows a[t] and b[t + lag] are most alike.

    Also returns its merit, which is 0 if they are alike at no lag.
    """
    best, best_lag = 0.0, guess
    for lag in range(guess - RADIUS, guess + RADIUS + 1):
        start, stop = max(0, -lag), min(len(a), len(b) - lag)
        if stop - start < max(least, 1):
            continue
        apart = size = np.float32(0)
        for t in range(start, stop, 1 + (stop - start) // _PROBES):
            one, other = a[t], b[t + lag]
            for c in range(WIDTH):
                apart += weights[c] * (one[c] - other[c]) ** 2
                size += weights[c] * (one[c] ** 2 + other[c] ** 2)
        # A few frames match by chance more easily than many.
        merit = -math.log(0.001 + apart / size) * math.sqrt(stop - start)
        if merit > best:
            best, best_lag = merit, lag
    return best_lag, best


def _refine(a: np.ndarray, b: np.ndarray, weights: np.ndarray, guess: TimeMap) -> TimeMap:
    """Gauss-Newton on the weighted differences of pose, less their mean and less any turning."""
    shared = guess.shared(len(a), len(b))
    if len(shared) < 3:
        return guess
    steps, middle = shared[:: 1 + len(shared) // (8 * _PROBES)], (shared[0] + shared[-1]) / 2
    slopes, timing = _slopes(a, weights, steps.start, steps.step, len(steps), middle), guess
    own, weighted = a[steps.start : steps.stop : steps.step], (weights * slopes).reshape(2, -1)
    (h0, h1), (_, h2) = (weighted @ slopes.reshape(2, -1).T).tolist()
    least, most = (guess.scale * (1 + way / len(shared)) for way in (-1, 1))
    for _ in range(_ROUNDS if h0 * h2 > h1 * h1 else 0):
        g0, g1 = (weighted @ (resample(b, timing, steps) - own).ravel()).tolist()
        scale = timing.scale * (1 + (h1 * g0 - h0 * g1) / (h0 * h2 - h1 * h1))
        scale = min(max(scale, least), most)
        shift = min(max(-(g0 + h1 * (scale / timing.scale - 1)) / h0, -1), 1)
        timing = TimeMap(timing(middle + shift) - scale * middle, scale)
        if abs(shift) < _SETTLED:
            break
    return timing


@kernel
def _slopes(
    a: np.ndarray, weights: np.ndarray, start: int, step: int, count: int, middle: float
) -> np.ndarray:
    """How `count` poses change with a shift in time, and with a stretch about the `middle`."""
    speeds = np.empty((count, WIDTH), np.float32)
    for n in range(count):
        early, late = max(start + n * step - 1, 0), min(start + n * step + 1, len(a) - 1)
        for c in range(WIDTH):
            speeds[n, c] = (a[late, c] - a[early, c]) / np.float32(late - early)
    speeds = without_turn(speeds, _resample(a, start + 0.0, step + 0.0, count), weights)
    slopes, means = np.empty((2, count, WIDTH), np.float32), np.zeros((2, WIDTH), np.float32)
    for order, n in np.ndindex(2, count):
        for c in range(WIDTH):
            slopes[order, n, c] = speeds[n, c] * np.float32(
                start + n * step - middle if order else 1
            )
            means[order, c] += slopes[order, n, c] / np.float32(count)
    for order, n, c in np.ndindex(slopes.shape):
        slopes[order, n, c] -= means[order, c]
    return slopes
