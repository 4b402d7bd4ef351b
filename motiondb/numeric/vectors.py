"""Arithmetic on single 3-vectors, for kernels. They are tuples, which need no memory."""

import math

import numpy as np

from motiondb.numeric.jit import exact_kernel

XYZ = tuple[float, float, float]


@exact_kernel
def at(points: np.ndarray, t: int, p: int) -> XYZ:
    """Point p in frame t of `points`, (frames, n, 3)."""
    return float(points[t, p, 0]), float(points[t, p, 1]), float(points[t, p, 2])


@exact_kernel
def plus(a: XYZ, b: XYZ, times: float) -> XYZ:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@exact_kernel
def dot(a: XYZ, b: XYZ) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@exact_kernel
def cross(a: XYZ, b: XYZ) -> XYZ:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@exact_kernel
def unit(a: XYZ) -> XYZ:
    """a / |a|, or 0 where a is 0."""
    scale = 1 / (math.sqrt(dot(a, a)) + 1e-30)
    return a[0] * scale, a[1] * scale, a[2] * scale


@exact_kernel
def offset(points: np.ndarray, t: int, p: int, q: int) -> XYZ:
    """From point p to point q, in frame t."""
    return plus(at(points, t, q), at(points, t, p), -1.0)


@exact_kernel
def distance(points: np.ndarray, t: int, p: int, u: int, q: int) -> float:
    """From point p in frame t to point q in frame u; NaN if either is a gap."""
    apart = plus(at(points, u, q), at(points, t, p), -1.0)
    return math.sqrt(dot(apart, apart))
