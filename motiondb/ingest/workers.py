"""Spreading work over threads or processes, in order and in bounded memory."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

BATCH_BYTES, BATCH_CLIPS = 24 << 20, 2000
"""How much is indexed at once. About as many bytes again are with the workers meanwhile."""
_TASK_BYTES, _TASK_ITEMS, _TASKS_AHEAD = 1 << 20, 64, 256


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


def batched(
    items: Iterable[T], size_of: Callable[[T], int], most_bytes: int, most_items: int
) -> Iterator[list[T]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= most_bytes or len(batch) >= most_items:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def submitted(
    submit: Callable[[list[T]], Future[R]],
    items: Iterable[T],
    size_of: Callable[[T], int],
    bytes_ahead: int = BATCH_BYTES,
) -> Generator[tuple[list[T], Future[R]], None, None]:
    """Group `items` into tasks, and yield each with its future. Closing cancels those pending."""
    pending: deque[tuple[list[T], Future[R], int]] = deque()
    ahead, workers = 0, os.cpu_count() or 1
    try:
        for task in batched(items, size_of, _TASK_BYTES, _TASK_ITEMS):
            ahead += (size := sum(map(size_of, task)))
            pending.append((task, submit(task), size))
            while len(pending) > workers and (
                ahead > bytes_ahead or len(pending) > _TASKS_AHEAD or pending[0][1].done()
            ):
                ahead -= pending[0][2]
                yield pending.popleft()[:2]
        while pending:
            yield pending.popleft()[:2]
    finally:
        for _, future, _ in pending:
            future.cancel()
