"""Reading and changing tables inside one transaction."""

from collections.abc import Iterator
from typing import Any
from zlib import crc32

import numpy as np

from motiondb.errors import DamagedError
from motiondb.store.packing import row_key


class Reader:
    def __init__(self, txn: Any, tables: dict[str, Any]) -> None:
        self._txn, self._tables = txn, tables

    def _checked(self, key: bytes, raw: bytes) -> bytes:
        if crc32(raw[:-4], crc32(key)).to_bytes(4, "little") != raw[-4:]:
            raise DamagedError("a value fails its checksum")
        return raw[:-4]

    def get(self, table: str, key: bytes) -> bytes | None:
        raw = self._txn.get(key, None, self._tables[table])
        return None if raw is None else self._checked(key, raw)

    def gather(self, table: str, keys: np.ndarray, width: int) -> np.ndarray:
        values = [self.get(table, row_key(key)) or b"" for key in keys]
        if any(len(value) != width for value in values):
            raise DamagedError("a value is missing")
        return np.frombuffer(bytearray().join(values), np.uint8).reshape(-1, width)

    def items(self, table: str, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        cursor = self._txn.cursor(self._tables[table])
        if cursor.set_range(prefix):
            for key, raw in cursor:
                if not key.startswith(prefix):
                    return
                yield key, self._checked(key, raw)

    def keys(self, table: str, prefix: bytes = b"") -> Iterator[bytes]:
        return (key for key, _ in self.items(table, prefix))

    def count(self, table: str) -> int:
        return self._txn.stat(self._tables[table])["entries"]


class Writer(Reader):
    def put(self, table: str, key: bytes, value: Any) -> None:
        value = bytes(value)
        crc = crc32(value, crc32(key)).to_bytes(4, "little")
        self._txn.put(key, value + crc, db=self._tables[table])

    def delete(self, table: str, key: bytes) -> bool:
        return self._txn.delete(key, db=self._tables[table])

    def clear(self, table: str) -> None:
        self._txn.drop(self._tables[table], delete=False)
