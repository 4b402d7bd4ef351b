"""One query, from a motion to its hits."""

from motiondb import catalog
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.query.request import Request, require_movement
from motiondb.query.results import Explanation, Hit, Hits, Trace
from motiondb.query.scope import Scope
from motiondb.search import plans, ranking
from motiondb.search.probe import Probe


class Search:
    """A query in steps, between which a batch can do the heavy work of many at once."""

    def __init__(self, snapshot: Snapshot, query: Motion, request: Request) -> None:
        """Filter, work out the query's features, and walk the trees."""
        self._snapshot, self._request = snapshot, request
        self._trace = trace = Trace()
        require_movement(query, query.name or "the query")
        self._clips = snapshot.count
        trace.note("body", self._clips)
        self.scope = sides, candidates, _ = Scope.of(snapshot, query, request)
        trace.note("filter", candidates)
        self.probes = [Probe(snapshot, side) for side in sides if candidates]
        own = catalog.find(snapshot.txn, query.name)
        trace.note("features", candidates)
        self._pools = (
            plans.pools(request.plan, self.probes, candidates, own, trace) if candidates else ()
        )

    def finish(self) -> Hits:
        """Measure and rank as many pools as k asks for, and look up the hits."""
        hits = self.scope.hits
        best = ranking.best(self._pools, self.probes, self._request, self._trace)
        records = self._snapshot.records([each[0] for each in best])
        for (_, score, distance, mirrored), record in zip(best, records, strict=True):
            name, label, meta, frames = catalog.Record.heading(record)
            hits.append(Hit(name, score, distance, label, meta, 0, frames, mirrored))
        self._trace.note("hits", len(hits))
        return hits

    def explanation(self) -> Explanation:
        request, (sides, _, hits), stages = self._request, self.scope, self._trace.stages
        parts = sides[0].selection.parts
        return Explanation(request.plan, request.rank, parts, self._clips, stages, hits)
