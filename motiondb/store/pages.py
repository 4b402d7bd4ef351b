"""A reader of LMDB's file format (0.9, 64-bit, little-endian) that no damage can crash.

LMDB maps the file and trusts it. This reads it page by page and trusts nothing, so it can look at
a page before LMDB does, and go on past a bad one.
"""

import os
import struct
import sys
from collections.abc import Callable, Iterator
from operator import lt
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motiondb.store.folder import DATA

META_PAGES = 2
NO_PAGE = 2**64 - 1  # the root of an empty tree
MAX_KEY_BYTES = 511
END = b"\xff" * (MAX_KEY_BYTES + 1)  # greater than every key
BRANCH, LEAF, _OVERFLOW_PAGE, _META_PAGE = 1, 2, 4, 8  # kinds of page
OVERFLOWS, IS_TABLE = 1, 2  # flags of a record
_INTEGER_KEYS = 8  # a flag of a tree
_PAGE_SIZES = (4096, 8192, 16384, 32768)
_LMDB_MAGIC = 0xBEEFC0DE

_HEADER = struct.Struct("<Q2xHHH")  # page number, kind, end of the offsets, start of the nodes
_OVERFLOW_HEADER = struct.Struct("<Q2xHI")  # page number, kind, pages
_NODE = struct.Struct("<IHH")  # size and flags (in a branch, the child's number), key size
_TREE = struct.Struct("<IHHQQQQQ")
_META = struct.Struct("<10xH4xII16x48s48sQQ")


class Tree(NamedTuple):
    page_size: int  # set in the tree of free pages only
    flags: int
    depth: int
    branches: int
    leaves: int
    overflows: int
    entries: int
    root: int

    @classmethod
    def decode(cls, data: bytes) -> "Tree":
        return cls(*_TREE.unpack(data))


class Meta(NamedTuple):
    """The root of one commit. The file keeps the last two."""

    free: Tree  # its records list the pages that each commit freed
    main: Tree  # its records are the tables' trees, and the commit record
    last_page: int
    commit: int


class Record(NamedTuple):
    key: bytes
    offset: int  # of the value in the file
    size: int
    flags: int

    @property
    def is_table(self) -> bool:
        return (self.flags, self.size) == (IS_TABLE, _TREE.size)


class Page(NamedTuple):
    offset: int
    data: bytes
    is_leaf: bool
    keys: list[bytes]  # a branch has none for its first child
    nodes: list[tuple[int, tuple[int, int, int]]]  # where each one's key starts, and its _NODE
    intact: bool  # LMDB can search and change it without leaving the page or the file

    def child(self, index: int) -> int:
        _, (low_bits, high_bits, _) = self.nodes[index]
        return low_bits | high_bits << 32

    def is_sound(self, is_leaf: bool, low: bytes, high: bytes) -> bool:
        """Whether it is intact, and fits a place in a tree that is for the keys in [low, high)."""
        in_range = not self.keys or (low <= self.keys[0] and self.keys[-1] < high)
        return self.intact and self.is_leaf == is_leaf and in_range


