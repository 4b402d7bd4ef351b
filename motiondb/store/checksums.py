"""The checksum on every value, and the record of every commit.

A stored value is its payload, then CRC32(table name + key + payload) as four little-endian bytes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import msgpack
from zlib_ng.zlib_ng import crc32

CRC_BYTES = 4
MAGIC = b"motiondb"  # the commit record's key among the table names, and its first bytes
RESIDUE = 0x2144DF1C  # the CRC32 of any bytes that end in their own CRC32

Bytes = bytes | bytearray | memoryview


def seed_of(table: str) -> int:
    return crc32(table.encode())


def frame(seed: int, key: bytes, payload: Bytes) -> bytes:
    return b"".join((payload, crc32(payload, crc32(key, seed)).to_bytes(CRC_BYTES, "little")))


def is_sound(seed: int, key: Bytes, value: Bytes) -> bool:
    return crc32(value, crc32(key, seed)) == RESIDUE and len(value) >= CRC_BYTES


class TableChecksum(NamedTuple):
    """A table's number of values and the sum of their checksums.

    It shows what no single checksum can: a value that has gone, or an old one that is back.
    """

    values: int = 0
    checksums: int = 0

    def plus(self, value: Bytes, times: int = 1) -> "TableChecksum":
        checksum = int.from_bytes(value[-CRC_BYTES:], "little")
        return TableChecksum(self.values + times, self.checksums + times * checksum)


@dataclass
class CommitRecord:
    """The format's version and each table's checksum. Every commit rewrites it.

    Its payload is MAGIC, the version as four little-endian bytes, then msgpack
    [commit, {table: checksum}]. Later formats must leave MAGIC, the version and the CRC in place.
    """

    version: int
    commit: int
    tables: dict[str, TableChecksum]

    def encode(self) -> bytes:
        body = msgpack.packb([self.commit, self.tables])
        return frame(0, MAGIC, MAGIC + self.version.to_bytes(4, "little") + body)

    @staticmethod
    def version_in(value: Bytes) -> int:
        """0 if the record fails its checksum."""
        return is_sound(0, MAGIC, value) * int.from_bytes(value[len(MAGIC) :][:4], "little")

    @classmethod
    def decode(cls, value: Bytes) -> "CommitRecord | None":
        if not (version := cls.version_in(value)):
            return None
        commit, tables = msgpack.unpackb(value[len(MAGIC) + 4 : -CRC_BYTES])
        return cls(version, commit, {name: TableChecksum(*each) for name, each in tables.items()})
