"""`MotionDB`'s methods that check, back up, compact and merge stores."""

from motiondb import catalog, layout
from motiondb.database.changes import Changes
from motiondb.database.handle import Handle, open_store, store_path
from motiondb.database.report import Checkup, Compaction, Report
from motiondb.errors import QueryError
from motiondb.formats.files import PathLike
from motiondb.labels import stored as model
from motiondb.progress import Progress, reporter
from motiondb.store import Writer


class Upkeep(Handle):
    def check(self, *, repair: bool = False, progress: Progress | None = None) -> Checkup:
        """Verify every checksum, and that the motions, features, trees and model agree.

        Damage is reported, not raised. `repair` makes all that is derived anew, and removes the
        clips whose motion is damaged; the damaged file is kept. For a store too damaged to open,
        use `MotionDB.open(path, allow_damaged=True).check(repair=True)`.
        """
        from motiondb.database import checking

        return (checking.repair if repair else checking.check)(self._store, reporter(progress))

    def backup(self, target: PathLike) -> int:
        """Copy the last commit to a new store, while others read and write. Returns its bytes.

        Every value is checked on the way, and the copy appears whole or not at all.
        """
        return self._store.backup(store_path(target))

    def compact(self) -> Compaction:
        """Rewrite the file densely, leaving nothing of deleted clips, nor anything fitted on them.

        It needs room for the copy, and that no other process has the store open.
        """
        dropped = []
        before, after, *_ = self._store.compact(lambda txn: dropped.append(_forget(txn)))
        return Compaction(before, after, model_dropped=any(dropped))

    def merge(
        self,
        source: "PathLike | Handle",
        *,
        replace: bool = False,
        prefix: str = "",
        progress: Progress | None = None,
    ) -> Report:
        """Add the clips of another store, with their labels and metadata. That one is only read.

        A clip of the same name and content is skipped, so a merge can be run again to finish it.
        Other content under a stored name fails, unless it is to `replace` that clip. `prefix` goes
        before the name of each clip that is added.
        """
        from motiondb.database.merging import merge

        if not isinstance(prefix, str):
            raise QueryError(f"the prefix is {prefix!r}; give text such as 'lab2/'")
        with open_store(
            source.path if isinstance(source, Handle) else source, readonly=True
        ) as other:
            if other.path.samefile(self.path):
                raise QueryError(f"{self.path}: a store cannot be merged into itself; give another")
            report = merge(
                self._store, other, replace=replace, prefix=prefix, progress=reporter(progress)
            )
        if report.added:
            self._change(lambda changes: changes.index.rebuild_if_stale(bulk=True))
        return report


def _forget(txn: Writer) -> bool:
    """Refit or drop whatever was fitted on clips that are gone. True if the model was such."""
    txn.clear(layout.JOURNAL)
    with Changes(txn) as changes:
        given, predicted = set(), {}
        for row, record in catalog.records(txn):
            given.add(record.clip.label)
            if record.clip.predicted is not None:
                predicted[row] = record.clip.predicted
        for row, label in predicted.items():
            if label not in given:
                changes.predict(row, None, 0.0)
        if changes.index.state.changes:
            changes.index.rebuild()
    return model.drop_if_stale(txn)
