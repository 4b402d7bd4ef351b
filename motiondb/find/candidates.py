"""Proposed windows, fitted to the query and measured on excerpts of their clips' tracks."""

from collections.abc import Iterator

import numpy as np

from motiondb.embedding import model
from motiondb.features.track import POSITIONS, RATE, SPAN, coarse_features, decode, describe_windows
from motiondb.find.proposals import Proposed
from motiondb.find.query import BRIEF, Query
from motiondb.find.subsequence_dtw import fit_ends
from motiondb.index import tracks
from motiondb.index.windows import HOP
from motiondb.numeric.resample import interpolate
from motiondb.store import Reader

_REACH = 0.25
"""How far either end of a window may move, over the query's length, beyond its own uncertainty."""


class Candidates:
    """n windows of stored clips, each with the excerpt of track around it.

    `side` tells which of the `queries` proposed each. `windows` is (n, 2), in the clips' samples;
    for a pose it holds fractions. `distances` are DTW's terms, and `around` the embedding's terms
    for the stored windows that proposed them.
    """

    def __init__(
        self, txn: Reader, queries: list[Query], extents: np.ndarray, proposed: Proposed
    ) -> None:
        rows, windows, self.side, around = proposed
        self.queries, self.rows, self.extents = queries, rows, extents[rows]
        encoded = queries[0].encoded
        self.around = encoded.embedding_term(len(encoded.views) * (model.CODE * around) ** 2)
        self.length = queries[0].length
        self._reach = reach = int(_REACH * self.length) + (HOP if self.length > BRIEF else SPAN)
        low = np.maximum(windows[:, 0] - reach, 0)
        high = np.minimum(windows[:, 1] + reach, self.extents["samples"])
        self.limits = np.column_stack([low, high])
        samples = tracks.read(txn, rows, low, high)
        self.decoded, self.coarse = decode(samples), coarse_features(samples, 1)
        self.origins = (high - low).cumsum() - high
        """Where each clip's sample 0 would be in `decoded` and `coarse`."""
        firsts = self.origins + low  # Their speeds were taken across two excerpts.
        self.coarse[firsts, POSITIONS:] = self.coarse[firsts + (high - low > 1), POSITIONS:]

        self.windows = windows.astype(np.float64 if self.length == 1 else np.int64)
        # A clip that is no longer than the query is matched whole.
        movable = np.flatnonzero(self.extents["samples"] > self.length)
        for query, own in self.by_side(movable):
            fit = self._fit_poses if self.length == 1 else self._fit_ends
            self.windows[movable[own]] = fit(query, movable[own]) - self.origins[movable[own], None]
        self.distances, self.mirrored = self._dtw(np.arange(len(rows)))

    def by_side(self, which: np.ndarray) -> Iterator[tuple[Query, np.ndarray]]:
        """Each query, with the positions in `which` of its candidates, if it has any."""
        for side, query in enumerate(self.queries):
            if len(own := np.flatnonzero(self.side[which] == side)):
                yield query, own

    def _dtw(self, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """DTW's term, which for a pose is all of its distance, and whether each is mirrored."""
        from motiondb.features import dtw

        ranges, track = self.windows[which] + self.origins[which, None], self.decoded
        if self.length == 1:
            track, ranges = (
                interpolate(track, ranges[:, 0]),
                np.arange(len(which))[:, None] + [0, 1],
            )
        descriptors = describe_windows(track, ranges)
        terms, mirrored = np.empty(len(which), np.float32), np.empty(len(which), bool)
        for query, own in self.by_side(which):
            encoded, some = query.encoded, descriptors[own]
            terms[own], mirrored[own] = (
                encoded.dtw_term(some)
                if self.length > 1
                else dtw.distances(encoded.descriptor, some, query.selection)
            )
        return terms, mirrored ^ (self.side[which] > 0)

    def move(self, which: np.ndarray, windows: np.ndarray) -> None:
        self.windows[which] = windows
        self.distances[which], self.mirrored[which] = self._dtw(which)

    def ranking_distances(self, which: np.ndarray) -> np.ndarray:
        """DTW's terms plus the embedding's, which take far longer."""
        distances = self.distances[which]
        for query, own in self.by_side(which) if self.length > 1 else ():
            encoded, ranges = query.encoded, (self.windows + self.origins[:, None])[which[own]]
            codes = [
                model.codes(self.decoded[a:b], RATE, encoded.views) for a, b in ranges.tolist()
            ]
            offsets = np.array(codes, np.int32) - encoded.codes
            distances[own] += encoded.embedding_term(np.square(offsets).sum(axis=(1, 2)))
        return distances

    def _fit_ends(self, query: Query, which: np.ndarray) -> np.ndarray:
        """Twice, because shapes are standardised on the window, which the first fit moves."""
        bounds = np.hstack([self.limits[which], self.windows[which]]) + self.origins[which, None]
        for reach in self._reach, self.length // 5 + 1:
            bounds[:, 2:] = fit_ends(query.coarse, query.weights, self.coarse, bounds, reach)
        return bounds[:, 2:]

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
