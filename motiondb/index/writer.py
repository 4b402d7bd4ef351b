"""Keeping the index in step with the clips, inside one write."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from motiondb import catalog, layout
from motiondb.body.canonical import PARTS
from motiondb.body.selection import have, select
from motiondb.embedding import model
from motiondb.index import fields, forest, grouping, ivf, state, tolerance, tracks
from motiondb.index.columns import BLOCK, Column
from motiondb.index.entry import CODES, COLUMNS, LISTS, POINTS, PRESENT, Entry, encode
from motiondb.index.settings import Settings
from motiondb.numeric.arrays import sample
from motiondb.store import Writer, row_key

SMALL = 2048
"""Up to this many clips, a single insert may rebuild the index: that takes under a second."""

_NEIGHBOURS_AMONG = 2048
_BATCH = 16 * BLOCK


class IndexWriter:
    """Changes to the index. `finish` makes them known to readers."""

    def __init__(self, txn: Writer) -> None:
        self.txn = txn
        self.state = state.load(txn)
        self._touched: state.Touched = defaultdict(set)
        self._fields: dict[int, dict[str, Any]] = defaultdict(dict)

    def add(self, rows: np.ndarray, entries: Sequence[Entry]) -> None:
        self.state.rows = max(self.state.rows, int(rows.max()) + 1)
        self.state.changes += len(rows)
        parts = np.array([entry.parts for entry in entries], np.uint8)
        codes = model.by_view(encode(entries))
        points = np.stack([entry.points for entry in entries], axis=1)
        for row, entry in zip(rows.tolist(), entries, strict=True):
            self.txn.put(layout.DESCRIPTORS, row_key(row), entry.descriptor.data)
        self.write(PRESENT, rows, parts[:, None])
        for column, values in zip((*POINTS, *CODES.values()), (*points, *codes), strict=True):
            self.write(column, rows, values)
        tracks.add(self.txn, self.write, rows, entries)

        if self.rebuild_if_stale(bulk=False):
            return
        for (view, column), own in zip(LISTS.items(), codes, strict=True):
            self.write(column, rows, ivf.assign(self.txn, view, own))
        for part, name in enumerate(PARTS):
            if (has := have(parts, (name,))).any():
                forest.StoredTree(self.txn, part).add(rows[has], points[part, has])

    def remove(self, rows: np.ndarray) -> None:
        self.state.changes += len(rows)
        parts = PRESENT.take(self.txn, rows)[:, 0]
        for part, column in enumerate(POINTS):
            if len(members := rows[have(parts, (PARTS[part],))]):
                forest.StoredTree(self.txn, part).remove(members, column.take(self.txn, members))
        for column in COLUMNS:
            self.write(column, rows, None)
        tracks.remove(self.txn, self.write, rows)
        for row in rows.tolist():
            self.txn.delete(layout.DESCRIPTORS, row_key(row))

    def write(self, column: Column, rows: np.ndarray, values: np.ndarray | None) -> None:
        self._touched[column.name].update(column.write(self.txn, rows, values))

    def write_fields(self, changes: Mapping[int, Mapping[str, Any]]) -> None:
        """Set values by row and key; None takes one away. A block is rewritten only once."""
        for row, values in changes.items():
            self._fields[row].update(values)

    def rebuild_if_stale(self, *, bulk: bool) -> bool:
        """Rebuild a small store after changes to a quarter of it; any, in `bulk`, after half."""
        count, changes = catalog.count(self.txn), self.state.changes
        stale = changes >= count / 4 if count <= SMALL else bulk and changes >= count / 2
        if stale := changes > 0 and (stale or not ivf.is_fitted(self.txn)):
            self.rebuild()
        return stale

    def rebuild(self) -> None:
        """Fit the inverted lists and the tolerances to the clips now stored, and grow new trees."""
        from threadpoolctl import threadpool_limits

        # On a busy machine, BLAS threads that wait for one another make this ten times as slow.
        with threadpool_limits(1, user_api="blas"):
            self._rebuild()

    def _rebuild(self) -> None:
        self.state = state.State(generation=self.state.generation, rows=self.state.rows)
        self.txn.clear(layout.MEMBERS)
        present = PRESENT.load(self.txn, self.state.rows)[:, 0]
        rows = np.flatnonzero(present)
        if not len(rows):
            self.txn.clear(layout.STATE)
            return

        for view, column in CODES.items():
            members = rows[have(present[rows], select(view).parts)]
            some = members[sample(len(members), ivf.FITTED_ON)]
            ivf.fit(self.txn, view, column.take(self.txn, some))
            for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)):
                lists = ivf.assign(self.txn, view, column.take(self.txn, batch))
                self.write(LISTS[view], batch, lists)

        settings = Settings.load(self.txn)
        self._flush_fields()
        kinds = self._kinds(settings.similar)
        for part, name in enumerate(PARTS):
            members = rows[have(present[rows], (name,))]
            points = POINTS[part].take(self.txn, members)
            sets = tolerance.labelled_sets(kinds[members])
            if len(sets) < tolerance.FEWEST_SETS:
                near = sample(len(members), _NEIGHBOURS_AMONG)
                codes = CODES[name].take(self.txn, members[near])
                sets = [near[each] for each in tolerance.neighbour_sets(codes)]
            delta = tolerance.estimate(points, sets, settings.epsilon)
            tree = grouping.plant(points, delta, settings.heterogeneity)
            forest.StoredTree(self.txn, part, tree).fill(members, points)

    def finish(self) -> None:
        self._flush_fields()
        state.save(self.txn, self.state, self._touched)

    def _flush_fields(self) -> None:
        fields.write(self.txn, self._fields)
        self._touched[state.FIELDS].update(row // BLOCK for row in self._fields)
        self._fields.clear()

    def _kinds(self, keys: Sequence[str]) -> np.ndarray:
        """A number for each row, equal where all `keys` are; -1 where one is missing."""
        if not keys:
            return np.full(self.state.rows, -1)
        kinds = np.zeros(self.state.rows, np.int64)
        known = np.ones(self.state.rows, bool)
        for key in keys:
            codes = fields.Field(self.txn, key).codes_of(self.state.rows)
            kinds = np.unique(kinds << 32 | codes, return_inverse=True)[1]
            known &= codes > 0
        return np.where(known, kinds, -1)
