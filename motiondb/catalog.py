"""The stored clips themselves: each one's raw motion and record, under a row number."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from motiondb import layout
from motiondb.errors import DamagedError, NotFoundError
from motiondb.limits import MAX_NAME_BYTES
from motiondb.motion import Motion, codec
from motiondb.store import Reader, Store, Writer, pack, row_key, unpack
from motiondb.wording import nearest


@dataclass(frozen=True)
class Clip:
    """What a store can tell of a clip without reading its frames."""

    name: str
    label: str | None
    meta: dict[str, Any]
    frames: int
    fps: float
    first_frame: int
    duration: float
    parts: list[str]
    predicted: str | None = field(default=None, compare=False)
    """What `MotionDB.label` last proposed, for as long as the clip has no label."""
    confidence: float | None = field(default=None, compare=False)

    @classmethod
    def of(cls, motion: Motion, name: str, parts: list[str]) -> "Clip":
        length = len(motion), motion.fps, motion.first_frame, motion.duration
        return cls(name, motion.label, motion.meta, *length, parts)

    @property
    def fields(self) -> dict[str, Any]:
        """The values that `where` tests."""
        given = {} if self.label is None else {"label": self.label}
        guessed = {} if self.predicted is None else {"predicted_label": self.predicted}
        return {**guessed, **self.meta, **given, "duration": self.duration}


@dataclass(frozen=True)
class Record:
    clip: Clip
    digest: bytes
    """Of the encoded motion: equal digests mean equal content."""
    sources: list[bytes] = field(default_factory=list)
    """Hashes by which the file that the clip came from is known again."""

    def __bytes__(self) -> bytes:
        return pack([vars(self.clip), self.digest, self.sources])

    @classmethod
    def from_bytes(cls, data: bytes) -> "Record":
        clip, digest, sources = unpack(data)
        return cls(Clip(**clip), digest, sources)


def open_store(path: str | os.PathLike[str], **options: Any) -> Store:
    """The tables under a `MotionDB`. `options` are those of `Store`."""
    return Store(path, tables=layout.TABLES, version=layout.FORMAT_VERSION, **options)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def find(txn: Reader, name: object) -> int | None:
    """The row of the clip called `name`, if there is one."""
    key = str(name).encode(errors="surrogatepass") if isinstance(name, str | Integral) else b""
    return _row(txn.get(layout.NAMES, key)) if 0 < len(key) <= MAX_NAME_BYTES else None


def row_of(txn: Reader, name: str) -> int:
    row = find(txn, name)
    if row is None:
        raise not_found(txn, name)
    return row


def not_found(txn: Reader, name: str) -> NotFoundError:
    near = nearest(str(name), names(txn))
    remedy = f"did you mean {near!r}?" if near else "`motiondb list` shows the names"
    return NotFoundError(f"no clip is named {name!r}; {remedy}")


def row_from(txn: Reader, source: bytes) -> int | None:
    """The row of the clip that came from the file with this hash, if there is one."""
    return _row(txn.get(layout.SOURCES, source))


def record(txn: Reader, row: int) -> Record:
    return Record.from_bytes(_required(txn, layout.RECORDS, row))


def headings(
    txn: Reader, rows: Sequence[int] | np.ndarray
) -> list[tuple[str, str | None, dict[str, Any], int]]:
    """Each clip's name, label, metadata and frames, in a third of the time that `record` takes."""
    found = zip(rows, txn.get_rows(layout.RECORDS, rows), strict=True)
    clips = (unpack(data or _required(txn, layout.RECORDS, row))[0] for row, data in found)
    return [(clip["name"], clip["label"], clip["meta"], clip["frames"]) for clip in clips]


def record_if_any(txn: Reader, row: int) -> Record | None:
    data = txn.get(layout.RECORDS, row_key(row))
    return None if data is None else Record.from_bytes(data)


def records(txn: Reader) -> Iterator[tuple[int, Record]]:
    for key, data in txn.items(layout.RECORDS):
        yield int.from_bytes(key), Record.from_bytes(data)


