"""The coarse sequence: all clips' coarse features end to end, for `find` to scan."""

from collections.abc import Iterable

import numpy as np

from motiondb.features.track import COARSE_WIDTH
from motiondb.index.columns import BLOCK, Column
from motiondb.index.free_list import FreeList
from motiondb.store import Reader

COARSE = Column("tape", np.int8, COARSE_WIDTH)
"""Its rows are places in the sequence, not clips. "tape" is its key in stored files."""

FREE_LIST_KEY = b"\0"


class ByChannel(Column):
    """The sequence in memory: (channels, places).

    A snapshot treats the channels as its rows, and refreshes it after commits like any column.
    """

    def load(self, txn: Reader, rows: int) -> np.ndarray:
        used = int(FreeList(txn, FREE_LIST_KEY).starts[-1])
        channels = self._with_room(np.zeros((self.width, 0), self.dtype), used)
        return self.refresh(txn, channels, range(-(-used // BLOCK)))

    def refresh(self, txn: Reader, values: np.ndarray, blocks: Iterable[int]) -> np.ndarray:
        for number in blocks:
            values = self._with_room(values, (number + 1) * BLOCK)
            values[:, number * BLOCK : (number + 1) * BLOCK] = self._block(txn, number).T
        return values

    def _with_room(self, channels: np.ndarray, used: int) -> np.ndarray:
        if channels.shape[1] >= used:
            return channels
        longer: np.ndarray = np.zeros((self.width, used + used // 4 + BLOCK), self.dtype)
        longer[:, : channels.shape[1]] = channels
        return longer


COARSE_BY_CHANNEL = ByChannel(COARSE.name, COARSE.dtype, COARSE.width)
