"""Preparing clips on threads or on a caller's executor, in order and in bounded memory."""

import os
import signal
import textwrap
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from typing import TypeVar

from motiondb import catalog
from motiondb.errors import MotionDBError
from motiondb.index.entry import encode
from motiondb.ingest.files import File
from motiondb.ingest.patterns import Pattern
from motiondb.ingest.report import Problem
from motiondb.ingest.sources import Contents, Prepared, Stored, Take
from motiondb.motion import Motion
from motiondb.segment import Cut
from motiondb.store import Reader

T = TypeVar("T")
Item = Motion | File | Stored

_BATCH_BYTES, _BATCH_ITEMS, _BATCH_SECONDS = 24 << 20, 2000, 2.0
"""How much is indexed at once. About as many bytes again are with the workers meanwhile."""
_TASK_BYTES, _TASK_ITEMS, _TASKS_AHEAD = 1 << 20, 64, 256
_CLUSTER_BYTES = 16 * _BATCH_BYTES  # ahead with the caller's executor, which may have many workers
_SHORT = 600  # frames of a motion that costs more in Python than in kernels


class _WorkersGoneError(MotionDBError):
    """The executor is broken or shut down."""


def contents(item: Item, kind: Cut | None, pattern: Pattern | None) -> Contents:
    """The item's clips, cut into pieces of this `kind` if there is one, or why it has none."""
    try:
        if isinstance(item, File):
            return item.contents(kind, pattern)
        if isinstance(item, Stored):
            return Contents([Take([item.prepare()])])
        return Contents([Take.of(item, kind, pattern.of_name(item.name or "") if pattern else {})])
    except MotionDBError as error:
        return Contents(failed=[Problem(title(item), str(error))])


def prepare_all(
    items: Iterable[Item],
    turn: AbstractContextManager[object],
    executor: Executor | None = None,
    kind: Cut | None = None,
    pattern: Pattern | None = None,
) -> Generator[Contents, None, None]:
    """`contents` of each. If a task fails, as when its worker dies, each item is tried alone.

    Threads that prepare short motions together, or beside one that writes them, spend longer
    handing the interpreter to and fro than working. So they take turns, by the lock `turn`, which
    the caller holds while it writes. The networks and the commit need none, and overlap the rest.
    """

    def submit(task: list[Item]) -> Future[list[Contents]]:
        short = not executor and all(map(_is_short, task))
        try:
            return (executor or threads).submit(
                _work, task, kind, pattern, turn if short else nullcontext()
            )
        except Exception as error:
            raise _WorkersGoneError(
                f"the executor takes no more work ({_cause(error)}); "
                "run the import again with a new one, and it goes on where it stopped"
            ) from error

    def results(
        task: list[Item], future: Future[list[Contents]], retry: bool
    ) -> Iterable[Contents]:
        try:
            return future.result()
        except Exception as error:
            if retry:
                return (x for item in task for x in results([item], submit([item]), False))
            reason = f"{title(task[0])}: its worker failed ({_cause(error)}); try it by itself"
            return [Contents(failed=[Problem(title(task[0]), reason)])]

    pending: deque[tuple[list[Item], Future[list[Contents]], int]] = deque()
    room, cores = _CLUSTER_BYTES if executor else _BATCH_BYTES, os.cpu_count() or 1
    with ThreadPoolExecutor(cores) as threads:
        try:
            for task, size in _batched(items, _size, _TASK_BYTES, _TASK_ITEMS):
                pending.append((task, submit(task), size))
                room -= size
                while len(pending) > cores and (
                    room < 0 or len(pending) > _TASKS_AHEAD or pending[0][1].done()
                ):
                    room += pending[0][2]
                    yield from results(*pending.popleft()[:2], True)
            while pending:
                yield from results(*pending.popleft()[:2], True)
        finally:
            for _, future, _ in pending:
                future.cancel()


def batches(results: Iterable[Contents]) -> Iterator[list[Contents]]:
    """As many at a time as are best indexed together."""
    return (batch for batch, _ in _batched(results, Contents.size, _BATCH_BYTES, _BATCH_ITEMS))


def prepare_stored(txn: Reader, rows: list[int]) -> Iterator[dict[int, Prepared]]:
    """Work out stored clips' features, and yield them in batches, by row."""
    stored = (Stored(catalog.record(txn, row), catalog.encoded(txn, row)) for row in rows)
    remaining, turn = iter(rows), threading.Lock()
    with closing(prepare_all(stored, turn)) as results:
        for batch in batches(results):
            if failed := [problem for each in batch for problem in each.failed]:
                raise MotionDBError(failed[0].reason)  # for want of memory
            with turn:
                yield {next(remaining): each.clips[0] for each in batch}


def title(source: object) -> str:
    """What a report calls a source that gave no clip."""
    if isinstance(source, Motion):
        return source.name or repr(source)
    if isinstance(source, Stored):
        return source.record.clip.name
    return str(source.path if isinstance(source, File) else source)[:500]


def processes(count: int) -> Executor:
    """Workers that leave Ctrl-C to this process, and end when it does, even if it is killed."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    return ProcessPoolExecutor(count, get_context("spawn"), _follow_parent)


def _follow_parent() -> None:
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


def _work(
    task: list[Item],
    kind: Cut | None,
    pattern: Pattern | None,
    turn: AbstractContextManager[object],
) -> list[Contents]:
    with turn:
        made = [contents(item, kind, pattern) for item in task]
    encode([clip.entry for each in made for clip in each.clips])
    return made


def _is_short(item: Item) -> bool:
    if isinstance(item, File):
        return False
    return (len(item) if isinstance(item, Motion) else item.record.clip.frames) <= _SHORT


def _size(item: Item) -> int:
    if isinstance(item, File):
        with suppress(OSError):  # reading it will give the reason
            return item.path.stat().st_size
        return 0
    return item.positions.nbytes if isinstance(item, Motion) else len(item.encoded)


def _cause(error: Exception) -> str:
    return textwrap.shorten(f"{type(error).__name__}: {error}", 120)


def _batched(
    items: Iterable[T], size_of: Callable[[T], int], most_bytes: int, most_items: int
) -> Iterator[tuple[list[T], int]]:
    """Each batch with its size. One is closed early if it takes long to fill, or cannot be."""
    batch, size, due = [], 0, time.monotonic() + _BATCH_SECONDS
    try:
        for item in items:
            batch.append(item)
            size += size_of(item)
            if size >= most_bytes or len(batch) >= most_items or time.monotonic() > due:
                yield batch, size
                batch, size, due = [], 0, time.monotonic() + _BATCH_SECONDS
    except _WorkersGoneError:
        yield batch, size
        raise
    if batch:
        yield batch, size
