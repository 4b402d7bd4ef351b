"""The stored takes as they are scanned: codes, fingerprints and the coarse sequence."""

from collections.abc import Iterable, Sequence

import numpy as np

from motiondb.embedding.model import CODE
from motiondb.errors import DamagedError
from motiondb.features.track import COARSE_WIDTH, SPAN
from motiondb.index import fingerprints, windows
from motiondb.index.coarse import COARSE_BY_CHANNEL
from motiondb.index.snapshot import Snapshot
from motiondb.index.tracks import EXTENTS, as_extents, coarse_lengths
from motiondb.numeric.jit import kernel

_TILE = 8192
"""Rows that several codes are compared with while they are in the CPU's cache."""


class Takes:
    """Where one commit keeps each clip's windows and coarse features."""

    def __init__(self, extents: np.ndarray) -> None:
        self.extents, self.samples = extents, extents["samples"].astype(np.int64)
        self.rows = np.repeat(np.arange(len(extents)), windows.counts(self.samples))
        self.slots, self.starts = windows.slots(extents), windows.starts(self.samples)
        """With `rows`, one value for each window."""
        self._slot_count = int(self.slots.max(initial=-1)) + 1
        self._fingerprint_rows = int(np.add(*fingerprints.stretches(extents)).max(initial=0))
        self.total = int(self.samples.sum())
        used = np.flatnonzero(self.samples)
        self._by_place = used[extents["place"][used].argsort(kind="stable")]
        self._firsts = extents["place"][self._by_place]
        self._stops = self._firsts + coarse_lengths(extents)[self._by_place]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Takes":
        stamp = snapshot.state.generation
        return snapshot.cached("takes", stamp, lambda: cls(as_extents(snapshot.column(EXTENTS))))

    def window_codes(self, snapshot: Snapshot, view: str) -> np.ndarray:
        """By slot."""
        return snapshot.column(windows.CODES[view], self._slot_count)

    def fingerprints(self, snapshot: Snapshot) -> np.ndarray:
        """The two numbers of each frame, all in one row."""
        return snapshot.column(fingerprints.FINGERPRINTS, self._fingerprint_rows).ravel()

    def sequence(self, snapshot: Snapshot, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coarse sequence, (channels, places), and which places lie in `allowed` clips."""
        sequence = snapshot.column(COARSE_BY_CHANNEL, COARSE_WIDTH)
        usable = np.zeros(self._stops[-1], bool)
        if len(usable) > sequence.shape[1]:
            raise DamagedError("the index of takes is cut short; run `motiondb check --repair`")
        _mark(self._firsts, self._stops, allowed[self._by_place], usable)
        return sequence, usable

    def at(self, place: int) -> tuple[int, int]:
        """The row and the first sample of a place of the coarse sequence."""
        clip = self._firsts.searchsorted(place, side="right") - 1
        return int(self._by_place[clip]), SPAN * (place - int(self._firsts[clip]))


def squared_l2(
    codes: Sequence[Sequence[np.ndarray]],
    weights: Iterable[float],
    tables: Sequence[np.ndarray],
    rows: np.ndarray,
) -> np.ndarray:
    """(len(codes), len(rows)) float32: the weighted sum over some views, as between unit vectors.

    Each view has a weight, a table, and a code in each of the `codes`.
    """
    from motiondb.numeric import l2

    totals = np.zeros((len(codes), len(rows)), np.float32)
    for weight, table, *own in zip(weights, tables, *codes, strict=True):
        for first in range(0, len(rows), _TILE):
            for code, total in zip(own, totals[:, first : first + _TILE], strict=True):
                squares = np.zeros(len(total), np.int32)
                l2.add_to_rows(code, table, rows[first : first + _TILE], squares)
                total += np.multiply(squares, weight / CODE**2, dtype=np.float32)
    return totals


@kernel
def _mark(starts: np.ndarray, stops: np.ndarray, allowed: np.ndarray, out: np.ndarray) -> None:
    for clip in range(len(starts)):
        out[starts[clip] : stops[clip]] = allowed[clip]
