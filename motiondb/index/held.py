"""Tables that are stored key by key, but that a handle in steady use holds in memory.

A query then reads nothing that is scattered over the file. Each is a column to a snapshot, and has
the name under which the journal notes its changes.
"""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from motiondb import layout
from motiondb.errors import DamagedError
from motiondb.features.descriptor import WIDTH
from motiondb.index import descriptors, state
from motiondb.index.columns import BLOCK, Column, with_room
from motiondb.index.entry import PRESENT
from motiondb.store import Reader

DESCRIPTOR_BYTES, RECORD_BYTES = 256 << 20, 64 << 20
"""A larger table is never held."""


def fits(column: Column, txn: Reader, rows: int) -> bool:
    """Whether a handle may hold `column` of a store with this many rows."""
    if column is RECORDS:
        return txn.size(layout.RECORDS) <= RECORD_BYTES
    return column is not DESCRIPTORS or rows * WIDTH <= DESCRIPTOR_BYTES


class _Descriptors(Column):
    def load(self, txn: Reader, rows: int) -> np.ndarray:
        values = with_room(np.zeros((0, WIDTH), np.uint8), rows)
        return self.refresh(txn, values, range(rows // BLOCK + 1))

    def refresh(self, txn: Reader, values: np.ndarray, blocks: Iterable[int]) -> np.ndarray:
        for number in blocks:
            rows = np.arange(number * BLOCK, (number + 1) * BLOCK)
            rows = rows[PRESENT.take(txn, rows)[:, 0] > 0]
            values = with_room(values, (number + 1) * BLOCK)
            values[rows] = descriptors.gather(txn, rows)
        return values


class _Records(Column):
    """(rows,) objects: each clip's record as bytes, or None until it is read by key."""

    def load(self, txn: Reader, rows: int) -> np.ndarray:
        values = self._with_room(np.empty(0, object), rows)
        with suppress(DamagedError):  # Only a query that needs the damaged record is to fail.
            for key, data in txn.items(layout.RECORDS):
                if (row := int.from_bytes(key)) < rows:
                    values[row] = data
        return values

    def refresh(self, txn: Reader, values: np.ndarray, blocks: Iterable[int]) -> np.ndarray:
        for number in blocks:
            values = self._with_room(values, (number + 1) * BLOCK)
            values[number * BLOCK : (number + 1) * BLOCK] = None
        return values

    def _with_room(self, values: np.ndarray, rows: int) -> np.ndarray:
        return values if len(values) >= rows else np.append(values, np.full(rows, None))


DESCRIPTORS = _Descriptors(PRESENT.name, np.uint8, WIDTH)
RECORDS = _Records(state.FIELDS, object, 1)
