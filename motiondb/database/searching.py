"""`MotionDB`'s methods that search for whole clips."""

import os
from collections.abc import Iterable
from pathlib import Path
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
from motiondb.query.search import Search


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
        request = Request(part=part, k=k, where=where, plan=plan, rank=rank, mirror=mirror)
        return self._search(query, request)[1]

    def explain(self, query: Source, **options: Any) -> Explanation:
        """Run `search` with these options, and tell what each stage kept and cost."""
        return self._search(query, Request(**options))[0].explanation()

    def search_many(self, queries: Iterable[Source], **options: Any) -> list[Hits]:
        """`search` for each of `queries`, on all cores."""
        request = Request(**options)
        if isinstance(queries, str | os.PathLike | Motion) or not np.iterable(queries):
            raise QueryError("search_many takes a list of queries; use search for one")
        answers = search_all(self._snapshots, [as_motion(query) for query in queries], request)
        for hits in answers:
            hits.get = self.get
        return answers

    def _search(self, query: Source, request: Request) -> tuple[Search, Hits]:
        motion = as_motion(query)
        with self._snapshots.latest() as snapshot:
            run = Search(snapshot, motion, request)
            hits = run.finish()
        hits.get = self.get
        return run, hits


def as_motion(query: Source) -> Motion:
    if isinstance(query, Motion):
        return query
    if not isinstance(query, str | os.PathLike):
        raise QueryError(f"a query is a Motion or a path, not a {type(query).__name__}")
    if isinstance(query, str) and not Path(query).suffix and not os.path.lexists(query):
        raise QueryError(f"{query}: no such file; to query with a stored clip, pass db.get(name)")
    motion = read(query)
    with naming(query):
        motion.body  # noqa: B018 (so that an error names the file)
    return motion
