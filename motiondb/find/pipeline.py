"""`find`: from a motion to the ranges inside stored takes that move like it."""

import math
import sys
from collections.abc import Iterator

import numpy as np

from motiondb import catalog
from motiondb.embedding.distance import Encoded
from motiondb.features.track import RATE
from motiondb.find import copies
from motiondb.find.candidates import Candidates, Query
from motiondb.find.ranges import Range, in_samples, separate
from motiondb.find.scoring import scores
from motiondb.find.sliding import SlidingMatch
from motiondb.index.entry import PRESENT
from motiondb.index.snapshot import Snapshot
from motiondb.index.tracks import EXTENTS, as_extents
from motiondb.motion import Motion
from motiondb.query.request import Request
from motiondb.query.results import Hit, Hits
from motiondb.query.scope import Scope, Side
from motiondb.search.candidates import scan

_CANDIDATES, _MOST_SAMPLES = 48, 6000
"""The first round has at least this many windows, and more up to this many samples in all."""
_WINDOWS_A_HIT = 4
"""n windows fix the first n/4 hits. For more hits, another round tries 4n windows."""


def find(snapshot: Snapshot, motion: Motion, request: Request) -> Hits:
    sides, clips, hits = Scope.of(snapshot, motion, request)
    k = sys.maxsize if request.k is None else request.k
    if not clips or not k:
        return hits
    extents, parts = as_extents(snapshot.column(EXTENTS)), snapshot.column(PRESENT)[:, 0]
    claimed = _claimed_range(snapshot, extents, motion, sides[0].allowed)
    proposers = [_Proposer(snapshot, extents, side) for side in sides]

    settled: list[Range] = []
    count, more = _first_round(snapshot, extents, len(proposers[0].query.coarse)), True
    while more and len(settled) < k:
        candidates, more = _propose(snapshot, extents, proposers, claimed, count)
        candidates.fit()
        start = claimed.start if claimed else None
        found = copies.locate(snapshot.txn, candidates, parts[candidates.rows], motion, start)
        kept, frames = separate(candidates, *found, settled)
        wanted = min(count // _WINDOWS_A_HIT, k) if more else k
        settled += _best(candidates, kept, frames, wanted - len(settled))
        count *= 4
        more &= all(each.score >= request.min_score for each in settled)

    hits += [hit for hit in _as_hits(snapshot, extents, settled) if hit.score >= request.min_score]
    return hits


class _Proposer:
    """Proposes the windows worth measuring, for the query or for its mirror image."""

    def __init__(self, snapshot: Snapshot, extents: np.ndarray, side: Side) -> None:
        self.query = query = Query(side.body, side.selection)
        self._samples, length = extents["samples"], len(query.coarse)
        # Clips that may match as wholes are found as `search` finds them.
        self._short = side.allowed & (self._samples <= (2 * length if length > 1 else 1))
        self._snapshot = snapshot
        self._encoded = Encoded.of(side.body, side.selection) if self._short.any() else None
        self._sliding = None
        if (longer := side.allowed & (self._samples > length)).any():
            self._sliding = SlidingMatch(snapshot, extents, query, longer)

    def windows(self, count: int) -> tuple[np.ndarray, bool]:
        """(n, 3) rows, starts and stops in samples; and whether there are more."""
        found, more = [np.empty((0, 3), np.int64)], False
        if self._sliding:
            *windows, more = self._sliding.windows(count)
            found.append(np.column_stack(windows))
        if self._encoded:
            rows = scan(self._snapshot, self._encoded, np.flatnonzero(self._short), count).rows
            found.append(np.column_stack([rows, 0 * rows, self._samples[rows]]))
            more |= len(rows) == count
        return np.concatenate(found), more


def _first_round(snapshot: Snapshot, extents: np.ndarray, length: int) -> int:
    """Its number of windows, which past an hour of takes grows with the root of the hours."""
    samples = snapshot.cached("samples", snapshot.state.generation, extents["samples"].sum)
    grown = int(_CANDIDATES * math.sqrt(samples / (3600 * RATE)))
    return max(_CANDIDATES, min(grown, _MOST_SAMPLES // max(length, RATE)))


def _claimed_range(
    snapshot: Snapshot, extents: np.ndarray, query: Motion, allowed: np.ndarray
) -> Range | None:
    """Where the query's name and frame numbers say that it was cut from. They may mislead."""
    row = catalog.find(snapshot.txn, query.name)
    if row is None or not allowed[row] or extents["fps"][row] != query.fps:
        return None
    first = catalog.record(snapshot.txn, row).clip.first_frame + int(extents["start"][row])
    start = query.first_frame + query.body.start - first
    stop = start + len(query.body.joints)
    return Range(row, start, stop) if stop > 0 and start < extents["frames"][row] else None


def _propose(
    snapshot: Snapshot,
    extents: np.ndarray,
    proposers: list[_Proposer],
    claimed: Range | None,
    count: int,
) -> tuple[Candidates, bool]:
    """The candidates, with the claimed range first; and whether there are more."""
    found, more = map(list, zip(*(each.windows(count) for each in proposers), strict=True))
    if claimed:
        frames = np.clip([[claimed.start, claimed.stop]], 0, extents["frames"][claimed.row])
        window = in_samples(frames, extents[[claimed.row]])[0]
        found[0] = np.concatenate([[[claimed.row, *window]], found[0]])
    side = np.repeat(np.arange(len(found)), [len(each) for each in found])
    windows, queries = np.concatenate(found), [each.query for each in proposers]
    rows = windows[:, 0]
    return Candidates(snapshot.txn, queries, side, rows, extents[rows], windows[:, 1:]), any(more)


def _best(candidates: Candidates, kept: np.ndarray, frames: np.ndarray, count: int) -> list[Range]:
    """The `count` of the `kept` candidates that score highest."""
    rated = scores(candidates, kept)
    best = np.argsort(-rated, kind="stable")[:count]
    which = kept[best]
    columns = (
        candidates.rows[which],
        *frames[which].T,
        candidates.distances[which],
        candidates.mirrored(which),
        rated[best],
    )
    return [*map(Range, *(each.tolist() for each in columns))]


def _as_hits(snapshot: Snapshot, extents: np.ndarray, ranges: list[Range]) -> Iterator[Hit]:
    score = 1.0
    for each in ranges:
        # A later round may find a range that the first missed. It stays behind those settled.
        score = min(score, each.score)
        clip, first = catalog.record(snapshot.txn, each.row).clip, int(extents["start"][each.row])
        frames = first + each.start, first + each.stop
        yield Hit(clip.name, score, each.distance, clip.label, clip.meta, *frames, each.mirrored)
