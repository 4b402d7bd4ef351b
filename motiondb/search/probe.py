"""A query set against one snapshot: which clips it may match, and how near they are."""

import numpy as np

from motiondb import catalog
from motiondb.features import kwas
from motiondb.features.descriptor import describe_poses, mirror
from motiondb.features.distance import distances_each
from motiondb.features.frame import body_frame
from motiondb.features.points import feature_points
from motiondb.features.sketch import sketch, views_of
from motiondb.index.entry import SKETCHES
from motiondb.index.forest import blank_bitmap
from motiondb.index.snapshot import Snapshot
from motiondb.query.results import Trace
from motiondb.query.scope import Side
from motiondb.search import scan, walk

_CHUNK = 8192
"""Descriptors read by key at once."""


class Probe:
    """A query one way round. One that also matches mirror images is two of these."""

    survivors: walk.Survivors
    """The clips that the trees keep, after `walk`."""

    def __init__(self, snapshot: Snapshot, side: Side) -> None:
        self.snapshot = snapshot
        self.body, self.selection, self.allowed = side
        self._poses, path = body_frame(self.body)
        self.descriptor = describe_poses(self._poses, path, self.body.fps)
        """(1, WIDTH)."""
        self._views = views_of(self.selection)
        self.measured: tuple[np.ndarray, np.ndarray] | None = None
        """The shortlist's rows, and their distances."""

    def walk(self, trace: Trace) -> None:
        points = feature_points(self._poses, self.selection.parts)
        self.survivors = walk.survivors(self.snapshot, points, self.selection, self.allowed, trace)

    def nearest(self, among: np.ndarray, count: int) -> np.ndarray:
        """The rows of the `count` clips nearest by sketch, `among` a (rows,) bool mask."""
        nobody = blank_bitmap(len(among)).view(np.uint64)[None]
        return self.scan(self.descriptor, among, nobody, count)[0]

    def distances(self, rows: np.ndarray, rank: str) -> np.ndarray:
        """(len(rows),) float32."""
        if rank == "kwas":
            return self._kwas(rows)
        if self.measured is None:
            return self._dtw(rows)
        known, distances = self.measured
        if rows is known:
            return distances
        _, here, there = np.intersect1d(rows, known, assume_unique=True, return_indices=True)
        out, new = np.empty(len(rows), np.float32), np.ones(len(rows), bool)
        out[here], new[here] = distances[there], False
        out[new] = self._dtw(rows[new])
        return out

    def sketches_of(self, rows: np.ndarray, mirrored: np.ndarray) -> list[np.ndarray]:
        """The clips' sketches in each view; their mirror images' where `mirrored`."""
        sketches = [table.take(rows, axis=0) for table in self._tables()]
        if np.count_nonzero(mirrored):
            table, places = self.snapshot.descriptors(rows[mirrored])
            for own, images in zip(sketches, self._sketch(mirror(table[places])), strict=True):
                own[mirrored] = images
        return sketches

    def scan(
        self, queries: np.ndarray, among: np.ndarray, survivors: np.ndarray, count: int
    ) -> np.ndarray:
        """`scan.nearest` for the descriptors of any `queries` on this selection."""
        buckets = self.snapshot.buckets(self._views)
        return scan.nearest(self._sketch(queries), self._tables(), buckets, among, survivors, count)

    def measure(self, queries: np.ndarray, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """`distances_each`, likewise."""
        if len(rows) <= _CHUNK:
            return distances_each(queries, *self.snapshot.descriptors(rows), ends, self.selection)
        out = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            out[chunk] = self.measure(queries, rows[chunk], (ends - start).clip(0, _CHUNK))
        return out

    def _dtw(self, rows: np.ndarray) -> np.ndarray:
        return self.measure(self.descriptor, rows, np.array([0, len(rows)]))

    def _kwas(self, rows: np.ndarray) -> np.ndarray:
        own = kwas.eigenbasis(self.body, self.selection)
        bodies = (catalog.motion(self.snapshot.txn, row).body for row in rows.tolist())
        alike = [kwas.similarity(own, kwas.eigenbasis(body, self.selection)) for body in bodies]
        return np.abs(np.round(1 - np.array(alike), 9)).astype(np.float32)

    def _tables(self) -> list[np.ndarray]:
        return [self.snapshot.column(SKETCHES[view]) for view in self._views]

    def _sketch(self, descriptors: np.ndarray) -> list[np.ndarray]:
        return [sketch(self.snapshot.projection, descriptors, view) for view in self._views]
