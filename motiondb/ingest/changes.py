"""Changes to the clips, each with all that is derived from them, inside one transaction."""

import dataclasses
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from motiondb import catalog, layout
from motiondb.catalog import Clip, Record
from motiondb.errors import ConflictError
from motiondb.index import state
from motiondb.index.entry import Entry
from motiondb.index.writer import IndexWriter
from motiondb.ingest.describing import describe_anew
from motiondb.ingest.prepared import Prepared
from motiondb.labels import stored as model
from motiondb.motion.metadata import clean_label, clean_meta, clean_name
from motiondb.store import Writer

KEEP: Any = object()
"""Stands for a value that an update leaves as it is."""

_DERIVED_AT_ONCE = 2000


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
    ) -> list[Outcome]:
        """Store the clips that are new. None replaces another of them, or a `protected` name."""
        outcomes = []
        added: dict[int, tuple[Clip, Entry]] = {}
        names, postures, motions = set(), {}, {}
        for each in clips:
            record = self._annotated(each.record) if replace and each.from_file else each.record
            clip = record.clip
            fresh = clip.name in names or clip.name in protected
            outcomes.append(self._admit(record, replace=replace, fresh=fresh))
            if outcomes[-1].status == "added":
                row = catalog.add(self.txn, record)
                motions[row] = each.encoded
                added[row], postures[row] = (clip, each.entry), each.postures
                names.add(clip.name)
        # Last, so that the records lie together in the file, and hits cost few page faults.
        for row, encoded in motions.items():
            catalog.add_motion(self.txn, row, encoded)
        self.derive(added)
        model.added(self.txn, (clip for clip, _ in added.values()), postures)
        return outcomes

    def delete(self, rows: Iterable[int]) -> None:
        records = {row: catalog.record(self.txn, row) for row in rows}
        for row, record in records.items():
            catalog.remove(self.txn, row, record)
        self.index.write_fields({row: dict.fromkeys(r.clip.fields) for row, r in records.items()})
        self.index.remove(np.array(list(records), np.int64))
        model.removed(self.txn, {row: record.clip for row, record in records.items()})

    def update(
        self,
        row: int,
        *,
        name: Any = KEEP,
        label: Any = KEEP,
        meta: Mapping[str, Any] | None = None,
    ) -> None:
        """`meta` is merged into what the clip has; a value of None removes its key."""
        old = catalog.record(self.txn, row)
        given = clean_meta(meta)
        kept = {key: value for key, value in old.clip.meta.items() if key not in (meta or ())}
        clip = dataclasses.replace(
            old.clip,
            name=old.clip.name if name is KEEP else clean_name(name),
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

    def _rewrite(self, row: int, old: Record, clip: Clip) -> None:
        catalog.rewrite(self.txn, row, old, dataclasses.replace(old, clip=clip))
        model.updated(self.txn, old.clip, clip)
        self.index.state.changes += clip.label != old.clip.label  # labels set the tolerances
        before, after = old.clip.fields, clip.fields
        gone = dict.fromkeys(before.keys() - after.keys())
        self.index.write_fields(
            {row: gone | {k: v for k, v in after.items() if v is not before.get(k)}}
        )

    def _annotated(self, new: Record) -> Record:
        """An unchanged file has no say in the label and metadata that its clip was given since."""
        row = catalog.find(self.txn, new.clip.name)
        if row is None or (old := catalog.record(self.txn, row)).digest != new.digest:
            return new
        label, meta = new.clip.label or old.clip.label, clean_meta(old.clip.meta | new.clip.meta)
        return dataclasses.replace(new, clip=dataclasses.replace(new.clip, label=label, meta=meta))

    def _admit(self, new: Record, *, replace: bool, fresh: bool) -> Outcome:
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
            if fresh:
                return Outcome(name, "failed", f"two clips are named {name!r}; rename one")
            if not replace:
                remedy = "choose another name, or replace it with --replace (replace=True)"
                return Outcome(name, "failed", f"another clip is named {name!r}; {remedy}")
            self.delete([row])
        return Outcome(name, "added")

    def derive(self, clips: Mapping[int, tuple[Clip, Entry]]) -> None:
        """Enter clips that are in the catalog, by row, into the index."""
        if clips:
            self.index.write_fields({row: clip.fields for row, (clip, _) in clips.items()})
            self.index.add(np.array(list(clips)), [entry for _, entry in clips.values()])


def derive_anew(txn: Writer) -> None:
    """Throw away all that was derived from the motions and their records, and make it again."""
    for table in layout.DERIVED:
        txn.clear(table)
    catalog.relink(txn)
    state.save(txn, state.State(), {})
    rows = iter([row for row, _ in catalog.records(txn)])
    with Changes(txn) as changes:
        while batch := list(islice(rows, _DERIVED_AT_ONCE)):
            changes.derive({row: describe_anew(txn, row) for row in batch})
        changes.index.rebuild()
