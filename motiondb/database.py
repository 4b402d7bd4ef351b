"""`MotionDB`: each method opens a transaction and hands the work on."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from motiondb import catalog, layout
from motiondb.body.selection import PartSpec, part_bits
from motiondb.catalog import Clip
from motiondb.comparison import pair as motions
from motiondb.comparison.results import Comparison
from motiondb.errors import ConflictError, QueryError, StoreError
from motiondb.find.pipeline import find
from motiondb.formats import read
from motiondb.formats.files import PathLike, naming
from motiondb.formats.sheet import read_sheet
from motiondb.index import fields, state
from motiondb.index.settings import Settings
from motiondb.index.snapshot import Snapshots
from motiondb.index.summary import Summary, summarise
from motiondb.ingest.changes import KEEP, Changes, derive_anew
from motiondb.ingest.importing import Import, Source, relabelled
from motiondb.ingest.prepared import Prepared
from motiondb.ingest.report import Checkup, Compaction, Report
from motiondb.ingest.sheets import join
from motiondb.ingest.sources import File
from motiondb.labels import DYNEMES
from motiondb.labels import stored as model
from motiondb.labels.options import Options
from motiondb.labels.results import Classification, Evaluation, Review, Timeline, Training
from motiondb.motion import Motion
from motiondb.motion.metadata import clean_meta
from motiondb.progress import Progress, reporter
from motiondb.query.filters import Where, matching
from motiondb.query.request import Request, require_movement
from motiondb.query.results import Explanation, Hits
from motiondb.search.batch import search_all
from motiondb.search.pipeline import Search
from motiondb.store import Store, Writer

if TYPE_CHECKING:
    from motiondb.duplicates.results import Groups
    from motiondb.labels.serving import Models
    from motiondb.labels.trained import Trained

T = TypeVar("T")
_SPARSE = (layout.COLUMNS, layout.FIELDS, layout.MEMBERS)
"""A block that damage hid in one of these would pass for an empty one, and change the hits."""
_OPTIONS = list(inspect.signature(read).parameters)[1:]


def compare(a: Source, b: Source, *, part: PartSpec = None, mirror: bool = False) -> Comparison:
    """Put two motions in step, and tell how each part, joint and anatomical angle differs.

    Each is a Motion or a path; a stored clip is `db.get(name)`. `part` is as in `search`, by
    default all that both have. With `mirror`, the left of `a` is compared with the right of `b`,
    which may be the same trial.
    """
    return motions.compare(as_motion(a), as_motion(b), part=part, mirror=mirror)


class MotionDB:
    """A store of motions. Threads may share one, and it pickles as its path."""

    def __init__(self, store: Store) -> None:
        if not isinstance(store, Store):
            raise StoreError(f"open a store with MotionDB.open({store!r:.60})")
        self._store = store
        self._snapshots = Snapshots(store)

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        readonly: bool = False,
        create: bool = True,
        timeout: float = 30.0,
        allow_damaged: bool = False,
    ) -> Self:
        """Open the store in the folder `path`, or create it.

        `timeout` is how many seconds a change waits for another writer. With `allow_damaged`, an
        existing store opens as it is, however damaged, for `check`.
        """
        store = open_store(
            path,
            readonly=readonly,
            create=create and not allow_damaged,
            timeout=timeout,
            allow_damaged=allow_damaged,
        )
        with ExitStack() as on_error:
            on_error.callback(store.close)
            if not allow_damaged:
                _renew(store)
            on_error.pop_all()
        return cls(store)

    @property
    def path(self) -> Path:
        return self._store.path

    @property
    def outdated(self) -> bool:
        """Whether the index is another release's. Opening the store for writing renews it."""
        with self._store.read() as txn:
            return state.outdated(txn)

    def close(self) -> None:
        self._store.close()
        self._snapshots = Snapshots(self._store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (type(self), self.path, self._store.readonly, self._store.timeout)

    def __repr__(self) -> str:
        return f"<MotionDB {str(self.path)!r}>"

    def _change(self, change: Callable[[Changes], T]) -> T:
        def apply(txn: Writer) -> T:
            with Changes(txn) as changes:
                return change(changes)

        return self._store.write(apply)

    def __len__(self) -> int:
        with self._store.read() as txn:
            return catalog.count(txn)

    def __contains__(self, name: object) -> bool:
        with self._store.read() as txn:
            return catalog.find(txn, name) is not None

    def __iter__(self) -> Iterator[str]:
        """The clips' names, in order."""
        with self._store.read() as txn:
            return iter(catalog.names(txn))

    def get(self, name: str) -> Motion:
        """The motion as it was stored."""
        with self._store.read() as txn:
            return catalog.motion(txn, catalog.row_of(txn, name))

    def clip(self, name: str) -> Clip:
        """A clip's label, metadata, length and parts, without its frames."""
        with self._store.read() as txn:
            return catalog.record(txn, catalog.row_of(txn, name)).clip

    def clips(self, *, where: Where = None) -> list[Clip]:
        """The same for every clip that passes `where`, by name."""
        if where is not None and (not isinstance(where, Mapping) or where):
            with self._snapshots.latest() as snapshot:
                rows = np.flatnonzero(matching(snapshot, where)).tolist()
                clips = [catalog.record(snapshot.txn, row).clip for row in rows]
        else:
            with self._store.read() as txn:
                clips = [record.clip for _, record in catalog.records(txn)]
        return sorted(clips, key=lambda clip: clip.name)

    def info(self) -> Summary:
        """How much is stored, and the state of the index."""
        with self._snapshots.latest() as snapshot:
            return summarise(self._store, snapshot)

    def insert(self, source: Source, *, replace: bool = False, **options: Any) -> str:
        """Store a Motion or a file, durably, and return its name.

        `options` are those of `read`; name, label and meta apply to a Motion too. The same content
        under the same name changes nothing, nor does a file that is stored already.
        """
        _check_options(options, _OPTIONS)
        if isinstance(source, Motion):
            clips = [Prepared.of(relabelled(source, options))]
        elif options.get("name") is not None:
            clips = [Prepared.of(read(source, **options))]
        else:
            options.pop("name", None)
            with naming(source) as path:
                file = File(path, path.stem, options)
            clips = file.prepare()
        ((name, status, reason),) = self._change(lambda c: c.insert(clips, replace=replace))
        if status == "failed":
            raise ConflictError(reason)
        return name

    def insert_many(
        self,
        sources: Source | Iterable[Source],
        *,
        replace: bool = False,
        folder_labels: bool = False,
        sheet: PathLike | None = None,
        cycles: bool = False,
        executor: Executor | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Report:
        """Store Motions, files and folders. What fails is reported, and the rest goes in.

        `folder_labels` labels each file by the folder that it is in. `sheet` is a CSV of labels and
        metadata by file name. `cycles` stores a trial's gait cycles instead of the trial.
        `executor` does the reading and the features; by default threads do. `options` are those of
        `read`, except `name`.
        """
        _check_options(options, [option for option in _OPTIONS if option != "name"])
        rows = None if sheet is None else read_sheet(sheet)
        run = Import(self._store, options, replace, folder_labels, cycles)
        run.run(_several(sources), executor, reporter(progress))
        report = run.report
        if rows is not None:
            names = [*report.added, *(each.name for each in report.skipped)]
            report.updated, report.unmatched = self._change(lambda c: join(c, rows, names))
        elif report.added:
            self._change(lambda changes: changes.index.rebuild_if_stale(bulk=True))
        return report

    def update(
        self,
        name: str,
        *,
        label: str | None = KEEP,
        meta: Mapping[str, Any] | None = None,
        rename: str = KEEP,
    ) -> None:
        """Change a clip's label or name, or merge `meta` into its own. None removes a value."""
        self._change(
            lambda c: c.update(catalog.row_of(c.txn, name), name=rename, label=label, meta=meta)
        )

    def update_many(self, sheet: PathLike) -> Report:
        """Give the stored clips the labels and metadata in a CSV, joined by file name."""
        rows = read_sheet(sheet)
        updated, unmatched = self._change(lambda c: join(c, rows, catalog.names(c.txn)))
        return Report(updated=updated, unmatched=unmatched)

    def delete(self, *names: str) -> None:
        """Remove the clips, or none of them if a name is unknown."""
        self._change(lambda c: c.delete([catalog.row_of(c.txn, name) for name in names]))

    def reindex(
        self,
        *,
        similar: str | Iterable[str] | None = None,
        epsilon: float | None = None,
        heterogeneity: float | None = None,
    ) -> None:
        """Estimate the tolerances again, and rebuild the trees and sketches.

        Clips that agree on the keys `similar` count as repeats of one another; with no such sets,
        near neighbours do. `epsilon` scales the tolerances. A group stops splitting at
        `heterogeneity` times its node's spread. The store remembers all three.
        """
        keys = None if similar is None else list(_several(similar))
        given = {"similar": keys, "epsilon": epsilon, "heterogeneity": heterogeneity}
        chosen: dict[str, Any] = {key: value for key, value in given.items() if value is not None}

        def rebuild(changes: Changes) -> None:
            for key in keys or ():
                fields.require(changes.txn, key)
            dataclasses.replace(Settings.load(changes.txn), **chosen).save(changes.txn)
            changes.index.rebuild()

        self._change(rebuild)

    def search(
        self,
        query: Source,
        *,
        part: PartSpec = None,
        k: int = 10,
        where: Where = None,
        plan: str = "auto",
        rank: str = "dtw",
        mirror: bool = False,
    ) -> Hits:
        """The k clips that move most like `query`, a Motion or a path, best first.

        `part` is a part, a group such as "legs", a joint, or a list; by default all that the query
        has. `plan` is "auto", "tree" or "exact", and `rank` "dtw" or "kwas". With `mirror`, a
        clip also matches by its mirror image.
        """
        request = Request(part=part, k=k, where=where, plan=plan, rank=rank, mirror=mirror)
        return self._search(query, request)[1]

    def explain(self, query: Source, **options: Any) -> Explanation:
        """Run `search` with these options, and tell what each stage kept and cost."""
        return self._search(query, Request(**options))[0].explanation()

    def search_many(self, queries: Iterable[Source], **options: Any) -> list[Hits]:
        """`search` for each of `queries`, on all cores."""
        request = Request(**options)
        if isinstance(queries, str | os.PathLike | Motion) or not np.iterable(queries):
            raise QueryError("search_many takes a list of queries; use search for one")
        answers = search_all(self._snapshots, [as_motion(query) for query in queries], request)
        for hits in answers:
            hits.get = self.get
        return answers

    def _search(self, query: Source, request: Request) -> tuple[Search, Hits]:
        motion = as_motion(query)
        with self._snapshots.latest() as snapshot:
            run = Search(snapshot, motion, request)
            hits = run.finish()
        hits.get = self.get
        return run, hits

    def find(
        self,
        query: Source,
        *,
        part: PartSpec = None,
        k: int = 10,
        where: Where = None,
        mirror: bool = False,
    ) -> Hits:
        """The k ranges inside stored takes that move most like `query`, best first.

        They last from half to twice as long as the query, and never overlap. A clip that is no
        longer than the query is matched whole. A query of one frame finds poses. The options are
        those of `search`.
        """
        request, motion = Request(part=part, k=k, where=where, mirror=mirror), as_motion(query)
        with self._snapshots.latest() as snapshot:
            hits = find(snapshot, motion, request)
        hits.get = self.get
        return hits

    compare = staticmethod(compare)

    def duplicates(
        self, *, across: str | None = None, where: Where = None, progress: Progress | None = None
    ) -> "Groups":
        """Groups of clips that are the same recording, among those that pass `where`.

        A copy may be converted, resampled, cropped, mirrored, a little noisy, short of some parts
        or on another rig. With `across`, a metadata key such as "split" or "label", only the groups
        in which clips with different values share frames.
        """
        from motiondb.duplicates.report import duplicates

        with self._snapshots.latest() as snapshot:
            return duplicates(snapshot, across, where, reporter(progress))

    def train(
        self,
        method: str = "auto",
        *,
        part: PartSpec = None,
        dynemes: int = DYNEMES,
        by: str | None = None,
        progress: Progress | None = None,
    ) -> Training:
        """Learn the labelled clips, and keep the model in the store.

        `method` is "auto", or the paper's "svm" or "src". `part` is as in `search`; by default the
        parts that most clips of each class have. `by` is the metadata that tells performers apart,
        by default "subject". Other threads and processes may change the store meanwhile.
        """
        from motiondb.labels.training import train

        options = self._options(method, part, dynemes, by)
        if self._store.readonly:
            raise StoreError(f"{self.path} is open read-only; open it for writing to train")
        return train(self._store, options, progress)

    def classify(self, query: Source) -> Classification:
        """The label of `query`, a Motion or a path; or "unknown", if it is unlike every class.

        A stale model is first refitted, where that takes a few seconds, and is otherwise an error.
        """
        trained, motion = self._trained_for(query)
        return trained.classify(self._store, motion)

    def annotate(self, query: Source, *, progress: Progress | None = None) -> Timeline:
        """The labelled ranges in a long take, a Motion or a path."""
        from motiondb.labels.timeline import annotate

        return annotate(*self._trained_for(query), progress)

    def label(
        self,
        *,
        where: Where = None,
        suspects: bool = True,
        save: bool = True,
        progress: Progress | None = None,
    ) -> Review:
        """Propose labels for the unlabelled clips, and list given labels that look wrong.

        With `save`, on a store that is open for writing, each proposal is kept as its clip's
        `predicted`; its `label` never changes. `suspects=False` skips the check of given labels,
        which costs five trainings.
        """
        from motiondb.labels.examples import still
        from motiondb.labels.review import review

        rows = None
        if where is not None:
            with self._snapshots.latest() as snapshot:
                rows = set(np.flatnonzero(matching(snapshot, where)).tolist())
        found, proposals = review(
            self._store, self._models, rows, suspects=suspects, progress=progress
        )

        def keep(changes: Changes) -> None:
            for clip, each in proposals.items():
                if still(changes.txn, clip.row, clip.digest):
                    changes.predict(
                        clip.row, None if each.unknown else each.predicted, each.confidence
                    )

        if save and proposals and not self._store.readonly:
            self._change(keep)
        return found

    def evaluate(
        self,
        method: str = "auto",
        *,
        part: PartSpec = None,
        dynemes: int = DYNEMES,
        by: str | None = None,
        folds: int | None = None,
        progress: Progress | None = None,
    ) -> Evaluation:
        """How well `train` with these options does on performers that it has not seen.

        Each subject is left out in turn; more than `folds` (50) are dealt into that many. Without
        subjects, each class is dealt into five folds. The stored model is neither used nor changed.
        """
        from motiondb.labels.evaluation import evaluate

        return evaluate(self._store, self._options(method, part, dynemes, by), folds, progress)

    @cached_property
    def _models(self) -> "Models":
        from motiondb.labels.serving import Models

        return Models(self._store)

    def _options(self, method: str, part: PartSpec, dynemes: int, by: str | None) -> Options:
        if by is not None:
            with self._store.read() as txn:
                fields.require(txn, by)
        return Options.checked(method, part, dynemes, by or "subject")

    def _trained_for(self, query: Source) -> tuple["Trained", Motion]:
        motion = as_motion(query)
        require_movement(motion, motion.name or "the query")
        return self._models.current(part_bits(motion.body.parts)), motion

    def check(self, *, repair: bool = False, progress: Progress | None = None) -> Checkup:
        """Verify every checksum, and that the motions, features, trees and model agree.

        Damage is reported, not raised. `repair` makes all that is derived anew, and removes the
        clips whose motion is damaged; the damaged file is kept. For a store too damaged to open,
        use `MotionDB.open(path, allow_damaged=True).check(repair=True)`.
        """
        from motiondb.integrity import checking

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
        source: "PathLike | MotionDB",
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
        from motiondb.ingest.merging import merge

        if not isinstance(prefix, str):
            raise QueryError(f"the prefix is {prefix!r}; give text such as 'lab2/'")
        with open_store(
            source.path if isinstance(source, MotionDB) else source, readonly=True
        ) as other:
            if other.path.samefile(self.path):
                raise QueryError(f"{self.path}: a store cannot be merged into itself; give another")
            report = merge(
                self._store, other, replace=replace, prefix=prefix, progress=reporter(progress)
            )
        if report.added:
            self._change(lambda changes: changes.index.rebuild_if_stale(bulk=True))
        return report


def open_store(path: PathLike, **options: Any) -> Store:
    """The bytes under a `MotionDB`. `options` are those of `Store.open`."""
    folder, version = store_path(path), layout.FORMAT_VERSION
    return Store.open(folder, tables=layout.TABLES, sparse=_SPARSE, version=version, **options)


def store_path(path: PathLike) -> PathLike:
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise StoreError(f"{path!r:.60} is no path; give the path of a store's folder")
    return path


def _renew(store: Store) -> None:
    """Make another release's derived data anew, and refuse a store whose repair is unfinished."""
    with store.read() as txn:
        if not state.outdated(txn):
            state.load(txn)
            return
    if not store.readonly:
        store.write(lambda txn: derive_anew(txn) if state.outdated(txn) else None)


def _reopen(kind: type[MotionDB], path: Path, readonly: bool, timeout: float) -> MotionDB:
    return kind.open(path, readonly=readonly, create=False, timeout=timeout)


def _several(given: Any) -> Iterable[Any]:
    one = isinstance(given, str | os.PathLike | Motion) or not np.iterable(given)
    return [given] if one else given


def _check_options(options: Mapping[str, Any], known: list[str]) -> None:
    """Up front, or a mistyped option would fail every file in turn."""
    for option, value in options.items():
        if option not in known and value is not None:
            raise QueryError(f"there is no option {option!r} here; choose from {', '.join(known)}")
    clean_meta(options.get("meta"))


def as_motion(query: Source) -> Motion:
    if isinstance(query, Motion):
        return query
    if not isinstance(query, str | os.PathLike):
        raise QueryError(f"a query is a Motion or a path, not a {type(query).__name__}")
    if isinstance(query, str) and not Path(query).suffix and not os.path.lexists(query):
        raise QueryError(f"{query}: no such file; to query with a stored clip, pass db.get(name)")
    motion = read(query)
    with naming(query):
        motion.body  # noqa: B018 (so that an error names the file)
    return motion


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
