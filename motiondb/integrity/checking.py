"""`check` verifies the bytes, then the clips, then all that is derived. `repair` mends them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from motiondb import catalog, layout
from motiondb.catalog import Record
from motiondb.errors import DamagedError, StoreError
from motiondb.index import checking as index
from motiondb.index import state
from motiondb.ingest.changes import derive_anew
from motiondb.ingest.workers import prepare_stored
from motiondb.integrity import recovery
from motiondb.labels import checking as model
from motiondb.progress import Progress
from motiondb.store import Damage, Reader, Store, Writer

_BY_ROW = (layout.MOTIONS, layout.RECORDS, layout.DESCRIPTORS)


@dataclass
class Checkup:
    """True if the store is sound, after any repair."""

    clips: int | None = None
    """None where damage prevents a count."""
    problems: list[str] = field(default_factory=list)
    """A line for each problem that the store has now."""
    damaged: list[str] = field(default_factory=list)
    """Clips whose raw motion is damaged. A repair removes them."""
    bodiless: list[str] = field(default_factory=list)
    """Clips in which this release finds no body. They are kept, but no query finds them."""
    suspect: dict[str, str] = field(default_factory=dict)
    """Clips whose body may be wrong, each with the cause. They are kept."""
    mended: list[str] = field(default_factory=list)
    """The problems found before the repair."""
    recovered: list[str] = field(default_factory=list)
    """Clips whose motion a repair saved, but whose name, label or metadata may be incomplete."""
    doubts: list[str] = field(default_factory=list)
    """A line for each loss that a repair cannot attribute to a named clip."""
    original: Path | None = None
    """Where a repair keeps the damaged store."""
    model_dropped: bool = False

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


def check(store: Store, progress: Progress) -> Checkup:
    return _examine(store, progress)[0]


def repair(store: Store, progress: Progress) -> Checkup:
    """A sound store is left as it is. One that is stopped half-way asks to be repaired again."""
    store.require_writable()
    found, deep = _examine(store, progress)
    if found.ok:
        return found
    with store.writing():
        original = None
        gone: tuple[Damage, ...] = ()
        if deep:
            # Without its header the index is refused, until it has been made again.
            _, _, gone, original = store.salvage(emptied=[layout.STATE])
        lost, recovered, dropped = store.write(lambda txn: _mend(txn, progress))
    after = check(store, progress)
    # A damaged value is accounted for by the clip that it cost, or by the rebuild.
    doubts = [
        _described(each)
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


def _mend(txn: Writer, progress: Progress) -> tuple[list[str], list[str], bool]:
    had_model = txn.count(layout.MODEL) > 0
    lost, recovered = recovery.mend(txn)
    derive_anew(txn, progress)
    return lost, recovered, had_model


def _examine(store: Store, progress: Progress) -> tuple[Checkup, bool]:
    """What is wrong, and whether it goes deeper than what is derived."""
    if damage := store.verify():
        return Checkup(
            problems=[*map(_described, damage)], damaged=recovery.unreadable(store)
        ), True
    with store.read() as txn:
        paired = recovery.Pairing.of(txn)
        records = paired.whole
        found = Checkup(
            clips=len(records),
            problems=paired.problems(),
            damaged=sorted(paired.lost.values()),
            bodiless=sorted(each.clip.name for each in records.values() if not each.clip.parts),
        )
        if found.problems:
            return found, True
        found.problems += dict.fromkeys(_of_derived(txn, records, found.suspect, progress))
    return found, False


def _of_derived(
    txn: Reader, records: Mapping[int, Record], suspect: dict[str, str], progress: Progress
) -> Iterator[str]:
    """The problems of the index. Clips are added to `suspect` on the way."""
    yield from _attempt("the look-ups", catalog.disagreements, txn, records)
    current = True
    with suppress(Exception):  # A header that cannot be read is reported with the index's rows.
        current = not state.outdated(txn)  # or another release's, which the first writer renews
    clips, done = {row: record.clip for row, record in records.items()}, 0
    if current:
        for what, problems in index.CHECKS.items():
            yield from _attempt(what, problems, txn, clips)
        yield from _attempt("the model", model.disagreements, txn)
    for batch in prepare_stored(txn, [*records]):
        some = {row: clips[row] for row in batch}
        suspect |= {some[row].name: each.problem for row, each in batch.items() if each.problem}
        if current:
            for row, clip in some.items():
                if clip.parts != batch[row].record.clip.parts:
                    yield f"the record of {clip.name!r} lists the wrong parts"
            entries = [each.entry for each in batch.values()]
            yield from _attempt("the features", index.of_entries, txn, some, entries)
        progress(done := done + len(batch), len(records))


def _attempt(what: str, problems: Callable[..., Iterable[str]], *arguments: Any) -> Iterator[str]:
    """Data that is not as it should be may fail in any way, and that is a finding too."""
    try:
        yield from problems(*arguments)
    except Exception as error:
        if isinstance(error, StoreError | MemoryError) and not isinstance(error, DamagedError):
            raise
        cause = str(error).rpartition("the store is damaged: ")[2].partition(";")[0]
        yield f"{what} cannot be read: {cause or type(error).__name__}"


def _described(damage: Damage) -> str:
    if damage.table in _BY_ROW and damage.key and len(damage.key) == 4:
        return f"table {damage.table}, row {int.from_bytes(damage.key)}: {damage.reason}"
    return str(damage)
