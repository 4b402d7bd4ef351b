"""Constant time maps between two clips, and the search for the one that fits best."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import interpolate_row

WIDTH = 64
"""The values of a frame, rounded up to whole vectors."""
BONES = len(JOINTS)
"""A frame holds every bone's x, then every y, then every z."""

RADIUS = 100
"""Steps to either side of a guess that are tried. The guess for a still clip is poor."""
_PROBES = 48
_ROUNDS = 5
_STRAYED = 3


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


@cache
def channel_mask(parts: int) -> np.ndarray:
    """(WIDTH,) float32: 1 for the values of the parts with these bits, else 0."""
    return (parts >> np.arange(WIDTH) % BONES // LEVELS & 1).astype(np.float32)


def resample(frames: np.ndarray, timing: TimeMap, steps: range) -> np.ndarray:
    """(len(steps), WIDTH) float32: `frames`, interpolated where `timing` puts these steps."""
    out = np.empty((len(steps), WIDTH), np.float32)
    _resample(frames, float(timing(steps.start)), float(timing.scale * steps.step), out)
    return out


def fits(a: np.ndarray, b: np.ndarray, guess: TimeMap, least: int) -> Iterator[TimeMap]:
    """The maps from `a` to `b` that are worth judging; each is (frames, WIDTH) float32.

    They share `least` frames of `a`, and depart from the guess's scale by a frame at most over
    the stretch that they share.
    """
    ends = TimeMap(0, (len(b) - 1) / (len(a) - 1))
    if abs(ends.scale - guess.scale) * len(a) <= 1.5 * guess.scale > abs(guess.offset):
        yield ends

    shared = guess.shared(len(a), len(b))
    start, stop = max(shared.start - RADIUS, 0), min(shared.stop + RADIUS, len(a))
    anchored = TimeMap(0, guess.scale)
    lag = round(guess.offset / guess.scale)
    steps = anchored.shared(stop + lag + RADIUS, len(b))[max(start + lag - RADIUS, 0) :]
    weights = np.empty(WIDTH, np.float32)
    found = _slide(
        a[start:stop], resample(b, anchored, steps), lag + start - steps.start, least, weights
    )
    offset = anchored(found - start + steps.start) if found < len(b) else guess.offset
    fitted = TimeMap(*_refine(a, b, weights, float(offset), float(guess.scale)))

    # Frames that were kept, rather than interpolated, agree best at a whole offset.
    shared = fitted.shared(len(a), len(b))
    middle = (shared.start + shared.stop - 1) / 2
    whole = TimeMap(round(fitted(middle) - guess.scale * middle), guess.scale)
    if whole != ends:
        yield whole
    yield fitted
    # Where one clip ends beside a sharp turn, their headings differ, and another stride may win.
    if abs(whole.offset - guess.offset) > _STRAYED * guess.scale:
        yield TimeMap(round(guess.offset), guess.scale)


@kernel
def _resample(frames: np.ndarray, start: float, step: float, out: np.ndarray) -> None:
    for n in range(len(out)):
        interpolate_row(frames, min(max(start + step * n, 0.0), len(frames) - 1.0), out, n)


@kernel
def _slide(a: np.ndarray, b: np.ndarray, guess: int, least: int, weights: np.ndarray) -> int:
    """The lag near `guess` at which a[t] and b[t + lag] change most alike, or else 2³¹.

    `weights` is filled so that small movements count nearly as much as large ones.
    """
    span = 3 if least > 9 else 1
    total = np.float32(1e-12)
    for c in range(WIDTH):
        weights[c] = 0
    for t in range(len(a) - span):
        for c in range(WIDTH):
            change = a[t + span, c] - a[t, c]
            weights[c] += change * change
            total += change * change
    for c in range(WIDTH):
        weights[c] = 1 / (weights[c] / total + np.float32(0.3 / WIDTH)) if weights[c] else 0

    best, best_lag = 0.0, 2**31
    for lag in range(guess - RADIUS, guess + RADIUS + 1):
        start, stop = max(0, -lag), min(len(a), len(b) - lag) - span
        if stop + span - start < least - 1 or stop <= start:
            continue
        apart = size = np.float32(0)
        for t in range(start, stop, 1 + (stop - start) // _PROBES):
            for c in range(WIDTH):
                one, other = a[t + span, c] - a[t, c], b[t + lag + span, c] - b[t + lag, c]
                apart += weights[c] * (one - other) * (one - other)
                size += weights[c] * (one * one + other * other)
        # A few frames match by chance more easily than many.
        merit = -math.log(0.001 + apart / size) * math.sqrt(stop - start)
        if merit > best:
            best, best_lag = merit, lag
    return best_lag


@kernel
def _speeds(a: np.ndarray, t: int, weights: np.ndarray, out: np.ndarray) -> None:
    """The change per frame about frame t, less what a turn about the vertical explains."""
    early, late = max(t - 1, 0), min(t + 1, len(a) - 1)
    rate = np.float32(1 / (late - early))
    for c in range(WIDTH):
        out[c] = rate * (a[late, c] - a[early, c])
    along, length = np.float32(0), np.float32(1e-9)
    for x in range(BONES):
        z = 2 * BONES + x
        along += weights[x] * out[x] * a[t, z] - weights[z] * out[z] * a[t, x]
        length += weights[x] * a[t, z] * a[t, z] + weights[z] * a[t, x] * a[t, x]
    for x in range(BONES):
        out[x] -= along / length * a[t, 2 * BONES + x]
        out[2 * BONES + x] += along / length * a[t, x]


@kernel
def _refine(
    a: np.ndarray, b: np.ndarray, weights: np.ndarray, offset: float, nominal: float
) -> tuple[float, float]:
    """Gauss-Newton on the weighted differences of pose, less their mean.

    Turning is left out of it: the heading is smoothed, so it differs where only one clip ends.
    """
    scale = nominal
    rows, speeds = np.empty((3, WIDTH), np.float32), np.empty(WIDTH, np.float32)
    for _ in range(_ROUNDS):
        start = max(0, math.ceil(-offset / scale))
        stop = min(len(a), math.floor((len(b) - 1 - offset) / scale) + 1)
        if stop - start < 3:
            break
        middle = 0.5 * (start + stop - 1)
        for c in range(WIDTH):
            rows[0, c] = rows[1, c] = rows[2, c] = 0
        h0 = h1 = h2 = g0 = g1 = 0.0
        count = 0
        for t in range(start, stop, 1 + (stop - start) // (8 * _PROBES)):
            at = offset + scale * t
            frame = min(int(at), len(b) - 2)
            share, u = np.float32(at - frame), np.float32(t - middle)
            _speeds(a, t, weights, speeds)
            h = g = np.float32(0)
            for c in range(WIDTH):
                residual = b[frame, c] + share * (b[frame + 1, c] - b[frame, c]) - a[t, c]
                speed = speeds[c]
                h += weights[c] * speed * speed
                g += weights[c] * speed * residual
                rows[0, c] += residual
                rows[1, c] += speed
                rows[2, c] += speed * u
            h0, h1, h2 = h0 + float(h), h1 + float(h * u), h2 + float(h * u * u)
            g0, g1 = g0 + float(g), g1 + float(g * u)
            count += 1
        for c in range(WIDTH):
            mean = weights[c] / count
            g0, g1 = g0 - mean * rows[1, c] * rows[0, c], g1 - mean * rows[2, c] * rows[0, c]
            h0, h1 = h0 - mean * rows[1, c] ** 2, h1 - mean * rows[1, c] * rows[2, c]
            h2 -= mean * rows[2, c] ** 2
        if not (h0 > 0 and h0 * h2 - h1 * h1 > 0):
            break
        slack = 1 / (stop - start)
        wanted = scale * (1 + (h1 * g0 - h0 * g1) / (h0 * h2 - h1 * h1))
        stretch = min(max(wanted, nominal * (1 - slack)), nominal * (1 + slack)) / scale - 1
        shift = min(max(-(g0 + h1 * stretch) / h0, -1.0), 1.0)
        offset += scale * (shift - stretch * middle)
        scale *= 1 + stretch
    return offset, scale
