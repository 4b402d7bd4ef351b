"""From words to hits: whole clips for `search`, and ranges for `find`."""

from collections.abc import Iterable

import numpy as np

from motiondb import catalog
from motiondb.body.selection import select
from motiondb.embedding.model import views_of
from motiondb.index.snapshot import Snapshot
from motiondb.query.filters import matching
from motiondb.query.request import Request
from motiondb.query.results import Hit, Hits, TextHit
from motiondb.words import index, prototypes
from motiondb.words.prototypes import CEILING
from motiondb.words.query import KIND, Query, parse
from motiondb.words.vocabulary import ACTIONS

_LIKELY, _FAINT = 0.5, 0.1
_MISSING = 0.45
"""A score is multiplied by this for each word that the clip lacks, and so falls below _LIKELY."""
_OTHER_LABEL = 0.5
"""And a movement's score by this, where the clip's label names another action."""


def search(snapshot: Snapshot, text: str, request: Request) -> Hits:
    matches = _Matches(snapshot, text, request)
    matches.hits += matches.whole_clips(matches.best(matches.allowed))
    return matches.hits


def find(snapshot: Snapshot, text: str, request: Request) -> Hits:
    return search(snapshot, text, request)


class _Movement:
    """How far codes show the query's actions, on the side that it asks for."""

    def __init__(self, query: Query, views: tuple[str, ...]) -> None:
        self.prototypes = known = prototypes.of(views)
        either = np.zeros(len(known.codes))
        for named in query.named:
            for name, weight in named.weights.items():
                either = np.maximum(either, weight * (known.actions == name))
        sided = np.isin(known.actions, [name for name, each in ACTIONS.items() if each.sided])
        asked = either * sided * (known.sides == query.side) if query.side else either
        self.weights = np.column_stack([either, asked])
        """(prototypes, 2): for the actions on either side, and on the side that was asked for."""
        self.chosen = np.flatnonzero(asked)

    def nearest(self, codes: np.ndarray) -> tuple[list[str], list[float]]:
        """For each code, the action of the nearest chosen prototype, and the distance to it."""
        cosines = self.prototypes.cosines(codes, self.chosen)
        actions = self.prototypes.actions[self.chosen[cosines.argmax(axis=1)]]
        return actions.tolist(), np.sqrt(np.maximum(2 - 2 * cosines.max(axis=1), 0)).tolist()


