"""Many queries on all cores."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from motiondb.index.snapshot import Snapshots
from motiondb.motion import Motion
from motiondb.query.request import Request
from motiondb.query.results import Hits
from motiondb.query.search import Search

_AT_ONCE = 16


def search_all(snapshots: Snapshots, queries: Sequence[Motion], request: Request) -> list[Hits]:
    """Each thread takes a few queries through each step together.

    The steps in Python then run from a warm cache. Threads take turns at those, or they would
    spend their time handing the interpreter back and forth at every short native call.
    """
    turn = threading.Lock()

    def answer(some: Sequence[Motion]) -> list[Hits]:
        with snapshots.latest() as snapshot:
            with turn:
                runs = [Search(snapshot, query, request) for query in some]
            for run in runs:
                run.measure()
            with turn:
                return [run.finish() for run in runs]

    threads = os.cpu_count() or 1
    size = min(_AT_ONCE, len(queries) // (4 * threads) + 1)
    batches = (queries[start : start + size] for start in range(0, len(queries), size))
    with ThreadPoolExecutor(threads) as pool:
        return [hits for answers in pool.map(answer, batches) for hits in answers]
