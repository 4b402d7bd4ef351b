"""Changes to the clips, each with all that is derived from them, inside one transaction."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from motiondb import catalog, layout
from motiondb.catalog import Clip, Record
from motiondb.errors import ConflictError
from motiondb.index import fields, state
from motiondb.index.settings import Settings
from motiondb.index.writer import IndexWriter
from motiondb.ingest.sources import Prepared, several
from motiondb.ingest.workers import prepare_stored
from motiondb.labels import stored as model
from motiondb.labels.results import Prediction
from motiondb.motion.metadata import clean_label, clean_meta, clean_name
from motiondb.motion.value import KEEP
from motiondb.progress import Progress, reporter
from motiondb.store import Store, Writer

T = TypeVar("T")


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

    def add(self, clips: Mapping[int, Prepared]) -> None:
        """The rest of an insert, once `catalog.add` has given the clips their rows."""
        # After all the records, so that those lie together, and hits cost few page faults.
        for row, each in clips.items():
            catalog.add_motion(self.txn, row, each.encoded)
        self.add_to_index(clips)
        model.changed(self.txn, (each.record.clip.label for each in clips.values()))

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
        name = old.clip.name if rename is KEEP else clean_name(rename)
        label = old.clip.label if label is KEEP else clean_label(label)
        clip = described(dataclasses.replace(old.clip, name=name), label, kept | given)
        if catalog.find(self.txn, clip.name) not in (None, row):
            raise ConflictError(f"another clip is named {clip.name!r}; choose another name")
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


def described(clip: Clip, label: str | None, meta: Mapping[str, Any]) -> Clip:
    """The clip with this label and metadata. A label takes the place of any prediction."""
    clip = dataclasses.replace(clip, label=label, meta=clean_meta(meta))
    return clip if label is None else dataclasses.replace(clip, predicted=None, confidence=None)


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
