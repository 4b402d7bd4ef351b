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
    threaded: bool = True,
) -> list[R]:
    """The results of `work` on chunks of `items`, in order.

    With no executor they run on all cores or, if not `threaded`, in this thread.
    """
    if executor is not None and not hasattr(executor, "submit"):
        raise QueryError(f"executor is {executor!r:.60}; give a concurrent.futures.Executor")
    cores = os.cpu_count() or 1
    size = min(len(items) // (4 * cores) + 1, _LARGEST)
    chunks = [items[at : at + size] for at in range(0, len(items), size)]
    if not (executor or threaded):
        return list(chain.from_iterable(map(work, chunks)))
    with nullcontext(executor) if executor else ThreadPoolExecutor(cores) as pool:
        tasks = [pool.submit(work, chunk) for chunk in chunks]
        try:
            return list(chain.from_iterable(task.result() for task in tasks))
        finally:
            for task in tasks:
                task.cancel()
