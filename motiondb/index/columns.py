"""Fixed-width values, one a row, kept in blocks so that a scan never reads key by key."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from motiondb import layout
from motiondb.numeric.arrays import aligned
from motiondb.store import Reader, Writer, row_key

BLOCK = 250
"""Rows in a block. With its header, a block of 16-, 48- or 64-byte rows just fits whole pages."""


def runs(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct value, with the positions at which it stands."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    starts = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(values)]
    for start, stop in zip(starts, starts[1:] if len(values) else (), strict=False):
        yield int(ordered[start]), order[start:stop]


def with_room(values: np.ndarray, rows: int) -> np.ndarray:
    """`values` if it has that many rows, else a longer copy. Untouched zeros take no memory."""
    if len(values) >= rows:
        return values
    longer = aligned((rows + rows // 2 + BLOCK, *values.shape[1:]), values.dtype, np.zeros)
    longer[: len(values)] = values
    return longer


@dataclass(frozen=True, eq=False)
class Column:
    """Rows never written, and the rows of deleted clips, are zero."""

    name: str
    dtype: type
    width: int

    @property
    def _prefix(self) -> bytes:
        return self.name.encode() + b"\0"

    def write(self, txn: Writer, rows: np.ndarray, values: np.ndarray | None) -> list[int]:
        """Set `rows` to `values`, (len(rows), width), or to zero. Returns the blocks changed."""
        changed = []
        for number, at in runs(rows // BLOCK):
            block = self._block(txn, number).copy()
            block[rows[at] % BLOCK] = 0 if values is None else values[at]
            if block.any():
                txn.put(layout.COLUMNS, self._prefix + row_key(number), block.tobytes())
            else:
                txn.delete(layout.COLUMNS, self._prefix + row_key(number))
            changed.append(number)
        return changed

    def take(self, txn: Reader, rows: np.ndarray) -> np.ndarray:
        """(len(rows), width)."""
        values: np.ndarray = np.empty((len(rows), self.width), self.dtype)
        for number, at in runs(rows // BLOCK):
            values[at] = self._block(txn, number)[rows[at] % BLOCK]
        return values

    def load(self, txn: Reader, rows: int) -> np.ndarray:
        """The whole column, in an array with room for at least `rows` rows."""
        values = with_room(np.zeros((0, self.width), self.dtype), rows)
        for key, data in txn.items(layout.COLUMNS, self._prefix):
            start = int.from_bytes(key[-4:]) * BLOCK
            values = with_room(values, start + BLOCK)
            values[start : start + BLOCK] = self._decode(data)
        return values

    def refresh(self, txn: Reader, values: np.ndarray, blocks: Iterable[int]) -> np.ndarray:
        """What `load` gave, with `blocks` read again; in place, if there is room."""
        for number in blocks:
            values = with_room(values, (number + 1) * BLOCK)
            values[number * BLOCK : (number + 1) * BLOCK] = self._block(txn, number)
        return values

    def _block(self, txn: Reader, number: int) -> np.ndarray:
        data = txn.get(layout.COLUMNS, self._prefix + row_key(number))
        return np.zeros((BLOCK, self.width), self.dtype) if data is None else self._decode(data)

    def _decode(self, data: bytes) -> np.ndarray:
        return np.frombuffer(data, self.dtype).reshape(BLOCK, self.width)
