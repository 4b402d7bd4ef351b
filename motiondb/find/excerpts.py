"""The tracks around some proposals, on which ranges are fitted to the query and measured."""

from collections.abc import Iterator

import numpy as np

from motiondb.embedding import model
from motiondb.features.descriptor import describe_ranges
from motiondb.features.frame import channels_of
from motiondb.features.track import POSITIONS, RATE, SPAN, coarse_features, decode
from motiondb.find.proposals import Proposal
from motiondb.find.query import BRIEF, LONG, Query
from motiondb.find.subsequence_dtw import fit_ends
from motiondb.find.takes import Takes
from motiondb.index import tracks
from motiondb.index.snapshot import Snapshot
from motiondb.index.windows import HOP
from motiondb.numeric.resample import interpolate

_REACH = 0.25
"""How far either end of a window may move, over the query's length, beyond its own uncertainty."""
_WHOLE, _PART = 0.9, 0.13
"""A range's cost is multiplied by _WHOLE + _PART × √(the share of its clip that is left out)."""


class Excerpts:
    """Each array has a row for each of n proposals. Ranges are (n, 2) frames of a clip's body."""

    def __init__(self, snapshot: Snapshot, queries: list[Query], proposals: list[Proposal]) -> None:
        columns = map(np.array, zip(*proposals, strict=True))
        self.rows, starts, stops, self.sides, self._around, loose = columns
        self.queries, self._length = queries, len(queries[0])
        self.extents = Takes.of(snapshot).extents[self.rows]
        self.widths = self.extents["frames"] / self.extents["samples"]

        self._reach = int(_REACH * self._length) + (HOP if self._length > BRIEF else SPAN)
        low = np.maximum(starts - self._reach * loose, 0)
        high = np.minimum(stops + self._reach * loose, self.extents["samples"])
        self._bounds = np.column_stack([low, high, starts, stops])
        self.limits = self._bounds[:, :2]
        self._samples = tracks.read(snapshot.txn, self.rows, low, high)
        self.track, self.origins = decode(self._samples), (high - low).cumsum() - high
        """All excerpts end to end, and where each clip's sample 0 would be among them."""

    def by_side(self, which: np.ndarray) -> Iterator[tuple[Query, np.ndarray]]:
        """Each query, with those of `which` proposals that are its own, if it has any."""
        for side, query in enumerate(self.queries):
            if len(own := which[self.sides[which] == side]):
                yield query, own

    def fit(self) -> tuple[np.ndarray, np.ndarray]:
        """The ranges that fit best, from half to twice as long as the query, and their costs.

        Where the embedding made the proposals, their order says more, and the costs are all 0.
        """
        fit = self._fit_ends if self._length > 1 else self._fit_poses
        windows, costs = fit(self._bounds + self.origins[:, None])
        start, stop = (windows.T - self.origins) * self.widths
        frames, asked = self.extents["frames"], self.extents["fps"] * self.queries[0].seconds
        if self._length > 1:
            length = np.minimum(
                np.maximum(np.rint(stop - start), np.ceil(asked / 2)), 2 * asked // 1
            )
            length[self.extents["samples"] <= self._length] = np.inf  # It is matched whole.
        else:
            length = np.rint(asked * (len(self.queries[0].channels) > 1))
        length = np.minimum(np.maximum(length, 1), frames)
        start = np.minimum(np.rint(np.maximum(start + stop - length, 0) / 2), frames - length)
        return np.column_stack([start, start + length]).astype(np.int64), costs

    def measure(self, which: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        """(3, n) for `which` ranges, and else 0: the distance, whether mirrored, and the cost."""
        out, windows = np.zeros((3, len(ranges))), ranges / self.widths[:, None]
        measure = self._measure_ranges if self._length > 1 else self._measure_poses
        for query, own in self.by_side(which):
            out[:, own] = measure(query, own, windows[own])
        out[1] = out[1] != self.sides
        return out

    def _fit_ends(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coarse, costs = coarse_features(self._samples, 1), np.zeros(len(bounds))
        firsts = bounds[:, 0]  # Their speeds were taken across two excerpts.
        coarse[firsts, POSITIONS:] = coarse[np.minimum(firsts + 1, bounds[:, 1] - 1), POSITIONS:]
        for query, own in self.by_side(np.flatnonzero(self.extents["samples"] > self._length)):
            some = bounds[own]
            # Twice, because shapes are standardised on the window, which the first fit moves.
            for reach in self._reach, self._length // 5 + 1:
                costs[own] = fit_ends(query.coarse, query.weights, coarse, some, reach)
            bounds[own] = some
        return bounds[:, 2:], costs * (self._length <= BRIEF)

    def _fit_poses(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The time in each excerpt, between samples, at which it comes nearest to the pose."""
        times, costs = bounds[:, 2] + 0.0, np.zeros(len(bounds))
        for query, own in self.by_side(np.flatnonzero(self.extents["samples"] > 1)):
            joints = np.array(query.side.selection.joints)
            channels = channels_of(joints[joints > 0])
            low, high = bounds[own, :2].T
            starts = np.minimum(low[:, None] + np.arange((high - low).max()), high[:, None] - 2)
            poses = self.track[:, channels] - query.encoded.track[0, channels]
            offsets, lines = poses[starts], poses[starts + 1] - poses[starts]
            along = np.clip(-np.vecdot(offsets, lines) / (np.vecdot(lines, lines) + 1e-9), 0, 1)
            squares = np.square(offsets + along[..., None] * lines).sum(axis=2)
            best = np.arange(len(own)), squares.argmin(axis=1)
            times[own], costs[own] = (starts + along)[best], squares[best]
        return np.column_stack([times, times + 1]), costs

    def _measure_poses(self, query: Query, own: np.ndarray, windows: np.ndarray) -> tuple:
        """By DTW's distance alone."""
        from motiondb.features import dtw

        times = (windows.mean(axis=1) - 0.5).clip(self.limits[own, 0], self.limits[own, 1] - 1)
        poses = interpolate(self.track, times + self.origins[own])
        described = describe_ranges(poses, RATE, np.arange(len(own))[:, None] + [0, 1])
        distances, mirrored = dtw.distances(
            query.encoded.descriptor, described, query.side.selection
        )
        return distances, mirrored, distances

    def _measure_ranges(self, query: Query, own: np.ndarray, windows: np.ndarray) -> tuple:
        """By the ranking distance d. The cost allows for the many ranges that a take offers.

        Some of them come near any query by luck. Those are mostly fragments of another movement,
        so the cost is √(d × d'), where d' has the embedding's term for the stored window around.
        """
        encoded, (low, high) = query.encoded, self.limits[own].T
        start = np.minimum(np.maximum(np.rint(windows[:, 0]), low), high - 1)
        stop = np.maximum(np.minimum(np.rint(windows[:, 1]), high), start + 1)
        ranges = np.column_stack([start, stop]).astype(np.int64) + self.origins[own, None]
        dtw, mirrored = encoded.dtw_term(describe_ranges(self.track, RATE, ranges))
        inner = around = encoded.embedding_term(
            len(encoded.views) * (model.CODE * self._around[own]) ** 2
        )
        if self._length <= LONG:
            inputs = [model.Input.of(self.track[a:b], RATE) for a, b in ranges.tolist()]
            offsets = model.encode(inputs, encoded.views) - np.concatenate(
                encoded.codes, dtype=np.int32
            )
            inner = encoded.embedding_term(np.vecdot(offsets, offsets))
        costs = np.sqrt((inner + dtw) * (np.where(np.isnan(around), inner, around) + dtw))
        left_out = np.sqrt(1 - (stop - start) / self.extents["samples"][own])
        return inner + dtw, mirrored, query.handicapped(costs) * (_WHOLE + _PART * left_out)
