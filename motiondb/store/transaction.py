"""Reading and changing tables inside one transaction."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from threading import Lock
from typing import Any

import lmdb
import numpy as np

from motiondb.errors import DamagedError, StoreError
from motiondb.store.checksums import (
    CRC_BYTES,
    MAGIC,
    Bytes,
    CommitRecord,
    TableChecksum,
    checksum_of,
    crc32,
    frame,
    is_sound,
)
from motiondb.store.errors import damaged, explain
from motiondb.store.verification import (
    BAD_CHECKSUM,
    BAD_KEY_COUNTS,
    BAD_TABLE_CHECKSUM,
    Damage,
    hides_keys,
)

MAX_KEY_BYTES = 511
_GATHER_ROWS = 256  # gathered at a time, so that the copy is checked while it is in the cache
_ALWAYS_INLINE_BYTES = 1024


class MapFull(BaseException):
    """The transaction is spoilt, and is to be replayed. No `except Exception` may swallow this."""


@dataclass
class Tables:
    """The tables of an open file."""

    folder: Path
    version: int
    handles: dict[str, tuple[Any, int]] = field(default_factory=dict)  # LMDB's, and the CRC's seed
    absent: frozenset[str] = frozenset()  # asked for but not in the file: they read as empty
    broken: dict[str, str] = field(default_factory=dict)  # with the reason
    counted: set[str] = field(default_factory=set)  # those whose leaves are known to hide no key
    # LMDB lets go of the GIL at each key. Two threads that gather at once spend their time
    # handing it back and forth, so they take turns.
    gathering: AbstractContextManager[Any] = field(default_factory=Lock)


class Reader:
    """One consistent snapshot. Whatever it returns is a checked copy, which outlives it."""

    __slots__ = ("_tables", "_txn", "depth")

    def __init__(self, txn: Any, tables: Tables) -> None:
        self._txn = txn
        self._tables = tables
        self.depth = 0  # of the `with` blocks that share this snapshot

    def get(self, table: str, key: bytes) -> bytes | None:
        db, seed = self._tables.handles.get(table) or self._absent(table)
        if db is None or not 0 < len(key) <= MAX_KEY_BYTES:
            return None
        try:
            value = self._txn.get(key, None, db)
            if value is None:
                self._confirm_absent(table, key)
                return None
        except lmdb.Error as error:
            raise self._explain(error) from error
        if not is_sound(seed, key, value):
            raise self._damaged(table, key, BAD_CHECKSUM)
        return value[:-CRC_BYTES].tobytes()

    def gather(self, table: str, keys: np.ndarray, width: int) -> np.ndarray:
        """The values of n `row_key`s, each `width` bytes, as a writable (n, width) uint8 array."""
        db, seed = self._tables.handles.get(table) or self._absent(table)
        names = np.ascontiguousarray(keys, ">u4").view("V4").tolist()
        rows = np.empty((len(names), width), np.uint8)
        for start in range(0, len(names), _GATHER_ROWS):
            batch = names[start : start + _GATHER_ROWS]
            pieces = [b""] * (2 * len(batch))
            pieces[::2] = batch
            try:
                if db is not None:
                    with self._tables.gathering:
                        pieces[1::2] = map(self._txn.get, batch, repeat(b""), repeat(db))
            except lmdb.Error as error:
                raise self._explain(error) from error
            joined = b"".join(pieces)
            if (len(joined), crc32(joined, seed)) != _signature(seed, len(batch), width):
                key = next(key for key in batch if len(self.get(table, key) or b"") != width)
                raise self._damaged(table, key, f"no value of {width} bytes is stored")
            records = np.frombuffer(joined, np.uint8).reshape(len(batch), -1)
            rows[start : start + len(batch)] = records[:, 4:-CRC_BYTES]
        return rows

    def items(self, table: str, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """The keys that start with `prefix`, in order, with their values."""
        return ((key, value[:-CRC_BYTES].tobytes()) for key, value in self._walk(table, prefix))

    def keys(self, table: str, prefix: bytes = b"") -> Iterator[bytes]:
        """Reads the values too: their checksums are what vouches for the keys."""
        return (key for key, _ in self._walk(table, prefix))

    def count(self, table: str) -> int:
        return self._stat(table).get("entries", 0)

    def size(self, table: str) -> int:
        """The bytes of the pages that the table takes."""
        stat = self._stat(table)
        return sum(pages * stat["psize"] for name, pages in stat.items() if name.endswith("_pages"))

    def close(self) -> None:
        """For the environment alone, which owns the transaction."""
        self._txn.abort()

    def _stat(self, table: str) -> dict[str, int]:
        db, _ = self._tables.handles.get(table) or self._absent(table)
        try:
            return {} if db is None else self._txn.stat(db)
        except lmdb.Error as error:
            raise self._explain(error) from error

    def _walk(self, table: str, prefix: bytes) -> Iterator[tuple[bytes, memoryview]]:
        db, seed = self._tables.handles.get(table) or self._absent(table)
        if db is None or len(prefix) > MAX_KEY_BYTES:
            return
        try:
            edits = self._edits(table)
            cursor = self._seek(table, prefix)
            previous, values, checksums = b"", 0, 0
            for view, value in cursor or ():
                key = view.tobytes()
                if not is_sound(seed, key, value):
                    raise self._damaged(table, key, BAD_CHECKSUM)
                if key <= previous:
                    raise self._damaged(table, key, "the keys are out of order")
                if not key.startswith(prefix):
                    return
                previous, values, checksums = key, values + 1, checksums + checksum_of(value)
                yield key, value
            whole = not prefix and edits == self._edits(table)
            if whole and (values, checksums) != self._commit_record().tables[table]:
                raise self._damaged(table, None, BAD_TABLE_CHECKSUM)
        except lmdb.Error as error:
            raise self._explain(error) from error

    def _confirm_absent(self, table: str, key: bytes) -> None:
        """A wrong key count in a leaf hides keys, so the first miss counts a table's keys."""
        tables = self._tables
        if table not in tables.counted:
            with suppress(FileNotFoundError):  # reads go on in a store that has been moved
                if hides_keys(tables.folder, tables.version, table):
                    raise self._damaged(table, None, BAD_KEY_COUNTS)
            tables.counted.add(table)
        self._seek(table, key)

    def _seek(self, table: str, key: bytes) -> Any:
        """A cursor at the first key from `key` on, or None if there is none.

        A damaged key or branch misleads the search. So the records on both sides of the place
        where it ends must be sound, and `key` must lie between them.
        """
        db, seed = self._tables.handles[table]
        after, before = self._txn.cursor(db), self._txn.cursor(db)
        found = after.set_range(key)
        if key:
            preceded = before.set_range(key) and before.prev() if found else before.last()
            for cursor, present in ((before, preceded), (after, found)):
                if not present:
                    continue
                neighbour = bytes(cursor.key())
                if not is_sound(seed, neighbour, cursor.value()):
                    raise self._damaged(table, neighbour, BAD_CHECKSUM)
                if (neighbour < key) != (cursor is before):
                    raise self._damaged(table, neighbour, "the keys are out of order")
        return after if found else None

    def _commit_record(self) -> CommitRecord:
        commit_record = CommitRecord.decode(self._txn.get(MAGIC))
        if commit_record is None:
            raise damaged(self._tables.folder, "the list of tables cannot be read")
        return commit_record

    def _edits(self, table: str) -> int:
        """How often this transaction has changed the table."""
        return 0

    def _absent(self, table: str) -> tuple[None, int]:
        if table in self._tables.broken:
            raise self._damaged(table, None, self._tables.broken[table])
        if table not in self._tables.absent:
            raise KeyError(f"the store was not opened with a table {table!r}")
        return None, 0

    def _damaged(self, table: str, key: bytes | None, reason: str) -> DamagedError:
        return damaged(self._tables.folder, str(Damage(table, key, reason)))

    def _explain(self, error: Exception) -> BaseException:
        if isinstance(error, lmdb.MapFullError):
            return MapFull()
        return explain(self._tables.folder, error)


