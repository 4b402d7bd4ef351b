"""The stretches of track about a query's candidates, on which their ends are moved to fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from motiondb.body.selection import Selection
from motiondb.features.alignment import at_frames
from motiondb.features.descriptor import WIDTH
from motiondb.features.distance import distances
from motiondb.features.track import SPAN, Track, decode, describe_windows
from motiondb.index import tracks
from motiondb.store import Reader

_MARGIN = 0.4
"""How far either end of a window may move outwards, over the query's length."""
_FIRST_STEP, _LAST_STEP = 1 / 6, 1 / 50
"""Of the moves of an end, over the query's length."""
_REFINED, _FADING, _LEAST = 0.5, 0.7, 0.25
"""The share of the candidates that is moved first, its fall at each step, and its floor."""
_POSE_STEPS = (1, 1 / 2, 1 / 4, 1 / 8)


@dataclass
class Way:
    """The query one way round, seen as the stored takes are: through its track."""

    track: Track
    selection: Selection

    def __post_init__(self) -> None:
        whole = np.array([[0, len(self.track.samples)]])
        self.descriptor = describe_windows(decode(self.track.samples), whole)[0]


class Excerpts:
    """n candidates, each a window of a clip that one of the `ways` may match.

    `windows` is (n, 2), in the clips' samples. For a pose it comes to hold fractions.
    """

    def __init__(
        self,
        txn: Reader,
        ways: Sequence[Way],
        way: np.ndarray,
        rows: np.ndarray,
        extents: np.ndarray,
        windows: np.ndarray,
    ) -> None:
        self.ways, self.way, self.rows, self.extents = ways, way, rows, extents
        self.length = len(ways[0].track.samples)
        margin = int(_MARGIN * self.length) + SPAN
        self.low = np.maximum(windows[:, 0] - margin, 0)
        self.high = np.minimum(windows[:, 1] + margin, extents["samples"])
        self.decoded = decode(tracks.read(txn, rows, self.low, self.high))
        self.origins = (self.high - self.low).cumsum() - self.high
        """Where each clip's sample 0 would be in `decoded`."""
        self.windows = windows.astype(np.float64)
        self.distances = np.empty(len(rows), np.float32)
        self.descriptors = np.empty((len(rows), WIDTH), np.uint8)
        self.move(np.arange(len(rows)), self.windows)

    def move(self, which: np.ndarray, windows: np.ndarray) -> None:
        self.windows[which] = windows
        self.distances[which], self.descriptors[which] = self._measure(which, windows)

    def refine(self) -> None:
        """Move the ends of the nearest candidates, in ever smaller steps, while that helps."""
        # A clip that is no longer than the query is its own window.
        movable = np.flatnonzero(self.extents["samples"] > self.length)
        share = _REFINED
        for moves in self._moves():
            count = int(share * len(self.rows)) + 1
            movable = movable[self.distances[movable].argsort(kind="stable")[:count]]
            self._improve(movable, moves)
            share = max(share * _FADING, _LEAST)

    def _moves(self) -> list[np.ndarray]:
        if self.length == 1:
            return [step * np.array([[-1.0, -1], [1, 1]]) for step in _POSE_STEPS]
        steps = [max(1, round(_FIRST_STEP * self.length))]
        while len(steps) < 2 or steps[-1] > max(1, 2 * _LAST_STEP * self.length):
            steps.append((steps[-1] + 1) // 2)
        return [step * np.array([[-1.0, 0], [1, 0], [0, -1], [0, 1]]) for step in steps]

    def _improve(self, which: np.ndarray, moves: np.ndarray) -> None:
        """Make each candidate's best move. Where both ends gain by one, try the two together."""
        tried = self.windows[which, None] + moves
        before = self.distances[which]
        gains = before[:, None] - self._keep_best(which, tried)
        if self.length > 1:
            ends = gains.reshape(-1, 2, 2)
            both = ends.max(axis=2).min(axis=1) > 0
            first, second = ends[both].argmax(axis=2).T
            together = np.stack([tried[both, first, 0], tried[both, 2 + second, 1]], axis=1)
            self._keep_best(which[both], together[:, None])

    def _keep_best(self, which: np.ndarray, tried: np.ndarray) -> np.ndarray:
        """Measure (n, m, 2) windows, keep what improves, and return their (n, m) distances."""
        lengths = tried[..., 1] - tried[..., 0]
        fit = (tried[..., 0] >= self.low[which, None]) & (tried[..., 1] <= self.high[which, None])
        fit &= (2 * lengths >= self.length) & (lengths <= 2 * self.length)
        found = np.full(fit.shape, np.inf, np.float32)
        if fit.any():
            found[fit], descriptors = self._measure(which[fit.nonzero()[0]], tried[fit])
            best = found.argmin(axis=1) + np.arange(0, found.size, found.shape[1])
            gained = found.ravel()[best] < self.distances[which]
            best, which = best[gained], which[gained]
            self.windows[which] = tried.reshape(-1, 2)[best]
            self.distances[which] = found.ravel()[best]
            self.descriptors[which] = descriptors[fit.cumsum()[best] - 1]
        return found

    def _measure(self, which: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranges = windows + self.origins[which, None]
        if self.length == 1:
            poses = at_frames(self.decoded, ranges[:, 0])
            descriptors = describe_windows(poses, np.arange(len(poses))[:, None] + [0, 1])
        else:
            descriptors = describe_windows(self.decoded, ranges.astype(np.int64))
        measured = np.empty(len(which), np.float32)
        for number, way in enumerate(self.ways):
            own = slice(None) if len(self.ways) == 1 else self.way[which] == number
            measured[own] = distances(way.descriptor, descriptors[own], way.selection)
        return measured, descriptors
