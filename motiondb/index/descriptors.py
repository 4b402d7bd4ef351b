"""The stored descriptors."""

import numpy as np

from motiondb import layout
from motiondb.features.descriptor import WIDTH
from motiondb.store import Reader


def gather(txn: Reader, rows: np.ndarray) -> np.ndarray:
    """(len(rows), WIDTH) uint8."""
    return txn.gather(layout.DESCRIPTORS, rows, WIDTH)
