"""`insert_many`: read and describe on all cores, write in batches, hold little in memory."""

import os
import textwrap
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from motiondb import catalog
from motiondb.errors import FormatError, MotionDBError, NotMotionError, QueryError
from motiondb.formats import SUFFIXES
from motiondb.formats.files import PathLike, naming
from motiondb.ingest.changes import Changes, Outcome
from motiondb.ingest.prepared import Prepared
from motiondb.ingest.report import Problem, Report
from motiondb.ingest.sources import Copy, File, walk
from motiondb.motion import Motion
from motiondb.progress import Progress
from motiondb.store import Store, Writer

Source = Motion | PathLike

_TASK_BYTES, _TASK_ITEMS = 1 << 20, 64
_AHEAD_BYTES, _AHEAD_TASKS = 24 << 20, 256
_AHEAD_ELSEWHERE = 16  # times as much for the caller's executor, which may be a whole cluster
_BATCH_BYTES, _BATCH_CLIPS, _BATCH_SECONDS = 24 << 20, 2000, 2.0

_Item = Motion | File | Copy
_Result = list[Prepared] | Problem | Path
"""An item's clips; or why it has none; or the path of a file that turned out to be no motion."""


class _WorkersGoneError(MotionDBError):
    """The executor is broken or shut down."""


@dataclass
class Import:
    """One run of `insert_many`. Each batch is a commit, so an interrupted run keeps its work."""

    store: Store
    options: Mapping[str, Any]
    """For `read`. Its label and meta go to motions in memory too."""
    replace: bool
    folder_labels: bool
    cycles: bool
    report: Report = field(default_factory=Report)
    _added: set[str] = field(default_factory=set)

    def run(self, sources: Iterable[Source], executor: Executor | None, progress: Progress) -> None:
        items = chain.from_iterable(map(self._items, sources))
        self.take(list(items) if isinstance(sources, Sized) else items, executor, progress)

    def take(self, items: Iterable[_Item], executor: Executor | None, progress: Progress) -> None:
        if self.store.readonly:
            self.store.writing()  # raises, before any work is done
        total = len(items) if isinstance(items, Sized) else None
        most = _AHEAD_BYTES * (_AHEAD_ELSEWHERE if executor else 1)
        with (
            ThreadPoolExecutor(os.cpu_count()) as threads,
            closing(self._results(items, executor or threads, most)) as results,
        ):
            self._gather(results, lambda done: progress(done, total))

    def _gather(self, results: Iterable[_Result], advance: Callable[[int], object]) -> None:
        batch: list[Prepared] = []
        size, due = 0, time.monotonic() + _BATCH_SECONDS
        try:
            for done, result in enumerate(results, 1):
                if isinstance(result, Problem):
                    self.report.failed.append(result)
                elif isinstance(result, Path):
                    self.report.ignored.append(str(result))
                else:
                    batch += result
                    size += sum(len(clip.encoded) for clip in result)
                if size >= _BATCH_BYTES or len(batch) >= _BATCH_CLIPS or time.monotonic() > due:
                    self._write(batch)
                    batch, size, due = [], 0, time.monotonic() + _BATCH_SECONDS
                advance(done)
        except _WorkersGoneError:
            self._write(batch)
            raise
        self._write(batch)

    def _items(self, source: Source) -> Iterator[Motion | File]:
        """What `source` stands for, but for files known to be stored."""
        try:
            if isinstance(source, Motion):
                yield relabelled(source, self.options)
                return
            with naming(source) as path:
                is_folder = path.is_dir()
            files = self._below(path) if is_folder else [self._file(path, path.stem)]
        except MotionDBError as error:
            self.report.failed.append(Problem(_called(source), str(error)))
            return
        yield from (file for file in files if self.replace or not self._stored(file))

    def _below(self, folder: Path) -> list[File]:
        files = []
        for path, name in walk(folder):
            if name is None:
                self.report.ignored.append(str(path))
            elif isinstance(name, OSError):
                reason = f"{path}: {name.strerror}; check the folder's permissions"
                self.report.failed.append(Problem(str(path), reason))
            else:
                files.append(self._file(path, name, found=True))
        if not files:
            raise FormatError(f"{folder}: no file in this folder ends in {', '.join(SUFFIXES)}")
        return files

    def _file(self, path: Path, name: str, *, found: bool = False) -> File:
        options = self.options
        if self.folder_labels:
            options = {**options, "label": Path(os.path.abspath(path)).parent.name}  # noqa: PTH100
        return File(path, name, options, found)

    def _stored(self, file: File) -> bool:
        try:
            stamp = file.stamp()
        except FormatError:
            return False  # reading it will give the reason
        with self.store.read() as txn:
            if self.cycles or (row := catalog.row_from(txn, stamp)) is None:
                return False
            self.report.skipped.append(
                Problem(catalog.record(txn, row).clip.name, "already stored")
            )
        return True

    def _results(
        self, items: Iterable[_Item], executor: Executor, most: int
    ) -> Generator[_Result, None, None]:
        """In order, with about `most` bytes under way."""
        pending: deque[tuple[Future[list[_Result]], list[_Item], int]] = deque()
        ahead, workers = 0, os.cpu_count() or 1
        try:
            for task, size in _tasks(items):
                pending.append((self._submit(executor, task), task, size))
                ahead += size
                while len(pending) > workers and (
                    ahead > most or len(pending) > _AHEAD_TASKS or pending[0][0].done()
                ):
                    future, task, size = pending.popleft()
                    ahead -= size
                    yield from self._outcome(executor, future, task)
            while pending:
                yield from self._outcome(executor, *pending.popleft()[:2])
        finally:
            for future, *_ in pending:
                future.cancel()

    def _submit(self, executor: Executor, task: list[_Item]) -> "Future[list[_Result]]":
        try:
            return executor.submit(_prepare, task, self.cycles)
        except Exception as error:
            raise _WorkersGoneError(
                f"the executor takes no more work ({_cause(error)}); "
                "run the import again with a new one, and it goes on where it stopped"
            ) from error

    def _outcome(
        self, executor: Executor, future: "Future[list[_Result]]", task: list[_Item]
    ) -> Iterator[_Result]:
        """If a task fails, as when its worker dies, each item is tried alone to find the cause."""
        try:
            results = future.result()
        except Exception:
            for item in task:
                alone = self._submit(executor, [item])
                try:
                    (result,) = alone.result()
                except Exception as error:
                    name = _called(item)
                    reason = f"its worker failed ({_cause(error)}); try it by itself"
                    result = Problem(name, f"{name}: {reason}")
                yield result
        else:
            yield from results

    def _write(self, batch: list[Prepared]) -> None:
        def insert(txn: Writer) -> list[Outcome]:
            with Changes(txn) as changes:
                return changes.insert(batch, replace=self.replace, protected=self._added)

        for name, status, reason in self.store.write(insert) if batch else ():
            if status == "added":
                self.report.added.append(name)
                self._added.add(name)
            else:
                getattr(self.report, status).append(Problem(name, reason))


