"""Which rows are free, in a column where each clip takes a stretch of rows."""

from collections.abc import Iterator

import numpy as np

from motiondb import layout
from motiondb.store import Reader, Writer, pack, unpack

_ENDLESS = 1 << 62


class FreeList:
    """The free stretches, in order. The last one has no end.

    Its `key` sorts before the tracks', so that those are appended, which fills their pages.
    """

    def __init__(self, txn: Reader, key: bytes) -> None:
        self._key, data = key, txn.get(layout.TRACKS, key)
        self.starts, self.stops = np.array([[0], [_ENDLESS]]) if data is None else unpack(data)

    def take(self, txn: Writer, lengths: np.ndarray) -> np.ndarray:
        """For each length, use the first stretch that is long enough, and say where it starts."""
        starts = []
        for length in lengths.tolist():
            first = (self.stops - self.starts >= length).argmax()
            starts.append(self.starts[first])
            self.starts[first] += length
        self._save(txn)
        return np.array(starts)

    def give(self, txn: Writer, starts: np.ndarray, lengths: np.ndarray) -> None:
        """Free these stretches, and join those that touch."""
        stops = np.sort(np.append(self.stops, starts + lengths), kind="stable")
        starts = np.sort(np.append(self.starts, starts), kind="stable")
        apart = starts[1:] > stops[:-1]
        self.starts, self.stops = starts[np.append(True, apart)], stops[np.append(apart, True)]
        self._save(txn)

    def faults(self, starts: np.ndarray, lengths: np.ndarray, values: np.ndarray) -> Iterator[str]:
        """Given the stretches in use, and the column's `values`."""
        stops, starts = np.append(self.stops, starts + lengths), np.append(self.starts, starts)
        order = starts.argsort()
        if not np.array_equal(np.append(0, stops[order]), np.append(starts[order], _ENDLESS)):
            yield "a stretch that is used twice, or neither used nor free"
        if any(values[a:b].any() for a, b in zip(self.starts, self.stops, strict=True)):
            yield "a free stretch that is not blank"

    def _save(self, txn: Writer) -> None:
        left = self.stops > self.starts
        if len(self.starts) == 1 and self.starts[0] == 0:
            txn.delete(layout.TRACKS, self._key)
        else:
            txn.put(layout.TRACKS, self._key, pack(np.array([self.starts[left], self.stops[left]])))


def places(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Every row in these stretches, one stretch after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)
