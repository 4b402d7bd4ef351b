"""A reader of LMDB's file format (0.9, 64-bit, little-endian) that no damage can crash.

The engine maps the file and trusts it. This reads it page by page and trusts nothing, so it can
look at a file before the engine does, and go on past a bad page.
"""

import os
import struct
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

META_PAGES = 2
_PAGE_SIZES = (4096, 8192, 16384, 32768)
_LMDB_MAGIC = 0xBEEFC0DE
_NO_PAGE = 2**64 - 1
_BRANCH, _LEAF, _META_PAGE = 1, 2, 8  # kinds of page
_OVERFLOWS, _IS_TABLE = 1, 2  # flags of a record

_HEADER = struct.Struct("<Q2xHHH")  # page number, kind, end of the offsets, start of the nodes
_NODE = struct.Struct("<IHH")  # size and flags (in a branch, the child's number), key size
_TREE = struct.Struct("<IHHQQQQQ")
_META = struct.Struct("<10xH4xII16x48s48sQQ")

_Node = tuple[bytes, int, int, int]  # key, size, flags, and where the value starts
Fault = Callable[[str], object]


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

    @property
    def pages(self) -> int:
        return self.branches + self.leaves + self.overflows


class Meta(NamedTuple):
    """The root of one commit. The file keeps the last two."""

    free: Tree
    main: Tree  # its records are the tables' trees, and the commit record
    last_page: int
    commit: int


class Record(NamedTuple):
    key: bytes
    size: int
    inline: bytes | None  # the value, unless it has pages of its own
    offset: int  # of such a value in the file
    is_table: bool


