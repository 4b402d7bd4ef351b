"""`check`: first the bytes, then the clips, then all that is derived. And the repair."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from motiondb import layout
from motiondb.errors import DamagedError, StoreError
from motiondb.index import state, tracks
from motiondb.index.columns import BLOCK
from motiondb.ingest.changes import derive_anew
from motiondb.ingest.report import Checkup
from motiondb.integrity import agreement, pairing
from motiondb.labels.checking import disagreements as of_model
from motiondb.progress import Progress
from motiondb.store import Damage, Reader, Store, Writer

_BY_ROW = (layout.MOTIONS, layout.RECORDS, layout.DESCRIPTORS)


def check(store: Store, progress: Progress) -> Checkup:
    return _examine(store, progress)[0]


def repair(store: Store, progress: Progress) -> Checkup:
    """A sound store is left as it is. One that is stopped half-way asks to be repaired again."""
    if store.readonly:
        raise StoreError(f"{store.path} is open read-only; open it for writing to repair it")
    found, deep = _examine(store, progress)
    if found.ok:
        return found
    with store.writing():
        original = None
        gone: tuple[Damage, ...] = ()
        if deep:
            # Without its header the index is refused, until it has been made again.
            _, _, gone, original = store.salvage(emptied=[layout.STATE])
        lost, recovered, dropped = store.write(_mend)
    after = check(store, progress)
    # A damaged value is accounted for by the clip that it cost, or by the rebuild.
    doubts = [
        _told(each)
        for each in gone
        if each.table in (None, layout.SETTINGS) or (each.table in layout.TRUTH and not each.key)
    ]
    return replace(
        after,
        mended=found.problems,
        damaged=lost,
        recovered=recovered,
        doubts=doubts,
        original=original,
        model_dropped=dropped,
    )


def _mend(txn: Writer) -> tuple[list[str], list[str], bool]:
    had_model = txn.count(layout.MODEL) > 0
    lost, recovered = pairing.mend(txn)
    derive_anew(txn)
    return lost, recovered, had_model


def _examine(store: Store, progress: Progress) -> tuple[Checkup, bool]:
    """What is wrong, and whether it goes deeper than what is derived."""
    # LMDB trusts its file, so it gets to read only one that has passed.
    if damage := store.verify():
        return Checkup(problems=[*map(_told, damage)], damaged=pairing.unreadable(store)), True
    with store.read() as txn:
        paired = pairing.Pairing.of(txn)
        records = paired.whole
        found = Checkup(
            clips=len(records),
            problems=paired.problems(),
            damaged=sorted(paired.lost.values()),
            bodiless=sorted(each.clip.name for each in records.values() if not each.clip.parts),
        )
        if found.problems:
            return found, True
        found.problems += dict.fromkeys(_of_derived(txn, records, progress))
    return found, False


def _of_derived(txn: Reader, records: agreement.Records, progress: Progress) -> Iterator[str]:
    yield from _attempt("the look-ups", lambda: agreement.of_lookups(txn, records))
    with suppress(Exception):  # A header that cannot be read is reported with the index's rows.
        if state.outdated(txn):  # It is another release's, and the first writer makes it anew.
            return
    yield from _attempt("the filters' values", lambda: agreement.of_fields(txn, records))
    yield from _attempt("the index's rows", lambda: agreement.of_rows(txn, records))
    yield from _attempt("the trees", lambda: agreement.of_trees(txn, records))
    yield from _attempt("the tracks", lambda: tracks.disagreements(txn))
    yield from _attempt("the model", lambda: of_model(txn))
    rows = list(records)
    for start in range(0, len(rows), BLOCK):
        batch = rows[start : start + BLOCK]
        yield from _attempt("the features", partial(agreement.of_features, txn, records, batch))
        # Outside the attempt: what the caller's function raises is no fault of the store.
        progress(start + len(batch), len(rows))


def _attempt(what: str, faults: Callable[[], Iterable[str]]) -> Iterator[str]:
    """Data that is not as it should be may fail in any way, and that is a finding too."""
    try:
        yield from faults()
    except Exception as error:
        if isinstance(error, StoreError | MemoryError) and not isinstance(error, DamagedError):
            raise
        cause = str(error).rpartition("the store is damaged: ")[2].partition(";")[0]
        yield f"{what} cannot be read: {cause or type(error).__name__}"


def _told(damage: Damage) -> str:
    if damage.table in _BY_ROW and damage.key and len(damage.key) == 4:
        return f"table {damage.table}, row {int.from_bytes(damage.key)}: {damage.reason}"
    return str(damage)
