"""Memory for kernels to work in."""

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
    """`make`, for working arrays: a thread gets the same ones again for the same size."""
    kept = lru_cache(maxsize=32)(lambda size, _thread: make(size))
    return wraps(make)(lambda size: kept(size, get_ident()))
