"""Which clips are scanned: the trees' survivors, topped up from the nearest inverted lists."""

import operator
from collections.abc import Iterator
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import PARTS
from motiondb.body.selection import Selection
from motiondb.embedding.distance import Encoded
from motiondb.features.points import COMPONENTS
from motiondb.index.entry import CODES
from motiondb.index.snapshot import Snapshot
from motiondb.index.tree import EVERYWHERE
from motiondb.numeric import l2, topk
from motiondb.numeric.jit import kernel

SCANNED = 4096
"""Up to this many clips are all scanned."""
_FROM_LISTS = 1536
"""Otherwise each view's lists supply at least this many."""
_PROBES = 12
"""Lists that are probed however full they are. A store that outgrew its centres has few."""
_WORTHWHILE = 1 / 32
"""Trees that keep more than SCANNED clips, and more than this share, cost more than they find."""
_BITS = 21
"""Codes are about 200 long, so no squared L2 needs more, even over four views."""


class Survivors(NamedTuple):
    """The allowed clips that some trees keep. Only `plan="tree"` and `explain` list them."""

    bitmap: np.ndarray
    """uint64 words with a bit for each row that is kept, allowed or not."""
    allowed: np.ndarray

    def rows(self) -> np.ndarray:
        return _rows_of(self.bitmap, self.allowed)

    def __int__(self) -> int:
        return len(self.rows())

    @property
    def worthwhile(self) -> bool:
        """Whether the trees prune enough for their survivors to be scanned."""
        return bool(_count_bits(self.bitmap) <= max(SCANNED, _WORTHWHILE * len(self.allowed)))


class Shortlist(NamedTuple):
    """Clips, nearest by embedding first, with the embedding's term of their ranking distance."""

    rows: np.ndarray
    terms: np.ndarray


def walk_trees(
    snapshot: Snapshot, points: np.ndarray, selection: Selection, allowed: np.ndarray
) -> Iterator[tuple[str, Survivors]]:
    """Each selected part, with the clips in every group that the feature `points` have led to.

    That is a single path in each tree. Only a joint that is not selected leads into all groups.
    """
    kept = None
    for part, radius in _radii(selection):
        leaves = snapshot.tree(part).route(points[part : part + 1], radius)[0].tolist()
        bitmap = reduce(operator.or_, [snapshot.members(part, leaf) for leaf in leaves])
        kept = bitmap if kept is None else bitmap & kept
        yield PARTS[part], Survivors(kept, allowed)


def probe_lists(
    snapshot: Snapshot, query: Encoded, allowed: np.ndarray, trees: Survivors | None, wanted: int
) -> np.ndarray:
    """The rows of the trees' survivors, and of the allowed clips in the lists about the query."""
    taken = trees.bitmap.copy() if trees else np.zeros(len(allowed) // 64 + 1, np.uint64)
    found, enough = [trees.rows()] if trees else [], max(_FROM_LISTS, 4 * wanted)
    for view, code in zip(query.views, query.codes, strict=True):
        found.append(_probe(code, *snapshot.lists(view), allowed, enough, taken))
    return np.concatenate(found)


def scan(
    snapshot: Snapshot, query: Encoded, rows: np.ndarray, count: int, name: str | None = None
) -> Shortlist:
    """The `count` of `rows` that are nearest by embedding. Of copies, clip `name` is first."""
    squared_l2 = np.zeros(len(rows), np.int32)
    for view, code in zip(query.views, query.codes, strict=True):
        l2.add_to_rows(code, snapshot.column(CODES[view]), rows, squared_l2)
    keys = _nearest(squared_l2, rows, min(count, len(rows)))
    keys.sort()
    if len(keys) > 1 and keys[1] < 1 << 32:  # several at distance 0
        own = catalog.find(snapshot.txn, name)
        if own is not None and own in rows[squared_l2 == 0]:
            keys = np.append(own, keys[keys != own])[: len(keys)]
    rows, squared_l2 = _split(keys)
    return Shortlist(rows, query.embedding_term(squared_l2))


@lru_cache(maxsize=64)
def _radii(selection: Selection) -> list[tuple[int, np.ndarray]]:
    radii = np.where(selection.mask, np.int32(0), np.int32(EVERYWHERE)).repeat(COMPONENTS)
    by_part = enumerate(radii.reshape(len(PARTS), -1))
    return [(part, radius) for part, radius in by_part if PARTS[part] in selection.parts]


@kernel
def _nearest(squared_l2: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """Squared L2 × 2³² + row, for the `count` nearest rows, in no order."""
    keys = np.empty(count, np.int64)
    if count:
        topk.select(squared_l2, _BITS, keys)
    for n in range(count):
        keys[n] = np.int64(squared_l2[keys[n]]) << 32 | rows[keys[n]]
    return keys


@kernel
def _split(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, squared_l2 = np.empty_like(keys), np.empty(len(keys), np.float32)
    for n, key in enumerate(keys):
        rows[n], squared_l2[n] = key & 0xFFFFFFFF, key >> 32
    return rows, squared_l2


@kernel
def _probe(
    code: np.ndarray,
    centres: np.ndarray,
    edges: np.ndarray,
    members: np.ndarray,
    allowed: np.ndarray,
    enough: int,
    taken: np.ndarray,
) -> np.ndarray:
    """The allowed rows of the nearest _PROBES lists, and of more until there are `enough`.

    Rows whose bits are set in `taken` count, but are left out. The others' bits are set.
    """
    to_centres, rows = np.zeros(len(centres), np.int32), np.empty(len(members) + 1, np.int64)
    l2.add_to_rows(code, centres, np.arange(len(centres)), to_centres)
    count, found, inner, probes = 0, 0, -1, _PROBES
    while found < enough and inner < (1 << _BITS) - 1:
        outer = topk.kth_smallest(to_centres, probes, _BITS)
        for n in range(len(centres)):
            if inner < to_centres[n] <= outer:
                for at in range(edges[n], edges[n + 1]):
                    row = np.uint64(members[np.uint64(at)])
                    word, bit = row >> np.uint64(6), np.uint64(1) << (row & np.uint64(63))
                    rows[np.uint64(count)] = row
                    count += allowed[row] & (taken[word] & bit == 0)
                    found += allowed[row]
                    taken[word] |= bit
        inner, probes = outer, probes + probes // 3
    return rows[:count]


@kernel
def _count_bits(bitmap: np.ndarray) -> int:
    count = 0
    for word in bitmap:
        while word:  # LLVM makes one instruction of this loop
            word, count = word & (word - np.uint64(1)), count + 1
    return count


@kernel
def _rows_of(bitmap: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The allowed rows whose bits are set, in order."""
    rows, count = np.empty(_count_bits(bitmap) + 1, np.int64), 0
    for n in range(len(bitmap)):
        word = bitmap[n]
        while word:
            lowest = word & (~word + np.uint64(1))
            row = 64 * n + (np.float64(lowest).view(np.int64) >> 52) - 1023  # by its exponent
            rows[np.uint64(count)] = row
            count += allowed[np.uint64(row)]
            word ^= lowest
    return rows[:count]
