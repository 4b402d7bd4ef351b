"""What a search by words keeps in memory: the clips' terms, and their softmax normalisers.

Both are made on first use. After a commit, only the blocks of rows that it touched are made again.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from motiondb import catalog
from motiondb.index import state
from motiondb.index.columns import BLOCK
from motiondb.index.entry import CODES
from motiondb.index.snapshot import Snapshot
from motiondb.words import prototypes, vocabulary

T = TypeVar("T")

LABEL, NAME, METADATA = 0.98, 0.95, 0.9
"""The score of a match in each place."""


def texts(
    name: str, label: str | None, meta: Mapping[str, Any]
) -> Iterator[tuple[str, str, float]]:
    """A clip's texts, each with its place and a match's score.

    A flag that is set says its key. A measurement, such as 1.82, says nothing.
    """
    if label is not None:
        yield "label", label, LABEL
    yield "name", name, NAME
    for key, values in meta.items():
        for value in values if isinstance(values, list) else (values,):
            if value is not False and not isinstance(value, float):
                yield key, key if value is True else str(value), METADATA


@lru_cache(maxsize=1 << 12)
def hashed_terms(text: str) -> list[int]:
    return [*map(hash, vocabulary.terms(text))]


class Terms(NamedTuple):
    """Every term of every clip. Terms are kept as 64-bit hashes, so a look-up is one comparison."""

    hashes: np.ndarray
    rows: np.ndarray
    scores: np.ndarray
    row_count: int
    words: list[set[str]]
    """By block, the words as they are written but in lower case, to suggest from."""
    keys: set[str]
    """The terms of the metadata's keys."""

    def __contains__(self, term: object) -> bool:
        return bool((self.hashes == hash(term)).any())

    def matches(self, *terms: str) -> np.ndarray:
        """(rows,) float32: each clip's best score for any of `terms`, or 0."""
        found = np.zeros(self.row_count, np.float32)
        for term in terms:
            at = np.flatnonzero(self.hashes == hash(term))
            np.maximum.at(found, self.rows[at], self.scores[at])
        return found


def terms(snapshot: Snapshot) -> Terms:
    def of_block(block: slice) -> Terms:
        rows, hashes, scores, keys, seen = [], [], [], {"label", "name"}, set()
        present = (np.flatnonzero(snapshot.having(())[block]) + block.start).tolist()
        headings = catalog.headings(snapshot.txn, present)
        for row, (name, label, meta, _) in zip(present, headings, strict=True):
            keys.update(meta)
            for _, text, score in texts(name, label, meta):
                rows.append(row)
                hashes.append(hashed_terms(text))
                scores.append(score)
                seen.add(text)
        runs = {run for run in vocabulary.runs(" ".join(seen)) if not run.isdecimal()}
        counts = np.fromiter(map(len, hashes), np.int64)
        return Terms(
            np.fromiter(chain.from_iterable(hashes), np.int64),
            np.array(rows, np.int32).repeat(counts),
            np.array(scores, np.float32).repeat(counts),
            BLOCK,
            [{word.casefold() for run in runs for word in vocabulary.split_at_case(run)}],
            {term for key in keys for term in vocabulary.terms(key)},
        )

    def join() -> Terms:
        blocks = _by_block(snapshot, "terms", state.FIELDS, of_block)
        return Terms(
            np.concatenate([each.hashes for each in blocks]),
            np.concatenate([each.rows for each in blocks]),
            np.concatenate([each.scores for each in blocks]),
            snapshot.state.rows,
            [words for each in blocks for words in each.words],
            {key for each in blocks for key in each.keys},
        )

    return snapshot.cached("terms", snapshot.state.generation, join)


def normalisers(snapshot: Snapshot, views: tuple[str, ...]) -> np.ndarray:
    """(rows,) float32."""

    def of_block(rows: slice) -> np.ndarray:
        return prototypes.of(views).normaliser(snapshot.codes(views, rows))

    return np.concatenate(_by_block(snapshot, views, CODES[views[0]].name, of_block))


def _by_block(
    snapshot: Snapshot, name: Hashable, column: str, make: Callable[[slice], T]
) -> list[T]:
    """`make` for each block's rows, or what it gave before if `column` has not changed there."""
    now = snapshot.state
    latest: dict[str, Any] = snapshot.cached(("by block", name), now.epoch, dict)
    before, made = latest.get("made", (now, []))
    touched = state.touched_between(snapshot.txn, before, now)
    made = [
        made[number]
        if touched is not None and number < len(made) and number not in touched[column]
        else make(slice(start, start + BLOCK))
        for number, start in enumerate(range(0, max(now.rows, 1), BLOCK))
    ]
    latest["made"] = now, made
    return made
