"""The descriptors, read by key or, for a store that is queried often, held in memory."""

from collections.abc import Iterable

import numpy as np

from motiondb import layout
from motiondb.features.descriptor import WIDTH
from motiondb.index.columns import BLOCK, Column, with_room
from motiondb.index.entry import PRESENT
from motiondb.store import Reader

MOST_BYTES = 256 << 20
"""The descriptors of a larger store are never held in memory."""


def gather(txn: Reader, rows: np.ndarray) -> np.ndarray:
    """(len(rows), WIDTH) uint8."""
    return txn.gather(layout.DESCRIPTORS, rows, WIDTH)


def fit(rows: int) -> bool:
    """Whether those of a store with this many rows may be held in memory."""
    return rows * WIDTH <= MOST_BYTES


class _Held(Column):
    """The table seen as a column. It has the name of the one that changes whenever it does."""

    def load(self, txn: Reader, rows: int) -> np.ndarray:
        values = with_room(np.zeros((0, WIDTH), np.uint8), rows)
        return self.refresh(txn, values, range(rows // BLOCK + 1))

    def refresh(self, txn: Reader, values: np.ndarray, blocks: Iterable[int]) -> np.ndarray:
        for number in blocks:
            rows = np.arange(number * BLOCK, (number + 1) * BLOCK)
            rows = rows[PRESENT.take(txn, rows)[:, 0] > 0]
            values = with_room(values, (number + 1) * BLOCK)
            values[rows] = gather(txn, rows)
        return values


HELD = _Held(PRESENT.name, np.uint8, WIDTH)
