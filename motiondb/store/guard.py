"""Checking each page of a table before LMDB follows it.

LMDB trusts its pages: a damaged one can hide keys, abort the process, or make a write spoil other
pages. Checking all of them would make a large store slow to open, so a leaf and the branches above
it are checked when one of its keys is first asked for. The ranges of keys that have passed are
remembered. They stay sound in later commits, since a writer makes new pages only from checked ones.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import lru_cache
from threading import Lock
from typing import Any

from motiondb.errors import DamagedError
from motiondb.store import verification
from motiondb.store.checksums import CRC_BYTES, MAGIC, CommitRecord, TableChecksum
from motiondb.store.errors import Damage, damaged
from motiondb.store.pages import END, NO_PAGE, DataFile, Page, Record, Tree

SMALL_TABLE = 1000
"""A table is checked whole when first used, if its values and thrice its leaves are no more."""
_CACHED_PAGES = 512
_NO_LEAF = Page(0, b"", True, [], [], True)


class Guard:
    """For one open file, shared by threads. Each `txn` is one of LMDB's own transactions."""

    def __init__(self, file: DataFile) -> None:
        self._file, self._lock = file, Lock()
        self._commit: bytes | None = None  # the record of the one that the file was last read for
        # By table: the start and end of each range of keys that has passed, in order.
        self._passed: dict[str, list[bytes]] = defaultdict(list)
        self._removable: set[tuple[str, bytes | None]] = set()

    def check(self, txn: Any, table: str, key: bytes) -> bytes:
        """Check the key's leaf, and those beside it, which a cursor or a deletion may reach.

        Returns the key up to which a cursor may go on before it has to ask again.
        """
        with self._lock:
            passed = self._passed[table]
            if (at := bisect_right(passed, key)) % 2:
                return passed[at]
            tree, low, high = self._tree(txn, table), b"", END
            if tree.entries + 3 * tree.leaves <= SMALL_TABLE:
                self._check_whole(table, tree)
            else:
                _, low, high = self._leaf(table, tree, key)
                self._leaf(table, tree, low, before=True)
                self._leaf(table, tree, high)
            start, stop = bisect_left(passed, low), bisect_right(passed, high)
            passed[start:stop] = [low] * (start % 2 == 0) + [high] * (stop % 2 == 0)
            return high

    def check_removal(self, txn: Any, table: str, key: bytes | None) -> None:
        """Check what tells LMDB which pages to free with a value, or without a key with all."""
        if (table, key) in self._removable:
            return
        with self._lock:
            tree, faults = self._tree(txn, table), list[str]()
            if key is None:
                records = self._file.records(tree, faults.append)
            else:
                leaf = self._leaf(table, tree, key)[0]
                records = (self._file.record(leaf, i) for i, x in enumerate(leaf.keys) if x == key)
            if any(self._file.spare_pages(record) != 0 for record in records) or faults:
                raise self._damaged(table, faults[0] if faults else "a page is damaged")
            self._removable.add((table, key))

    def first_record(self, txn: Any, table: str) -> Record:
        """Of a table that has any."""
        with self._lock:
            return self._file.record(self._leaf(table, self._tree(txn, table), b"")[0], 0)

    def root(self, txn: Any, table: str) -> tuple[int, bytearray]:
        """The table's root page, and `DataFile.free` for the transaction."""
        self.check(txn, table, b"")
        with self._lock:
            return self._tree(txn, table).root, self._file.free

    def _tree(self, txn: Any, table: str) -> Tree:
        """As the transaction found it. This also turns to that commit's pages."""
        file, commit = self._file, bytes(txn.get(MAGIC, b""))
        if commit != self._commit:
            self._commit, record = None, CommitRecord.decode(commit)
            file.refresh()
            # Only the last commit's list is sure to be there. It tells which commit freed a page.
            while not (record and file.metas) or file.load_free(file.newest, record.commit) is None:
                if not file.refresh():
                    raise damaged(file.folder, "the list of tables or of free pages is damaged")
            self._checksums, self._page = record.tables, lru_cache(_CACHED_PAGES)(file.page)
            self._commit = commit
        return Tree.decode(txn.get(table.encode()))

    def _leaf(
        self, table: str, tree: Tree, key: bytes, *, before: bool = False
    ) -> tuple[Page, bytes, bytes]:
        """The leaf for `key`, or for the keys just `before` it, and the range of keys it is for."""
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
