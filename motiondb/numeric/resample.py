"""Resampling of (rows, channels) sequences: linear interpolation, and means over spans.

A position counts rows and may have a fraction. For interpolation, row n lies at position n. For
`span_mean` and `summed_span_mean`, it fills the interval [n, n + 1).
"""

import numpy as np

from motiondb.numeric.jit import kernel


def interpolate(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`values`, (rows, ...), at (n,) `positions`. This one does not load numba."""
    before = np.clip(positions.astype(np.int64), 0, len(values) - 1)
    after = np.minimum(before + 1, len(values) - 1)
    share = (positions - before).astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] + share * (values[after] - values[before])


def resample(values: np.ndarray, steps: int) -> np.ndarray:
    """(steps, channels) float32: means over equal spans or, to lengthen, interpolated rows."""
    return _resample(np.ascontiguousarray(values, np.float32), steps)


@kernel
def _resample(values: np.ndarray, steps: int) -> np.ndarray:
    rows, out = len(values), np.empty((steps, values.shape[1]), np.float32)
    width = rows / steps if rows > steps else 1.0
    stride = (rows - width) / (steps - 1) if steps > 1 else 0.0
    for step in range(steps):
        span_mean(values, step * stride, step * stride + width, out, step)
    return out


@kernel
def interpolate_row(values: np.ndarray, position: float, out: np.ndarray, row: int) -> None:
    """`out[row]` = `values` at `position`, extrapolated past either end. Needs two rows."""
    before = min(max(int(position), 0), len(values) - 2)
    share = np.float32(position - before)
    for c in range(values.shape[1]):
        first = np.float32(values[before, c])
        out[row, c] = first + share * (np.float32(values[before + 1, c]) - first)


@kernel
def span_mean(values: np.ndarray, low: float, high: float, out: np.ndarray, row: int) -> None:
    """`out[row]` = the mean of `values` from position `low` to `high` (a box filter)."""
    for c in range(values.shape[1]):
        out[row, c] = 0
    n = int(low)
    while n < high and n < len(values):
        share = np.float32((min(high, n + 1.0) - max(low, n + 0.0)) / (high - low))
        for c in range(values.shape[1]):
            out[row, c] += share * values[n, c]
        n += 1


@kernel
def linear_span_mean(
    values: np.ndarray, low: float, high: float, out: np.ndarray, row: int
) -> None:
    """`out[row]` = the mean of the interpolated `values` from position `low` to `high`."""
    n = int(low)
    for c in range(values.shape[1]):
        out[row, c] = values[n, c] if low == high else 0
    while n < high and n + 1 < len(values):
        start, stop = max(low, n + 0.0), min(high, n + 1.0)
        share = (stop - start) / (high - low)
        late = np.float32(share * (0.5 * (start + stop) - n))
        early = np.float32(share - late)
        for c in range(values.shape[1]):
            out[row, c] += early * values[n, c] + late * values[n + 1, c]
        n += 1


@kernel
def summed_span_mean(sums: np.ndarray, low: float, high: float, c: int) -> float:
    """`span_mean` of channel c in constant time, from cumulative sums that start with a 0 row."""
    a, b = min(int(low), len(sums) - 2), min(int(high), len(sums) - 2)
    first = sums[a, c] + (low - a) * (sums[a + 1, c] - sums[a, c])
    return (sums[b, c] + (high - b) * (sums[b + 1, c] - sums[b, c]) - first) / (high - low)
