"""Checking each page of a table before LMDB follows it.

LMDB trusts its pages: a damaged one can hide keys, abort the process, or make a write spoil other
pages. Checking all of them would make a large store slow to open, so a leaf and the branches above
it are checked when one of its keys is first asked for. The ranges of keys that have passed are
remembered. They stay sound in later commits, since a writer makes new pages only from checked ones.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import lru_cache
from operator import attrgetter
from threading import Lock
from typing import Any

from motiondb.errors import DamagedError
from motiondb.store import verification
from motiondb.store.checksums import CRC_BYTES, MAGIC, CommitRecord, TableChecksum
from motiondb.store.errors import Damage, damaged
from motiondb.store.pages import END, NO_PAGE, DataFile, Page, Record, Tree

SMALL_TABLE = 1000
"""A table of at most so many values is checked whole, against its checksum, when first used."""
_CACHED_PAGES = 512
_NUMBER = attrgetter("commit")
_NO_LEAF = Page(0, b"", True, [], [], True)


class Guard:
    """For one open file, shared by threads. Each `txn` is one of LMDB's own transactions."""

    def __init__(self, file: DataFile) -> None:
        self._file, self._lock = file, Lock()
        # The transaction that the file was last read for, and the record of its commit.
        self._txn: Any = None
        self._commit: bytes | None = None
        # By table: the start and end of each range of keys that has passed, in order.
        self._passed: dict[str, list[bytes]] = defaultdict(list)
        self._passed_around: dict[str, list[bytes]] = defaultdict(list)
        self._removable: set[tuple[str, bytes | None]] = set()

    def check(self, txn: Any, table: str, key: bytes) -> None:
        """Check the key's leaf."""
        if bisect_right(self._passed[table], key) % 2 == 0:
            with self._lock:
                self._check(txn, table, key)

    def check_around(self, txn: Any, table: str, key: bytes) -> bytes:
        """Also the leaves beside it, which a cursor may step into, or a deletion merge it with.

        Returns the key up to which a cursor may go on before it has to ask again.
        """
        with self._lock:
            passed = self._passed_around[table]
            if bisect_right(passed, key) % 2 == 0:
                low, high = self._check(txn, table, key)
                if low and bisect_left(self._passed[table], low) % 2 == 0:
                    self._check(txn, table, low, before=True)
                if high != END:
                    self._check(txn, table, high)
                _add_range(passed, low, high)
            return passed[bisect_right(passed, key)]

    def check_removal(self, txn: Any, table: str, key: bytes | None) -> None:
        """Check what tells LMDB which pages to free with a value, or without a key with all."""
        if (table, key) in self._removable:
            return
        with self._lock:
            faults: list[str] = []
            if key is None:
                records = self._file.records(self._tree(txn, table), faults.append)
            else:
                leaf = self._leaf(txn, table, key)[0]
                records = (self._file.record(leaf, i) for i, x in enumerate(leaf.keys) if x == key)
            if any(self._file.spare_pages(record) != 0 for record in records) or faults:
                raise self._damaged(table, faults[0] if faults else "a page is damaged")
            self._removable.add((table, key))

    def entrance(self, txn: Any, table: str) -> tuple[int, bytearray, Record | None]:
        """For `lookup`: the table's root page, `DataFile.free`, and the table's first record."""
        self.check(txn, table, b"")
        with self._lock:
            leaf, file = self._leaf(txn, table, b"")[0], self._file
            return self._trees[table].root, file.free, file.record(leaf, 0) if leaf.keys else None

    def _check(
        self, txn: Any, table: str, key: bytes, *, before: bool = False
    ) -> tuple[bytes, bytes]:
        """Returns the range of keys that has passed: one leaf's, or all."""
        passed, tree = self._passed[table], self._tree(txn, table)
        if passed == [b"", END] or tree.entries <= SMALL_TABLE:
            low, high = b"", END
            if passed != [low, high]:
                self._check_whole(table, tree)
        else:
            _, low, high = self._leaf(txn, table, key, before=before)
        _add_range(passed, low, high)
        return low, high

    def _tree(self, txn: Any, table: str) -> Tree:
        """As the transaction found it. This also turns to that commit's pages."""
        if txn is not self._txn:
            self._turn_to(bytes(txn.get(MAGIC, b"")))
            self._txn = txn
        if table not in self._trees:
            self._trees[table] = Tree.decode(txn.get(table.encode()))
        return self._trees[table]

    def _turn_to(self, commit: bytes) -> None:
        if commit == self._commit:
            return
        self._txn = self._commit = None
        file, record = self._file, CommitRecord.decode(commit)
        if record is None:
            raise damaged(file.folder, "the list of tables cannot be read")
        file.refresh()
        # Only the last commit's list is sure to be there. It tells which commit freed each page.
        while not file.metas or file.load_free(max(file.metas, key=_NUMBER), record.commit) is None:
            if not file.refresh():
                raise damaged(file.folder, verification.BAD_FREE_LIST)
        self._trees: dict[str, Tree] = {}
        self._checksums, self._page = record.tables, lru_cache(_CACHED_PAGES)(file.page)
        self._commit = commit

    def _leaf(
        self, txn: Any, table: str, key: bytes, *, before: bool = False
    ) -> tuple[Page, bytes, bytes]:
        """The leaf for `key`, or for the keys just `before` it, and the range of keys it is for."""
        tree = self._tree(txn, table)
        number, depth, low, high = tree.root, 1, b"", END
        if number == NO_PAGE and not tree.entries:
            return _NO_LEAF, low, high
        while (page := self._page(number)) and page.is_sound(depth == tree.depth, low, high):
            if page.is_leaf:
                return page, low, high
            at = (bisect_left if before else bisect_right)(page.keys, key)
            low = page.keys[at - 1] if at else low
            high = page.keys[at] if at < len(page.keys) else high
            number, depth = page.child(at), depth + 1
        raise self._damaged(table, f"page {number} is damaged")

    def _check_whole(self, table: str, tree: Tree) -> None:
        """The checksum also shows an old page in place of one that the disk never wrote."""
        file, expected, found = self._file, self._checksums[table], TableChecksum()
        faults: list[str] = []
        for _, offset, size, _ in file.records(tree, faults.append):
            if not faults:
                found = found.plus(file.read(offset + size - CRC_BYTES, CRC_BYTES))
        if not faults and found != expected:  # one damaged value need not bar the rest
            damage = verification.damage_in(file, table, tree, expected)
            faults = [each.reason for each in damage if each.key is None]
        if faults:
            raise self._damaged(table, faults[0])

    def _damaged(self, table: str, reason: str) -> DamagedError:
        return damaged(self._file.folder, Damage(table, None, reason))


def _add_range(ranges: list[bytes], low: bytes, high: bytes) -> None:
    start, stop = bisect_left(ranges, low), bisect_right(ranges, high)
    ranges[start:stop] = [low] * (start % 2 == 0) + [high] * (stop % 2 == 0)
