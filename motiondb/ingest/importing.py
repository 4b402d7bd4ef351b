"""`insert` and `insert_many`: prepare clips on all cores, and write them in batches."""

import inspect
import os
import textwrap
import time
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motiondb import catalog
from motiondb.body.canonical import PARTS
from motiondb.errors import ConflictError, FormatError, MotionDBError, NotMotionError, QueryError
from motiondb.formats import SUFFIXES, read, split_name
from motiondb.formats.files import PathLike, naming
from motiondb.formats.sheet import read_sheet
from motiondb.formats.sources import Source
from motiondb.index.entry import encode
from motiondb.ingest import sheets
from motiondb.ingest.changes import commit
from motiondb.ingest.patterns import Pattern
from motiondb.ingest.sources import (
    Contents,
    File,
    Prepared,
    Problem,
    Stored,
    has_takes,
    prepare,
    several,
    walk,
)
from motiondb.ingest.workers import BATCH_BYTES, BATCH_CLIPS, submitted
from motiondb.motion import Motion
from motiondb.motion.metadata import clean_meta
from motiondb.progress import Progress
from motiondb.store import Store

if TYPE_CHECKING:
    from motiondb.segment import Cut

NO_FIT = "the pattern does not fit its path"

_SHORT = 600
"""Frames of a motion that costs more in Python than in kernels."""
_BATCH_SECONDS = 2.0
_CLUSTER_BYTES = 16 * BATCH_BYTES  # ahead with the caller's executor, which may have many workers
_OPTIONS = list(inspect.signature(read).parameters)[1:]


@dataclass(repr=False)
class Report:
    added: list[str] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    """Already in the store, under the name given here."""
    failed: list[Problem] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """Files that hold no motion, and takes that are one pose, as `path/take`."""
    updated: list[str] = field(default_factory=list)
    """Clips that got values from the sheet."""
    unmatched: list[str] = field(default_factory=list)
    """A line for each row of the sheet that fits no one clip, each clip without a row, and
    each added clip that the pattern does not fit."""
    lacking: dict[str, list[str]] = field(default_factory=dict)
    """The parts that each added clip lacks, for those that lack any."""
    warnings: list[Problem] = field(default_factory=list)
    """What is doubtful in the files of added clips, such as fewer frames than a header states."""
    removed: list[str] = field(default_factory=list)
    """Cycles and repetitions that the new cut of a replaced trial does not have."""

    def __repr__(self) -> str:
        counts = [f"{len(items)} {name}" for name, items in vars(self).items() if items]
        return f"<Report: {', '.join(counts) or 'nothing'}>"


Item = Motion | File | Stored


class _WorkersGoneError(MotionDBError):
    """The executor is broken or shut down."""


def insert(store: Store, source: Source, options: Mapping[str, Any], *, replace: bool) -> str:
    _check_options(options)
    if isinstance(source, Motion):
        clips = prepare(_relabelled(source, options))
    else:
        with naming(source) as path:
            file = File(path, split_name(path)[0], options)
        clips = [file.only_clip()]
    ((name, status, reason),), _ = commit(store, lambda c: c.insert(clips, replace=replace))
    if status == "failed":
        raise ConflictError(reason)
    return name


