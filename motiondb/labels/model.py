"""A fitted model: from a clip's features to a class, a confidence, or "unknown"."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from motiondb.body.selection import Selection
from motiondb.embedding.distance import Encoded
from motiondb.embedding.model import SIZES, views_of
from motiondb.labels import folds
from motiondb.labels.classifier import Classifier, TrainingSet, calibrate, confidences
from motiondb.labels.dynemes import Codebook
from motiondb.labels.examples import LANDMARKS, Stored
from motiondb.labels.features import Features, rows_of
from motiondb.labels.options import Options
from motiondb.labels.results import UNKNOWN
from motiondb.labels.ridge import Ridge
from motiondb.labels.sparse import Sparse
from motiondb.labels.svm import Svm
from motiondb.numeric import l2

_CLASSIFIERS: dict[str, Any] = {"auto": Ridge, "svm": Svm, "src": Sparse}
_FOLDS, _SHORTLIST, _MEASURED = 8, 32, 256
_OFFSET, _SCORE_WEIGHT, _DISTANCE_WEIGHT = -2.0, 5.3, 4.8
"""Of the logistic model in `Model.predict`."""
_UNKNOWN = 0.15
"""A clip is unknown if its chance of being of a known class is below this."""
_USUAL_WITHIN, _USUAL_BETWEEN, _LEAST_DISTANCE = 1.2, 1.5, 0.3
"""Ranking distances: two that stand in where no performer can be held out, and a floor."""


class Outcome(NamedTuple):
    label: str = UNKNOWN
    confidence: float = 0.0
    unknown: bool = True


class Decision(NamedTuple):
    outcome: Outcome
    scores: np.ndarray
    confidences: np.ndarray
    """Both by class. What the confidences lack of 1 goes to classes never seen."""


@dataclass(frozen=True)
class Model:
    method: str
    joints: tuple[int, ...]
    labels: list[str]
    codebook: Codebook
    classifier: Classifier
    examples: list[tuple[int, bytes]]
    """The landmarks' rows and digests. The next three are theirs too."""
    classes: np.ndarray
    codes: np.ndarray
    descriptors: np.ndarray
    sharpness: float
    accuracy: float | None
    """In the cross-validation that also chose the settings, so a little flattering."""
    grouped: bool
    """Whether that held out whole subjects."""
    radius: float = 1.0
    """The ranking distance that is ordinary among these examples."""

    @classmethod
    def fit(
        cls,
        options: Options,
        joints: tuple[int, ...],
        clips: Sequence[Stored],
        features: Features,
        tick: Callable[[], object] = lambda: None,
    ) -> "Model":
        labels, classes = folds.numbered([each.label for each in clips])
        kept = folds.balanced(classes, LANDMARKS)
        rest = np.setdiff1d(np.arange(len(classes)), kept)
        codebook = Codebook.fit(features["postures"][kept], options.dynemes)
        features = features | {"histograms": codebook.histograms(features["postures"])}
        fold_of, grouped = folds.assign(classes[kept], [clips[i].subject for i in kept], _FOLDS)
        own, others = rows_of(features, kept), rows_of(features, rest)
        data = TrainingSet(joints, own, classes[kept], fold_of, others, classes[rest], tick)
        classifier, tested, scores = _CLASSIFIERS[options.method].fit(data)
        right = scores.argmax(axis=1) == data.classes[tested]
        model = cls(
            method=options.method,
            joints=joints,
            labels=labels,
            codebook=codebook,
            classifier=classifier,
            examples=[(clips[i].row, clips[i].digest) for i in kept],
            classes=data.classes,
            codes=own["codes"][:, : sum(SIZES[x] for x in views_of(Selection(joints)))].copy(),
            descriptors=own["descriptors"],
            sharpness=calibrate(scores, data.classes[tested])[0],
            accuracy=float(right.mean()) if len(right) else None,
            grouped=grouped,
        )
        return replace(model, radius=model._radius(fold_of))

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Model":
        parts = {
            "joints": tuple(plain["joints"]),
            "codebook": Codebook(**plain["codebook"]),
            "classifier": _CLASSIFIERS[plain["method"]](**plain["classifier"]),
        }
        return cls(**plain | parts)

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.joints)

    def predict(self, features: Features) -> list[Decision]:
        """A confidence is P(class | some known class) × P(some known class).

        The first is a softmax of the scores. The second is logistic in the best score and in
        log(d / radius), where d is the ranking distance to the best class's nearest example.
        """
        counted = features | {"histograms": self.codebook.histograms(features["postures"])}
        decisions = []
        for clip, scores in enumerate(self.classifier.scores(counted)):
            best = scores.argmax()
            nearest = self.nearest(features, clip, np.flatnonzero(self.classes == best))[1].min()
            odds = np.exp(_OFFSET + _SCORE_WEIGHT * min(max(scores[best], 0), 1))
            known = odds / (odds + (nearest / self.radius) ** _DISTANCE_WEIGHT)
            chances = known * confidences(scores, self.sharpness)
            outcome = Outcome(self.labels[best], float(chances[best]), unknown=False)
            decisions.append(Decision(Outcome() if known < _UNKNOWN else outcome, scores, chances))
        return decisions

    def nearest(
        self, features: Features, clip: int, among: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Some of the landmarks `among` that are near a clip, and their ranking distances."""
        views, code = views_of(self.selection), features["codes"][clip, : self.codes.shape[1]]
        query = Encoded(self.selection, views, [code], features["descriptors"][clip], np.empty(0))
        squared = np.zeros(len(among), np.int32)
        l2.add_to_rows(code, self.codes, among, squared)
        near = np.argsort(squared, kind="stable")[:_SHORTLIST]
        warped = query.dtw_term(self.descriptors[among[near]])[0]
        return among[near], query.embedding_term(squared[near]) + warped

    def _radius(self, fold_of: np.ndarray) -> float:
        """The geometric mean of the distances within classes and between them.

        So the finer the classes, the less a recording may differ from all the examples.
        """
        within = self._median_distance(fold_of, same_class=True) or _USUAL_WITHIN
        between = self._median_distance(fold_of, same_class=False) or _USUAL_BETWEEN
        if not self.grouped:  # One performer's takes are far more alike than two performers'.
            within = max(within, min(between, _USUAL_WITHIN))
        return (within * between) ** 0.5

    def _median_distance(self, fold_of: np.ndarray, *, same_class: bool) -> float | None:
        """From an example to the nearest outside its fold, of its own class or of another."""
        own, nearest = {"codes": self.codes, "descriptors": self.descriptors}, []
        for i in folds.balanced(self.classes, _MEASURED).tolist():
            among = ((self.classes == self.classes[i]) == same_class) & (fold_of != fold_of[i])
            if among.any():
                nearest.append(self.nearest(own, i, np.flatnonzero(among))[1].min())
        return max(float(np.median(nearest)), _LEAST_DISTANCE) if nearest else None
