"""The model's table, and how it follows the clips.

status     a token that changes with every labelled clip, and whether the model is stale
codebook   the dynemes, and the joints that they are on
model      all else that was fitted
# + row    the histogram of each clip that has those joints
"""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from motiondb import layout
from motiondb.body.canonical import Body
from motiondb.body.selection import Selection
from motiondb.catalog import Clip
from motiondb.errors import DamagedError
from motiondb.features.angles import bones_of, postures
from motiondb.labels.dynemes import Codebook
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

    def histograms(self, bodies: Mapping[int, Body]) -> dict[int, bytes]:
        """By row, for those of the thinned `bodies` that have the joints."""
        needed, bones = set(Selection(self.joints).parts), bones_of(self.joints)
        angles = {row: postures(x, bones) for row, x in bodies.items() if needed <= {*x.parts}}
        if not angles:
            return {}
        counts = self.codebook.histograms(np.array(list(angles.values())))
        return dict(zip(angles, map(bytes, counts), strict=True))


def put_histograms(txn: Writer, histograms: Mapping[int, bytes]) -> None:
    for row, histogram in histograms.items():
        txn.put(layout.MODEL, HISTOGRAM + row_key(row), histogram)


def histogram(txn: Reader, row: int) -> bytes:
    if (data := txn.get(layout.MODEL, HISTOGRAM + row_key(row))) is None:
        raise DamagedError(f"row {row} has no histogram; run `motiondb train`")
    return data


def added(txn: Writer, clips: Iterable[Clip], bodies: Mapping[int, Body]) -> None:
    """Follow an insert. `bodies` are the clips', thinned, by row."""
    if bodies and (counter := Counter.load(txn)) is not None:
        put_histograms(txn, counter.histograms(bodies))
        if any(clip.label is not None for clip in clips):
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