def encoded(txn: Reader, row: int) -> bytes:
    return _required(txn, layout.MOTIONS, row)


def motion(txn: Reader, row: int) -> Motion:
    clip = record(txn, row).clip
    return codec.decode(encoded(txn, row), name=clip.name, label=clip.label, meta=clip.meta)


def motion_in_place(txn: Reader, row: int) -> Motion:
    """Without a copy of its positions, which may take gigabytes. It must not outlive `txn`."""
    data = txn.view(layout.MOTIONS, row_key(row))
    return codec.decode(data or encoded(txn, row), copy=False)


def names(txn: Reader) -> list[str]:
    return [key.decode() for key in txn.keys(layout.NAMES)]


def rows_by_name(txn: Reader) -> Iterator[tuple[str, int]]:
    return ((key.decode(), int.from_bytes(row)) for key, row in txn.items(layout.NAMES))


def count(txn: Reader) -> int:
    return txn.count(layout.RECORDS)


def add(txn: Writer, new: Record) -> int:
    """Give a clip the lowest vacant row, which is returned. `add_motion` must follow."""
    if txn.count(layout.VACANT):
        txn.delete(layout.VACANT, key := next(txn.keys(layout.VACANT)))
    else:
        key = row_key(count(txn))
    txn.put(layout.RECORDS, key, bytes(new))
    _link(txn, key, new)
    return int.from_bytes(key)


def add_motion(txn: Writer, row: int, encoded: bytes) -> None:
    txn.put(layout.MOTIONS, row_key(row), encoded)


def rewrite(txn: Writer, row: int, old: Record, new: Record) -> None:
    _unlink(txn, row, old)
    txn.put(layout.RECORDS, row_key(row), bytes(new))
    _link(txn, row_key(row), new)


def remove(txn: Writer, row: int, old: Record) -> None:
    _unlink(txn, row, old)
    txn.delete(layout.MOTIONS, row_key(row))
    txn.delete(layout.RECORDS, row_key(row))
    txn.put(layout.VACANT, row_key(row), b"")


def relink(txn: Writer) -> None:
    """Make the look-up tables anew from the records."""
    for table in layout.LOOKUPS:
        txn.clear(table)
    following = 0
    for row, each in records(txn):
        for vacant in range(following, row):
            txn.put(layout.VACANT, row_key(vacant), b"")
        _link(txn, row_key(row), each)
        following = row + 1


def disagreements(txn: Reader, records: Mapping[int, Record]) -> Iterator[str]:
    """A line for each way in which the look-up tables differ from `records`."""
    names = {record.clip.name.encode(): row_key(row) for row, record in records.items()}
    for name in sorted({name for name, _ in names.items() ^ set(txn.items(layout.NAMES))}):
        yield f"the list of names is wrong about {name.decode(errors='replace')!r}"

    claimed = {(source, row_key(row)) for row, each in records.items() for source in each.sources}
    if not claimed.issuperset(txn.items(layout.SOURCES)):
        yield "the list of imported files leads to a clip that came from another"

    rows = sorted([*records, *map(int.from_bytes, txn.keys(layout.VACANT))])
    if rows != list(range(len(rows))):
        yield "a row is both used and vacant, or neither"


def _link(txn: Writer, key: bytes, new: Record) -> None:
    txn.put(layout.NAMES, new.clip.name.encode(), key)
    for source in new.sources:
        txn.put(layout.SOURCES, source, key)


def _unlink(txn: Writer, row: int, old: Record) -> None:
    txn.delete(layout.NAMES, old.clip.name.encode())
    for source in old.sources:
        if row_from(txn, source) == row:
            txn.delete(layout.SOURCES, source)


def _row(value: bytes | None) -> int | None:
    return None if value is None else int.from_bytes(value)


def _required(txn: Reader, table: str, row: int) -> bytes:
    data = txn.get(table, row_key(row))
    if data is None:
        raise DamagedError(f"row {row} is missing from the {table}; run `motiondb check --repair`")
    return data
