"""From words to hits: whole clips for `search`, and ranges for `find`."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from motiondb import catalog
from motiondb.body.selection import select
from motiondb.embedding.model import views_of
from motiondb.errors import QueryError
from motiondb.index.snapshot import Snapshot
from motiondb.query.request import Request
from motiondb.query.results import LIKELY, Hit, Hits, TextHit
from motiondb.query.scope import with_part
from motiondb.words import index
from motiondb.words.movement import Movement
from motiondb.words.query import KIND, parse
from motiondb.words.ranges import moving
from motiondb.words.reasons import why
from motiondb.words.scoring import MISSING, score


def search(snapshot: Snapshot, text: str, request: Request) -> Hits:
    return _Search(snapshot, text, request).clips()


def find(snapshot: Snapshot, text: str, request: Request) -> Hits:
    """Words that name no action say nothing of where in a clip, so they give whole clips."""
    search = _Search(snapshot, text, request)
    return search.ranges() if search.query.named else search.clips()


class _Search:
    """One query. Clips that lack more of its words than the best hit does are left out."""

    def __init__(self, snapshot: Snapshot, text: str, request: Request) -> None:
        self._snapshot, self._request, terms = snapshot, request, index.terms(snapshot)
        self.query = query = parse(text, terms, mirror=request.mirror)
        selection = select(request.part)
        self._views = views_of(selection)
        self._allowed, lacking = with_part(snapshot, request.where, request.part)
        self._hits = Hits(query=text, joints=selection.names, lacking=lacking)
        self._hits.unknown = query.unknown
        self._scores = score(snapshot, query, terms, self._views)
        if not query.named:
            self._allowed &= self._scores.missing < len(query.words) + len(query.unknown)

    def clips(self) -> Hits:
        if (allowed := self._allowed).any():
            total, missing, *_ = self._scores
            best = np.where(allowed, total, -1).argmax()
            self._hits += self._whole(self._best(allowed & (missing <= missing[best])))
        return self._hits

    def ranges(self) -> Hits:
        if self._views != ("body",):
            raise QueryError("find by words goes by the whole body; leave out the part")
        missing, found = self._scores.missing, list[Hit]()
        for count in np.unique(missing[self._allowed]).tolist():
            best = max((hit.score for hit in found), default=-1)
            if best < MISSING**count:
                more = self._ranges_in(self._allowed & (missing == count), MISSING**count)
                found += more if any(hit.score > best for hit in more) else []
        found = [hit for hit in found if hit.score >= self._request.min_score]
        self._hits += sorted(found, key=lambda hit: -hit.score)[: self._request.k]
        return self._hits

    def _ranges_in(self, allowed: np.ndarray, factor: float) -> list[Hit]:
        """A clip whose text names the action gives its likely ranges, or else itself whole."""
        total, _, says, _ = self._scores
        named = allowed & (says > KIND) & (total >= LIKELY * factor)
        least = min(self._request.min_score / factor, 1)
        found = self._moving(allowed & ~named, replace(self._request, min_score=least))
        hits = [replace(hit, score=factor * hit.score) for hit in found]

        rows, inside = self._best(named), defaultdict(list)
        likely = Request(k=None, min_score=LIKELY)
        for hit in self._moving(np.isin(np.arange(len(named)), rows), likely):
            inside[hit.name].append(hit)
        for clip in self._whole(rows):
            hits += [replace(hit, score=clip.score) for hit in inside[clip.name]] or [clip]
        return hits

    def _moving(self, allowed: np.ndarray, request: Request) -> list[Hit]:
        """Ranges by their movement alone."""
        if not allowed.any():
            return []
        found = moving(self._snapshot, Movement(self.query, self._views), allowed, request)
        return [TextHit(**vars(hit), why=why(self.query, hit, hit.score)) for hit in found]

    def _best(self, allowed: np.ndarray) -> np.ndarray:
        """The rows to return, in order."""
        total, k = self._scores.total, self._request.k
        rows = np.flatnonzero(allowed & (total >= self._request.min_score))
        if k is not None and 0 < k < len(rows):
            rows = rows[total[rows] >= np.partition(total[rows], -k)[-k]]
        return rows[np.argsort(-total[rows], kind="stable")[:k]]

    def _whole(self, rows: np.ndarray) -> list[Hit]:
        actions, distances = [""] * len(rows), [0.0] * len(rows)
        if self.query.named:
            codes = self._snapshot.codes(self._views, rows)
            actions, distances = Movement(self.query, self._views).nearest(codes)
        hits: list[Hit] = []
        found = rows.tolist(), catalog.headings(self._snapshot.txn, rows), actions, distances
        for row, (name, label, meta, frames), action, distance in zip(*found, strict=True):
            hit = TextHit(name, float(self._scores.total[row]), distance, label, meta, 0, frames)
            hit.why = why(self.query, hit, self._scores.moves[row], action)
            hits.append(hit)
        return hits
