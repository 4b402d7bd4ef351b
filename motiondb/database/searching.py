"""`MotionDB`'s methods that search for whole clips."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from motiondb.body.selection import PartSpec
from motiondb.database.importing import Source
from motiondb.database.listing import Listing
from motiondb.errors import QueryError
from motiondb.formats import read
from motiondb.formats.files import naming
from motiondb.motion import Motion
from motiondb.query.batch import search_all
from motiondb.query.filters import Where
from motiondb.query.request import Request
from motiondb.query.results import Explanation, Hits
from motiondb.query.search import search


class Searching(Listing):
    def search(
        self,
        query: Source,
        *,
        part: PartSpec = None,
        k: int = 10,
        where: Where = None,
        plan: str = "auto",
        rank: str = "dtw",
        mirror: bool = False,
    ) -> Hits:
        """The k clips that move most like `query`, a Motion or a path, best first.

        `part` is a part, a group such as "legs", a joint, or a list; by default all that the query
        has. `plan` is "auto", "tree" or "exact", and `rank` "dtw" or "kwas". With `mirror`, a
        clip also matches by its mirror image.
        """
        options = dict(part=part, k=k, where=where, plan=plan, rank=rank, mirror=mirror)  # noqa: C408
        return self.explain(query, **options).hits

    def explain(self, query: Source, **options: Any) -> Explanation:
        """Run `search` with these options, and tell what each stage kept and cost."""
        request, motion = Request(**options), as_motion(query)
        with self._snapshots.latest() as snapshot:
            run = search(snapshot, motion, request)
        run.hits.get = self.get
        return run

    def search_many(self, queries: Iterable[Source], **options: Any) -> list[Hits]:
        """`search` for each of `queries`, on all cores."""
        request = Request(**options)
        if isinstance(queries, str | os.PathLike | Motion) or not np.iterable(queries):
            raise QueryError("search_many takes a list of queries; use search for one")
        answers = search_all(self._snapshots, [as_motion(query) for query in queries], request)
        for hits in answers:
            hits.get = self.get
        return answers


def as_motion(query: Source) -> Motion:
    if isinstance(query, Motion):
        return query
    if not isinstance(query, str | os.PathLike):
        raise QueryError(f"a query is a Motion or a path, not a {type(query).__name__}")
    motion = read(query)
    with naming(query):
        motion.body  # noqa: B018 (so that an error names the file)
    return motion
