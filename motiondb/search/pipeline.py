"""One query, from a motion to its hits."""

from collections.abc import Iterator

import numpy as np

from motiondb import catalog
from motiondb.body.selection import Selection, select
from motiondb.embedding.distance import Encoded, follows_embedding
from motiondb.embedding.model import views_of
from motiondb.features.points import feature_points
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.query.request import Request, require_movement
from motiondb.query.results import Explanation, Hit, Hits, Trace
from motiondb.query.scope import Scope
from motiondb.search import candidates, diffusion, ranking
from motiondb.search.candidates import SCANNED
from motiondb.search.ranking import Measured

_SHORTLIST, _JOINT_SHORTLIST = 256, 8192
"""In a large store, the most clips that are measured for the first ranks. The second is for joints
that the embedding does not stand for."""


def search(snapshot: Snapshot, query: Motion, request: Request) -> tuple[Hits, Trace]:
    """Filter, encode, walk the trees, probe the lists, scan, rank by DTW, and rerank.

    Each round fixes more ranks from a longer shortlist. The rounds do not depend on k, so a
    smaller k always gives the head of a larger one. With `mirror`, the query has two sides.
    """
    trace = Trace()
    require_movement(query, query.name or "the query")
    trace.note("body", snapshot.count)
    scope, total, hits = Scope.of(snapshot, query, request)
    trace.note("filter", total)
    if not total:
        return hits, trace

    sides = []
    for body, selection, allowed in scope:
        encoded = Encoded.of(body, selection)
        trace.note("encode", total)
        trees = None
        if request.plan == "tree" or (request.plan == "auto" and total > SCANNED):
            points = feature_points(encoded.track, selection.parts)
            for part, trees in candidates.walk_trees(snapshot, points, selection, allowed):
                trace.note(f"{part} tree", trees)
            if request.plan == "auto" and not (trees and trees.worthwhile):
                trace.note("trees left out", total)
                trees = None
        sides.append((encoded, allowed, trees))

    fixed: list[int] = []
    for length, ranks in _rounds(request, scope[0].selection, total):
        measured = []
        for encoded, allowed, trees in sides:
            if request.plan == "auto" and total > max(SCANNED, length):
                rows = candidates.probe_lists(snapshot, encoded, allowed, trees, length)
                trace.note("inverted lists", len(rows))
            else:
                rows = trees.rows() if trees and request.plan == "tree" else np.flatnonzero(allowed)
            shortlist = candidates.scan(snapshot, encoded, rows, length, query.name)
            trace.note("scan", len(shortlist.rows))
            early_stop = ranks == ranking.BEST < total
            measured.append(ranking.measure(snapshot, encoded, shortlist, request.rank, early_stop))
            trace.note(request.rank, len(measured[-1].rows))

        best = ranking.in_order(measured, fixed, ranks - len(fixed))
        scored = ranking.scores(best, request.rank)
        if request.rank == "dtw" and total <= SCANNED and not fixed:
            best = diffusion.rerank(snapshot, [encoded for encoded, *_ in sides], best)
            trace.note("diffusion", min(len(best.rows), diffusion.RERANKED))

        # A longer shortlist may turn up a clip that was missed. It cannot pass the fixed ranks.
        scored = np.minimum(scored, hits[-1].score) if hits else scored
        wanted = request.wanted(scored, len(hits))
        hits += _hits(snapshot, best, scored, wanted)
        if wanted < len(scored) or len(hits) == request.k:
            break
        fixed += best.rows.tolist()
    trace.note("hits", len(hits))
    return hits, trace


def explain(snapshot: Snapshot, query: Motion, request: Request) -> Explanation:
    hits, trace = search(snapshot, query, request)
    parts = select(hits.joints).parts
    return Explanation(request.plan, request.rank, parts, snapshot.count, trace.stages, hits)


def _rounds(request: Request, selection: Selection, total: int) -> Iterator[tuple[int, int]]:
    """For each round, the shortlist's length, and how many ranks are fixed after it."""
    if request.plan == "auto":
        least = 0 if follows_embedding(selection) or request.rank == "kwas" else _JOINT_SHORTLIST
        if total > max(SCANNED, least):
            one_view = len(views_of(selection)) == 1 and selection.share == 1
            yield least or _SHORTLIST * (1 if one_view else 4), ranking.BEST
        ranks = diffusion.RERANKED
        while (length := max(least, ranks * (16 if total > SCANNED else 3) // 2)) < total:
            yield length, ranks
            ranks *= 4
    yield total, total


def _hits(snapshot: Snapshot, clips: Measured, scored: np.ndarray, count: int) -> list[Hit]:
    headings = catalog.headings(snapshot.txn, clips.rows[:count])
    columns = scored, clips.distances, clips.mirrored, clips.second_side
    return [
        Hit(name, score, distance, label, meta, 0, frames, mirrored != second)
        for (name, label, meta, frames), score, distance, mirrored, second in zip(
            headings, *[column[:count].tolist() for column in columns], strict=True
        )
    ]
