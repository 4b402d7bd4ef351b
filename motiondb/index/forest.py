"""The five trees in the store: their cuts, their groups' members, and their upkeep."""

import struct
from collections.abc import Iterator

import numpy as np

from motiondb import layout
from motiondb.errors import DamagedError
from motiondb.features.points import PART_WIDTH
from motiondb.index import grouping
from motiondb.index.columns import runs
from motiondb.index.entry import POINTS
from motiondb.index.tree import AXIS, EXAMINED, HIGH, LEAF, LOW, SIZE, Tree
from motiondb.numeric.arrays import sample
from motiondb.store import Reader, Writer, pack, unpack

MOST_COPIES = 8
"""No tree holds more copies of a clip than this, on average."""

# A leaf's members are stored as a bit for each row, in spans that fill one page each.
_SPAN = 32_000
_LEAF = struct.Struct(">BI")
_NO_EXTENSION = np.zeros(PART_WIDTH, np.int32)


def load(txn: Reader, part: int) -> Tree:
    data = txn.get(layout.STATE, b"tree %d" % part)
    if data is None:
        raise DamagedError("one of the store's trees is missing; run `motiondb check --repair`")
    return Tree(*unpack(data).values())


def spans(txn: Reader, part: int, leaf: int) -> Iterator[tuple[int, np.ndarray]]:
    """A leaf's members, as a first row and offsets from it."""
    for first, bits in _bitmaps(txn, part, leaf):
        yield first, np.flatnonzero(np.unpackbits(bits, bitorder="little").view(bool))


def blank_bitmap(rows: int) -> np.ndarray:
    """Zero bytes with a bit for each of `rows` rows, padded to whole uint64 words."""
    return np.zeros(rows // 64 * 8 + 8, np.uint8)


def bitmap(txn: Reader, rows: int, part: int, leaf: int) -> np.ndarray:
    """A leaf's members as uint64 words, with a bit for each of `rows` rows, the lowest first."""
    marks = blank_bitmap(rows)
    for first, bits in _bitmaps(txn, part, leaf):
        marks[first // 8 : first // 8 + len(bits)] = bits
    return marks.view(np.uint64)


def _bitmaps(txn: Reader, part: int, leaf: int) -> Iterator[tuple[int, np.ndarray]]:
    for key, data in txn.items(layout.MEMBERS, _LEAF.pack(part, leaf)):
        yield int.from_bytes(key[_LEAF.size :]) * _SPAN, np.frombuffer(data, np.uint8)


def members(txn: Reader, part: int, leaf: int) -> np.ndarray:
    rows = [first + offsets for first, offsets in spans(txn, part, leaf)]
    return np.concatenate(rows) if rows else np.empty(0, np.int64)


class StoredTree:
    """One part's tree inside a write. The clips' feature points are in their column already."""

    def __init__(self, txn: Writer, part: int, tree: Tree | None = None) -> None:
        self._txn, self._part = txn, part
        self._tree = load(txn, part) if tree is None else tree

    def fill(self, rows: np.ndarray, points: np.ndarray) -> None:
        """Put the clips into a tree that was planted for them."""
        self._tree.count = len(rows)
        self._place(rows, points)
        self._tree.regions[:, EXAMINED] = self._tree.regions[:, SIZE]
        self._save()

    def add(self, rows: np.ndarray, points: np.ndarray) -> None:
        self._tree.count += len(rows)
        self._place(rows, points)
        self._split_grown(at_most=len(rows))
        self._save()

    def remove(self, rows: np.ndarray, points: np.ndarray) -> None:
        self._tree.count -= len(rows)
        leaves, which = self._tree.route(points, self._tree.extension)
        self._toggle(leaves, rows[which], -1)
        self._save()

    def _place(self, rows: np.ndarray, points: np.ndarray, root: int = 0) -> None:
        leaves, which = self._tree.route(points, self._tree.extension, root)
        self._toggle(leaves, rows[which])

    def _toggle(self, leaves: np.ndarray, rows: np.ndarray, sign: int = 1) -> None:
        """Enter each row into its leaf, which lacks it; or with sign -1, take it out."""
        self._tree.regions[:, SIZE] += sign * np.bincount(leaves, minlength=len(self._tree.regions))
        places, offsets = leaves.astype(np.int64) << 32 | rows // _SPAN, rows % _SPAN
        at_byte, bit = offsets // 8, (1 << offsets % 8).astype(np.uint8)
        for place, at in runs(places):
            key = _LEAF.pack(self._part, place >> 32) + (place & 0xFFFFFFFF).to_bytes(4)
            bits = bytearray((self._txn.get(layout.MEMBERS, key) or b"").ljust(_SPAN // 8, b"\0"))
            np.bitwise_xor.at(np.frombuffer(bits, np.uint8), at_byte[at], bit[at])
            if used := bytes(bits.rstrip(b"\0")):
                self._txn.put(layout.MEMBERS, key, used)
            else:
                self._txn.delete(layout.MEMBERS, key)

    def _dissolve(self, leaf: int) -> None:
        for key in list(self._txn.keys(layout.MEMBERS, _LEAF.pack(self._part, leaf))):
            self._txn.delete(layout.MEMBERS, key)

    def _split_grown(self, at_most: int) -> None:
        """Look for cuts in the leaves that have doubled since they were last examined."""
        tree = self._tree
        doubled = tree.regions[:, SIZE] > 2 * tree.regions[:, EXAMINED]
        grown = np.flatnonzero(doubled)[:at_most].tolist()
        if not grown:
            return
        groups = [members(self._txn, self._part, leaf) for leaf in grown]
        everyone = np.unique(np.concatenate(groups))
        all_points = POINTS[self._part].take(self._txn, everyone)
        for leaf, rows in zip(grown, groups, strict=True):
            points = all_points[np.searchsorted(everyone, rows)]
            some = points[sample(len(rows), grouping.SAMPLE)]
            share = len(some) / len(rows)
            spare = (grouping.PLANNED_COPIES * tree.count - tree.copies) * share
            own = tree.route(some, _NO_EXTENSION)[0] == leaf
            tree.regions[leaf, EXAMINED] = len(rows)
            grouping.grow(tree, leaf, some, own, spare, share * tree.count / grouping.MOST_GROUPS)
            if tree.regions[leaf, AXIS] != LEAF:
                self._dissolve(leaf)
                self._place(rows, points, root=leaf)
                new = tree.regions[:, EXAMINED] == 0
                tree.regions[new, EXAMINED] = tree.regions[new, SIZE]

    def _join_crowded(self) -> None:
        """Undo cuts, the fullest first, for as long as the tree holds too many copies."""
        tree = self._tree
        while tree.copies > MOST_COPIES * tree.count and tree.regions[0, AXIS] != LEAF:
            sides = tree.regions[tree.regions[:, [LOW, HIGH]]]
            joinable = (tree.regions[:, AXIS] >= 0) & (sides[..., AXIS] == LEAF).all(axis=1)
            region = int(np.argmax(np.where(joinable, sides[..., SIZE].sum(axis=1), -1)))
            low, high = tree.regions[region, [LOW, HIGH]].tolist()
            rows = np.union1d(*(members(self._txn, self._part, leaf) for leaf in (low, high)))
            self._dissolve(low)
            self._dissolve(high)
            tree.join(region)
            self._toggle(np.full(len(rows), region), rows)
            tree.regions[region, EXAMINED] = len(rows)

    def _save(self) -> None:
        self._join_crowded()
        self._txn.put(layout.STATE, b"tree %d" % self._part, pack(vars(self._tree)))
