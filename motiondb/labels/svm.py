"""The paper's first classifier: PCA of the histograms, then an SVM with an RBF kernel."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from motiondb.labels.classifier import TrainingSet, calibrate
from motiondb.labels.features import Features
from motiondb.labels.regression import gaussian, spread, squared_l2
from motiondb.numeric.pca import principal_axes

_ENERGY = 0.9
_GRID = tuple(product((10.0, 100.0), (0.25, 1.0, 3.0)))
"""C, and γ in units of one over the mean squared distance between the projected histograms."""


@dataclass(frozen=True)
class Svm:
    """One machine for each pair of classes, in libsvm's layout."""

    chosen: dict[str, float]
    axes: np.ndarray
    width: float
    support: np.ndarray
    """The support vectors, class by class."""
    bounds: np.ndarray
    """Where each class's begin, and the end."""
    duals: np.ndarray
    """(classes − 1, support vectors): each vector's weight against each other class."""
    intercepts: np.ndarray

    @classmethod
    def fit(cls, data: TrainingSet) -> tuple["Svm", np.ndarray, np.ndarray]:
        histograms, classes, tested = data.features["histograms"], data.classes, data.tested
        trials = []
        for cost, gamma in _GRID:
            data.tick()
            scores = np.zeros((len(classes), classes.max() + 1), np.float32)
            for fold in np.unique(data.folds[tested]):
                out = data.folds == fold
                seen = np.unique(classes[~out])
                if len(seen) > 1:
                    svm = cls.with_settings(histograms[~out], classes[~out], cost, gamma)
                    scores[np.ix_(out, seen)] = svm.scores({"histograms": histograms[out]})
            trials.append((calibrate(scores[tested], classes[tested])[1], cost, gamma, scores))
        _, cost, gamma, scores = min(trials, key=lambda trial: trial[0])
        return cls.with_settings(histograms, classes, cost, gamma), tested, scores[tested]

    def scores(self, features: Features) -> np.ndarray:
        """Each class's worst margin against another, with margins of ±1 mapped to 1 and 0."""
        projected = features["histograms"] @ self.axes
        kernel = gaussian(squared_l2(projected, self.support), self.width)
        count = len(self.bounds) - 1
        worst = np.full((len(kernel), count), np.inf, np.float32)
        first, second = np.triu_indices(count, 1)
        for row, out in zip(kernel, worst, strict=True):
            votes = np.add.reduceat(self.duals * row, self.bounds[:-1], axis=1)
            margins = votes[second - 1, first] + votes[first, second] + self.intercepts
            np.minimum.at(out, first, margins)
            np.minimum.at(out, second, -margins)
        return (1 + worst) / 2

    @classmethod
    def with_settings(
        cls, histograms: np.ndarray, classes: np.ndarray, cost: float, gamma: float
    ) -> "Svm":
        from sklearn.svm import SVC

        energies, axes = principal_axes(histograms - histograms.mean(axis=0))
        kept = 1 + np.searchsorted(energies.cumsum(), _ENERGY * energies.sum())
        axes = np.ascontiguousarray(axes[:, :kept], np.float32)
        projected = histograms @ axes
        width = spread(projected) / gamma
        machine = SVC(C=cost, gamma=1 / width, class_weight="balanced").fit(projected, classes)
        sign = -1 if len(machine.classes_) == 2 else 1  # scikit-learn flips the signs for two
        return cls(
            {"C": cost, "gamma": gamma},
            axes,
            width,
            projected[machine.support_],
            np.r_[0, machine.n_support_.cumsum()],
            (sign * machine.dual_coef_).astype(np.float32),
            (sign * machine.intercept_).astype(np.float32),
        )
