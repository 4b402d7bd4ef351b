"""`MotionDB`: each method opens a transaction and hands the work on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from motiondb import catalog
from motiondb.body.selection import PartSpec, part_bits
from motiondb.catalog import Clip
from motiondb.comparison.bands import GroupComparison
from motiondb.comparison.group import compare_with_group
from motiondb.comparison.pair import compare
from motiondb.comparison.results import Comparison
from motiondb.errors import QueryError, StoreError
from motiondb.find.pipeline import find
from motiondb.formats.files import PathLike
from motiondb.formats.sources import Source, as_list, as_motion
from motiondb.index import fields, state
from motiondb.index.snapshot import Snapshots
from motiondb.index.summary import Summary, summarise
from motiondb.ingest import importing, merging
from motiondb.ingest.changes import KEEP, Changes, commit, renew
from motiondb.ingest.importing import Import
from motiondb.ingest.report import Report
from motiondb.ingest.sources import several
from motiondb.interrupts import interruptible
from motiondb.labels import DYNEMES
from motiondb.labels.options import Options
from motiondb.labels.results import Classification, Evaluation, Review, Timeline, Training
from motiondb.motion import Motion
from motiondb.numeric.parallel import map_chunks
from motiondb.progress import Progress, reporter
from motiondb.query.filters import Where, all_names, has_tests, matching, suggestions
from motiondb.query.names import resolve
from motiondb.query.request import Request, require_movement
from motiondb.query.results import Explanation, Hits
from motiondb.search import vectors
from motiondb.store import Store

if TYPE_CHECKING:
    from motiondb.duplicates.results import Groups
    from motiondb.integrity.checking import Checkup
    from motiondb.integrity.erasure import Compaction
    from motiondb.labels.trained import Trained
    from motiondb.labels.training import Models
    from motiondb.overview.results import Overview


@interruptible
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
        progress: Progress | None = None,
    ) -> Self:
        """Open the store in the folder `path`, or create it.

        `timeout` is how many seconds a change waits for another writer. With `allow_damaged`, an
        existing store opens as it is, however damaged, for `check`. `progress` follows the renewal
        of an index that another release made.
        """
        store = catalog.open_store(
            path,
            readonly=readonly,
            create=create and not allow_damaged,
            timeout=timeout,
            allow_damaged=allow_damaged,
        )
        try:
            if not allow_damaged:
                renew(store, reporter(progress))
        except BaseException:
            store.close()
            raise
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
        readonly, timeout = self._store.readonly, self._store.timeout
        return partial(self.open, create=False, readonly=readonly, timeout=timeout), (self.path,)

    def __repr__(self) -> str:
        return f"<MotionDB {str(self.path)!r}>"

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
        if has_tests(where):
            with self._snapshots.latest() as snapshot:
                rows = np.flatnonzero(matching(snapshot, where)).tolist()
                clips = [catalog.record(snapshot.txn, row).clip for row in rows]
        else:
            with self._store.read() as txn:
                clips = [record.clip for _, record in catalog.records(txn)]
        return sorted(clips, key=lambda clip: clip.name)

    def names(self, *, where: Where = None) -> list[str]:
        """The names of those clips. In a large store it is much quicker, as it reads no record."""
        with self._snapshots.latest() as snapshot:
            names, rows = all_names(snapshot)
            if has_tests(where):
                names = names[matching(snapshot, where)[rows]]
        return names.tolist()

    def resolve(self, name: str) -> str:
        """The full name of the only clip that `name` abbreviates: `walk01` for `lab/s1/walk01`."""
        with self._store.read() as txn:
            return resolve(txn, name)

    def suggest(self, where: Where) -> list[str]:
        """A line for each value in `where` that no clip has, with the nearest that is stored."""
        with self._snapshots.latest() as snapshot:
            return list(suggestions(snapshot, where))

    def info(self) -> Summary:
        """How much is stored, and the state of the index."""
        with self._snapshots.latest() as snapshot:
            return summarise(self._store, snapshot)

    def insert(self, source: Source, *, replace: bool = False, **options: Any) -> str:
        """Store a Motion or a file, durably, and return its name.

        `options` are those of `read`; name, label, meta and warn apply to a Motion too, and `warn`
        is by default Python's `warnings.warn`. The same content under the same name changes
        nothing, nor does a file that is stored already. With `replace`, the stored clip's label and
        metadata stay, except where new ones are given.
        """
        return importing.insert(self._store, source, options, replace=replace)

    def insert_many(
        self,
        sources: Source | Iterable[Source],
        *,
        replace: bool = False,
        folder_labels: bool = False,
        pattern: str | None = None,
        sheet: PathLike | None = None,
        cycles: bool = False,
        repetitions: bool = False,
        executor: Executor | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Report:
        """Store Motions, files and folders. What fails is reported, and the rest goes in.

        Each take of a file becomes a clip, `file/take`. `folder_labels` labels each file by the
        folder that it is in. `pattern`, such as "{subject}/{label}_*", takes the label and metadata
        from each path, and `sheet` from a spreadsheet. `cycles` or `repetitions` stores those
        instead of the trial. `executor` does the reading and the features; by default threads do.
        `options` are those of `read`, except `name` and `warn`.
        """
        run = Import(options, replace, folder_labels, cycles, sheet, repetitions, pattern)
        return run.run(self._store, sources, executor, reporter(progress))

    def update(
        self,
        name: str | Iterable[str],
        *,
        label: str | None = KEEP,
        meta: Mapping[str, Any] | None = None,
        rename: str = KEEP,
    ) -> None:
        """Change a clip's label or name, or merge `meta` into its own. None removes a value.

        Given several names, it changes all of those clips in one commit, or none.
        """
        names = list(several(name))

        def change(changes: Changes) -> None:
            for each in names:
                changes.update(each, rename=rename, label=label, meta=meta)

        commit(self._store, change)

    def update_many(self, sheet: PathLike) -> Report:
        """Give the stored clips the labels and metadata in a CSV, joined by file name."""
        return importing.update_many(self._store, sheet)

    def delete(self, *names: str) -> None:
        """Remove the clips, or none of them if a name is unknown."""
        commit(self._store, lambda c: c.delete([catalog.row_of(c.txn, name) for name in names]))

    def reindex(
        self,
        *,
        similar: str | Iterable[str] | None = None,
        epsilon: float | None = None,
        heterogeneity: float | None = None,
    ) -> None:
        """Estimate the tolerances again, and rebuild the trees and inverted lists.

        Clips that agree on the keys `similar` count as repeats of one another; with no such sets,
        near neighbours do. `epsilon` scales the tolerances. A group stops splitting at
        `heterogeneity` times its node's spread. The store remembers all three.
        """
        settings = {"similar": similar, "epsilon": epsilon, "heterogeneity": heterogeneity}
        commit(self._store, lambda c: c.reindex(settings))

    def search(
        self,
        query: Source | None = None,
        *,
        text: str | None = None,
        part: PartSpec = None,
        k: int | None = 10,
        min_score: float = 0.0,
        where: Where = None,
        plan: str = "auto",
        rank: str = "dtw",
        mirror: bool = False,
    ) -> Hits:
        """The k clips that move most like `query`, a Motion or a path, best first.

        `part` is a part, a group such as "legs", a joint, or a list; by default all that the query
        has. `plan` is "auto", "tree" or "exact", and `rank` "dtw" or "kwas". With `mirror`, a
        clip also matches by its mirror image. Hits that score under `min_score` are left out, and
        `k=None` gives all the others. In place of `query`, `text` gives words such as "left kick",
        which match names, labels, metadata and the movement itself.
        """
        request = Request(
            part=part, k=k, min_score=min_score, where=where, plan=plan, rank=rank, mirror=mirror
        )
        if query is None or text is not None:
            return self._by_words(query, text, request, ranges=False)
        return self._playable(self._search(request, [query])[0])

    def explain(self, query: Source, **options: Any) -> Explanation:
        """Run `search` with these options, and tell what each stage kept and cost."""
        from motiondb.search import pipeline

        request, motion = Request(**options), as_motion(query)
        with self._snapshots.latest() as snapshot:
            explanation = pipeline.explain(snapshot, motion, request)
        self._playable(explanation.hits)
        return explanation

    def search_many(
        self, queries: Iterable[Source], *, executor: Executor | None = None, **options: Any
    ) -> list[Hits]:
        """`search` for each of `queries`. An `executor` of processes spreads them over cores."""
        request, sources = Request(**options), as_list(queries, "search_many")
        # Threads gain only where reading files or a long ranking leaves the interpreter free.
        quick = request.plan == "auto" and all(isinstance(each, Motion) for each in sources)
        work = partial(self._search, request)
        found = map_chunks(work, sources, executor, threaded=not quick)
        return [*map(self._playable, found)]

    def _search(self, request: Request, queries: Sequence[Source]) -> list[Hits]:
        from motiondb.search import pipeline

        motions = [as_motion(query) for query in queries]
        with self._snapshots.latest() as snapshot:
            return [pipeline.search(snapshot, motion, request)[0] for motion in motions]

    def _by_words(self, query: object, text: str | None, request: Request, ranges: bool) -> Hits:
        from motiondb.words import pipeline as words

        if query is not None or text is None:
            raise QueryError("give either a query, which is a Motion or a path, or words as text=")
        with self._snapshots.latest() as snapshot:
            return self._playable((words.find if ranges else words.search)(snapshot, text, request))

    def _playable(self, hits: Hits) -> Hits:
        hits.get = self.get
        return hits

    def embed(self, part: PartSpec = None, *, where: Where = None) -> tuple[list[str], np.ndarray]:
        """The names of the clips that have `part`, sorted, and their `motiondb.embed` vectors."""
        with self._snapshots.latest() as snapshot:
            return vectors.stored(snapshot, part, where)

    def find(
        self,
        query: Source | None = None,
        *,
        text: str | None = None,
        part: PartSpec = None,
        k: int | None = 10,
        min_score: float = 0.0,
        where: Where = None,
        mirror: bool = False,
    ) -> Hits:
        """The k ranges inside stored takes that move most like `query`, best first.

        They last from half to twice as long as the query, and never overlap. A clip that is no
        longer than the query is matched whole. A query of one frame finds poses. The options are
        those of `search`.
        """
        request = Request(part=part, k=k, min_score=min_score, where=where, mirror=mirror)
        if query is None or text is not None:
            return self._by_words(query, text, request, ranges=True)
        motion = as_motion(query)
        with self._snapshots.latest() as snapshot:
            return self._playable(find(snapshot, motion, request))

    @overload
    def compare(
        self, a: Source, b: Source, *, part: PartSpec = None, mirror: bool = False
    ) -> Comparison: ...

    @overload
    def compare(
        self,
        a: Source,
        *,
        where: Where,
        by: str | None = None,
        part: PartSpec = None,
        mirror: bool = False,
    ) -> GroupComparison: ...

    def compare(
        self,
        a: Source,
        b: Source | None = None,
        *,
        where: Where = None,
        by: str | None = None,
        part: PartSpec = None,
        mirror: bool = False,
    ) -> Comparison | GroupComparison:
        """How `a` differs from `b`, or from the group of clips that pass `where`.

        In such a group each subject counts once. `by` is the metadata key that names one, by
        default "subject".
        """
        if b is not None and where is None and by is None:
            return compare(a, b, part=part, mirror=mirror)
        if b is not None or where is None:
            raise QueryError("give either a second motion, or where= for a group of stored clips")
        with self._snapshots.latest() as snapshot:
            rows = np.flatnonzero(matching(snapshot, where)).tolist()
            group = (catalog.motion(snapshot.txn, row) for row in rows)
            return compare_with_group(a, group, part=part, mirror=mirror, by=by)

    def overview(self, *, where: Where = None, part: PartSpec = None) -> "Overview":
        """Groups of like clips, and the odd ones out, among those that pass `where`.

        It goes by the movement of `part` alone, by default the whole body, and needs no labels.
        """
        from motiondb.overview.pipeline import overview

        with self._snapshots.latest() as snapshot:
            found = overview(snapshot, where, part)
        found.get = self.get
        return found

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
        self._store.require_writable()
        return train(self._store, options, progress)

    def classify(self, query: Source) -> Classification:
        """The label of `query`, a Motion or a path; or "unknown", if it is unlike every class.

        A stale model is first refitted, where that takes a few seconds, and is otherwise an error.
        """
        trained, motion = self._trained_for(query)
        return trained.classify(self._store, motion)

    def annotate(self, query: Source, *, progress: Progress | None = None) -> Timeline:
        """The labelled ranges in a long take, a Motion or a path."""
        trained, motion = self._trained_for(query)
        return trained.annotate(motion, progress)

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
        from motiondb.labels.evaluation import review

        rows = None
        if where is not None:
            with self._snapshots.latest() as snapshot:
                rows = set(np.flatnonzero(matching(snapshot, where)).tolist())
        found, proposals = review(
            self._store, self._models, rows, suspects=suspects, progress=progress
        )
        if save and proposals and not self._store.readonly:
            commit(self._store, lambda c: c.keep_proposals(proposals))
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

        Each subject is left out in turn; more than `folds` (50) are grouped into that many. Without
        subjects, each class is split into five folds. The stored model is neither used nor changed.
        """
        from motiondb.labels.evaluation import evaluate

        return evaluate(self._store, self._options(method, part, dynemes, by), folds, progress)

    @cached_property
    def _models(self) -> "Models":
        from motiondb.labels.training import Models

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

    def check(self, *, repair: bool = False, progress: Progress | None = None) -> "Checkup":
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
        from motiondb.integrity import erasure

        return erasure.backup(self._store, target)

    def compact(self) -> "Compaction":
        """Rewrite the file densely, leaving nothing of deleted clips, nor anything fitted on them.

        It needs room for the copy, and that no other process has the store open.
        """
        from motiondb.integrity import erasure

        return erasure.compact(self._store)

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
        path = source.path if isinstance(source, MotionDB) else source
        with catalog.open_store(path, readonly=True) as other:
            return merging.merge(self._store, other, replace, prefix, reporter(progress))
