"""What the classifiers share: their input, their interface, and calibration of their scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from motiondb.labels.features import Features

_USUAL = 6.0
_SHARPNESSES = _USUAL * np.geomspace(1 / 8, 16, 29, dtype=np.float32)


@dataclass(frozen=True)
class TrainingSet:
    """The landmarks (a class-balanced sample of the examples, as in Nyström), and the rest."""

    joints: tuple[int, ...]
    count: int
    """Of classes. Each has a landmark."""
    features: Features
    classes: np.ndarray
    folds: np.ndarray
    tested: np.ndarray
    """The landmarks whose class also occurs outside their fold."""
    rest: Features
    rest_classes: np.ndarray
    tick: Callable[[], object]
    """To be called now and then, so that progress shows."""


@dataclass(frozen=True)
class HeldOut:
    """The scores that some of the tested landmarks got when their fold was left out."""

    landmarks: np.ndarray
    scores: np.ndarray


class Classifier(Protocol):
    """A dataclass of plain arrays and numbers."""

    @classmethod
    def fit(cls, data: TrainingSet) -> tuple[Self, HeldOut]: ...

    def scores(self, features: Features) -> np.ndarray:
        """(clips, classes): near 1 for a class that fits, and near 0 for one that does not."""

    @property
    def chosen(self) -> dict[str, float]:
        """The settings that cross-validation chose."""


def confidences(scores: np.ndarray, sharpness: float) -> np.ndarray:
    """softmax(sharpness × scores), row by row."""
    odds = np.exp(sharpness * (scores - scores.max(axis=1, keepdims=True)))
    return odds / odds.sum(axis=1, keepdims=True)


def calibrate(scores: np.ndarray, classes: np.ndarray) -> tuple[float, float]:
    """The sharpness that best predicts `classes` from held-out `scores`, and its log loss.

    A prior on the sharpness keeps a few examples without a mistake from claiming certainty. In
    the loss, which is for choosing between classifiers, a rare class counts as much as any.
    """
    behind = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)
    own = behind[np.arange(len(classes)), classes]
    # A wrong label costs a bounded amount, or a few of them would flatten every confidence.
    losses = np.array(
        [
            -np.log(np.exp(each * own) / np.exp(each * behind).sum(axis=1) + 1e-4)
            for each in _SHARPNESSES
        ]
    )
    best = np.argmin(losses.sum(axis=1) + 2 * np.log(_SHARPNESSES / _USUAL) ** 2)
    weights = 1 / np.bincount(classes)[classes]
    return float(_SHARPNESSES[best]), float(losses[best] @ weights / max(weights.sum(), 1))
