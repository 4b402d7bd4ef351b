"""Small array helpers: memory for kernels to work in, and runs of equal values."""

import math
from collections.abc import Callable
from functools import lru_cache, wraps
from threading import get_ident
from typing import TypeVar

import numpy as np

T = TypeVar("T")

_LINE = 64


def aligned(
    shape: tuple[int, ...],
    dtype: type | np.dtype = np.float32,
    make: Callable[[int, type], np.ndarray] = np.empty,
) -> np.ndarray:
    """An array that starts on a cache line, so that no vector or 64-byte row straddles two."""
    memory = make(math.prod(shape) * np.dtype(dtype).itemsize + _LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _LINE)


def per_thread(make: Callable[[int], T]) -> Callable[[int], T]:
    """Cache `make(size)` for each thread, so that working arrays are reused but never shared."""
    kept = lru_cache(maxsize=32)(lambda size, _thread: make(size))
    return wraps(make)(lambda size: kept(size, get_ident()))


def run_edges(signs: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, then where the last ends. Values are -1, 0 or 1."""
    return np.flatnonzero(np.diff(signs, prepend=2, append=2))