def relabelled(motion: Motion, options: Mapping[str, Any]) -> Motion:
    """`motion` with the name, label and metadata among `options`."""
    given = {key: value for key, value in options.items() if value is not None}
    if unusable := given.keys() - {"name", "label", "meta"}:
        raise QueryError(f"{min(unusable)} is for files; give it to Motion(...) or read(...)")
    if "meta" in given:
        given["meta"] = {**motion.meta, **given["meta"]}
    return motion.replace(**given) if given else motion


def _tasks(items: Iterable[_Item]) -> Iterator[tuple[list[_Item], int]]:
    """Small items go together, as a task has its cost."""
    task: list[_Item] = []
    size = 0
    for item in items:
        task.append(item)
        size += item.positions.nbytes if isinstance(item, Motion) else item.size
        if size >= _TASK_BYTES or len(task) >= _TASK_ITEMS:
            yield task, size
            task, size = [], 0
    if task:
        yield task, size


def _prepare(items: list[_Item], cycles: bool) -> list[_Result]:
    results: list[_Result] = []
    for item in items:
        try:
            if isinstance(item, Motion):
                results.append(Prepared.all_of(item, cycles=cycles))
            elif isinstance(item, Copy):
                results.append([item.prepare()])
            else:
                results.append(item.prepare(cycles=cycles))
        except MotionDBError as error:
            name = _called(item)
            if isinstance(item, File) and item.found and isinstance(error, NotMotionError):
                results.append(item.path)
            else:
                results.append(
                    Problem(name, f"{name}: {error}" if isinstance(item, Copy) else str(error))
                )
    return results


def _called(item: _Item | PathLike) -> str:
    if isinstance(item, Motion):
        return item.name or repr(item)
    if isinstance(item, Copy):
        return item.record.clip.name
    return str(item.path if isinstance(item, File) else item)[:500]


def _cause(error: Exception) -> str:
    return textwrap.shorten(f"{type(error).__name__}: {error}", 120)
