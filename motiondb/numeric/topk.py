"""The few smallest of very many costs."""

import numpy as np

from motiondb.numeric.jit import kernel

_FAR = np.int32(2**31 - 1)
_RUN = 64


def smallest(costs: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """The `count` allowed rows with the smallest costs, or all there are, in no order.

    The count-th smallest of the runs' minima bounds those costs, and few runs come within it.
    """
    allowed = allowed.view(np.uint8)
    minima = np.empty(len(costs) // _RUN + 1, np.int32)
    _minima(costs, allowed, minima)
    bound = np.partition(minima, count)[count] if count < len(minima) else _FAR
    keys = np.empty(min(len(costs), _RUN * int(np.count_nonzero(minima <= bound))) + 1, np.int64)
    keys = keys[: _collect(costs, allowed, minima, bound, keys)]
    if len(keys) > count:
        keys.partition(count)
    return keys[:count] & 0xFFFFFFFF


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
