"""The index's header, and the journal from which readers learn what a commit changed."""

import secrets
from collections import defaultdict
from dataclasses import dataclass, field

from motiondb import layout
from motiondb.errors import DamagedError, StoreError
from motiondb.store import Reader, Writer, pack, unpack

Touched = dict[str, set[int]]
"""The blocks changed in each column, by its name; those of the fields are under `FIELDS`."""
FIELDS = ""

_JOURNAL_LENGTH = 512


@dataclass
class State:
    version: int = layout.DERIVED_VERSION
    epoch: int = field(default_factory=lambda: secrets.randbits(63))
    """Changes whenever the index is built anew."""
    generation: int = 0
    """Counts the commits."""
    rows: int = 0
    """One more than the highest row ever used."""
    changes: int = 0
    """Clips added, removed or relabelled since the index was built."""


def outdated(txn: Reader) -> bool:
    """Whether the derived data is another release's, and must be made again from the motions."""
    data = txn.get(layout.STATE, b"state")
    return data is not None and unpack(data)["version"] != layout.DERIVED_VERSION


def load(txn: Reader) -> State:
    data = txn.get(layout.STATE, b"state")
    if data is None:
        if txn.count(layout.RECORDS):
            raise DamagedError("the store's index is missing; run `motiondb check --repair`")
        return State()
    saved = unpack(data)
    if saved["version"] != layout.DERIVED_VERSION:
        raise StoreError(
            "the store's index was made by another release of motiondb; "
            "open the store for writing once, or run `motiondb reindex`, to renew it"
        )
    return State(**saved)


def save(txn: Writer, state: State, touched: Touched) -> None:
    state.generation += 1
    txn.put(layout.STATE, b"state", pack(vars(state)))
    entry = pack({name: sorted(blocks) for name, blocks in touched.items()})
    txn.put(layout.JOURNAL, _key(state.generation), entry)


def touched_between(txn: Reader, old: State, new: State) -> Touched | None:
    """What changed from `old` to `new`, or None if the journal cannot tell."""
    if old.epoch != new.epoch or not 0 <= new.generation - old.generation <= _JOURNAL_LENGTH:
        return None
    touched: Touched = defaultdict(set)
    for generation in range(old.generation + 1, new.generation + 1):
        if (entry := txn.get(layout.JOURNAL, _key(generation))) is None:
            return None
        for name, blocks in unpack(entry).items():
            touched[name].update(blocks)
    return touched


def _key(generation: int) -> bytes:
    return (generation % _JOURNAL_LENGTH).to_bytes(2)
