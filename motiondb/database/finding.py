"""`MotionDB`'s methods that search inside long takes."""

from motiondb.body.selection import PartSpec
from motiondb.database.importing import Source
from motiondb.database.listing import Listing
from motiondb.database.searching import as_motion
from motiondb.query.filters import Where
from motiondb.query.find import find
from motiondb.query.request import Request
from motiondb.query.results import Hits


class Finding(Listing):
    def find(
        self,
        query: Source,
        *,
        part: PartSpec = None,
        k: int = 10,
        where: Where = None,
        mirror: bool = False,
    ) -> Hits:
        """The k ranges inside stored takes that move most like `query`, best first.

        They last from half to twice as long as the query, and never overlap. A clip that is no
        longer than the query is matched whole. A query of one frame finds poses. The options are
        those of `search`.
        """
        request, motion = Request(part=part, k=k, where=where, mirror=mirror), as_motion(query)
        with self._snapshots.latest() as snapshot:
            hits = find(snapshot, motion, request)
        hits.get = self.get
        return hits
