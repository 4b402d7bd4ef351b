"""The model's table, and how it follows the clips.

status     a token that changes with every labelled clip, and whether the model is stale
codebook   the dynemes, and the joints that they are on
model      all else that was fitted
# + row    the histogram of each clip that has those joints
"""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from motiondb import layout
from motiondb.body.selection import Selection
from motiondb.catalog import Clip
from motiondb.features.angles import postures
from motiondb.labels.dynemes import Codebook
from motiondb.labels.features import stored_samples
from motiondb.store import Reader, Writer, pack, row_key, unpack

HISTOGRAM = b"#"


@dataclass(frozen=True)
class Status:
    fingerprint: bytes
    """Of the labelled clips that the model was fitted on."""
    stale: bool
    traces: bool
    """Whether the codebook may have been fitted on a clip that is no example any more."""
    token: int = field(default_factory=lambda: secrets.randbits(63))

    @classmethod
    def load(cls, txn: Reader) -> "Status | None":
        data = txn.get(layout.MODEL, b"status")
        return None if data is None else cls(**unpack(data))

    def save(self, txn: Writer) -> None:
        txn.put(layout.MODEL, b"status", pack(vars(self)))


@dataclass(frozen=True)
class Counter:
    """Makes the histograms that a store keeps."""

    joints: tuple[int, ...]
    codebook: Codebook

    @classmethod
    def load(cls, txn: Reader) -> "Counter | None":
        if (data := txn.get(layout.MODEL, b"codebook")) is None:
            return None
        joints, codebook = unpack(data)
        return cls(tuple(joints), Codebook(**codebook))

    def save(self, txn: Writer) -> None:
        txn.put(layout.MODEL, b"codebook", pack([self.joints, vars(self.codebook)]))

    def histograms(self, txn: Reader, rows: Sequence[int]) -> list[bytes]:
        """Of the clips in these rows, which must have the joints."""
        angles = [postures(each, self.joints) for each in stored_samples(txn, rows)]
        return [*map(bytes, self.codebook.histograms(np.array(angles)))] if angles else []


def put_histograms(txn: Writer, rows: Iterable[int], histograms: Iterable[bytes]) -> None:
    for row, histogram in zip(rows, histograms, strict=True):
        txn.put(layout.MODEL, HISTOGRAM + row_key(row), histogram)


def added(txn: Writer, clips: Mapping[int, Clip]) -> None:
    """Follow an insert, once the clips are in the index."""
    if clips and (counter := Counter.load(txn)) is not None:
        needed = set(Selection(counter.joints).parts)
        rows = [row for row, clip in clips.items() if needed <= set(clip.parts)]
        put_histograms(txn, rows, counter.histograms(txn, rows))
        if any(clip.label is not None for clip in clips.values()):
            _mark_stale(txn, traces=False)


def removed(txn: Writer, clips: Mapping[int, Clip]) -> None:
    for row in clips:
        txn.delete(layout.MODEL, HISTOGRAM + row_key(row))
    if any(clip.label is not None for clip in clips.values()):
        _mark_stale(txn, traces=True)


def updated(txn: Writer, old: Clip, new: Clip) -> None:
    if old.label != new.label:
        _mark_stale(txn, traces=new.label is None)


def drop_if_stale(txn: Writer) -> bool:
    """Drop a model that is stale or holds traces of deleted clips. Its options are kept."""
    status = Status.load(txn)
    if dropped := status is not None and (status.stale or status.traces):
        txn.clear(layout.MODEL)
    return dropped


def _mark_stale(txn: Writer, *, traces: bool) -> None:
    if (status := Status.load(txn)) is not None:
        token = (status.token + 1) % 2**63
        replace(status, stale=True, traces=status.traces or traces, token=token).save(txn)
