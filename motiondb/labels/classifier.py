"""What the classifiers share: their input, their interface, and calibration of their scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from motiondb.labels.features import Features
from motiondb.labels.folds import testable

_USUAL = 6.0
_SHARPNESSES = _USUAL * np.geomspace(1 / 8, 16, 29, dtype=np.float32)


@dataclass(frozen=True)
class TrainingSet:
    """The landmarks (a class-balanced sample of the examples, as in Nyström), and the rest."""

    joints: tuple[int, ...]
    features: Features
    classes: np.ndarray
    """Each class has a landmark."""
    folds: np.ndarray
    rest: Features
    rest_classes: np.ndarray
    tick: Callable[[], object]
    """To be called now and then, so that progress shows."""

    @property
    def tested(self) -> np.ndarray:
        """The landmarks whose class also occurs outside their fold."""
        return np.flatnonzero(testable(self.classes, self.folds))


class Classifier(Protocol):
    """A dataclass of plain arrays and numbers."""

    @classmethod
    def fit(cls, data: TrainingSet) -> tuple[Self, np.ndarray, np.ndarray]:
        """The classifier, some of the tested landmarks, and their scores without their fold."""

    def scores(self, features: Features) -> np.ndarray:
        """(clips, classes): near 1 for a class that fits, and near 0 for one that does not."""

    @property
    def chosen(self) -> dict[str, float]:
        """The settings that cross-validation chose."""


def confidences(scores: np.ndarray, sharpness: float) -> np.ndarray:
    """softmax(sharpness × scores), along the last axis."""
    odds = np.exp(sharpness * (scores - scores.max(axis=-1, keepdims=True)))
    return odds / odds.sum(axis=-1, keepdims=True)


def calibrate(scores: np.ndarray, classes: np.ndarray) -> tuple[float, float]:
    """The sharpness that best predicts `classes` from held-out `scores`, and its log loss.

    A prior on the sharpness keeps a few examples without a mistake from claiming certainty. In
    the loss, which is for choosing between classifiers, a rare class counts as much as any.
    """
    scores, rows = scores.astype(np.float32), np.arange(len(classes))
    # A wrong label costs a bounded amount, or a few of them would flatten every confidence.
    losses = -np.log([confidences(scores, each)[rows, classes] + 1e-4 for each in _SHARPNESSES])
    best = np.argmin(losses.sum(axis=1) + 2 * np.log(_SHARPNESSES / _USUAL) ** 2)
    weights = 1 / np.bincount(classes)[classes]
    return float(_SHARPNESSES[best]), float(losses[best] @ weights / max(weights.sum(), 1))
