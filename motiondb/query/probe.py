"""A query set against one snapshot: which clips it may match, and how near they are."""

from dataclasses import dataclass

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import Body
from motiondb.body.selection import Selection
from motiondb.features import kwas
from motiondb.features.descriptor import describe, mirror
from motiondb.features.distance import distances, distances_each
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
        self._gaps: np.ndarray | None = None
        self._measured: tuple[np.ndarray, np.ndarray] | None = None

    def survivors(self, trace: Trace) -> np.ndarray:
        """(rows,) bool: the clips that the trees keep."""
        points = feature_points(self.body)
        return walk.survivors(self.snapshot, points, self.selection, self.allowed, trace)

    def gaps(self) -> np.ndarray:
        """(rows,) int32: every clip's distance by sketch."""
        if self._gaps is None:
            Probe.scan_together([self])
        assert self._gaps is not None
        return self._gaps

    @staticmethod
    def scan_together(probes: list["Probe"]) -> None:
        """Have `gaps` ready for probes of one selection, after one pass over the sketches."""
        sketches = probes[0]._sketch(np.array([probe.descriptor for probe in probes]))
        for probe, gaps in zip(probes, scan.gaps(probes[0]._tables(), sketches), strict=True):
            probe._gaps = gaps

    @staticmethod
    def measure_together(probes: list["Probe"], shortlists: list[np.ndarray]) -> None:
        """Have `distances` ready for probes of one selection, each on its own shortlist."""
        rows = np.empty((len(probes), max(map(len, shortlists))), np.int64)
        for padded, shortlist in zip(rows, shortlists, strict=True):
            padded[: len(shortlist)], padded[len(shortlist) :] = shortlist, shortlist[-1]
        queries = np.array([probe.descriptor for probe in probes])
        others = probes[0].snapshot.descriptors(rows.ravel())
        measured = distances_each(queries, others, probes[0].selection)
        for probe, shortlist, each in zip(probes, shortlists, measured, strict=True):
            probe._measured = shortlist, each[: len(shortlist)]

    def sketches_of(self, rows: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
        """The clips' sketches, the views side by side; of their mirror images where `mirrored`."""
        sketches = np.concatenate([table.take(rows, axis=0) for table in self._tables()], axis=1)
        if mirrored.any():
            images = mirror(self.snapshot.descriptors(rows[mirrored]))
            sketches[mirrored] = np.concatenate(self._sketch(images), axis=1)
        return sketches

    def distances(self, rows: np.ndarray, rank: str) -> np.ndarray:
        """(len(rows),) float32."""
        if self._measured and rows is self._measured[0]:
            return self._measured[1]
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
