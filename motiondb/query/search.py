"""One query, from a motion to its hits."""

from itertools import chain

import numpy as np

from motiondb import catalog
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.query import plans, ranking
from motiondb.query.probe import Probe
from motiondb.query.request import Request, require_movement
from motiondb.query.results import Explanation, Hit, Hits, Trace
from motiondb.query.scope import Scope


class Search:
    """A query in steps, between which a batch can do the heavy work of many at once."""

    def __init__(self, snapshot: Snapshot, query: Motion, request: Request) -> None:
        """Filter, work out the query's features, and walk the trees."""
        self._snapshot, self._request = snapshot, request
        self._trace = trace = Trace()
        require_movement(query, query.name or "the query")
        self._clips = catalog.count(snapshot.txn)
        trace.note("body", self._clips)
        self._scope = sides, candidates, _ = Scope.of(snapshot, query, request)
        trace.note("filter", candidates)
        self.probes = [Probe(snapshot, *side) for side in sides if candidates]
        self._own = catalog.find(snapshot.txn, query.name)
        trace.note("features", candidates)
        pools = plans.pools(request.plan, self.probes, self._own, trace) if candidates else ()
        self._pools = iter(pools)

    def shortlist(self) -> np.ndarray:
        """Scan for the first rows to be measured. There must be a probe."""
        first = next(self._pools)
        self._pools = chain([first], self._pools)
        return first.rows

    def finish(self) -> Hits:
        """Measure and rank as many pools as k asks for, and look up the hits."""
        hits = self._scope.hits
        best = ranking.best(self._pools, self.probes, self._request, self._own, self._trace)
        hits.extend(self._hit(*each) for each in best.tolist())
        self._trace.note("hits", len(hits))
        return hits

    def explanation(self) -> Explanation:
        request, (sides, _, hits), stages = self._request, self._scope, self._trace.stages
        parts = sides[0].selection.parts
        return Explanation(request.plan, request.rank, parts, self._clips, stages, hits)

    def _hit(self, row: int, score: float, distance: float, mirrored: bool) -> Hit:
        name, label, meta, frames = catalog.heading(self._snapshot.txn, row)
        return Hit(name, score, distance, label, meta, 0, frames, mirrored)
