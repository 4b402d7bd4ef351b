"""Many queries on all cores."""

import math
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from motiondb.body.selection import Selection
from motiondb.index.snapshot import Snapshot, Snapshots
from motiondb.motion import Motion
from motiondb.query.request import Request
from motiondb.query.results import Hits, Trace
from motiondb.search import plans
from motiondb.search.pipeline import Search
from motiondb.search.probe import Probe
from motiondb.search.rescore import RESCORED
from motiondb.search.shortlist import Shortlists

_AT_ONCE = 64
_MOST_ROWS = 16 << 20
"""That one thread may scan at a time. At worst they take 12 bytes each."""


def search_all(snapshots: Snapshots, queries: Sequence[Motion], request: Request) -> list[Hits]:
    turn = threading.Lock()

    def answer(some: Sequence[Motion]) -> list[Hits]:
        with snapshots.latest() as snapshot:
            return _together(snapshot, some, request, turn)

    threads = os.cpu_count() or 1
    with snapshots.latest() as snapshot:
        most = min(_AT_ONCE, _MOST_ROWS // (snapshot.state.rows + 1) + 1)
    rounds = max(2, math.ceil(len(queries) / (most * threads)))
    size = max(1, math.ceil(len(queries) / (rounds * threads)))
    batches = (queries[start : start + size] for start in range(0, len(queries), size))
    with ThreadPoolExecutor(threads) as pool:
        return [hits for answers in pool.map(answer, batches) for hits in answers]


def _together(
    snapshot: Snapshot, queries: Sequence[Motion], request: Request, turn: threading.Lock
) -> list[Hits]:
    """Take the queries through each step together, so that the heavy ones are one call each.

    Threads take turns at the steps in Python, or they would spend their time handing the
    interpreter back and forth at every short native call.
    """
    with turn:
        runs = [Search(snapshot, query, request) for query in queries]
        groups = _groups(runs, request)
    for group in groups:
        group.measure(Trace())
    # Other requests have long native calls still to come.
    light = (request.plan, request.rank, request.mirror) == ("auto", "dtw", False)
    with turn if light and request.k <= RESCORED else nullcontext():
        return [run.finish() for run in runs]


def _groups(runs: list[Search], request: Request) -> list[Shortlists]:
    alike: dict[tuple[Selection, int], list[Probe]] = defaultdict(list)
    for run in runs:
        for probe in run.probes:
            if plans.scans(request.plan, probe, run.scope.candidates):
                alike[probe.selection, run.scope.candidates].append(probe)
    return [Shortlists(probes, candidates) for (_, candidates), probes in alike.items()]
