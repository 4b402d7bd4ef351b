"""A query's candidate windows, fitted and measured on excerpts of their clips' tracks."""

from collections.abc import Sequence

import numpy as np

from motiondb.body.canonical import Body
from motiondb.body.selection import Selection
from motiondb.features.frame import body_frame
from motiondb.features.track import (
    POSITIONS,
    SPAN,
    Track,
    coarse_features,
    coarse_weights,
    decode,
    describe_windows,
)
from motiondb.find.subsequence_dtw import REACH, fit_ends
from motiondb.index import tracks
from motiondb.numeric.resample import interpolate
from motiondb.numeric.topk import smallest
from motiondb.store import Reader

_POLISHED = 0.15
"""The share of the candidates, nearest first, whose ends are also tried a step in and out."""
_STEP = 0.1
"""That step, as a share of the query's length."""
_MOVES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
LONGER = 0.1
"""Short windows match by chance more often, so distances are compared over length to this power."""


class Query:
    """The query or its mirror image, encoded as the stored takes are: through its track."""

    def __init__(self, body: Body, selection: Selection) -> None:
        self.body, self.selection = body, selection
        poses, path = body_frame(body)
        self.track = track = Track.of_poses(body, poses, path)
        poses[:, 0] = path[:, :3]
        self.sums = np.zeros((len(poses) + 1, poses[0].size))
        """Cumulative sums of the frames' channels, with the pelvis's path as its position."""
        np.cumsum(poses.reshape(len(poses), -1), axis=0, dtype=float, out=self.sums[1:])
        self.decoded = decode(track.samples)
        self.descriptor = describe_windows(self.decoded, np.array([[0, len(track.samples)]]))[0]
        self.coarse = coarse_features(track.samples, 1)
        self.weights = coarse_weights(selection, moving=len(track.samples) > 1)

    def dtw(self, descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from motiondb.features.dtw import distances

        return distances(self.descriptor, descriptors, self.selection)


class Candidates:
    """n windows of stored clips, each with the excerpt of track around it.

    `side` tells which of the `queries` proposed each. `windows` is (n, 2), in the clips' samples;
    for a pose it holds fractions.
    """

    def __init__(
        self,
        txn: Reader,
        queries: Sequence[Query],
        side: np.ndarray,
        rows: np.ndarray,
        extents: np.ndarray,
        windows: np.ndarray,
    ) -> None:
        self.queries, self.side, self.rows, self.extents = queries, side, rows, extents
        self.length = len(queries[0].coarse)
        margin = int(REACH * self.length) + SPAN
        low, high = np.maximum(windows[:, 0] - margin, 0), windows[:, 1] + margin
        high = np.minimum(high, extents["samples"])
        self.limits = np.column_stack([low, high])
        samples = tracks.read(txn, rows, low, high)
        self.decoded, self.coarse = decode(samples), coarse_features(samples, 1)
        self.origins = (high - low).cumsum() - high
        """Where each clip's sample 0 would be in `decoded` and `coarse`."""
        firsts = self.origins + low  # Their speeds were taken across two excerpts.
        self.coarse[firsts, POSITIONS:] = self.coarse[firsts + (high - low > 1), POSITIONS:]

        self.windows = windows.astype(np.float64 if self.length == 1 else np.int64)
        self.distances = np.empty(len(rows), np.float32)

    def fit(self) -> None:
        """Move the windows' ends to fit the query, and measure their distances."""
        # A clip that is no longer than the query is matched whole.
        movable = np.flatnonzero(self.extents["samples"] > self.length)
        fit = self._fit_poses if self.length == 1 else self._fit_ends
        for side, query in enumerate(self.queries):
            if len(which := movable[self.side[movable] == side]):
                self.windows[which] = fit(query, which) - self.origins[which, None]
        self.distances = self._measure(np.arange(len(self.rows)), self.windows)
        if self.length > 1 and len(movable):
            count = int(_POLISHED * len(self.rows) / len(self.queries)) + 1
            self._polish(movable[smallest(self.distances[movable], None, count)])

    def move(self, which: np.ndarray, windows: np.ndarray) -> None:
        self.windows[which], self.distances[which] = windows, self._measure(which, windows)

    def mirrored(self, which: np.ndarray) -> np.ndarray:
        """Whether each matches as a mirror image, which a symmetric selection may do unasked."""
        flags, descriptors = self.side[which] > 0, self._describe(which, self.windows[which])
        for side, query in enumerate(self.queries):
            own = self.side[which] == side
            flags[own] ^= query.dtw(descriptors[own])[1]
        return flags

    def _fit_ends(self, query: Query, which: np.ndarray) -> np.ndarray:
        bounds = np.hstack([self.limits[which], self.windows[which]]) + self.origins[which, None]
        return fit_ends(query.coarse, query.weights, self.coarse, bounds)

    def _fit_poses(self, query: Query, which: np.ndarray) -> np.ndarray:
        """The time in each excerpt, between samples, at which it comes nearest to the pose."""
        joints = np.array(query.selection.joints)
        channels = (3 * joints[joints > 0, None] + np.arange(3)).ravel()
        low, high = (self.limits[which] + self.origins[which, None]).T
        starts = np.minimum(low[:, None] + np.arange((high - low).max()), high[:, None] - 2)
        poses = self.decoded[:, channels] - query.decoded[0, channels]
        offsets, lines = poses[starts], poses[starts + 1] - poses[starts]
        squares = np.square(lines).sum(axis=2) + 1e-9
        along = np.clip(-(offsets * lines).sum(axis=2) / squares, 0, 1)
        best = np.square(offsets + along[..., None] * lines).sum(axis=2).argmin(axis=1)
        return (starts + along)[np.arange(len(which)), best, None] + [0, 1]

    def _polish(self, which: np.ndarray) -> None:
        """Move whichever end of each window gains most by a step in or out."""
        tried = self.windows[which, None] + max(1, round(_STEP * self.length)) * _MOVES
        starts, stops = tried[..., 0], tried[..., 1]
        lengths = stops - starts
        fit = (starts >= self.limits[which, :1]) & (stops <= self.limits[which, 1:])
        fit &= (2 * lengths >= self.length) & (lengths <= 2 * self.length)
        fit[:, 0] = False
        found = np.full(fit.shape, np.inf, np.float32)
        found[:, 0] = self.distances[which]
        found[fit] = self._measure(which[fit.nonzero()[0]], tried[fit])
        best = np.arange(len(which)), (found / np.maximum(lengths, 1) ** LONGER).argmin(axis=1)
        self.windows[which], self.distances[which] = tried[best], found[best]

    def _measure(self, which: np.ndarray, windows: np.ndarray) -> np.ndarray:
        descriptors, measured = self._describe(which, windows), np.empty(len(which), np.float32)
        for side, query in enumerate(self.queries):
            own = slice(None) if len(self.queries) == 1 else self.side[which] == side
            measured[own] = query.dtw(descriptors[own])[0]
        return measured

    def _describe(self, which: np.ndarray, windows: np.ndarray) -> np.ndarray:
        ranges = windows + self.origins[which, None]
        if self.length > 1:
            return describe_windows(self.decoded, ranges)
        poses = interpolate(self.decoded, ranges[:, 0])
        return describe_windows(poses, np.arange(len(poses))[:, None] + [0, 1])
