"""A query set against one snapshot: which clips it may match, and how near they are."""

from itertools import accumulate, pairwise

import numpy as np

from motiondb import catalog
from motiondb.features import kwas
from motiondb.features.descriptor import describe_frame, mirror
from motiondb.features.distance import distances_each
from motiondb.features.frame import body_frame
from motiondb.features.points import feature_points
from motiondb.features.sketch import sketch, views_of
from motiondb.index.entry import SKETCHES
from motiondb.index.forest import blank_bitmap
from motiondb.index.snapshot import Snapshot
from motiondb.query import scan, walk
from motiondb.query.results import Trace
from motiondb.query.scope import Side

_CHUNK = 2048
"""Descriptors in memory at once."""


class Probe:
    """A query one way round. One that also matches mirror images is two of these."""

    def __init__(self, snapshot: Snapshot, side: Side) -> None:
        self.snapshot = snapshot
        self.body, self.selection, self.allowed = side
        self._poses, path = body_frame(self.body)
        self._descriptor = describe_frame(self._poses, path, self.body.fps)
        self._views = views_of(self.selection)
        self.measured: tuple[np.ndarray, np.ndarray] | None = None
        """The shortlist's rows, and their distances."""

    def walk(self, trace: Trace) -> None:
        """Find the `survivors`: the clips that the trees keep."""
        points = feature_points(self._poses)
        self.survivors = walk.survivors(self.snapshot, points, self.selection, self.allowed, trace)

    def nearest(self, among: np.ndarray, count: int) -> np.ndarray:
        """The rows of the `count` clips nearest by sketch, `among` a (rows,) bool mask."""
        nobody = blank_bitmap(len(among)).view(np.uint64)[None]
        return self._scan(self._descriptor, among, nobody, count)[0]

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

    @staticmethod
    def nearest_each(probes: list["Probe"], count: int) -> np.ndarray:
        """`nearest` among the allowed clips, favouring the survivors. The probes share a scope."""
        queries = np.concatenate([probe._descriptor for probe in probes])
        words = np.array([probe.survivors.words for probe in probes])
        return probes[0]._scan(queries, probes[0].allowed, words, count)

    @staticmethod
    def distances_each(probes: list["Probe"], rows: list[np.ndarray]) -> list[np.ndarray]:
        """The ranking distance from each of the probes, of one selection, to its own rows."""
        queries = np.concatenate([probe._descriptor for probe in probes])
        ends = [0, *accumulate(map(len, rows))]
        table, places = probes[0].snapshot.descriptors(np.concatenate(rows))
        found = distances_each(queries, table, places, ends, probes[0].selection)
        return [found[start:stop] for start, stop in pairwise(ends)]

    def _scan(
        self, queries: np.ndarray, among: np.ndarray, survivors: np.ndarray, count: int
    ) -> np.ndarray:
        buckets = self.snapshot.buckets(self._views)
        return scan.nearest(self._sketch(queries), self._tables(), buckets, among, survivors, count)

    def _dtw(self, rows: np.ndarray) -> np.ndarray:
        out = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            (out[chunk],) = Probe.distances_each([self], [rows[chunk]])
        return out

    def _kwas(self, rows: np.ndarray) -> np.ndarray:
        own = kwas.eigenbasis(self.body, self.selection)
        bodies = (catalog.motion(self.snapshot.txn, row).body for row in rows.tolist())
        alike = [kwas.similarity(own, kwas.eigenbasis(body, self.selection)) for body in bodies]
        return np.abs(np.round(1 - np.array(alike), 9)).astype(np.float32)

    def _tables(self) -> list[np.ndarray]:
        return [self.snapshot.column(SKETCHES[view]) for view in self._views]

    def _sketch(self, descriptors: np.ndarray) -> list[np.ndarray]:
        return [sketch(self.snapshot.projection, descriptors, view) for view in self._views]
