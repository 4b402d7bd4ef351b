"""Changes to the clips, each with all that is derived from them, inside one transaction."""

import dataclasses
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from motiondb import catalog, layout
from motiondb.catalog import Clip, Record
from motiondb.errors import ConflictError
from motiondb.index import fields, state
from motiondb.index.settings import Settings
from motiondb.index.writer import IndexWriter
from motiondb.ingest.sources import Prepared, prepare_stored, several
from motiondb.labels import stored as model
from motiondb.labels.results import Prediction
from motiondb.motion.metadata import clean_label, clean_meta, clean_name
from motiondb.progress import Progress, reporter
from motiondb.store import Store, Writer

T = TypeVar("T")

KEEP: Any = object()
"""Stands for a value that an update leaves as it is."""


class Outcome(NamedTuple):
    name: str
    """Under which the content is stored, or would have been."""
    status: str
    """One of "added", "skipped" and "failed"."""
    reason: str = ""


class Changes:
    """Use as a context manager: the index is brought up to date at the end."""

    def __init__(self, txn: Writer) -> None:
        self.txn = txn
        self.index = IndexWriter(txn)

    def __enter__(self) -> "Changes":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.index.finish()

    def insert(
        self, clips: Sequence[Prepared], *, replace: bool, protected: Container[str] = ()
    ) -> tuple[list[Outcome], list[str]]:
        """Store the clips that are new. None replaces another of them, or a `protected` name.

        A trial's cycles or repetitions go in together or not at all. Returns each clip's outcome,
        and the names of stored ones that were removed because the new cut does not have them.
        """
        outcomes, removed, names = list[Outcome](), list[str](), set[str]()
        added: dict[int, Prepared] = {}
        starts = [at for at, each in enumerate(clips) if not each.follows]
        for start, stop in pairwise([*starts, len(clips)]):
            pieces, trial = clips[start:stop], clips[start].trial
            records = [each.record for each in pieces]
            own = {record.clip.name: record.digest for record in records}
            cut = {} if trial is None else self._stored_cut(trial)
            stale = {x.clip.name: row for row, x in cut.items() if own.get(x.clip.name) != x.digest}
            if cut:
                before = _forerunners([x.clip for x in records], [x.clip for x in cut.values()])
                records = [*map(_with_values, records, before)]
            elif replace:
                records = [*map(self._with_stored_values, records)]
            claims = filter(None, (trial, pieces[0].origin, *own, *stale))
            taken = any(name in names or name in protected for name in claims)
            if trial and stale:
                if taken or not replace:
                    refusal = _refusal(trial, "the store has another cut of", taken=taken)
                    outcomes += [refusal] * len(pieces)
                    continue
                self.delete(stale.values())
                removed += [name for name in stale if name not in own]
            for each, record in zip(pieces, records, strict=True):
                outcomes.append(outcome := self._admit(record, replace=replace, taken=taken))
                if outcome.status != "failed":
                    names.add(outcome.name)
                if outcome.status == "added":
                    added[catalog.add(self.txn, record)] = dataclasses.replace(each, record=record)
        # Last, so that the records lie together in the file, and hits cost few page faults.
        for row, each in added.items():
            catalog.add_motion(self.txn, row, each.encoded)
        self.add_to_index(added)
        model.changed(self.txn, (each.record.clip.label for each in added.values()))
        return outcomes, removed

    def delete(self, rows: Iterable[int]) -> None:
        records = {row: catalog.record(self.txn, row) for row in rows}
        for row, record in records.items():
            catalog.remove(self.txn, row, record)
        self.index.write_fields({row: dict.fromkeys(r.clip.fields) for row, r in records.items()})
        self.index.remove(np.array(list(records), np.int64))
        model.changed(self.txn, (record.clip.label for record in records.values()))

    def update(
        self, name: str, *, rename: Any = KEEP, label: Any = KEEP, meta: Mapping[str, Any] | None
    ) -> None:
        """`meta` is merged into what the clip has; a value of None removes its key."""
        old = catalog.record(self.txn, row := catalog.row_of(self.txn, name))
        given = clean_meta(meta)
        kept = {key: value for key, value in old.clip.meta.items() if key not in (meta or ())}
        clip = dataclasses.replace(
            old.clip,
            name=old.clip.name if rename is KEEP else clean_name(rename),
            label=old.clip.label if label is KEEP else clean_label(label),
            meta=clean_meta(kept | given),
        )
        if catalog.find(self.txn, clip.name) not in (None, row):
            raise ConflictError(f"another clip is named {clip.name!r}; choose another name")
        if clip.label is not None:
            clip = dataclasses.replace(clip, predicted=None, confidence=None)
        self._rewrite(row, old, clip)

    def predict(self, row: int, label: str | None, confidence: float) -> None:
        """Keep a model's proposal beside a clip, unless that has been given a label."""
        old = catalog.record(self.txn, row)
        if old.clip.label is None:
            sure = None if label is None else confidence
            self._rewrite(row, old, dataclasses.replace(old.clip, predicted=label, confidence=sure))

    def keep_proposals(self, proposals: Mapping[Any, Prediction]) -> None:
        """`predict` for each of `review`'s clips that nobody has replaced or deleted meanwhile."""
        from motiondb.labels.examples import unchanged

        for clip, each in proposals.items():
            if unchanged(self.txn, clip.row, clip.digest):
                self.predict(clip.row, None if each.unknown else each.predicted, each.confidence)

    def reindex(self, given: Mapping[str, Any]) -> None:
        """Save those of the index's settings that are not None, and rebuild it."""
        chosen = {key: value for key, value in given.items() if value is not None}
        if "similar" in chosen:
            chosen["similar"] = list(several(chosen["similar"]))
        for key in chosen.get("similar", ()):
            fields.require(self.txn, key)
        dataclasses.replace(Settings.load(self.txn), **chosen).save(self.txn)
        self.index.rebuild()

    def add_to_index(self, clips: Mapping[int, Prepared]) -> None:
        """Index clips that are in the catalog already, by row."""
        if clips:
            self.index.write_fields({row: each.record.clip.fields for row, each in clips.items()})
            self.index.add(np.array(list(clips)), [each.entry for each in clips.values()])

    def _rewrite(self, row: int, old: Record, clip: Clip) -> None:
        catalog.rewrite(self.txn, row, old, dataclasses.replace(old, clip=clip))
        model.changed(self.txn, {old.clip.label} ^ {clip.label})
        self.index.state.changes += clip.label != old.clip.label  # labels set the tolerances
        before, after = old.clip.fields, clip.fields
        gone = dict.fromkeys(before.keys() - after.keys())
        self.index.write_fields(
            {row: gone | {k: v for k, v in after.items() if v is not before.get(k)}}
        )

    def _stored_cut(self, trial: str) -> dict[int, Record]:
        """The trial's stored cycles or repetitions, by row."""
        from motiondb.segment import trial_of

        rows = (
            int.from_bytes(row) for _, row in self.txn.items(layout.NAMES, f"{trial}_".encode())
        )
        records = {row: catalog.record(self.txn, row) for row in rows}
        return {row: each for row, each in records.items() if trial_of(each.clip.meta) == trial}

    def _with_stored_values(self, new: Record) -> Record:
        row = catalog.find(self.txn, new.clip.name)
        return new if row is None else _with_values(new, catalog.record(self.txn, row).clip)

    def _admit(self, new: Record, *, replace: bool, taken: bool) -> Outcome:
        """Decide what becomes of a clip, and make room for it if it replaces another."""
        name = new.clip.name
        row = catalog.find(self.txn, name)
        twin = catalog.row_from(self.txn, new.sources[0]) if new.sources else None
        if twin is not None and twin != row:
            stored = catalog.record(self.txn, twin).clip.name
            return Outcome(stored, "skipped", f"already stored as {stored!r}")
        if row is not None:
            old = catalog.record(self.txn, row)
            if old.digest == new.digest and (not replace or old.clip == new.clip):
                return Outcome(name, "skipped", "already stored")
            if taken or not replace:
                return _refusal(name, "another clip is named", taken=taken)
            self.delete([row])
        return Outcome(name, "added")


