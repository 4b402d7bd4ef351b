"""The coarse sequence: all clips' coarse features end to end, for `find` to scan."""

from collections.abc import Iterable

import numpy as np

from motiondb import layout
from motiondb.features.track import COARSE_WIDTH
from motiondb.index.columns import BLOCK, Column
from motiondb.store import Reader, Writer, pack, unpack

COARSE = Column("tape", np.int8, COARSE_WIDTH)
"""Its rows are places in the sequence, not clips. "tape" is its key in stored files."""

FREE_LIST_KEY = b"\0"
"""Sorts before the tracks, so that those are appended, which fills their pages."""
ENDLESS = 1 << 62


class FreeList:
    """The free stretches of the sequence, in order. The last one has no end."""

    def __init__(self, txn: Reader) -> None:
        data = txn.get(layout.TRACKS, FREE_LIST_KEY)
        self.starts, self.stops = np.array([[0], [ENDLESS]]) if data is None else unpack(data)

    def take(self, length: int) -> int:
        """Use the first stretch that is long enough, and return where it starts."""
        first = (self.stops - self.starts >= length).argmax()
        self.starts[first] += length
        return int(self.starts[first]) - length

    def give(self, starts: np.ndarray, lengths: np.ndarray) -> None:
        """Free these stretches, and join those that touch."""
        stops = np.sort(np.append(self.stops, starts + lengths), kind="stable")
        starts = np.sort(np.append(self.starts, starts), kind="stable")
        apart = starts[1:] > stops[:-1]
        self.starts, self.stops = starts[np.append(True, apart)], stops[np.append(apart, True)]

    def save(self, txn: Writer) -> None:
        left = self.stops > self.starts
        if len(self.starts) == 1 and self.starts[0] == 0:
            txn.delete(layout.TRACKS, FREE_LIST_KEY)
        else:
            txn.put(
                layout.TRACKS, FREE_LIST_KEY, pack(np.array([self.starts[left], self.stops[left]]))
            )


def places(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Every place in these stretches, one stretch after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)


class ByChannel(Column):
    """The sequence in memory: (channels, places).

    A snapshot treats the channels as its rows, and refreshes it after commits like any column.
    """

    def load(self, txn: Reader, rows: int) -> np.ndarray:
        used = int(FreeList(txn).starts[-1])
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
