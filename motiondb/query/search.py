"""One query, from a motion to its hits."""

from itertools import chain

from motiondb import catalog
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.query import plans, ranking
from motiondb.query.probe import Probe
from motiondb.query.request import Request, require_movement
from motiondb.query.results import Explanation, Hit, Hits, Trace
from motiondb.query.scope import Scope


class Search:
    """A query in three steps. The middle one is mostly in kernels, so threads can share it."""

    def __init__(self, snapshot: Snapshot, query: Motion, request: Request) -> None:
        """Filter, work out the query's features, and walk the trees."""
        self._snapshot, self._request = snapshot, request
        self._trace = trace = Trace()
        require_movement(query, query.name or "the query")
        self._clips = catalog.count(snapshot.txn)
        trace.note("body", self._clips)
        self._scope = sides, candidates, _ = Scope.of(snapshot, query, request)
        trace.note("filter", candidates)
        self._probes = [Probe(snapshot, *side) for side in sides if candidates]
        self._own = catalog.find(snapshot.txn, query.name)
        trace.note("features", candidates)
        pools = plans.pools(request.plan, self._probes, self._own, trace) if candidates else ()
        self._pools = (ranking.measured(pool, self._probes, request.rank) for pool in pools)

    def measure(self) -> None:
        """Scan for the shortlist, and take its distances."""
        self._first = next(self._pools, None)

    def finish(self) -> Hits:
        """Rescore, widen the shortlist if k asks for that, and look up the hits."""
        request, hits, trace = self._request, self._scope.hits, self._trace
        if self._first is not None:
            pools = chain([self._first], self._pools)
            best = ranking.best(pools, self._probes[0], request, own=self._own, trace=trace)
            hits.extend(self._hit(*each) for each in best.tolist())
        trace.note("hits", len(hits))
        return hits

    def explanation(self) -> Explanation:
        request, (sides, _, hits), stages = self._request, self._scope, self._trace.stages
        parts = sides[0].selection.parts
        return Explanation(request.plan, request.rank, parts, self._clips, stages, hits)

    def _hit(self, row: int, score: float, distance: float, mirrored: bool) -> Hit:
        name, label, meta, frames = catalog.heading(self._snapshot.txn, row)
        return Hit(name, score, distance, label, meta, 0, frames, mirrored)