def _with_values(new: Record, old: Clip) -> Record:
    """A clip that replaces another keeps its label and metadata, unless it brings its own.

    What an earlier cut measured in a cycle or repetition is not kept.
    """
    from motiondb.segment import own_keys, stated

    measured = own_keys(old.meta) if own_keys(new.clip.meta) else frozenset()
    kept = {stated(k, new.clip.meta): v for k, v in old.meta.items() if k not in measured}
    label, meta = new.clip.label or old.label, clean_meta(kept | new.clip.meta)
    clip = dataclasses.replace(new.clip, label=label, meta=meta)
    if label is not None:
        clip = dataclasses.replace(clip, predicted=None, confidence=None)
    return dataclasses.replace(new, clip=clip)


def _forerunners(new: list[Clip], old: list[Clip]) -> list[Clip]:
    """For each piece of a trial's new cut, the piece of its old cut whose values it takes.

    That is the one with most of its frames, since a cut may be numbered anew; or else the one of
    its name. A piece with neither gets what all the old ones share, such as the subject.
    """
    from motiondb.segment import own_keys

    first, measured = old[0], own_keys(old[0].meta)
    shared = dataclasses.replace(
        first,
        label=first.label if all(each.label == first.label for each in old) else None,
        meta={
            key: value
            for key, value in first.meta.items()
            if key in measured or all(each.meta.get(key) == value for each in old)
        },
    )
    starts, frames = np.array([(each.first_frame, each.frames) for each in old]).T
    sides = np.array([each.meta.get("side") if "cycle" in measured else None for each in old])

    def over_same_frames(clip: Clip) -> Clip | None:
        start, stop = clip.first_frame, clip.first_frame + clip.frames
        common = np.minimum(starts + frames, stop) - np.maximum(starts, start)
        same = 2 * common > np.maximum(frames, clip.frames)
        same &= sides == (clip.meta.get("side") if "cycle" in own_keys(clip.meta) else None)
        return old[same.argmax()] if same.any() else None

    found = [*map(over_same_frames, new)]
    claimed = {each.name for each in found if each}
    named = {each.name: each for each in old if each.name not in claimed}
    return [x or named.get(clip.name, shared) for clip, x in zip(new, found, strict=True)]


