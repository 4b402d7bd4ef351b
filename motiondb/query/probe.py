"""A query set against one snapshot: which clips it may match, and how near they are."""

from dataclasses import dataclass

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import Body
from motiondb.body.selection import Selection
from motiondb.features import kwas
from motiondb.features.descriptor import describe, mirror
from motiondb.features.distance import distances
from motiondb.features.points import feature_points
from motiondb.features.sketch import sketch
from motiondb.index.entry import SKETCHES
from motiondb.index.snapshot import Snapshot
from motiondb.query import scan, walk
from motiondb.query.results import Trace

_CHUNK = 2048
"""Descriptors in memory at once."""


@dataclass
class Probe:
    """A query one way round. One that also matches mirror images is two of these."""

    snapshot: Snapshot
    body: Body
    selection: Selection
    allowed: np.ndarray
    """(rows,) bool."""

    def __post_init__(self) -> None:
        self.descriptor = describe(self.body)
        self.views = scan.views_of(self.selection)

    def survivors(self, trace: Trace) -> np.ndarray:
        """(rows,) bool: the clips that the trees keep."""
        points = feature_points(self.body)
        return walk.survivors(self.snapshot, points, self.selection, self.allowed, trace)

    def gaps(self) -> np.ndarray:
        """(rows,) int32: every clip's distance by sketch."""
        return scan.gaps(self._tables(), [own[0] for own in self._sketch(self.descriptor[None])])

    def sketches_of(self, rows: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
        """The clips' sketches, the views side by side; of their mirror images where `mirrored`."""
        sketches = np.concatenate([table.take(rows, axis=0) for table in self._tables()], axis=1)
        if mirrored.any():
            images = mirror(self.snapshot.descriptors(rows[mirrored]))
            sketches[mirrored] = np.concatenate(self._sketch(images), axis=1)
        return sketches

    def distances(self, rows: np.ndarray, rank: str) -> np.ndarray:
        """(len(rows),) float32."""
        measure = self._kwas if rank == "kwas" else self._dtw
        measured = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _CHUNK):
            measured[start : start + _CHUNK] = measure(rows[start : start + _CHUNK])
        return measured

    def _dtw(self, rows: np.ndarray) -> np.ndarray:
        return distances(self.descriptor, self.snapshot.descriptors(rows), self.selection)

    def _kwas(self, rows: np.ndarray) -> np.ndarray:
        own = kwas.eigenbasis(self.body, self.selection)
        bodies = (catalog.motion(self.snapshot.txn, row).body for row in rows.tolist())
        alike = [kwas.similarity(own, kwas.eigenbasis(body, self.selection)) for body in bodies]
        return np.abs(np.round(1 - np.array(alike), 9))

    def _tables(self) -> list[np.ndarray]:
        return [self.snapshot.column(SKETCHES[view]) for view in self.views]

    def _sketch(self, descriptors: np.ndarray) -> list[np.ndarray]:
        return [sketch(self.snapshot.projection, descriptors, view) for view in self.views]
