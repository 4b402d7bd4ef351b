"""The coarse sequence: all clips' coarse features end to end, for `find` to slide along."""

from collections.abc import Iterable
from dataclasses import dataclass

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

_AT_ONCE = 1 << 14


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


@dataclass(frozen=True)
class ByChannel(Column):
    """The sequence in memory: (channels, places), each place the mean of `span` stored ones.

    A snapshot treats the channels as its rows, and refreshes it after commits like any column.
    """

    span: int

    @classmethod
    def of(cls, span: int) -> "ByChannel":
        return cls(COARSE.name, COARSE.dtype, COARSE.width, span)

    def load(self, txn: Reader, rows: int) -> np.ndarray:
        used = -(-int(FreeList(txn).starts[-1]) // self.span)
        channels = self._with_room(np.zeros((self.width, 0), self.dtype), used)
        step = max(1, _AT_ONCE // self.span)
        for start in range(0, used, step):
            self._read(txn, channels, start, min(start + step, used))
        return channels

    def refresh(self, txn: Reader, values: np.ndarray, blocks: Iterable[int]) -> np.ndarray:
        for number in blocks:
            start, stop = number * BLOCK // self.span, -(-(number + 1) * BLOCK // self.span)
            values = self._with_room(values, stop)
            self._read(txn, values, start, stop)
        return values

    def _read(self, txn: Reader, channels: np.ndarray, start: int, stop: int) -> None:
        first, skipped = divmod(start * self.span, BLOCK)
        blocks = [self._block(txn, each) for each in range(first, -(-stop * self.span // BLOCK))]
        rows = np.concatenate(blocks)[skipped : skipped + (stop - start) * self.span]
        if self.span > 1:
            sums = rows.reshape(-1, self.span, self.width).sum(axis=1, dtype=np.int32)
            rows = (sums + self.span // 2) // self.span
        channels[:, start:stop] = rows.T

    def _with_room(self, channels: np.ndarray, used: int) -> np.ndarray:
        if channels.shape[1] >= used:
            return channels
        longer: np.ndarray = np.zeros((self.width, used + used // 4 + BLOCK), self.dtype)
        longer[:, : channels.shape[1]] = channels
        return longer
