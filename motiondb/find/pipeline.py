"""`find`: from a motion to the ranges inside stored takes that move like it."""

from collections.abc import Callable, Iterator
from operator import attrgetter

import numpy as np

from motiondb import catalog
from motiondb.embedding.distance import scores
from motiondb.features.track import RATE
from motiondb.find import copies
from motiondb.find.candidates import Candidates
from motiondb.find.proposals import Proposals, Proposed, Takes
from motiondb.find.query import BRIEF, Query, queries
from motiondb.find.ranges import Range, Taken, in_samples, separate
from motiondb.index.entry import PRESENT
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.query.request import Request
from motiondb.query.results import Hit, Hits
from motiondb.query.scope import Scope

_FIRST_ROUND, _FIRST_FOR_POSES = 24, 128
"""Proposals, for up to an hour of takes. They grow with the fourth root of the hours."""
_MOST_SAMPLES = 2000
"""They grow no further than this many samples in all."""
_FIXED = 0.7
"""After each round, this share of the ranges found so far get their final ranks."""
_BATCH_SAMPLES = 1 << 14
"""Candidates are measured in batches of about this many samples, which bounds the memory."""
_AGAIN = 1.1
"""Ranges of one take share a performer and a sensor, so all but its best count as further."""
_CORRECTED = attrgetter("corrected")


def find(snapshot: Snapshot, motion: Motion, request: Request) -> Hits:
    sides, clips, hits = Scope.of(snapshot, motion, request)
    if clips and request.k != 0:
        asked = queries(sides)
        score = scores if asked[0].length > 1 else lambda distances: 1 / (1 + distances)
        hits += ranked_hits(snapshot, _rounds(snapshot, motion, asked), score, request)
    return hits


def ranked_hits(
    snapshot: Snapshot,
    rounds: Iterator[tuple[list[Range], bool]],
    score: Callable[[np.ndarray], np.ndarray],
    request: Request,
) -> list[Hit]:
    """Fix more ranks after each of the `rounds`, until there are k or the scores are too low.

    The rounds depend on neither limit, so a shorter answer is always the head of a longer one.
    """
    hits: list[Hit] = []
    pool: list[Range] = []
    seen: set[int] = set()
    for found, more in rounds:
        for each in sorted(found, key=_CORRECTED):
            again = each.row in seen
            pool.append(each._replace(corrected=_AGAIN * each.corrected) if again else each)
            seen.add(each.row)
        pool.sort(key=_CORRECTED)
        count = max(int(_FIXED * (len(hits) + len(pool))) - len(hits), 0) if more else len(pool)
        scored = score(np.array([each.corrected for each in pool[:count]]))
        # A later round may find a range that the first missed. It cannot pass the fixed ranks.
        scored = np.minimum(scored, hits[-1].score) if hits else scored
        wanted = request.wanted(scored, len(hits))
        hits += _as_hits(snapshot, pool[:wanted], scored[:wanted])
        if wanted < count or len(hits) == request.k:
            break
        del pool[:count]
    return hits


def _as_hits(snapshot: Snapshot, ranges: list[Range], scored: np.ndarray) -> Iterator[Hit]:
    firsts = Takes.of(snapshot).extents["start"]
    for each, score in zip(ranges, scored.tolist(), strict=True):
        name, label, meta, _ = catalog.heading(snapshot.txn, each.row)
        frames = int(firsts[each.row]) + each.start, int(firsts[each.row]) + each.stop
        yield Hit(name, score, each.distance, label, meta, *frames, each.mirrored)


def _rounds(
    snapshot: Snapshot, motion: Motion, asked: list[Query]
) -> Iterator[tuple[list[Range], bool]]:
    """Each round's new ranges, from twice as many proposals, and whether more may follow."""
    takes, parts = Takes.of(snapshot), snapshot.column(PRESENT)[:, 0]
    proposals, length = Proposals(snapshot, asked), asked[0].length
    claimed, frame = _claimed(snapshot, takes.extents, motion, asked[0].allowed)
    suspects = [*claimed, copies.scan(snapshot, asked)]
    count = _FIRST_ROUND if length > BRIEF else _FIRST_FOR_POSES
    grown = int(count * (takes.total / (3600 * RATE)) ** 0.25)
    count = max(count, min(grown, _MOST_SAMPLES // length))
    size = max(_BATCH_SAMPLES // (length + 2 * RATE), _FIRST_ROUND)
    taken: Taken = {}
    done, more = 0, True
    while more:
        proposed, more = proposals.best(count)
        found = []
        for first in range(done, len(proposed.rows), size):
            batch = proposed.take(slice(first, first + size))
            joined = Proposed.joined([*suspects, batch])
            candidates = Candidates(snapshot.txn, asked, takes.extents, joined)
            located = copies.locate(snapshot.txn, candidates, parts[joined.rows], motion, frame)
            wanted = np.arange(len(joined.rows)) >= len(joined.rows) - len(batch.rows)
            found += separate(candidates, *located, wanted, taken)
            suspects, frame = [], None
        yield found, more
        done, count = len(proposed.rows), 2 * count


def _claimed(
    snapshot: Snapshot, extents: np.ndarray, query: Motion, allowed: np.ndarray
) -> tuple[list[Proposed], int | None]:
    """Where the query's name and frame numbers say that it was cut from, and the first frame.

    They may mislead.
    """
    row = catalog.find(snapshot.txn, query.name)
    if row is None or not allowed[row] or extents["fps"][row] != query.fps:
        return [], None
    first = catalog.record(snapshot.txn, row).clip.first_frame + int(extents["start"][row])
    start = query.first_frame + query.body.start - first
    frames = np.clip([[start, start + len(query.body.joints)]], 0, extents["frames"][row])
    if frames[0, 0] == frames[0, 1]:
        return [], None
    window = in_samples(frames, extents[[row]])
    return [Proposed(np.array([row]), window, np.array([0]), np.array([np.nan]))], start
