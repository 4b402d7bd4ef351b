"""Whether a store's model is stale. Every change to the clips comes through here."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from motiondb import layout
from motiondb.store import Reader, Writer, pack, unpack


@dataclass(frozen=True)
class Status:
    fingerprint: bytes
    """Of the labelled clips that the model was fitted on."""
    stale: bool
    token: int = field(default_factory=lambda: secrets.randbits(63))
    """Changes with every labelled clip and every training."""

    @classmethod
    def load(cls, txn: Reader) -> "Status | None":
        data = txn.get(layout.MODEL, b"status")
        return None if data is None else cls(**unpack(data))

    def save(self, txn: Writer) -> None:
        txn.put(layout.MODEL, b"status", pack(vars(self)))


def changed(txn: Writer, labels: Iterable[str | None]) -> None:
    """Clips with these labels have come, gone or been relabelled."""
    if any(label is not None for label in labels) and (status := Status.load(txn)):
        replace(status, stale=True, token=(status.token + 1) % 2**63).save(txn)


def is_stale(txn: Reader) -> bool:
    return (status := Status.load(txn)) is not None and status.stale


def drop_if_stale(txn: Writer) -> bool:
    """A stale model may hold traces of deleted clips. Its options are kept."""
    if stale := is_stale(txn):
        txn.clear(layout.MODEL)
    return stale
