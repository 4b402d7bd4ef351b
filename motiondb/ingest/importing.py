"""`insert` and `insert_many`: prepare clips on all cores, and write them in batches."""

import inspect
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

from motiondb import catalog
from motiondb.errors import ConflictError, FormatError, MotionDBError, QueryError
from motiondb.formats import SUFFIXES, read, split_name
from motiondb.formats.files import PathLike, naming
from motiondb.formats.sources import Source
from motiondb.ingest import inserting, sheets, workers
from motiondb.ingest.changes import Changes, commit
from motiondb.ingest.files import File, walk
from motiondb.ingest.patterns import Pattern
from motiondb.ingest.report import ALREADY_STORED, Problem, Report
from motiondb.ingest.sources import Contents, Prepared, Take, relabelled, several
from motiondb.ingest.workers import Item
from motiondb.motion import Motion
from motiondb.motion.metadata import clean_meta
from motiondb.progress import Progress
from motiondb.segment import Cut
from motiondb.store import Store

_OPTIONS = list(inspect.signature(read).parameters)[1:]


def insert(store: Store, source: Source, options: Mapping[str, Any], *, replace: bool) -> str:
    _check_options(options)
    if isinstance(source, Motion):
        take = Take([Prepared.of(relabelled(source, {**options, "warn": None}))])
    else:
        with naming(source) as path:
            file = File(path, split_name(path)[0], options)
        take = file.only_take()
    warn = options.get("warn") or partial(warnings.warn, stacklevel=4)
    for line in take.warnings:
        warn(line)
    report = commit(store, lambda changes: inserting.insert(changes, [take], replace))
    if report.failed:
        raise ConflictError(report.failed[0].reason)
    return report.added[0] if report.added else report.skipped[0].name


def update_many(store: Store, sheet: PathLike) -> Report:
    rows = sheets.read(sheet, report := Report())
    report += commit(store, lambda changes: sheets.join(changes, rows, catalog.names(changes.txn)))
    return report


def _check_options(options: Mapping[str, Any], *, but: Sequence[str] = ()) -> None:
    """Up front, or a mistyped option would fail every file in turn."""
    known = [option for option in _OPTIONS if option not in but]
    for option, value in options.items():
        if option not in known and value is not None:
            raise QueryError(f"there is no option {option!r} here; choose from {', '.join(known)}")
    clean_meta(options.get("meta"))


