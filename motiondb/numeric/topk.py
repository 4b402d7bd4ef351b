"""Top-k selection: of an array (`smallest`), inside a kernel (`select`), of a stream (`offer`)."""

from typing import Any

import numpy as np

from motiondb.numeric.jit import kernel

_FAR = np.int32(2**31 - 1)
_RUN = 64


def smallest(costs: np.ndarray, allowed: np.ndarray | None, count: int) -> np.ndarray:
    """The `count` allowed rows with the smallest costs, or all there are; by cost, then by row.

    Costs are int32 or float32, and not negative, so that they sort as their bits do. Rows are taken
    in runs of 64. The count-th smallest of the runs' minima is an upper bound on the costs wanted,
    so only the few runs whose minimum is within it are searched.
    """
    costs = costs.view(np.int32)
    allowed = (np.ones(len(costs), bool) if allowed is None else allowed).view(np.uint8)
    minima = np.empty(len(costs) // _RUN + 1, np.int32)
    _minima(costs, allowed, minima)
    bound = np.partition(minima, count)[count] if count < len(minima) else _FAR
    keys = np.empty(min(len(costs), _RUN * int(np.count_nonzero(minima <= bound))) + 1, np.int64)
    keys = keys[: _collect(costs, allowed, minima, bound, keys)]
    if len(keys) > count:
        keys.partition(count)
    return np.sort(keys[:count]) & 0xFFFFFFFF


@kernel
def kth_smallest(costs: np.ndarray, count: int, bits: int) -> int:
    """The count-th smallest of int32 costs from 0 to 2^bits − 1, or that limit if there are fewer.

    Counting vectorises, so for a few thousand costs, fixing one bit at a time beats a partition.
    """
    bound = 0
    for bit in range(bits - 1, -1, -1):
        trial, below = np.int32(bound + (1 << bit)), np.int32(0)
        for i in range(len(costs)):
            below = np.int32(below + (costs[i] < trial))
        if below < count:
            bound += 1 << bit
    return bound


@kernel
def select(costs: np.ndarray, bits: int, out: np.ndarray) -> None:
    """Fill `out` with the positions of the smallest costs, unsorted. 0 < len(out) ≤ len(costs)."""
    bound, size = kth_smallest(costs, len(out), bits), 0
    for i in range(len(costs)):
        out[np.uint64(size)] = i
        size += costs[i] < bound
    for i in range(len(costs)):
        if costs[i] == bound:
            out[size] = i
            size += 1
            if size == len(out):
                break


@kernel
def offer(costs: np.ndarray, items: np.ndarray, slot: int, cost: float, item: Any) -> bool:
    """Insert an item into a list sorted by cost, if it beats the one at `slot`, which drops out.

    For a plain top-k, `slot` is the last, and the costs start at ∞. Returns whether it entered.
    """
    if not cost < costs[slot]:
        return False
    while slot and costs[slot - 1] > cost:
        costs[slot], items[slot] = costs[slot - 1], items[slot - 1]
        slot -= 1
    costs[slot], items[slot] = cost, item
    return True


@kernel
def _minima(costs: np.ndarray, allowed: np.ndarray, minima: np.ndarray) -> None:
    """The smallest allowed cost in each run. The last run is short, and is always looked at."""
    for run in range(len(minima) - 1):
        least = _FAR
        for i in range(_RUN):
            row = np.uint64(run * _RUN + i)
            cost = np.int32(costs[row] | (allowed[row] - 1) & _FAR)  # _FAR unless allowed
            least = min(least, cost)
        minima[run] = least
    minima[-1] = -_FAR


@kernel
def _collect(
    costs: np.ndarray, allowed: np.ndarray, minima: np.ndarray, bound: np.int32, keys: np.ndarray
) -> int:
    """Write cost × 2³² + row for the allowed rows within `bound`, and return how many they are."""
    found = 0
    for run in range(len(minima)):
        if minima[run] <= bound and minima[run] < _FAR:
            for row in range(
                run * _RUN, run * _RUN + _RUN if run + 1 < len(minima) else len(costs)
            ):
                keys[found] = np.int64(costs[row]) << 32 | row
                found += (costs[row] <= bound) & allowed[row]
    return found