def _refusal(name: str, cause: str, *, taken: bool) -> Outcome:
    if taken:
        remedy = "rename one, or add their folder, which tells them apart by their paths"
        return Outcome(name, "failed", f"two clips are named {name!r}; {remedy}")
    remedy = "choose another name, or replace it with --replace (replace=True)"
    return Outcome(name, "failed", f"{cause} {name!r}; {remedy}")


def commit(store: Store, change: Callable[[Changes], T]) -> T:
    """Make a change in a transaction of its own. `change` is called again if the file must grow."""

    def apply(txn: Writer) -> T:
        with Changes(txn) as changes:
            return change(changes)

    return store.write(apply)


def renew(store: Store, progress: Progress | None = None) -> None:
    """Rebuild another release's index if the store is writable. Refuses an unfinished repair."""
    with store.read() as txn:
        if not state.outdated(txn):
            state.load(txn)
            return
    if not store.readonly:
        store.write(lambda txn: derive_anew(txn, progress) if state.outdated(txn) else None)


def derive_anew(txn: Writer, progress: Progress | None = None) -> None:
    """Throw away all that was derived from the motions and their records, and make it again."""
    for table in layout.DERIVED:
        txn.clear(table)
    catalog.relink(txn)
    state.save(txn, state.State(), {})
    rows, done = [row for row, _ in catalog.records(txn)], 0
    reporter(progress)(done, len(rows))
    for batch in prepare_stored(txn, rows):
        for row, each in batch.items():
            if (old := catalog.record(txn, row)) != each.record:  # its parts have changed
                catalog.rewrite(txn, row, old, each.record)
        with Changes(txn) as changes:
            changes.add_to_index(batch)
        reporter(progress)(done := done + len(batch), len(rows))
    with Changes(txn) as changes:
        changes.index.rebuild()
