"""The forward pass of one temporal convolutional network. Importing this module imports numba.

A pointwise layer, two residual convolutions of width 3 with dilations 1 and 2, and a pointwise
layer, each with a ReLU. Then pooling over time, by the maximum and by a mean weighted with speed,
and a linear projection. The arithmetic is the same for any batch, so a copy gets the same bytes.
"""

import numpy as np

from motiondb.embedding.inputs import PER_CHANNEL, SUBSTEPS, step_features
from motiondb.numeric.jit import kernel
from motiondb.numeric.simd import LANES, filled, least, load, store

Layers = tuple[np.ndarray, ...]

_TILE = 4
"""Rows multiplied at once, so that their sums stay in registers."""


@kernel
def forward(
    samples: np.ndarray,
    seconds: float,
    selectors: np.ndarray,
    layers: Layers,
    even: int,
    length: int,
) -> np.ndarray:
    """The int8 code, of about this `length`, of an `inputs.sampled` track.

    With two `selectors`, the second reads the mirror image. The first `even` values are then
    projected from the sum of the two pooled vectors, and the others from their difference.
    """
    sides, steps = len(selectors), len(samples) // SUBSTEPS
    rows = -(-sides * steps // _TILE) * _TILE
    features = np.zeros((rows, PER_CHANNEL * selectors.shape[1]), np.float32)
    weights = np.empty(rows, np.float32)
    for side in range(sides):
        own = slice(side * steps, (side + 1) * steps)
        step_features(samples, seconds, selectors[side], features[own], weights[own])

    hidden = _dense(features, layers[0], True)
    width = hidden.shape[1]
    taps = np.zeros((rows, 3 * width), np.float32)
    for dilation in range(1, 3):
        for row in range(sides * steps):
            for tap in range(3):
                step = min(max(row % steps + (tap - 1) * dilation, 0), steps - 1)
                source, target = hidden[row - row % steps + step], taps[row, tap * width :]
                for c in range(width):
                    target[c] = source[c]
        residual = _dense(taps, layers[dilation], True)
        for row in range(rows):
            for c in range(width):
                hidden[row, c] += residual[row, c]
    hidden = _dense(hidden, layers[3], True)

    width = hidden.shape[1]
    pooled = np.zeros((_TILE, 2 * width), np.float32)
    for row in range(sides * steps):
        peak, mean = pooled[row // steps, :width], pooled[row // steps, width:]
        for c in range(width):
            peak[c] = max(peak[c], hidden[row, c])
            mean[c] += weights[row] * hidden[row, c]
    for c in range(2 * width):
        pooled[0, c], pooled[1, c] = pooled[0, c] + pooled[1, c], pooled[0, c] - pooled[1, c]
    projected, square = _dense(pooled, layers[4], False), np.float32(1e-12)
    code = np.empty(projected.shape[1], np.int8)
    for c in range(len(code)):
        square += projected[int(c >= even), c] ** 2
    scale = np.float32(length) / np.sqrt(square)
    for c in range(len(code)):
        code[c] = np.rint(min(max(projected[int(c >= even), c] * scale, -127), 127))
    return code


@kernel
def forward_many(
    samples: np.ndarray,
    ends: np.ndarray,
    seconds: np.ndarray,
    network: tuple[np.ndarray, Layers, int, int],
    out: np.ndarray,
) -> None:
    """`forward` into the rows of `out`, for clips whose samples lie end to end."""
    for n in range(len(out)):
        code = forward(samples[ends[n] : ends[n + 1]], seconds[n], *network)
        for c in range(len(code)):
            out[n, c] = code[c]


@kernel
def _dense(x: np.ndarray, layer: np.ndarray, relu: bool) -> np.ndarray:
    """x W + b. `layer` is (outputs / LANES, inputs + 1, LANES), with b as its last row."""
    blocks, inputs = layer.shape[0], layer.shape[1] - 1
    out = np.empty((len(x), blocks, LANES), np.float32)
    ceiling = filled(0 if relu else np.inf)
    for block in range(blocks):
        for row in range(0, len(x), _TILE):
            a = b = c = d = load(layer, block, inputs)
            x0, x1, x2, x3 = x[row], x[row + 1], x[row + 2], x[row + 3]
            for k in range(inputs):
                w = load(layer, block, k)
                a, b, c, d = a + w * x0[k], b + w * x1[k], c + w * x2[k], d + w * x3[k]
            sums = a, b, c, d
            for n in range(_TILE):
                store(out, row + n, block, least(sums[n] * -1, ceiling) * -1)
    return out.reshape(len(x), blocks * LANES)
