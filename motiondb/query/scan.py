"""The sketch scan: a rough distance to every clip, and the nearest by it."""

import numpy as np

from motiondb.body.canonical import PARTS
from motiondb.body.selection import Selection
from motiondb.features.sketch import SIZE
from motiondb.jit import kernel

FAR = np.int32(2**31 - 1)
"""A gap that no clip has."""
_EMPTY = np.int64(FAR) << 32


def views_of(selection: Selection) -> tuple[str, ...]:
    """The sketches that stand for these joints."""
    return ("body",) if selection.parts == PARTS else selection.parts


def gaps(tables: list[np.ndarray], sketches: list[np.ndarray]) -> np.ndarray:
    """(rows,) int32: squared distances from each sketch to its table's rows, added up."""
    total = np.zeros(len(tables[0]), np.int32)
    for table, sketch in zip(tables, sketches, strict=True):
        _add_gaps(table, sketch, total)
    return total


def nearest(gaps: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """The `count` allowed rows with the smallest gaps, or all there are, in no order."""
    heap = np.full(min(count, len(gaps)), _EMPTY)
    if len(heap):
        _keep_smallest(gaps, allowed, heap)
    return heap[heap < _EMPTY] & 0xFFFFFFFF


@kernel
def _add_gaps(table: np.ndarray, sketch: np.ndarray, total: np.ndarray) -> None:
    for row in range(len(total)):
        gap = np.int32(0)
        for i in range(SIZE):
            # Casts back to 32 bits, or numba would widen to 64 and halve the lanes.
            difference = np.int32(table[row, i] - sketch[i])
            gap = np.int32(gap + np.int32(difference * difference))
        total[row] += gap


@kernel
def _keep_smallest(gaps: np.ndarray, allowed: np.ndarray, heap: np.ndarray) -> None:
    """`heap` has its largest first, and holds gap × 2³² + row."""
    limit = heap[0] >> 32
    for row in range(len(gaps)):
        if (gaps[row] < limit) & allowed[row]:
            key = np.int64(gaps[row]) << 32 | row
            at, child = 0, 1
            while child < len(heap):
                if child + 1 < len(heap):
                    child += heap[child + 1] > heap[child]
                if heap[child] <= key:
                    break
                heap[at] = heap[child]
                at, child = child, 2 * child + 1
            heap[at] = key
            limit = heap[0] >> 32
