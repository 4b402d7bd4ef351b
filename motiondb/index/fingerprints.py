"""The fingerprints of all clips' frames, end to end, among which `find` seeks a cut's source."""

from collections.abc import Sequence

import numpy as np

from motiondb.index.columns import Column
from motiondb.index.free_list import places
from motiondb.store import Reader

FRAMES = 8
"""To a row of the column. Each clip begins a row."""
FINGERPRINTS = Column("fingerprints", np.int16, 2 * FRAMES)
FREE_LIST_KEY = b"\0\0"


def stretches(extents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each clip's first row, and its number of rows."""
    return extents["fingerprints"], -(-extents["length"].astype(np.int64) // FRAMES)


def as_rows(prints: Sequence[np.ndarray]) -> np.ndarray:
    padding = np.zeros((FRAMES, 2), np.int16)
    pieces = [piece for each in prints for piece in (each, padding[: -len(each) % FRAMES])]
    return np.concatenate(pieces).reshape(-1, FINGERPRINTS.width)


def read(txn: Reader, extent: np.ndarray) -> np.ndarray:
    """(frames, 2) for one clip."""
    rows = FINGERPRINTS.take(txn, places(*stretches(np.array([extent]))))
    return rows.reshape(-1, 2)[: extent["length"]]