class DataFile:
    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self.page_size = _PAGE_SIZES[0]
        self.metas: list[Meta] = []
        self.size = 0
        self.refresh()

    def __enter__(self) -> "DataFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def refresh(self) -> bool:
        """Read the meta pages that are whole. True if they have changed since the last time."""
        before = self.metas
        first = self._meta_at(0)
        second = next(filter(None, map(self._meta_at, _PAGE_SIZES)), None)
        self.metas = [meta for meta in (first, second) if meta]
        if self.metas:
            self.page_size = self.metas[-1].free.page_size
        self.size = os.fstat(self._file.fileno()).st_size
        return self.metas != before

    def is_other_engine(self) -> bool:
        """Whether LMDB 1.0 wrote the file: its page header is eight bytes longer."""
        return self._read(24, 4) == _LMDB_MAGIC.to_bytes(4, "little")

    def value(self, record: Record, *, last: int | None = None) -> bytes:
        """A record's value, or only its `last` bytes. Empty if it lies outside the file."""
        skip = max(0, record.size - last) if last else 0
        if record.inline is not None:
            return record.inline[skip:]
        if record.offset + record.size > self.size:
            return b""
        return self._read(record.offset + skip, record.size - skip)

    def records(
        self, tree: Tree, fault: Fault, *, ordered: bool = True, free: Container[int] = ()
    ) -> Iterator[Record]:
        """Every record that can be reached, in order. `fault` hears of all that is amiss."""
        stack: list[tuple[int, int, bytes, bytes | None]] = []
        if tree.root != _NO_PAGE:
            stack.append((tree.root, 1, b"", None))
        seen = set()
        entries = 0
        while stack:
            number, depth, low, high = stack.pop()
            page = None if number in seen or number in free else self._page(number)
            seen.add(number)
            if page is None:
                fault(f"page {number} cannot be read")
                continue
            kind, data, nodes = page
            if _offset_bytes(data) != 2 * len(nodes):
                fault(f"page {number} has a wrong key count")
            keys = [node[0] for node in nodes]
            if kind == _BRANCH:
                keys[0] = low  # a branch's first key is not used
                spans = zip(_children(nodes), keys, [*keys[1:], high], strict=True)
                stack += reversed([(child, depth + 1, start, end) for child, start, end in spans])
            else:
                entries += len(nodes)
                yield from self._leaf(data, nodes)
            in_range = low <= keys[0] and (high is None or keys[-1] < high)
            if ordered and not (in_range and keys == sorted(set(keys))):
                fault(f"the keys of page {number} are out of order")
            if (kind == _LEAF) != (depth == tree.depth):
                fault(f"page {number} is at the wrong depth")
        if entries != tree.entries:
            fault(f"{entries} of {tree.entries} values can be reached")

    def counts_add_up(self, tree: Tree, *, leaves: bool) -> bool:
        """Whether the branch pages' key counts, and with `leaves` theirs too, fit the totals.

        LMDB trusts these counts: a wrong one makes it abort, or miss keys. Of the lowest level that
        is checked only the headers are read, so this is quick even for a large tree.
        """
        lowest, level = tree.depth - (not leaves), [tree.root]
        for _ in range(lowest - 1):
            pages, level = map(self._page, level), []
            for page in pages:
                if not page or page[0] != _BRANCH or _offset_bytes(page[1]) != 2 * len(page[2]):
                    return False
                level += _children(page[2])
        if lowest < 1:
            return True
        if max(level) >= self.size // self.page_size:
            return False
        headers = (self._read(number * self.page_size, _HEADER.size) for number in sorted(level))
        return sum(map(_offset_bytes, headers)) == 2 * (tree.entries if leaves else tree.leaves)

    def scan(self, free: Container[int]) -> Iterator[Record]:
        """The records of every leaf that is not free, whether or not a tree leads to it."""
        for number in range(META_PAGES, self.size // self.page_size):
            page = None if number in free else self._page(number)
            if page and page[0] == _LEAF:
                yield from self._leaf(*page[1:])

    def free_pages(self, meta: Meta) -> np.ndarray | None:
        """The sorted numbers of the pages that a commit does not use; None if the list is bad."""
        faults: list[str] = []
        lists = [np.empty(0, "<u8")]
        for record in self.records(meta.free, faults.append, ordered=False):
            value = self.value(record)
            count = int.from_bytes(value[:8], "little")
            if 8 * (count + 1) > len(value):
                return None
            lists.append(np.frombuffer(value, "<u8", count, offset=8))
        pages = np.sort(np.concatenate(lists))
        outside = (pages < META_PAGES) | (pages > meta.last_page)
        return None if faults or outside.any() or (pages[1:] == pages[:-1]).any() else pages

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        data = self._file.read(size)
        while len(data) < size and (more := self._file.read(size - len(data))):
            data += more  # one call reads 2 GB at most
        return data

    def _meta_at(self, offset: int) -> Meta | None:
        data = self._read(offset, _META.size)
        if len(data) < _META.size:
            return None
        kind, magic, version, free, main, last_page, commit = _META.unpack(data)
        meta = Meta(Tree.decode(free), Tree.decode(main), last_page, commit)
        whole = (kind, magic, version) == (_META_PAGE, _LMDB_MAGIC, 1)
        return (
            meta
            if whole and meta.free.page_size in ((offset,) if offset else _PAGE_SIZES)
            else None
        )

    def _page(self, number: int) -> tuple[int, bytes, list[_Node]] | None:
        """The kind, bytes and nodes of a tree's page."""
        if not META_PAGES <= number < self.size // self.page_size:
            return None
        data = self._read(number * self.page_size, self.page_size)
        own_number, kind, lower, upper = _HEADER.unpack_from(data)
        count = (lower - _HEADER.size) // 2
        if own_number != number or kind not in (_BRANCH, _LEAF):
            return None
        if count < 1 or not lower <= upper <= self.page_size:
            return None
        nodes = []
        for start in struct.unpack_from(f"<{count}H", data, _HEADER.size):
            if upper <= start <= self.page_size - _NODE.size:
                size, flags, key_size = _NODE.unpack_from(data, start)
                end = start + _NODE.size + key_size
                nodes.append((data[start + _NODE.size : end], size, flags, end))
        return (kind, data, nodes) if nodes else None

    def _leaf(self, data: bytes, nodes: list[_Node]) -> Iterator[Record]:
        for key, size, flags, start in nodes:
            if flags == _OVERFLOWS:
                page = int.from_bytes(data[start : start + 8], "little")
                yield Record(key, size, None, page * self.page_size + _HEADER.size, False)
            else:
                value = data[start : start + size] if flags in (0, _IS_TABLE) else b""
                yield Record(key, size, value, 0, flags == _IS_TABLE and len(value) == _TREE.size)


def _offset_bytes(page: bytes) -> int:
    """The length of a page's array of offsets, which has two bytes for each key."""
    return _HEADER.unpack_from(page)[2] - _HEADER.size


def _children(nodes: list[_Node]) -> list[int]:
    return [size | flags << 32 for _, size, flags, _ in nodes]
