"""What every classifier learns from, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from motiondb.labels.evidence import Evidence


@dataclass(frozen=True)
class Lesson:
    """The landmarks, a capped and balanced sample of the examples, and all the others."""

    joints: tuple[int, ...]
    count: int
    """Of classes. Each has a landmark."""
    evidence: Evidence
    classes: np.ndarray
    folds: np.ndarray
    tested: np.ndarray
    """The landmarks whose class also occurs outside their fold."""
    rest: Evidence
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
    def fit(cls, lesson: Lesson) -> tuple[Self, HeldOut]: ...

    def scores(self, evidence: Evidence) -> np.ndarray:
        """(clips, classes): near 1 for a class that fits, and near 0 for one that does not."""

    @property
    def chosen(self) -> dict[str, float]:
        """What cross-validation settled on."""
