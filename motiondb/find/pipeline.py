"""One query, from a motion to the ranges inside stored takes that move like it."""

import math

import numpy as np

from motiondb import catalog
from motiondb.features.track import RATE
from motiondb.find.excerpts import Excerpts, Way
from motiondb.find.ranges import Range, best_ranges, in_samples
from motiondb.find.sweep import Sweep
from motiondb.index.entry import PRESENT
from motiondb.index.snapshot import Snapshot
from motiondb.index.tracks import EXTENTS, as_extents
from motiondb.motion import Motion
from motiondb.query.request import Request
from motiondb.query.results import Hit, Hits
from motiondb.query.scope import Scope, Side
from motiondb.search.probe import Probe

_CANDIDATES, _MOST_SAMPLES = 48, 6000
"""The fewest windows in the first pool, and the samples in all past which it grows no further."""
_SETTLED = 4
"""A pool settles one rank for this many of its windows. The next pool is four times as large."""


def find(snapshot: Snapshot, query: Motion, request: Request) -> Hits:
    sides, candidates, hits = Scope.of(snapshot, query, request)
    if not candidates or not request.k:
        return hits

    extents = as_extents(snapshot.column(EXTENTS))
    own = _own_range(snapshot, extents, query, sides[0].allowed)
    seekers = [Seeker(snapshot, extents, side) for side in sides]
    settled: list[Range] = []
    count, more = _first_pool(snapshot, extents, len(seekers[0].way.outline)), True
    while more and len(settled) < request.k:
        excerpts, more = _pool(snapshot, extents, seekers, own, count)
        wanted = (min(count // _SETTLED, request.k) if more else request.k) - len(settled)
        parts = snapshot.column(PRESENT)[excerpts.rows, 0]
        settled += best_ranges(excerpts, parts, own=own, settled=settled, count=wanted)
        count *= 4

    score = 1.0
    for each in settled:
        # A wider pool may turn up a range that the first missed. It cannot pass those settled.
        score = min(score, each.score)
        clip, first = catalog.record(snapshot.txn, each.row).clip, int(extents["start"][each.row])
        frames = first + each.start, first + each.stop
        hits.append(
            Hit(clip.name, score, each.distance, clip.label, clip.meta, *frames, each.mirrored)
        )
    return hits


class Seeker:
    """Names the windows that are worth measuring, for the query one way round."""

    def __init__(self, snapshot: Snapshot, extents: np.ndarray, side: Side) -> None:
        body, selection, allowed = side
        self.way = Way(body, selection)
        self._samples, length = extents["samples"], len(self.way.outline)
        # Clips that may match as wholes are found as `search` finds them.
        self._short = allowed & (self._samples <= (2 * length if length > 1 else 1))
        self._probe = Probe(snapshot, side) if self._short.any() else None
        longer = allowed & (self._samples > length)
        self._sweep = (
            Sweep(snapshot, extents, self.way.outline, self.way.weights, longer)
            if longer.any()
            else None
        )

    def windows(self, count: int) -> tuple[np.ndarray, bool]:
        """(n, 3) rows, starts and stops in samples; and whether there are more."""
        found, more = [np.empty((0, 3), np.int64)], False
        if self._sweep:
            *windows, more = self._sweep.windows(count)
            found.append(np.column_stack(windows))
        if self._probe:
            rows = self._probe.nearest(self._short, count)
            found.append(np.column_stack([rows, 0 * rows, self._samples[rows]]))
            more |= len(rows) == count
        return np.concatenate(found), more


def _first_pool(snapshot: Snapshot, extents: np.ndarray, length: int) -> int:
    """Past an hour of takes, it grows with the root of the hours."""
    samples = snapshot.cached("samples", snapshot.state.generation, extents["samples"].sum)
    grown = int(_CANDIDATES * math.sqrt(samples / (3600 * RATE)))
    return max(_CANDIDATES, min(grown, _MOST_SAMPLES // max(length, RATE)))


def _own_range(
    snapshot: Snapshot, extents: np.ndarray, query: Motion, allowed: np.ndarray
) -> Range | None:
    """Where the query lies if it was cut from the stored clip of its name. That is yet to prove."""
    row = catalog.find(snapshot.txn, query.name)
    if row is None or not allowed[row] or extents["fps"][row] != query.fps:
        return None
    first = catalog.record(snapshot.txn, row).clip.first_frame + int(extents["start"][row])
    start = query.first_frame + query.body.start - first
    stop = start + len(query.body.joints)
    return Range(row, start, stop) if start >= 0 and stop <= extents["frames"][row] else None


def _pool(
    snapshot: Snapshot, extents: np.ndarray, seekers: list[Seeker], own: Range | None, count: int
) -> tuple[Excerpts, bool]:
    """The fitted candidates, the query's own range first; and whether there are more."""
    found, more = map(list, zip(*(seeker.windows(count) for seeker in seekers), strict=True))
    if own:
        window = in_samples(np.array([[own.start, own.stop]]), extents[[own.row]])
        found[0] = np.concatenate([[[own.row, *window[0]]], found[0]])
    way = np.repeat(np.arange(len(found)), [len(each) for each in found])
    windows = np.concatenate(found)
    rows, ways = windows[:, 0], [seeker.way for seeker in seekers]
    return Excerpts(snapshot.txn, ways, way, rows, extents[rows], windows[:, 1:]), any(more)
