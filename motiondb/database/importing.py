"""`insert_many`: read and describe on all cores, write in batches, hold little in memory."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from motiondb import catalog
from motiondb.database.changes import Changes, Outcome
from motiondb.database.prepared import Prepared
from motiondb.database.report import Problem, Report
from motiondb.database.sources import File, walk
from motiondb.errors import FormatError, MotionDBError, NotMotionError
from motiondb.formats import SUFFIXES
from motiondb.formats.files import PathLike, naming
from motiondb.motion import Motion
from motiondb.store import Store, Writer

Source = Motion | PathLike
Progress = Callable[[int, int | None], object]
"""Called with how many are done, and how many there are, if that is known."""

_TASK_BYTES, _TASK_ITEMS = 1 << 20, 64
_AHEAD_BYTES, _AHEAD_TASKS = 24 << 20, 256
_BATCH_BYTES, _BATCH_CLIPS, _BATCH_SECONDS = 24 << 20, 2000, 2.0

_Result = list[Prepared] | Problem | Path
"""An item's clips; or why it has none; or the path of a file that turned out to be no motion."""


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

    def run(self, sources: Iterable[Source], executor: Executor, progress: Progress | None) -> None:
        items: Iterable[Motion | File] = chain.from_iterable(map(self._items, sources))
        total = None
        if isinstance(sources, Sized):
            total = len(items := list(items))
        batch: list[Prepared] = []
        size, due = 0, time.monotonic() + _BATCH_SECONDS
        for done, result in enumerate(self._results(items, executor), 1):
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
            if progress:
                progress(done, total)
        self._write(batch)

    def _items(self, source: Source) -> Iterator[Motion | File]:
        """What `source` stands for, but for files known to be stored."""
        if isinstance(source, Motion):
            yield relabelled(source, self.options)
            return
        try:
            with naming(source) as path:
                is_folder = path.is_dir()
            files = self._below(path) if is_folder else [self._file(path, path.stem)]
        except MotionDBError as error:
            self.report.failed.append(Problem(str(source)[:500], str(error)))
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

    def _results(self, items: Iterable[Motion | File], executor: Executor) -> Iterator[_Result]:
        """In order, with a bounded amount of work under way."""
        pending: deque[tuple[Future[list[_Result]], int]] = deque()
        ahead, workers = 0, os.cpu_count() or 1
        try:
            for task, size in _tasks(items):
                pending.append((executor.submit(_prepare, task, self.cycles), size))
                ahead += size
                while len(pending) > workers and (
                    ahead > _AHEAD_BYTES or len(pending) > _AHEAD_TASKS or pending[0][0].done()
                ):
                    future, size = pending.popleft()
                    ahead -= size
                    yield from future.result()
            while pending:
                yield from pending.popleft()[0].result()
        finally:
            for future, _ in pending:
                future.cancel()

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
    given = {key: options[key] for key in ("name", "label", "meta") if options.get(key) is not None}
    if "meta" in given:
        given["meta"] = {**motion.meta, **given["meta"]}
    return motion.replace(**given) if given else motion


def _tasks(items: Iterable[Motion | File]) -> Iterator[tuple[list[Motion | File], int]]:
    """Small items go together, as a task has its cost."""
    task: list[Motion | File] = []
    size = 0
    for item in items:
        task.append(item)
        size += item.positions.nbytes if isinstance(item, Motion) else item.size
        if size >= _TASK_BYTES or len(task) >= _TASK_ITEMS:
            yield task, size
            task, size = [], 0
    if task:
        yield task, size


def _prepare(items: list[Motion | File], cycles: bool) -> list[_Result]:
    results: list[_Result] = []
    for item in items:
        try:
            if isinstance(item, Motion):
                results.append(Prepared.all_of(item, cycles=cycles))
            else:
                results.append(item.prepare(cycles=cycles))
        except MotionDBError as error:
            if isinstance(item, Motion):
                results.append(Problem(item.name or repr(item), str(error)))
            elif item.found and isinstance(error, NotMotionError):
                results.append(item.path)
            else:
                results.append(Problem(str(item.path), str(error)))
    return results