class DataFile:
    """The data file of a store whose format is at most `version`."""

    def __init__(self, folder: Path, version: int) -> None:
        self.folder, self.version = folder, version
        self._file = (folder / DATA).open("rb", buffering=0)
        self.metas: list[Meta] = []
        self.free = bytearray()
        """1 for each page that is known to be free. An old page looks sound, so none is read."""
        self.refresh()

    def close(self) -> None:
        self._file.close()

    def refresh(self) -> bool:
        """Read the meta pages that are whole. True if they have changed since the last time."""
        before = self.metas
        second = next(filter(None, map(self._meta_at, _PAGE_SIZES)), None)
        self.metas = [meta for meta in (self._meta_at(0), second) if meta]
        self.page_size = self.metas[-1].free.page_size if self.metas else _PAGE_SIZES[0]
        self.pages = os.fstat(self._file.fileno()).st_size // self.page_size
        return self.metas != before

    @property
    def newest(self) -> Meta:
        return max(self.metas, key=lambda meta: meta.commit)

    def is_other_engine(self) -> bool:
        """Whether LMDB 1.0 wrote the file: its page header is eight bytes longer."""
        return self.read(24, 4) == _LMDB_MAGIC.to_bytes(4, "little")

    def read(self, offset: int, size: int) -> bytes:
        if sys.platform == "win32":
            self._file.seek(offset)
            data = self._file.read(size)
        else:  # a forked child shares the file's position
            data = os.pread(self._file.fileno(), size, offset)
        if 0 < len(data) < size:  # one call reads 2 GB at most
            data += self.read(offset + len(data), size - len(data))
        return data

    def value(self, record: Record) -> bytes:
        return self.read(record.offset, record.size)

    def page(self, number: int, *, integer_keys: bool = False) -> Page | None:
        """As much of a tree's page as can be read."""
        if not self._holds(number, 1):
            return None
        page_size = self.page_size
        data = self.read(number * page_size, page_size).ljust(page_size)
        own_number, kind, lower, upper = _HEADER.unpack_from(data)
        if own_number != number or kind not in (BRANCH, LEAF):
            return None
        if not _HEADER.size < lower <= upper <= page_size:
            return None
        starts = struct.unpack_from(f"<{(lower - _HEADER.size) // 2}H", data, _HEADER.size)
        head, unpack, is_leaf = _NODE.size, _NODE.unpack_from, kind == LEAF
        nodes = [(at + head, unpack(data, at)) for at in starts if upper <= at <= page_size - head]
        keys = [data[at : at + key_size] for at, (_, _, key_size) in nodes[not is_leaf :]]
        keys = [key[::-1] for key in keys] if integer_keys else keys
        # The nodes lie end to end, at even offsets, up to the end of the page. So a wrong count,
        # offset or size leaves a gap or an overlap.
        ends = [
            at + key_size + is_leaf * (8 if flags == OVERFLOWS else size) + 1 & ~1
            for at, (size, flags, key_size) in nodes
        ]
        intact = sorted([upper, *ends]) == [*sorted(starts), page_size] and lower % 2 == 0
        page = Page(number * page_size, data, is_leaf, keys, nodes, intact)
        flagged = [i for i, (_, (_, flags, _)) in enumerate(nodes) if flags] if is_leaf else ()
        if all(map(lt, keys, keys[1:])) and all(self.record(page, i).offset for i in flagged):
            return page
        return page._replace(intact=False)

    def record(self, leaf: Page, index: int) -> Record:
        """With no offset and size if its value is not where a value can be."""
        at, (size, flags, key_size) = leaf.nodes[index]
        at += key_size
        if flags == OVERFLOWS:
            first = int.from_bytes(leaf.data[at : at + 8], "little")
            if self._holds(first, self._pages_for(size)):
                return Record(leaf.keys[index], first * self.page_size + _HEADER.size, size, flags)
        elif flags in (0, IS_TABLE) and at + size <= self.page_size:
            return Record(leaf.keys[index], leaf.offset + at, size, flags)
        return Record(leaf.keys[index], 0, 0, 0)

    def records(self, tree: Tree, fault: Callable[[str], object]) -> Iterator[Record]:
        """Every record that can be reached, in order. `fault` hears of all that is amiss."""
        stack = [] if tree.root == NO_PAGE else [(tree.root, 1, b"", END)]
        seen, entries, integer_keys = set(), 0, bool(tree.flags & _INTEGER_KEYS)
        while stack:
            number, depth, low, high = stack.pop()
            page = None if number in seen else self.page(number, integer_keys=integer_keys)
            seen.add(number)
            if not (page and page.is_sound(depth == tree.depth, low, high)):
                fault(f"page {number} is damaged")
            if page and page.is_leaf:
                entries += len(page.keys)
                yield from (self.record(page, i) for i in range(len(page.nodes)))
            elif page:
                bounds, indices = [low, *page.keys, high], reversed(range(len(page.nodes)))
                stack += [(page.child(i), depth + 1, bounds[i], bounds[i + 1]) for i in indices]
        if entries != tree.entries:
            fault(f"{entries} of {tree.entries} values can be reached")

    def scan(self) -> Iterator[Record]:
        """The records of every leaf that is not free, whether or not a tree leads to it."""
        for page in map(self.page, range(self.pages)):
            if page and page.is_leaf:
                yield from (self.record(page, i) for i in range(len(page.nodes)))

    def spare_pages(self, record: Record) -> int | None:
        """How many more pages LMDB would free with a value than it needs; None if not its own."""
        if record.flags != OVERFLOWS:
            return 0
        header = self.read(record.offset - _HEADER.size, _HEADER.size)
        number, kind, pages = _OVERFLOW_HEADER.unpack(header)
        own = (number, kind) == (record.offset // self.page_size, _OVERFLOW_PAGE)
        return pages - self._pages_for(record.size) if own else None

    def load_free(self, meta: Meta, commit: int = NO_PAGE) -> int | None:
        """Set `free` to the pages freed up to `commit`, and count them. None if the list is bad."""
        self.free, faults, overflows = bytearray(), list[str](), 0
        lists = [np.empty(0, "<u8")]
        for record in self.records(meta.free, faults.append):
            value, spare = self.value(record), self.spare_pages(record)
            count, freed_by = int.from_bytes(value[:8], "little"), int.from_bytes(record.key)
            if spare is None or 8 * (count + 1) > len(value) or freed_by > meta.commit:
                return None
            overflows += spare + self._pages_for(record.size) * (record.flags == OVERFLOWS)
            if freed_by <= commit:
                lists.append(np.frombuffer(value, "<u8", count, offset=8))
        pages = np.concatenate(lists)
        outside = (pages < META_PAGES) | (pages > meta.last_page)
        if faults or outside.any() or overflows != meta.free.overflows:
            return None
        self.free = bytearray(meta.last_page + 1)
        np.frombuffer(self.free, np.uint8)[pages] = 1
        return len(pages)

    def _holds(self, first: int, count: int) -> bool:
        inside = META_PAGES <= first <= self.pages - count
        return inside and self.free.find(1, first, first + count) < 0

    def _pages_for(self, size: int) -> int:
        return (_HEADER.size - 1 + size) // self.page_size + 1

    def _meta_at(self, offset: int) -> Meta | None:
        data = self.read(offset, _META.size).ljust(_META.size)
        kind, magic, version, free, main, last_page, commit = _META.unpack(data)
        meta = Meta(Tree.decode(free), Tree.decode(main), last_page, commit)
        sized = meta.free.page_size in ((offset,) if offset else _PAGE_SIZES)
        return meta if sized and (kind, magic, version) == (_META_PAGE, _LMDB_MAGIC, 1) else None
