"""Work on many items, spread over threads or over a caller's executor."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import chain
from typing import TypeVar

from motiondb.errors import QueryError

T = TypeVar("T")
R = TypeVar("R")

_LARGEST = 256


def map_chunks(
    work: Callable[[Sequence[T]], list[R]],
    items: Sequence[T],
    executor: Executor | None = None,
    *,
    threads: int | None = None,
) -> list[R]:
    """The results of `work` on chunks of `items`, in order; by default on all cores."""
    if executor is not None and not hasattr(executor, "submit"):
        raise QueryError(f"executor is {executor!r:.60}; give a concurrent.futures.Executor")
    cores = os.cpu_count() or 1
    size = min(len(items) // (4 * cores) + 1, _LARGEST)
    with nullcontext(executor) if executor else ThreadPoolExecutor(threads or cores) as pool:
        tasks = [pool.submit(work, items[at : at + size]) for at in range(0, len(items), size)]
        try:
            return list(chain.from_iterable(task.result() for task in tasks))
        finally:
            for task in tasks:
                task.cancel()
