"""The shortlist: clips are measured in the order of their sketches, until no more come near."""

from functools import lru_cache

import numpy as np

from motiondb.body.canonical import LEVELS
from motiondb.body.selection import Selection
from motiondb.features.sketch import views_of
from motiondb.numeric.jit import kernel
from motiondb.query.results import Trace
from motiondb.search.probe import Probe

_BEST = 10
_PATIENCE = 3
"""The shortlist is this many times as long as the place of the last of its _BEST clips."""
_CROWDED = 100_000
"""Among more clips than this, near misses crowd a shortlist, so its limit grows slowly."""


@lru_cache(maxsize=64)
def limits(selection: Selection, candidates: int) -> tuple[int, int]:
    """A shortlist's least and greatest length. The fewer the joints, the cheaper it is."""
    least, most = 256, 1536 if len(selection.parts) <= 2 else 768
    if len(selection.joints) < LEVELS * len(selection.parts):
        least, most = 2048, 8192  # The sketches also hold joints that were not asked for.
    elif len(views_of(selection)) > 1:
        least = 384  # Each part's sketch is blind to how much the others move.
    return least, int(most * max(candidates / _CROWDED, 1) ** 0.3)


def of(probe: Probe, candidates: int, trace: Trace) -> np.ndarray:
    """The shortlist's rows, measured now unless a batch has done that."""
    if probe.measured is None:
        Shortlists([probe], candidates).measure(trace)
    assert probe.measured is not None
    return probe.measured[0]


class Shortlists:
    """Those of probes that share a scope, and that have walked the trees."""

    def __init__(self, probes: list[Probe], candidates: int) -> None:
        self._probes = probes
        self._limits = limits(probes[0].selection, candidates)
        self._queries = np.concatenate([probe.descriptor for probe in probes])
        self._survivors = np.array([probe.survivors.words for probe in probes])

    def measure(self, trace: Trace) -> None:
        """Set each probe's `measured`, in a few native calls that serve them all."""
        probes, queries, (least, most) = self._probes, self._queries, self._limits
        nearest = probes[0].scan(queries, probes[0].allowed, self._survivors, most)
        trace.note("sketch scan", nearest.shape[1])

        distances, rows = np.empty(nearest.shape, np.float32), np.empty(nearest.size, np.int64)
        done, ends = np.zeros(len(probes), np.int64), np.zeros(len(probes) + 1, np.int64)
        found = np.empty(0, np.float32)
        while count := _advance(nearest, least, found, distances, done, rows, ends):
            found = probes[0].measure(queries, rows[:count], ends)
        for n, stop in enumerate(done.tolist()):
            probes[n].measured = nearest[n, :stop], distances[n, :stop]


@kernel
def _advance(
    nearest: np.ndarray,
    least: int,
    found: np.ndarray,
    distances: np.ndarray,
    done: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Enter the distances `found` for the last `rows`, and list the next. Returns their number.

    Query n has `rows[ends[n] : ends[n + 1]]`, and has measured `done[n]` of its `nearest`.
    """
    best = np.empty(_BEST, np.int64)
    start = count = 0
    for n in range(len(nearest)):
        own, stop = distances[n], done[n] + ends[n + 1] - start
        for i in range(done[n], stop):
            own[i] = found[start + i - done[n]]
        goal = stop if stop else least
        if done[n] < stop < len(own):
            last = _last_of_best(own[:stop], best)
            if _PATIENCE * last > stop:  # A step must be worth its cost, and fills whole vectors.
                goal = (max(_PATIENCE * last, stop + stop // 4) + 15) // 16 * 16
        for i in range(stop, goal if goal < len(own) else len(own)):
            rows[count] = nearest[n, i]
            count += 1
        start, done[n], ends[n + 1] = ends[n + 1], stop, count
    return count


@kernel
def _last_of_best(distances: np.ndarray, best: np.ndarray) -> int:
    """The place of the last of the len(best) smallest distances."""
    last = worst = 0
    for i in range(len(distances)):
        if i < len(best) or distances[i] < distances[best[worst]]:
            best[i if i < len(best) else worst] = last = i
            worst = 0
            for j in range(i + 1 if i < len(best) else len(best)):
                worst = j if distances[best[j]] > distances[best[worst]] else worst
    return last
