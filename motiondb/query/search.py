"""One query, from a motion to its hits."""

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import JOINTS
from motiondb.body.selection import select
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.query import plans, ranking
from motiondb.query.filters import matching
from motiondb.query.probe import Probe
from motiondb.query.request import Request, require_movement
from motiondb.query.results import Explanation, Hit, Hits, Trace


def search(snapshot: Snapshot, query: Motion, request: Request) -> Explanation:
    trace = Trace()
    require_movement(query, query.name or "the query")
    body, clips = query.body, catalog.count(snapshot.txn)
    selection = select(request.part, body.parts)
    trace.note("body", clips)

    matched = matching(snapshot, request.where)
    ways = [(body, selection)]
    if request.mirror:
        ways.append((query.mirrored().body, selection.mirrored()))
    allowed = [matched & snapshot.having(joints.parts) for _, joints in ways]
    candidates = int(np.count_nonzero(allowed[0] | allowed[-1]))
    trace.note("filter", candidates)

    hits = Hits(
        query=query,
        joints=tuple(JOINTS[joint] for joint in selection.joints),
        lacking=int(np.count_nonzero(matched)) - candidates,
    )
    if candidates:
        probes = [Probe(snapshot, *way, mask) for way, mask in zip(ways, allowed, strict=True)]
        trace.note("features", candidates)
        own = catalog.find(snapshot.txn, query.name)
        pools = plans.pools(request.plan, probes, own, trace)
        best = ranking.best(pools, probes, k=request.k, rank=request.rank, own=own, trace=trace)
        hits.extend(_hit(snapshot, *each) for each in best.tolist())
        trace.note("hits", len(hits))
    return Explanation(request.plan, request.rank, selection.parts, clips, trace.stages, hits)


def _hit(snapshot: Snapshot, row: int, score: float, distance: float, mirrored: bool) -> Hit:
    clip = catalog.record(snapshot.txn, row).clip
    return Hit(clip.name, score, distance, clip.label, clip.meta, 0, clip.frames, mirrored)
