"""A model together with the stored clips that it learnt from."""

from dataclasses import dataclass

import numpy as np

from motiondb import layout
from motiondb.errors import DamagedError
from motiondb.labels import evidence
from motiondb.labels.detector import Detector
from motiondb.labels.examples import still
from motiondb.labels.model import Model, Verdicts
from motiondb.labels.results import UNKNOWN, Classification, Guess, Neighbour
from motiondb.motion import Motion
from motiondb.store import Reader, Store, pack, unpack

_RUNNERS_UP, _NEIGHBOURS = 3, 5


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
        found = model.counted(evidence.gather([query.body], model.joints, model.method))
        verdicts = model.judge(found)
        label, confidence, unknown = outcome(model, verdicts, 0)
        chances = verdicts.confidences[0]
        order = np.argsort(-chances, kind="stable")
        others = order[:_RUNNERS_UP] if unknown else order[1 : 1 + _RUNNERS_UP]
        with store.read() as txn:
            neighbours = self._neighbours(txn, found, order[0])
        return Classification(
            name=query.name,
            label=label,
            confidence=confidence,
            unknown=unknown,
            runners_up=[Guess(model.labels[i], float(chances[i])) for i in others],
            examples=neighbours,
            parts=list(model.selection.parts),
        )

    def _neighbours(self, txn: Reader, found: evidence.Evidence, best: int) -> list[Neighbour]:
        own = self.model.classes == best
        sides = (self.model.nearest(found, 0, np.flatnonzero(each)) for each in (own, ~own))
        landmarks, apart = map(np.concatenate, zip(*sides, strict=True))
        neighbours = []
        for i in np.argsort(apart, kind="stable")[:_NEIGHBOURS]:
            record = still(txn, self.rows[landmarks[i]], self.digests[landmarks[i]])
            if record is not None and record.clip.label is not None:
                neighbours.append(Neighbour(record.clip.name, record.clip.label, float(apart[i])))
        return neighbours


def outcome(model: Model, verdicts: Verdicts, clip: int) -> tuple[str, float, bool]:
    """A clip's label, its confidence, and whether it is unknown."""
    if verdicts.unknown[clip]:
        return UNKNOWN, 0.0, True
    best = verdicts.confidences[clip].argmax()
    return model.labels[best], float(verdicts.confidences[clip, best]), False
