"""Reading and changing tables inside one transaction."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import lmdb
import numpy as np

from motiondb.errors import DamagedError, StoreError
from motiondb.numeric import jit
from motiondb.store import lookup
from motiondb.store.checksums import (
    CRC_BYTES,
    MAGIC,
    RESIDUE,
    Bytes,
    CommitRecord,
    TableChecksum,
    crc32,
    frame,
    is_sound,
)
from motiondb.store.engine import Engine
from motiondb.store.errors import Damage, damaged, explain
from motiondb.store.packing import ROW_BYTES, row_key
from motiondb.store.pages import END, MAX_KEY_BYTES
from motiondb.store.verification import BAD_CHECKSUM, BAD_TABLE_CHECKSUM

_GATHER_ROWS = 256  # gathered at a time, so that the copy is checked while it is in the cache
_ALWAYS_INLINE_BYTES = 1024


class MapFull(BaseException):
    """The transaction is spoilt, and is to be replayed. No `except Exception` may swallow this."""


class Reader:
    """One consistent snapshot. Whatever it returns is a checked copy, which outlives it."""

    def __init__(self, engine: Engine, *, write: bool = False) -> None:
        self._engine, self._tables, self._guard = engine, engine.tables, engine.guard
        self._txn = engine.lmdb.begin(None, None, write, True)  # positional, for speed: buffers
        self._in_file = not write  # where `lookup` searches; a writer's changes are not there yet
        self.depth = 0  # of the `with` blocks that share this snapshot

    def get(self, table: str, key: bytes) -> bytes | None:
        value = self.view(table, key)
        return None if value is None else value.tobytes()

    def view(self, table: str, key: bytes) -> memoryview | None:
        """`get` without the copy. Unlike all else, it must not outlive the snapshot."""
        seed = self._tables[table][1]
        # Only queries use kernels. Listing clips is quicker without waiting for them to load.
        if self._in_file and jit.in_use:
            file, free, page_size, root = self._call(self._engine.entrance, self._txn, table)
            ((start, end),) = lookup.find(file, free, page_size, root, key, 1).tolist()
            if is_sound(seed, key, found := file.data[start:end]):
                return found[:-CRC_BYTES]
        value = self._call(self._find, table, key)
        return None if value is None else value[:-CRC_BYTES]

    def get_rows(self, table: str, rows: Sequence[int] | np.ndarray) -> list[bytes | None]:
        """`get` for each of these `row_key`s, more quickly."""
        if not (self._in_file and jit.in_use):
            return [self.get(table, row_key(row)) for row in rows]
        (records, bounds), seed = self._copy(table, rows), self._tables[table][1]
        data = records.tobytes()
        return [
            data[start + ROW_BYTES : end - CRC_BYTES]
            if end - start > ROW_BYTES and crc32(data[start:end], seed) == RESIDUE
            else self.get(table, data[start : start + ROW_BYTES])
            for start, end in pairwise(bounds.tolist())
        ]

    def gather(self, table: str, rows: np.ndarray, width: int) -> np.ndarray:
        """The same for values of `width` bytes each, as a writable (rows, width) uint8 array."""
        values, seed = np.empty((len(rows), width), np.uint8), self._tables[table][1]
        for start in range(0, len(rows), _GATHER_ROWS):
            some, copy = rows[start : start + _GATHER_ROWS], values[start : start + _GATHER_ROWS]
            records = self._copy(table, some)[0] if self._in_file else np.empty(0, np.uint8)
            if (len(records), crc32(records, seed)) == _signature(seed, len(some), width):
                copy[:] = records.reshape(len(some), -1)[:, ROW_BYTES:-CRC_BYTES]
                continue
            for key, row in zip(map(row_key, some), copy, strict=True):
                if len(value := self.get(table, key) or b"") != width:
                    raise self._damaged(table, key, f"no value of {width} bytes is stored")
                row.data[:] = value
        return values

    def items(self, table: str, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """The keys that start with `prefix`, in order, with their values."""
        return ((key, value[:-CRC_BYTES].tobytes()) for key, value in self._walk(table, prefix))

    def keys(self, table: str, prefix: bytes = b"") -> Iterator[bytes]:
        """Reads the values too: their checksums are what vouches for the keys."""
        return (key for key, _ in self._walk(table, prefix))

    def count(self, table: str) -> int:
        return self._call(self._txn.stat, self._tables[table][0])["entries"]

    def size(self, table: str) -> int:
        """The bytes of the pages that the table takes."""
        stat = self._call(self._txn.stat, self._tables[table][0])
        return sum(pages * stat["psize"] for name, pages in stat.items() if name.endswith("_pages"))

    def close(self) -> None:
        """For the environment alone, which owns the transaction."""
        self._txn.abort()

    @cached_property
    def _record(self) -> CommitRecord:
        record = CommitRecord.decode(self._txn.get(MAGIC, b""))
        if record is None:
            raise damaged(self._engine.folder, "the list of tables cannot be read")
        return record

    def _copy(self, table: str, rows: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        file, free, page_size, root = self._call(self._engine.entrance, self._txn, table)
        return lookup.copy_records(
            file, free, page_size, root, np.ascontiguousarray(rows, np.int64)
        )

    def _find(self, table: str, key: bytes) -> memoryview | None:
        """The value with its checksum."""
        db, seed = self._tables[table]
        if not 0 < len(key) <= MAX_KEY_BYTES:
            return None
        self._guard.check(self._txn, table, key)
        value = self._txn.get(key, None, db)
        if value is None:
            self._seek(table, key)
        elif not is_sound(seed, key, value):
            raise self._damaged(table, key, BAD_CHECKSUM)
        return value

    def _walk(self, table: str, prefix: bytes) -> Iterator[tuple[bytes, memoryview]]:
        seed, values, checksums, checked = self._tables[table][1], 0, 0, b""
        try:
            expected = None if prefix else self._record.tables[table]
            for view, value in self._seek(table, prefix[:MAX_KEY_BYTES]):
                key = view.tobytes()
                if not is_sound(seed, key, value):
                    raise self._damaged(table, key, BAD_CHECKSUM)
                if not key.startswith(prefix):
                    return
                if key >= checked:
                    checked = self._guard.check(self._txn, table, key)
                values += 1
                checksums += int.from_bytes(value[-CRC_BYTES:], "little")
                yield key, value
        except (lmdb.Error, OSError) as error:
            raise explain(self._engine.folder, error) from error
        # A table that has been changed meanwhile has a new checksum.
        if expected and expected is self._record.tables[table] and expected != (values, checksums):
            raise self._damaged(table, None, BAD_TABLE_CHECKSUM)

    def _seek(self, table: str, key: bytes) -> Any:
        """The records from `key` on.

        A damaged key misleads the search, so the records on both sides of its end must be sound.
        """
        db, seed = self._tables[table]
        self._guard.check(self._txn, table, key)
        after, before = self._txn.cursor(db), self._txn.cursor(db)
        found = after.set_range(key)
        preceded = key and (before.set_range(key) and before.prev() if found else before.last())
        for cursor, present in (before, preceded), (after, found):
            if present and not is_sound(seed, *cursor.item()):
                raise self._damaged(table, bytes(cursor.key()), BAD_CHECKSUM)
        return after if found else ()

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except lmdb.MapFullError:
            raise MapFull from None
        except (lmdb.Error, OSError) as error:
            raise explain(self._engine.folder, error) from error

    def _damaged(self, table: str, key: bytes | None, reason: str) -> DamagedError:
        return damaged(self._engine.folder, Damage(table, key, reason))


class Writer(Reader):
    """A Reader that can also change the store, and that sees its own changes."""

    def __init__(self, engine: Engine) -> None:
        engine.lmdb.reader_check()  # a killed reader would keep old pages from reuse
        super().__init__(engine, write=True)
        self._edited: set[str] = set()

    def put(self, table: str, key: bytes, value: Bytes | np.ndarray) -> None:
        if not 0 < len(key) <= MAX_KEY_BYTES:
            raise StoreError(
                f"{self._engine.folder}: a key of {len(key)} bytes cannot be stored; "
                f"use 1 to {MAX_KEY_BYTES}"
            )
        payload = value.tobytes() if isinstance(value, np.ndarray) else value
        self._call(self._put, table, key, frame(self._tables[table][1], key, payload))

    def delete(self, table: str, key: bytes) -> bool:
        """False if there was no such key."""
        old = self._call(self._release, table, key)
        return old is not None and self._call(self._txn.delete, key, b"", self._tables[table][0])

    def clear(self, table: str) -> None:
        self._call(self._guard.check_removal, self._txn, table, None)
        self._call(self._txn.drop, self._tables[table][0], False)
        self._record.tables[table] = TableChecksum()
        self._edited.add(table)

    def commit(self) -> None:
        """For the environment alone, which owns the transaction."""
        if self._edited:
            self._record.commit = self._txn.id()
            self._call(self._txn.put, MAGIC, self._record.encode())
            self._call(self._txn.commit)

    def _put(self, table: str, key: bytes, value: bytes) -> None:
        txn, db, checksums = self._txn, self._tables[table][0], self._record.tables
        if self._guard.check(txn, table, key) != END:  # an append starts from the last leaf
            self._guard.check(txn, table, END[:MAX_KEY_BYTES])
        # Appending fills each page. A plain put splits the last page in half, even at its end.
        if not (
            txn.put(key, value, append=True, db=db) or txn.put(key, value, overwrite=False, db=db)
        ):
            # LMDB would reuse a long value's pages for a shorter one, and keep them all.
            if (self._release(table, key) or 0) > max(len(value), _ALWAYS_INLINE_BYTES):
                txn.delete(key, db=db)
            txn.put(key, value, db=db)
        checksums[table] = checksums[table].plus(value)
        self._edited.add(table)

    def _release(self, table: str, key: bytes) -> int | None:
        """Get ready to delete or replace a value. Returns its length, if there is one."""
        if (old := self._find(table, key)) is None:
            return None
        if len(old) > _ALWAYS_INLINE_BYTES:
            self._guard.check_removal(self._txn, table, key)
        self._record.tables[table] = self._record.tables[table].plus(old, -1)
        self._edited.add(table)
        return len(old)


@lru_cache(maxsize=4 * _GATHER_ROWS)
def _signature(seed: int, count: int, width: int) -> tuple[int, int]:
    """The length and CRC32 of `count` sound records (key, payload, checksum) laid end to end.

    A CRC is linear, and a sound record ends in its own, so the result does not depend on what
    the records hold: one pass checks them all.
    """
    key = row_key(0)
    records = (key + frame(seed, key, bytes(width))) * count
    return len(records), crc32(records, seed)
