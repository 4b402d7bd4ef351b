"""The stored clips' vectors, for other tools."""

import numpy as np

from motiondb import catalog
from motiondb.body.selection import PartSpec, select
from motiondb.embedding.model import views_of
from motiondb.embedding.vectors import as_unit_vectors
from motiondb.index.entry import CODES
from motiondb.index.snapshot import Snapshot
from motiondb.query.filters import Where, matching


def stored(snapshot: Snapshot, part: PartSpec, where: Where) -> tuple[list[str], np.ndarray]:
    selection = select(part)
    wanted = matching(snapshot, where) & snapshot.having(() if part is None else selection.parts)
    rows = {name: row for name, row in catalog.rows_by_name(snapshot.txn) if wanted[row]}
    order = np.array([*rows.values()], np.int64)
    codes = [snapshot.column(CODES[view])[order] for view in views_of(selection)]
    return [*rows], as_unit_vectors(np.hstack(codes))
