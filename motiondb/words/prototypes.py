"""Which action a code shows: a softmax over its cosines to each action's prototypes.

One constant cosine, the threshold, takes part too, so that a movement that is not in the vocabulary
gets no action. Each prototype stands for its mirror image as well.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files

import numpy as np

from motiondb.embedding import model
from motiondb.embedding.vectors import as_unit_vectors
from motiondb.words.vocabulary import SIDES

FILE = files(__package__) / "prototypes.npz"

_ROWS_AT_ONCE = 2048


class Prototypes:
    """The prototypes on some views: those of the right side, then their mirror images."""

    def __init__(self, arrays: Mapping[str, np.ndarray], views: tuple[str, ...]) -> None:
        right = np.hstack([arrays[view] for view in views])
        left = np.hstack([model.mirrored(arrays, view) for view in views])
        self.codes = np.vstack([right, left])
        self.actions = np.tile(arrays["actions"], 2)
        self.sides = np.repeat(SIDES, len(right))
        self.seconds = np.tile(arrays["seconds"], 2)
        self._vectors = as_unit_vectors(self.codes)
        self._sharpness, self._threshold = arrays["calibration"].tolist()

    def cosines(self, codes: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(n, chosen) float32, from (n, d) int8 codes. A blank code has 0."""
        vectors = codes.astype(np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        return vectors @ self._vectors[chosen].T / np.maximum(lengths, 1)[:, None]

    def odds(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(n, m) float32: Σ weight × exp(sharpness × (cosine − threshold)).

        `weights` is (prototypes, m). Over `normaliser`, these are probabilities.
        """
        chosen = np.flatnonzero(weights.any(axis=1))
        out = np.empty((len(codes), weights.shape[1]), np.float32)
        for start in range(0, len(codes), _ROWS_AT_ONCE):
            batch = slice(start, start + _ROWS_AT_ONCE)
            logits = self._sharpness * (self.cosines(codes[batch], chosen) - self._threshold)
            out[batch] = np.exp(logits) @ weights[chosen].astype(np.float32)
        return out

    def normaliser(self, codes: np.ndarray) -> np.ndarray:
        """(n,) float32."""
        return 1 + self.odds(codes, np.ones((len(self.codes), 1)))[:, 0]

    def probabilities(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.odds(codes, weights) / self.normaliser(codes)[:, None]


@lru_cache(maxsize=32)
def of(views: tuple[str, ...]) -> Prototypes:
    return Prototypes(arrays(), views)


@cache
def arrays() -> dict[str, np.ndarray]:
    with FILE.open("rb") as file, np.load(file) as loaded:
        return dict(loaded)