def update_many(store: Store, sheet: PathLike) -> Report:
    rows = read_sheet(sheet)
    updated, unmatched = commit(store, lambda c: sheets.join(c, rows, catalog.names(c.txn)))
    return Report(updated=updated, unmatched=unmatched)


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
        self._pattern = None if self.pattern is None else Pattern(self.pattern)
        self._rows = None if self.sheet is None else read_sheet(self.sheet)

    def run(
        self, store: Store, given: Any, executor: Executor | None, progress: Progress
    ) -> Report:
        sources = several(given)
        items: Iterable[Motion | File] = (x for source in sources for x in self._items(source))
        if self.replace:
            items = self._protecting_namesakes(list(items) if isinstance(sources, Sized) else items)
        else:
            items = (x for x in items if isinstance(x, Motion) or not self._is_stored(store, x))
        return self.take(
            store, list(items) if isinstance(sources, Sized) else items, executor, progress
        )

    def take(
        self, store: Store, items: Iterable[Item], executor: Executor | None, progress: Progress
    ) -> Report:
        """Prepare and write `items`, join the sheet, and rebuild the index if it has gone stale."""
        if store.readonly:
            store.writing()  # raises, before any work is done
        total, report = len(items) if isinstance(items, Sized) else None, self.report
        batch: list[Prepared] = []
        size, due = 0, time.monotonic() + _BATCH_SECONDS
        try:
            with closing(self._results(items, executor)) as results:
                for done, result in enumerate(results, 1):
                    batch += (clips := self._clips(result))
                    size += sum(len(clip.encoded) for clip in clips)
                    if size >= BATCH_BYTES or len(batch) >= BATCH_CLIPS or time.monotonic() > due:
                        self._write(store, batch)
                        batch, size, due = [], 0, time.monotonic() + _BATCH_SECONDS
                    progress(done, total)
        except _WorkersGoneError:
            self._write(store, batch)
            raise
        self._write(store, batch)
        if (rows := self._rows) is not None:
            names = [*report.added, *(each.name for each in report.skipped)]
            report.updated, unmatched = commit(store, lambda c: sheets.join(c, rows, names))
            report.unmatched += unmatched
        elif report.added:
            commit(store, lambda changes: changes.index.rebuild_if_stale(bulk=True))
        return report

    def report_if_hopeless(self, sources: Iterable[Source]) -> Report | None:
        """The report of a run in which nothing could go in; None at the first clip that could."""
        items = (item for source in sources for item in self._items(source))
        results = (_contents(item, self._kind, self._pattern) for item in items)
        return None if any(map(self._clips, results)) else self.report

    def _clips(self, contents: Contents) -> list[Prepared]:
        """Whatever gave no clip goes into the report."""
        self.report.failed += contents.failed
        self.report.ignored += contents.ignored
        return contents.clips

    def _items(self, source: Source) -> Sequence[Motion | File]:
        try:
            if isinstance(source, Motion):
                return [_relabelled(source, self.options)]
            with naming(source) as path:
                is_folder = path.is_dir()
            return self._below(path) if is_folder else [self._file(path, split_name(path)[0])]
        except MotionDBError as error:
            self.report.failed.append(Problem(_called(source), str(error)))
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
        self.report.skipped += [Problem(name, "already stored") for name in names]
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

    def _results(
        self, items: Iterable[Item], executor: Executor | None
    ) -> Generator[Contents, None, None]:
        """In order. If a task fails, as when its worker dies, each of its items is tried alone."""

        def submit(task: list[Item]) -> Future[list[Contents]]:
            # Threads would spend longer handing the interpreter to and fro than on short motions.
            # So those are prepared here, and only the networks run beside this thread.
            if not executor and all(isinstance(x, Motion) and len(x) <= _SHORT for x in task):
                with suppress(Exception):  # which a worker will meet again, and report
                    made = [_contents(x, self._kind, self._pattern) for x in task]
                    return threads.submit(_add_codes, made)
            try:
                return (executor or threads).submit(_prepare, task, self._kind, self._pattern)
            except Exception as error:
                raise _WorkersGoneError(
                    f"the executor takes no more work ({_cause(error)}); "
                    "run the import again with a new one, and it goes on where it stopped"
                ) from error

        def outcome(
            task: list[Item], future: Future[list[Contents]], *, retry: bool
        ) -> Iterable[Contents]:
            try:
                return future.result()
            except Exception as error:
                if retry:
                    return (
                        x for item in task for x in outcome([item], submit([item]), retry=False)
                    )
                name = _called(task[0])
                reason = f"{name}: its worker failed ({_cause(error)}); try it by itself"
                return [Contents(failed=[Problem(name, reason)])]

        ahead = _CLUSTER_BYTES if executor else BATCH_BYTES
        with (
            ThreadPoolExecutor(os.cpu_count()) as threads,
            closing(submitted(submit, items, _size, ahead)) as tasks,
        ):
            for task, future in tasks:
                yield from outcome(task, future, retry=True)

    def _write(self, store: Store, batch: list[Prepared]) -> None:
        if not batch:
            return
        outcomes, removed = commit(
            store, lambda c: c.insert(batch, replace=self.replace, protected=self._protected)
        )
        self.report.removed += removed
        for clip, (name, status, reason) in zip(batch, outcomes, strict=True):
            if status != "failed":
                self._protected.add(name)
            if status != "added":
                told = getattr(self.report, status)
                if status == "skipped" or told[-1:] != [(name, reason)]:  # a trial fails once
                    told.append(Problem(name, reason))
                continue
            self.report.added.append(name)
            self.report.warnings += [Problem(name, line) for line in clip.warnings]
            self.report.unmatched += [f"{name}: {NO_FIT}"] * clip.unmatched
            if lacking := [part for part in PARTS if part not in clip.record.clip.parts]:
                self.report.lacking[name] = lacking


def _relabelled(motion: Motion, options: Mapping[str, Any]) -> Motion:
    """`motion` with the name, label and metadata among `options`."""
    given = {key: value for key, value in options.items() if value is not None}
    if unusable := given.keys() - {"name", "label", "meta"}:
        raise QueryError(f"{min(unusable)} is for files; give it to Motion(...) or read(...)")
    if "meta" in given:
        given["meta"] = {**motion.meta, **given["meta"]}
    return motion.replace(**given) if given else motion


def _prepare(items: list[Item], kind: "Cut | None", pattern: Pattern | None) -> list[Contents]:
    return _add_codes([_contents(item, kind, pattern) for item in items])


def _add_codes(made: list[Contents]) -> list[Contents]:
    encode([clip.entry for contents in made for clip in contents.clips])
    return made


def _contents(item: Item, kind: "Cut | None", pattern: Pattern | None) -> Contents:
    try:
        if isinstance(item, File):
            return item.contents(kind, pattern)
        clips = [item.prepare()] if isinstance(item, Stored) else prepare(item, kind)
        if pattern:
            for clip in clips:
                clip.describe(pattern.of_name(item.name or ""))
        return Contents(clips)
    except MotionDBError as error:
        # A character's FBX or glTF file often has no animation, so that is no error anywhere.
        still = isinstance(error, NotMotionError)
        if still and isinstance(item, File) and (item.in_folder or has_takes(item.path)):
            return Contents(ignored=[str(item.path)])
        return Contents(failed=[Problem(_called(item), str(error))])


def _size(item: Item) -> int:
    return item.positions.nbytes if isinstance(item, Motion) else item.size


def _called(item: Item | PathLike) -> str:
    if isinstance(item, Motion | Stored):
        return item.name or repr(item)
    return str(item.path if isinstance(item, File) else item)[:500]


def _cause(error: Exception) -> str:
    return textwrap.shorten(f"{type(error).__name__}: {error}", 120)
