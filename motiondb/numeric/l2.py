"""Squared L2 distances between int8 codes. Importing this module imports numba."""

import numpy as np

from motiondb.numeric.jit import kernel
from motiondb.numeric.simd import LANES, prefetch

_BLOCK = 64
"""Codes are whole blocks long. A loop of fixed length compiles to a few vector instructions."""
_AHEAD = 2 * LANES
"""Rows between the one being fetched and the one being used."""


@kernel
def add_to_rows(code: np.ndarray, table: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Add the squared L2 from `code` to each of `table[rows]` to `out`."""
    for start in range(0, len(code), _BLOCK):
        own = code[start : start + _BLOCK].astype(np.int16)
        for n in range(len(rows)):
            if n % LANES == 0 and n + _AHEAD + LANES <= len(rows):
                prefetch(table, rows[n + _AHEAD :], start)
            row, total = np.uint64(rows[n]), np.int32(0)
            for c in range(_BLOCK):
                difference = np.int16(table[row, np.uint64(start + c)] - own[c])
                total = np.int32(total + np.int32(difference) * np.int32(difference))
            out[n] += total