class _Matches:
    """Every clip's score for one query. Each array has a value for each row."""

    def __init__(self, snapshot: Snapshot, text: str, request: Request) -> None:
        self._snapshot, self._request, self._terms = snapshot, request, index.terms(snapshot)
        self.query = query = parse(text, self._terms, mirror=request.mirror)
        selection = select(request.part)
        self._views = views_of(selection)
        passed = matching(snapshot, request.where)
        self.allowed = passed & snapshot.having(() if request.part is None else selection.parts)
        lacking = int(np.count_nonzero(passed ^ self.allowed))
        self.hits = Hits(query=text, joints=selection.names, lacking=lacking)
        self.hits.unknown = query.unknown

        self.movement = _Movement(query, self._views)
        self.moves = np.zeros(len(passed), np.float32)
        """The score by movement alone."""
        self.says = np.zeros(len(passed), np.float32)
        """The score of the actions by the name, label and metadata alone."""
        self.factor, missing = self._other_words()
        self.scores = self.factor * self._actions() if query.named else self.factor
        if not query.named:
            self.allowed &= missing < len(query.words)
        if self.allowed.any():  # Clips that lack more words than the best one are left out.
            self.allowed &= missing <= missing[np.where(self.allowed, self.scores, -1).argmax()]

    def _other_words(self) -> tuple[np.ndarray, np.ndarray]:
        """What the words that are no actions multiply a score by, and how many a clip lacks."""
        weakest, missing = np.ones(self._terms.row_count), np.zeros(self._terms.row_count, np.int16)
        for word in self.query.words:
            found = self._terms.matches(word.term)
            weakest, missing = (
                np.where(found, np.minimum(weakest, found), weakest),
                missing + (found == 0),
            )
        return weakest * _MISSING ** (missing + len(self.query.unknown)), missing

    def _actions(self) -> np.ndarray:
        """Text and movement are independent evidence: the score is 1 − Π (1 − each one's score)."""
        terms, query = self._terms, self.query
        for named in query.named:
            own, lesser = terms.matches(named.action.term), terms.matches(*named.lesser_terms)
            self.says = _either(self.says, np.maximum(own, KIND * lesser))
        codes = index.codes(self._snapshot, self._views, slice(None))
        odds = self.movement.prototypes.odds(codes, self.movement.weights)
        either, asked = (CEILING * odds / index.normalisers(self._snapshot, self._views)).T
        labelled = terms.matches(*(each.term for each in ACTIONS.values())) >= np.float32(
            index.LABEL
        )
        trust = np.where(labelled & (self.says == 0), _OTHER_LABEL, 1)
        self.moves = trust * asked
        side = _either(asked / either, terms.matches(query.side)) if query.side else 1
        return _either(self.says, trust * either) * side

    def best(self, allowed: np.ndarray) -> np.ndarray:
        """The rows to return, of those `allowed`, in order."""
        rows, k = (
            np.flatnonzero(allowed & (self.scores >= self._request.min_score)),
            self._request.k,
        )
        if k is not None and 0 < k < len(rows):
            rows = rows[self.scores[rows] >= np.partition(self.scores[rows], -k)[-k]]
        return rows[np.argsort(-self.scores[rows], kind="stable")[:k]]

    def whole_clips(self, rows: np.ndarray) -> list[Hit]:
        actions, distances = [""] * len(rows), [0.0] * len(rows)
        if self.query.named:
            codes = index.codes(self._snapshot, self._views, rows)
            actions, distances = self.movement.nearest(codes)
        hits: list[Hit] = []
        for row, action, distance in zip(rows.tolist(), actions, distances, strict=True):
            name, label, meta, frames = catalog.Record.heading(
                catalog.record_bytes(self._snapshot.txn, row)
            )
            hit = TextHit(name, float(self.scores[row]), distance, label, meta, 0, frames)
            hit.why = self.why(hit, action, self.moves[row])
            hits.append(hit)
        return hits

    def why(self, hit: Hit, action: str, moves: float) -> str:
        """`action` is the one that the hit moves most like, of those asked for."""
        query = self.query
        wanted = [(each.typed, [each.action.term, *each.lesser_terms]) for each in query.named]
        wanted += [(query.side, [query.side])] if query.side else []
        wanted += [(word.typed, [word.term]) for word in query.words]
        held = [
            (place, index.hashed_terms(text))
            for place, text, _ in index.texts(hit.name, hit.label, hit.meta)
        ]
        places: dict[str, dict[str, None]] = {}
        lacks = dict.fromkeys(query.unknown)
        for typed, terms in wanted:
            if place := next((p for p, own in held if any(hash(t) in own for t in terms)), None):
                places.setdefault(place, {})[typed] = None
            elif any(typed == word.typed for word in query.words):
                lacks[typed] = None
        reasons = [f"{place} matches {_quoted(words)}" for place, words in places.items()]
        like = _quoted([f"{query.side} {action}" if query.side else action])
        if action and moves >= _FAINT:
            reasons.append(f"moves {'' if moves >= _LIKELY else 'a little '}like {like}")
        elif action and not any(
            each.typed in said for said in places.values() for each in query.named
        ):
            reasons.append(f"hardly moves like {like}")
        return "; ".join(reasons + ([f"lacks {_quoted(lacks)}"] if lacks else []))


def _either(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a + b - a * b


def _quoted(words: Iterable[str]) -> str:
    return ", ".join(f"“{word}”" for word in words)
