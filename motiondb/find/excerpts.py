"""The stretches of track about a query's candidates, on which their ends are moved to fit."""

from collections.abc import Sequence

import numpy as np

from motiondb.body.canonical import Body
from motiondb.body.selection import Selection
from motiondb.features.alignment import at_frames
from motiondb.features.distance import distances
from motiondb.features.track import (
    PLACES,
    SPAN,
    Track,
    decode,
    describe_windows,
    outline,
    outline_weights,
)
from motiondb.find.fitting import REACH, fit_ends
from motiondb.index import tracks
from motiondb.store import Reader

_POLISHED = 0.15
"""The share of the candidates whose ends the ranking distance itself moves once more."""
_STEP = 0.1
"""How far it tries to move them, over the query's length."""
_MOVES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
LONGER = 0.1
"""Short windows match by chance more often, so distances are compared over length to this power."""


class Way:
    """The query one way round, seen as the stored takes are: through its track."""

    def __init__(self, body: Body, selection: Selection) -> None:
        self.body, self.selection = body, selection
        self.track = track = Track.of(body)
        self.decoded = decode(track.samples)
        self.descriptor = describe_windows(self.decoded, np.array([[0, len(track.samples)]]))[0]
        self.outline = outline(track.samples, 1)
        self.weights = outline_weights(selection, moving=len(track.samples) > 1)


class Excerpts:
    """n candidates, each a window of a clip that one of the `ways` may match, fitted and measured.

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
        self.length = len(ways[0].outline)
        margin = int(REACH * self.length) + SPAN
        low, high = np.maximum(windows[:, 0] - margin, 0), windows[:, 1] + margin
        high = np.minimum(high, extents["samples"])
        self.limits = np.column_stack([low, high])
        samples = tracks.read(txn, rows, low, high)
        self.decoded, self.outlines = decode(samples), outline(samples, 1)
        self.origins = (high - low).cumsum() - high
        """Where each clip's sample 0 would be in `decoded` and `outlines`."""
        firsts = self.origins + low  # What precedes these is another excerpt.
        self.outlines[firsts, PLACES:] = self.outlines[firsts + (high - low > 1), PLACES:]

        # A clip that is no longer than the query is its own window.
        movable = np.flatnonzero(extents["samples"] > self.length)
        self.windows = windows.astype(np.float64 if self.length == 1 else np.int64)
        for number, each in enumerate(ways):
            if len(which := movable[way[movable] == number]):
                fit = self._fit_poses if self.length == 1 else self._fit_ends
                self.windows[which] = fit(each, which) - self.origins[which, None]
        self.distances = self._measure(np.arange(len(rows)), self.windows)
        if self.length > 1 and len(movable):
            count = int(_POLISHED * len(rows) / len(ways)) + 1
            self._polish(movable[self.distances[movable].argsort(kind="stable")[:count]])

    def move(self, which: np.ndarray, windows: np.ndarray) -> None:
        self.windows[which], self.distances[which] = windows, self._measure(which, windows)

    def _fit_ends(self, way: Way, which: np.ndarray) -> np.ndarray:
        bounds = np.hstack([self.limits[which], self.windows[which]]) + self.origins[which, None]
        return fit_ends(way.outline, way.weights, self.outlines, bounds)

    def _fit_poses(self, way: Way, which: np.ndarray) -> np.ndarray:
        """The point of each excerpt's lines from sample to sample that is nearest to the pose."""
        joints = np.array(way.selection.joints)
        channels = (3 * joints[joints > 0, None] + np.arange(3)).ravel()
        low, high = (self.limits[which] + self.origins[which, None]).T
        starts = np.minimum(low[:, None] + np.arange((high - low).max()), high[:, None] - 2)
        poses = self.decoded[:, channels] - way.decoded[0, channels]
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
        ranges = windows + self.origins[which, None]
        if self.length == 1:
            poses = at_frames(self.decoded, ranges[:, 0])
            descriptors = describe_windows(poses, np.arange(len(poses))[:, None] + [0, 1])
        else:
            descriptors = describe_windows(self.decoded, ranges)
        measured = np.empty(len(which), np.float32)
        for number, way in enumerate(self.ways):
            own = slice(None) if len(self.ways) == 1 else self.way[which] == number
            measured[own] = distances(way.descriptor, descriptors[own], way.selection)
        return measured
