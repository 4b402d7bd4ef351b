"""Top-k selection: of an array (`ascending`), inside a kernel (`select`), of a stream (`offer`)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from motiondb.numeric.jit import kernel


def ascending(costs: np.ndarray, count: int, growth: int) -> Iterator[np.ndarray]:
    """The positions of the finite costs, by cost and then by position, sorted only as needed.

    They come in batches: the first `count`, the rest of the first `growth` × `count`, and so on.
    """
    done, finite = 0, int(np.count_nonzero(costs < np.inf))
    while done < finite:
        count = min(count, finite)
        some = np.flatnonzero(costs <= np.partition(costs, count - 1)[count - 1])
        yield some[costs[some].argsort(kind="stable")[done:count]]
        done, count = count, growth * count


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
