"""The paper's second classifier: a histogram as a sparse sum of the examples' (Wright et al.)."""

import threading
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from motiondb.errors import ModelError
from motiondb.labels.classifier import TrainingSet
from motiondb.labels.features import Features
from motiondb.labels.folds import balanced

_EPSILON = 0.2
_PRICE = 10.0
"""Of exceeding ε. Where it can be met at a lesser price, the solution is the paper's."""
_MOST_ATOMS, _MOST_HELD_OUT = 1024, 64


class _Program:
    """min |x|₁ subject to |A x − q|₂ ≤ ε, compiled once.

    A few examples may not reach q at all, so ε can be exceeded at a price.
    """

    def __init__(self, atoms: np.ndarray) -> None:
        import cvxpy as cp

        self._lock = threading.Lock()
        self._query, self._prices = cp.Parameter(atoms.shape[1]), cp.Parameter(len(atoms), pos=True)
        self._mix, excess = cp.Variable(len(atoms)), cp.Variable(nonneg=True)
        self._problem = cp.Problem(
            cp.Minimize(self._prices @ cp.abs(self._mix) + _PRICE * excess),
            [cp.norm2(atoms.T @ self._mix - self._query) <= _EPSILON + excess],
        )

    def solve(self, query: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """x. An atom that is not `allowed` costs more than it can save, and so stays at 0."""
        import cvxpy as cp

        with self._lock, warnings.catch_warnings(action="ignore", category=UserWarning):
            self._query.value, self._prices.value = query, np.where(allowed, 1, 2 * _PRICE)
            try:
                self._problem.solve(solver=cp.CLARABEL, warm_start=False)
                outcome = self._problem.status
            except cp.SolverError:
                outcome = "it gave up"
            if outcome not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
                raise ModelError(
                    f"the solver found no sparse representation ({outcome}); "
                    "train with --method auto or svm"
                )
            return self._mix.value


@dataclass(frozen=True)
class Sparse:
    histograms: np.ndarray
    classes: np.ndarray

    @classmethod
    def fit(cls, data: TrainingSet) -> tuple["Sparse", np.ndarray, np.ndarray]:
        histograms, count = data.features["histograms"], data.classes.max() + 1
        atoms = balanced(data.classes, max(_MOST_ATOMS, count))
        sparse = cls(histograms[atoms], data.classes[atoms])
        tested = data.tested[balanced(data.classes[data.tested], _MOST_HELD_OUT)]
        scores = np.empty((len(tested), count))
        for out, each in zip(scores, tested, strict=True):
            data.tick()
            out[:] = sparse._score(histograms[each], data.folds[atoms] != data.folds[each])
        return sparse, tested, scores

    @property
    def chosen(self) -> dict[str, float]:
        return {}

    def scores(self, features: Features) -> np.ndarray:
        """1 − |q − A δ(x)|₂, where δ keeps one class's part of x."""
        allowed = np.ones(len(self.classes), bool)
        return np.array([self._score(each, allowed) for each in features["histograms"]])

    @cached_property
    def _atoms(self) -> np.ndarray:
        return _unit(self.histograms)

    @cached_property
    def _program(self) -> _Program:
        return _Program(self._atoms)

    def _score(self, histogram: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        query = _unit(histogram)
        rebuilt = np.zeros((self.classes.max() + 1, len(query)))
        np.add.at(rebuilt, self.classes, self._program.solve(query, allowed)[:, None] * self._atoms)
        return 1 - np.linalg.norm(query - rebuilt, axis=1)


def _unit(histograms: np.ndarray) -> np.ndarray:
    return histograms / np.linalg.norm(histograms, axis=-1, keepdims=True)