@dataclass
class Import:
    """One run of `insert_many`. Each batch is a commit, so an interrupted run keeps its work."""

    options: Mapping[str, Any] = field(default_factory=dict)
    """For `read`. Its label and meta go to motions in memory too."""
    replace: bool = False
    folder_labels: bool = False
    cycles: bool = False
    sheet: PathLike | None = None
    repetitions: bool = False
    pattern: str | None = None
    report: Report = field(default_factory=Report)
    _protected: set[str] = field(default_factory=set)
    """Names that this run may not replace: it has dealt with them, or has two sources for them."""

    def __post_init__(self) -> None:
        _check_options(self.options, but=["name", "warn"])
        if self.cycles and self.repetitions:
            raise QueryError("a trial is cut into cycles or into repetitions; choose one")
        self._kind: Cut | None = (
            "cycles" if self.cycles else "repetitions" if self.repetitions else None
        )
        self._turn = Lock()
        self._pattern = None if self.pattern is None else Pattern(self.pattern)
        self._rows = None if self.sheet is None else sheets.read(self.sheet, self.report)

    def run(
        self, store: Store, given: Any, executor: Executor | None, progress: Progress
    ) -> Report:
        sources = several(given)
        items: Iterable[Motion | File] = (x for source in sources for x in self._items(source))
        if self.replace:
            items = self._protecting_namesakes(list(items) if isinstance(sources, Sized) else items)
        else:
            items = (x for x in items if isinstance(x, Motion) or not self._is_stored(store, x))
        return self.write(
            store, list(items) if isinstance(sources, Sized) else items, executor, progress
        )

    def write(
        self, store: Store, items: Iterable[Item], executor: Executor | None, progress: Progress
    ) -> Report:
        """Prepare and write `items`, join the sheet, and rebuild the index if it has gone stale."""
        store.require_writable()
        total = len(items) if isinstance(items, Sized) else None

        def counted(results: Iterable[Contents]) -> Iterator[Contents]:
            for done, result in enumerate(results, 1):
                yield result
                progress(done, total)

        results = workers.prepare_all(items, self._turn, executor, self._kind, self._pattern)
        with closing(results):
            for batch in workers.batches(counted(results)):
                self._commit(store, [take for each in batch for take in self._takes(each)])
        if self._rows is not None:
            names = [*self.report.added, *(each.name for each in self.report.skipped)]
            self.report += commit(store, partial(sheets.join, sheet=self._rows, names=names))
        elif self.report.added:
            commit(store, lambda changes: changes.index.rebuild_if_stale(bulk=True))
        return self.report

    def report_if_hopeless(self, sources: Iterable[Source]) -> Report | None:
        """The report of a run in which nothing could go in; None at the first clip that could."""
        items = (item for source in sources for item in self._items(source))
        results = (workers.contents(item, self._kind, self._pattern) for item in items)
        return None if any(map(self._takes, results)) else self.report

    def _takes(self, contents: Contents) -> list[Take]:
        """Whatever gave no clip goes into the report."""
        self.report.failed += contents.failed
        self.report.ignored += contents.ignored
        return contents.takes

    def _commit(self, store: Store, takes: list[Take]) -> None:
        def insert(changes: Changes) -> Report:
            with self._turn:
                return inserting.insert(changes, takes, self.replace, self._protected)

        if takes:
            done = commit(store, insert)
            self.report += done
            self._protected.update(done.added, (each.name for each in done.skipped))

    def _items(self, source: Source) -> Sequence[Motion | File]:
        try:
            if isinstance(source, Motion):
                return [relabelled(source, self.options)]
            with naming(source) as path:
                is_folder = path.is_dir()
            return self._below(path) if is_folder else [self._file(path, split_name(path)[0])]
        except MotionDBError as error:
            self.report.failed.append(Problem(workers.title(source), str(error)))
            return []

    def _below(self, folder: Path) -> list[File]:
        files = []
        for path, name in walk(folder):
            if name is None:
                self.report.ignored.append(str(path))
            elif isinstance(name, OSError):
                reason = f"{path}: {name.strerror}; check the folder's permissions"
                self.report.failed.append(Problem(str(path), reason))
            else:
                files.append(self._file(path, name, in_folder=True))
        if not files:
            raise FormatError(f"{folder}: no file in this folder ends in {', '.join(SUFFIXES)}")
        return files

    def _file(self, path: Path, name: str, *, in_folder: bool = False) -> File:
        options = self.options
        if self.folder_labels:
            options = {**options, "label": Path(os.path.abspath(path)).parent.name}  # noqa: PTH100
        return File(path, name, options, in_folder)

    def _is_stored(self, store: Store, file: File) -> bool:
        """Whether the file is untouched since it was added. If so, it is reported as skipped."""
        try:
            with store.read() as txn:
                names = file.stored_as(txn, self._kind)
        except FormatError:
            return False  # reading it will give the reason
        self.report.skipped += [Problem(name, ALREADY_STORED) for name in names]
        return bool(names)

    def _protecting_namesakes(self, items: Iterable[Motion | File]) -> Iterator[Motion | File]:
        """Where two sources have one name, neither may replace the stored clip, in either order.

        Files wait until all are known. A generator's motions do not: they may not fit in memory.
        """
        waiting, origins = [], defaultdict[str, set[object]](set)
        for item in items:
            if isinstance(item, Motion) and not isinstance(items, Sized):
                yield item
            else:
                waiting.append(item)
                origins[item.name or ""].add(item.real_path if isinstance(item, File) else id(item))
        self._protected.update(name for name, found in origins.items() if len(found) > 1)
        yield from waiting