class Writer(Reader):
    """A Reader that can also change the store, and that sees its own changes."""

    __slots__ = ("_edited", "_next_record")

    def __init__(self, txn: Any, tables: Tables) -> None:
        super().__init__(txn, tables)
        self._next_record = super()._commit_record()
        self._edited: dict[str, int] = {}

    def put(self, table: str, key: bytes, value: Bytes | np.ndarray) -> None:
        db, seed = self._tables.handles[table]
        if not 0 < len(key) <= MAX_KEY_BYTES:
            raise StoreError(
                f"{self._tables.folder}: a key of {len(key)} bytes cannot be stored; "
                f"use 1 to {MAX_KEY_BYTES}"
            )
        framed = frame(seed, key, value.tobytes() if isinstance(value, np.ndarray) else value)
        checksum = self._next_record.tables[table].plus(framed)
        try:
            # Appending fills each page. A plain put splits the last page in half, even at its end.
            if not self._txn.put(key, framed, append=True, db=db):
                if (old := self._txn.get(key, None, db)) is not None:
                    checksum = checksum.minus(old)
                    # LMDB may reuse a long value's pages for a shorter one and keep them all,
                    # which wastes them, and which its verifier takes for damage.
                    if len(old) > max(len(framed), _ALWAYS_INLINE_BYTES):
                        self._txn.delete(key, db=db)
                self._txn.put(key, framed, db=db)
        except lmdb.Error as error:
            raise self._explain(error) from error
        self._note_edit(table, checksum)

    def delete(self, table: str, key: bytes) -> bool:
        """False if there was no such key."""
        db, _ = self._tables.handles[table]
        if not 0 < len(key) <= MAX_KEY_BYTES:
            return False
        try:
            old = self._txn.get(key, None, db)
            if old is None:
                self._confirm_absent(table, key)
                return False
            checksum = self._next_record.tables[table].minus(old)
            self._txn.delete(key, db=db)
        except lmdb.Error as error:
            raise self._explain(error) from error
        self._note_edit(table, checksum)
        return True

    def clear(self, table: str) -> None:
        try:
            self._txn.drop(self._tables.handles[table][0], delete=False)
        except lmdb.Error as error:
            raise self._explain(error) from error
        self._note_edit(table, TableChecksum())

    def commit(self) -> None:
        """For the environment alone, which owns the transaction."""
        try:
            if self._edited:
                self._next_record.commit = self._txn.id()
                self._txn.put(MAGIC, self._next_record.encode())
                self._txn.commit()
        except lmdb.Error as error:
            raise self._explain(error) from error

    def _note_edit(self, table: str, checksum: TableChecksum) -> None:
        self._next_record.tables[table] = checksum
        self._edited[table] = self._edits(table) + 1

    def _commit_record(self) -> CommitRecord:
        return self._next_record

    def _edits(self, table: str) -> int:
        return self._edited.get(table, 0)


@lru_cache(maxsize=4 * _GATHER_ROWS)
def _signature(seed: int, count: int, width: int) -> tuple[int, int]:
    """The length and CRC32 of `count` sound records (key, payload, checksum) laid end to end.

    A CRC is linear, and a sound record ends in its own, so the result does not depend on what
    the records hold: one pass checks them all.
    """
    key = bytes(4)
    records = (key + frame(seed, key, bytes(width))) * count
    return len(records), crc32(records, seed)
