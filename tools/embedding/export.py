"""From trained networks to the arrays of the weights file."""

import numpy as np
import torch

from motiondb.embedding import model
from motiondb.numeric.pca import principal_axes
from tools.embedding import fit
from tools.embedding.corpus import Corpus

_PAIRS = 6000
_SHRINKAGE = 0.5
_ODD = 0.4
"""The weight of the values that change sign in a mirror, so that the other side comes second."""


def trained(corpus: Corpus, steps: int, seed: int, names: list[str]) -> dict[str, np.ndarray]:
    arrays = {}
    for name, network in fit.train(corpus, names, steps, seed).items():
        arrays |= _arrays(name, network, corpus, seed + 1)
    return arrays


def _arrays(name: str, network: fit.Network, corpus: Corpus, seed: int) -> dict[str, np.ndarray]:
    """Each layer as (inputs + 1, outputs) float16, with its batch norm folded in."""
    layers = []
    for linear, norm, _ in network.first, *network.middle, network.last:
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        bias = norm.bias - norm.running_mean * scale
        layers.append(torch.vstack([linear.weight.T * scale, bias]).detach().numpy())
    layers.append(_projection(name, network, corpus, seed))
    return {f"{name}.{n}": layer.astype(np.float16) for n, layer in enumerate(layers)}


@torch.no_grad()
def _projection(name: str, network: fit.Network, corpus: Corpus, seed: int) -> np.ndarray:
    """From the pooled values, which suit unseen classes better than the training head's do."""
    view = name if name in model.VIEWS else f"right_{name}"
    size, even = model.SIZES[view], model.even_size(view)
    random = np.random.default_rng(seed)
    fit.seed_numba(seed)
    drawn = fit.draw(corpus, corpus.pairs(random), _PAIRS, random)
    sides = (False, True) if even < size else (False,)
    pooled = [network.pool(fit.batch_for(name, drawn, side)[0]).numpy() for side in sides]
    total = np.sum(pooled, axis=0)
    mean = total.mean(axis=0)
    axes = [_discriminants(total - mean, even, random)]
    if even < size:
        axes.append(_ODD * _discriminants(pooled[0] - pooled[1], size - even, random))
    bias = np.pad(-mean @ axes[0], (0, size - even))
    return 16 * np.vstack([np.hstack(axes), bias])  # well within float16's range


def _discriminants(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Regularised LDA, for rows in pairs: whiten the differences within pairs, then take PCA.

    The axes are rotated at random among themselves, so that each fills an int8 alike.
    """
    scale = 1 / (rows.std(axis=0) + 0.05 * rows.std())
    rows = rows * scale
    differences = rows[::2] - rows[1::2]
    values, vectors = np.linalg.eigh(differences.T @ differences)
    whiten = vectors / np.sqrt(values + _SHRINKAGE * values.mean())
    normal = np.random.default_rng(random.integers(1 << 30)).normal(size=(count, count))
    rotated = principal_axes(rows @ whiten)[1][:, :count] @ np.linalg.qr(normal)[0]
    axes = whiten @ rotated.astype(np.float32)
    return scale[:, None] * axes / np.sqrt(np.square(rows @ axes).sum(axis=1).mean())
