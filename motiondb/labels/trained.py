"""A trained model with its detector and its examples, which classifies and annotates."""

from dataclasses import dataclass, replace

import numpy as np

from motiondb import layout
from motiondb.errors import DamagedError
from motiondb.labels.classifier import confidences
from motiondb.labels.detector import Detector, any_action
from motiondb.labels.examples import unchanged
from motiondb.labels.features import Features, of_bodies
from motiondb.labels.model import Decisions, Model
from motiondb.labels.results import UNKNOWN, Classification, Guess, Neighbour, Range, Timeline
from motiondb.motion import Motion
from motiondb.progress import Progress, reporter
from motiondb.store import Reader, Store, pack, unpack

_RUNNERS_UP, _NEIGHBOURS = 3, 5
_BATCH = 256
_NAMING = 0.65
"""The classifier's share in a range's score; the rest is the detector's."""
_LEAST_WORTH = 0.5
_JOINED_SECONDS, _JOINED_SHARE = 0.2, 0.35
"""Ranges of one label are one if they lie this close: in time, or as a share of the shorter."""


@dataclass(frozen=True)
class Trained:
    model: Model
    detector: Detector
    rows: list[int]
    digests: list[bytes]
    """These two are the landmarks'."""

    def __bytes__(self) -> bytes:
        return pack([self.model.to_plain(), vars(self.detector), self.rows, self.digests])

    @classmethod
    def load(cls, txn: Reader) -> "Trained":
        if (data := txn.get(layout.MODEL, b"model")) is None:
            raise DamagedError("the store's model is missing; run `motiondb train`")
        model, detector, rows, digests = unpack(data)
        return cls(Model.from_plain(model), Detector(**detector), rows, digests)

    def classify(self, store: Store, query: Motion) -> Classification:
        model = self.model
        found = model.counted(of_bodies([query.body], model.joints))
        decisions = model.predict(found)
        label, confidence, unknown = outcome(model, decisions, 0)
        chances = decisions.confidences[0]
        order = np.argsort(-chances, kind="stable")
        others = order[:_RUNNERS_UP] if unknown else order[1 : 1 + _RUNNERS_UP]
        with store.read() as txn:
            neighbours = self._neighbours(txn, found)
        return Classification(
            name=query.name,
            label=label,
            confidence=confidence,
            unknown=unknown,
            runners_up=[Guess(model.labels[i], float(chances[i])) for i in others],
            examples=neighbours,
            parts=list(model.selection.parts),
        )

    def _neighbours(self, txn: Reader, found: Features) -> list[Neighbour]:
        landmarks, apart = self.model.nearest(found, 0, np.arange(len(self.rows)))
        neighbours = []
        for i in np.argsort(apart, kind="stable")[:_NEIGHBOURS]:
            record = unchanged(txn, self.rows[landmarks[i]], self.digests[landmarks[i]])
            if record is not None and record.clip.label is not None:
                neighbours.append(Neighbour(record.clip.name, record.clip.label, float(apart[i])))
        return neighbours


def outcome(model: Model, decisions: Decisions, clip: int) -> tuple[str, float, bool]:
    """A clip's label, its confidence, and whether it is unknown."""
    if decisions.unknown[clip]:
        return UNKNOWN, 0.0, True
    best = decisions.confidences[clip].argmax()
    return model.labels[best], float(decisions.confidences[clip, best]), False


def annotate(trained: Trained, motion: Motion, progress: Progress | None) -> Timeline:
    """The detector finds the ranges, and the classifier names or rejects each."""
    model, body = trained.model, motion.body
    windows = trained.detector.detect(body, model.joints, reporter(progress))
    ranges: list[Range] = []
    for first in range(0, len(windows), _BATCH):
        batch = windows[first : first + _BATCH]
        cuts = (replace(body, joints=body.joints[start:stop]) for start, stop, _ in batch)
        decisions = model.predict(model.counted(of_bodies(cuts, model.joints)))
        found = np.array([window.scores for window in batch])
        worth = _NAMING * decisions.scores.max(axis=1) + (1 - _NAMING) * any_action(found)
        chances = confidences(_NAMING * decisions.scores + (1 - _NAMING) * found, model.sharpness)
        chances *= decisions.confidences.sum(axis=1, keepdims=True)
        for i in np.flatnonzero((worth > _LEAST_WORTH) & ~decisions.unknown):
            start, stop = body.start + batch[i].start, body.start + batch[i].stop
            label = model.labels[chances[i].argmax()]
            ranges.append(Range(label, start, stop, float(chances[i].max())))
    return Timeline(motion, _joined(ranges, _JOINED_SECONDS * body.fps))


def _joined(ranges: list[Range], reach: float) -> list[Range]:
    joined: list[Range] = []
    for each in ranges:
        last = joined[-1] if joined else each
        shorter = min(last.stop - last.start, each.stop - each.start)
        close = each.start - last.stop <= max(reach, _JOINED_SHARE * shorter)
        if joined and close and last.label == each.label:
            share = (each.stop - each.start) / (each.stop - last.start)
            confidence = last.confidence + share * (each.confidence - last.confidence)
            joined[-1] = replace(last, stop=each.stop, confidence=confidence)
        else:
            joined.append(each)
    return joined
