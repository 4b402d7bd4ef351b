"""One query, from a motion to its hits."""

from motiondb import catalog
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.query import plans, ranking
from motiondb.query.probe import Probe
from motiondb.query.request import Request, require_movement
from motiondb.query.results import Explanation, Hit, Trace
from motiondb.query.scope import Scope


def search(snapshot: Snapshot, query: Motion, request: Request) -> Explanation:
    trace = Trace()
    require_movement(query, query.name or "the query")
    clips = catalog.count(snapshot.txn)
    trace.note("body", clips)
    sides, candidates, hits = Scope.of(snapshot, query, request)
    trace.note("filter", candidates)
    if candidates:
        probes = [Probe(snapshot, *side) for side in sides]
        trace.note("features", candidates)
        own = catalog.find(snapshot.txn, query.name)
        pools = plans.pools(request.plan, probes, own, trace)
        best = ranking.best(pools, probes, k=request.k, rank=request.rank, own=own, trace=trace)
        hits.extend(_hit(snapshot, *each) for each in best.tolist())
        trace.note("hits", len(hits))
    parts = sides[0].selection.parts
    return Explanation(request.plan, request.rank, parts, clips, trace.stages, hits)


def _hit(snapshot: Snapshot, row: int, score: float, distance: float, mirrored: bool) -> Hit:
    clip = catalog.record(snapshot.txn, row).clip
    return Hit(clip.name, score, distance, clip.label, clip.meta, 0, clip.frames, mirrored)
