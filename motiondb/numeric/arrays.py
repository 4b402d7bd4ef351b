"""Small array helpers: aligned memory, samples, and runs of equal values."""

import math
from collections.abc import Callable

import numpy as np

_LINE = 64


def aligned(
    shape: tuple[int, ...],
    dtype: type | np.dtype = np.float32,
    make: Callable[[int, type], np.ndarray] = np.empty,
) -> np.ndarray:
    """An array that starts on a cache line, so that no vector or 64-byte row straddles two."""
    memory = make(math.prod(shape) * np.dtype(dtype).itemsize + _LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _LINE)


def sample(count: int, size: int) -> np.ndarray:
    """Up to `size` of range(count), in order; always the same ones."""
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def run_edges(signs: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, then where the last ends. Values are -1, 0 or 1."""
    return np.flatnonzero(np.diff(signs, prepend=2, append=2))
