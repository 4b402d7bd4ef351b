"""The public methods of a store. Each owns one transaction and hands the work on."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from motiondb import catalog, layout
from motiondb.body.selection import PartSpec
from motiondb.catalog import Clip
from motiondb.database.changes import KEEP, Changes, derive_anew
from motiondb.database.importing import Import, Progress, Source, relabelled
from motiondb.database.joining import join
from motiondb.database.prepared import Prepared
from motiondb.database.report import Report
from motiondb.database.sources import File
from motiondb.database.summary import Summary, summarise
from motiondb.errors import ConflictError, QueryError
from motiondb.formats import read
from motiondb.formats.files import PathLike, naming
from motiondb.formats.sheet import read_sheet
from motiondb.index import fields, state
from motiondb.index.settings import Settings
from motiondb.index.snapshot import Snapshots
from motiondb.motion import Motion
from motiondb.query.filters import Where, matching
from motiondb.query.request import Request
from motiondb.query.results import Explanation, Hits
from motiondb.query.search import search
from motiondb.store import Store, Writer

T = TypeVar("T")


class MotionDB:
    """A store of motions. Threads may share one, and it pickles as its path."""

    def __init__(self, store: Store) -> None:
        """Use `MotionDB.open`."""
        self._store = store
        self._snapshots = Snapshots(store)

    @classmethod
    def open(
        cls, path: PathLike, *, readonly: bool = False, create: bool = True, timeout: float = 30.0
    ) -> Self:
        """Open the store in the folder `path`, or create it.

        `timeout` is how many seconds a change waits for another writer.
        """
        store = Store.open(
            path,
            tables=layout.TABLES,
            version=layout.FORMAT_VERSION,
            readonly=readonly,
            create=create,
            timeout=timeout,
        )
        with ExitStack() as on_error:
            on_error.callback(store.close)
            with store.read() as txn:
                outdated = state.outdated(txn)
            if outdated and not readonly:
                store.write(derive_anew)
            on_error.pop_all()
        return cls(store)

    @property
    def path(self) -> Path:
        return self._store.path

    def close(self) -> None:
        self._store.close()
        self._snapshots = Snapshots(self._store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, self._store.readonly, self._store.timeout)

    def __repr__(self) -> str:
        return f"<MotionDB {str(self.path)!r}>"

    # Reading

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
        if where:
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

    # Searching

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
        options = dict(part=part, k=k, where=where, plan=plan, rank=rank, mirror=mirror)  # noqa: C408
        return self.explain(query, **options).hits

    def explain(self, query: Source, **options: Any) -> Explanation:
        """Run `search` with these options, and tell what each stage kept and cost."""
        request, motion = Request(**options), as_motion(query)
        with self._snapshots.latest() as snapshot:
            return search(snapshot, motion, request)

    def search_many(self, queries: Iterable[Source], **options: Any) -> list[Hits]:
        """`search` for each of `queries`, on all cores."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda query: self.search(query, **options), queries))

    # Changing

    def insert(self, source: Source, *, replace: bool = False, **options: Any) -> str:
        """Store a Motion or a file, durably, and return its name.

        `options` are those of `read`; name, label and meta apply to a Motion too. The same content
        under the same name changes nothing, nor does a file that is stored already.
        """
        if isinstance(source, Motion) or options.get("name") is not None:
            motion = source if isinstance(source, Motion) else read(source, **options)
            clips = [Prepared.of(relabelled(motion, options))]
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
        rows = None if sheet is None else read_sheet(sheet)
        run = Import(self._store, options, replace, folder_labels, cycles)
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            run.run(_several(sources), executor or threads, progress)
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

    def _change(self, change: Callable[[Changes], T]) -> T:
        def apply(txn: Writer) -> T:
            with Changes(txn) as changes:
                return change(changes)

        return self._store.write(apply)


def as_motion(query: Source) -> Motion:
    if isinstance(query, Motion):
        return query
    if not isinstance(query, str | os.PathLike):
        raise QueryError(f"a query is a Motion or a path, not a {type(query).__name__}")
    return read(query)


def _several(given: Any) -> Iterable[Any]:
    return [given] if isinstance(given, str | os.PathLike | Motion) else given


def _reopen(path: Path, readonly: bool, timeout: float) -> MotionDB:
    return MotionDB.open(path, readonly=readonly, create=False, timeout=timeout)
