"""`find`: from a motion to the ranges inside stored takes that move like it."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from motiondb.embedding.distance import scores
from motiondb.features.track import RATE
from motiondb.find import copies, cuts
from motiondb.find.excerpts import Excerpts
from motiondb.find.proposals import Proposal, proposals
from motiondb.find.query import BRIEF, LONG, Query, queries
from motiondb.find.ranges import Range, Taken, ranked_hits
from motiondb.find.takes import Takes
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.query.request import Request
from motiondb.query.results import LIKELY, Hits
from motiondb.query.scope import Scope, with_part

_FIRST_ROUND, _FIRST_FOR_POSES = 20, 48
"""Proposals, for up to an hour of takes. They grow with the fourth root of the hours."""
_MOST_SAMPLES = 2000
"""They grow no further than this many samples in all."""
_BATCH_SAMPLES = 1 << 14
"""Proposals are measured in batches of about this many samples, which bounds the memory."""
_KEPT = 0.6
"""A range that overlaps a better one is trimmed if this share of it is left, else dropped."""
_POSES_APART = 0.5
"""Seconds between two hits of a pose."""


def find(snapshot: Snapshot, motion: Motion, request: Request) -> Hits:
    sides, clips, hits = Scope.of(snapshot, motion, request)
    allowed = [side.allowed for side in sides]
    if hits.lacking and request.part is None:  # A cut may have a part that most of its take lacks.
        allowed = [with_part(snapshot, request.where, None)[0]] * len(sides)
    if (clips or hits.lacking) and request.k != 0:
        asked = queries(sides)
        sources = cuts.sources(snapshot, motion, asked, allowed)
        score = scores if len(asked[0]) > 1 else lambda distances: 1 / (1 + distances)
        hits += ranked_hits(snapshot, _rounds(snapshot, asked, sources), score, request)
    return hits


def _rounds(
    snapshot: Snapshot, asked: list[Query], sources: list[cuts.Cut]
) -> Iterator[tuple[list[Range], bool]]:
    """Each round's new ranges, from as many proposals as all before; whether more may follow."""
    length, hours = len(asked[0]), Takes.of(snapshot).total / (3600 * RATE)
    count = _FIRST_ROUND if length > BRIEF else _FIRST_FOR_POSES
    count = max(count, min(int(count * hours**0.25), _MOST_SAMPLES // length))
    size = max(_BATCH_SAMPLES // (length + 2 * RATE), _FIRST_ROUND)
    suspects = [*(cut.proposal for cut in sources), *copies.scan(snapshot, asked)]
    stream, taken, done, more = proposals(snapshot, asked), Taken(), 0, True
    while more:
        proposed, found = list(islice(stream, count - done)), list[Range]()
        more = done + len(proposed) == count
        while proposed or suspects:
            excerpts = Excerpts(snapshot, asked, [*suspects, *proposed[:size]])
            ranges, costs = excerpts.fit()
            frames, errors = copies.locate(snapshot, excerpts)
            for n, cut in enumerate(sources):  # They come first, in their order.
                frames[n], errors[n] = cut.frames, n - len(sources)
            copied = errors < np.inf
            ranges[copied] = frames[copied]
            order = np.lexsort((costs, errors))
            order = order[copied[order] | (order >= len(suspects))]
            kept = _suppress(excerpts, ranges, errors < 0, order, taken)
            measures = excerpts.measure(kept[~copied[kept]], ranges)
            found += map(Range, *(x[kept].tolist() for x in (excerpts.rows, *ranges.T, *measures)))
            likely = kept[scores(measures[2, kept]) >= LIKELY]
            proposed[:size], suspects, sources = _gaps(excerpts, ranges, likely, taken), [], []
        yield found, more
        done, count = count, 2 * count


def _gaps(
    excerpts: Excerpts, ranges: np.ndarray, likely: np.ndarray, taken: Taken
) -> list[Proposal]:
    """The gaps beside the `likely` ranges in which a repeat would just fit.

    In a run of repeats all windows are alike, so their proposals pass over some.
    """
    length, gaps = len(excerpts.queries[0]), {}
    for n in likely.tolist() if BRIEF < length <= LONG else ():
        row, width = int(excerpts.rows[n]), float(excerpts.widths[n])
        for start, stop in taken.beside(row, int(ranges[n, 0])):
            if length / 2 <= (stop - start) / width + 1 <= 2 * length:
                ends = int(start / width), math.ceil(stop / width)
                gaps[row, start] = Proposal(row, *ends, int(excerpts.sides[n]), loose=False)
    return list(gaps.values())


def _suppress(
    excerpts: Excerpts, ranges: np.ndarray, exact: np.ndarray, order: np.ndarray, taken: Taken
) -> np.ndarray:
    """Those that are kept, going by `order`. Their `ranges` are trimmed, unless `exact`."""
    kept, pose, seconds = [], len(excerpts.queries[0]) == 1, excerpts.queries[0].seconds
    columns = np.arange(len(ranges)), excerpts.rows, *ranges.T, excerpts.extents["fps"]
    for n, row, start, stop, fps in zip(*(each[order].tolist() for each in columns), strict=True):
        least = stop - start
        if not pose and not exact[n]:
            least = min(least, max(_KEPT * least, seconds * fps / 2))
        if free := taken.take(row, start, stop, least, int(_POSES_APART * fps) * pose):
            ranges[n] = free
            kept.append(n)
    return np.array(kept, np.int64)
