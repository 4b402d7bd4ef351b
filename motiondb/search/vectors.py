"""The stored clips' vectors, for other tools."""

import numpy as np

from motiondb.body.selection import PartSpec, select
from motiondb.embedding.model import views_of
from motiondb.embedding.vectors import as_unit_vectors
from motiondb.index.snapshot import Snapshot
from motiondb.query.filters import Where
from motiondb.query.scope import by_name, with_part


def stored(snapshot: Snapshot, part: PartSpec, where: Where) -> tuple[list[str], np.ndarray]:
    views = views_of(select(part))
    names, rows = by_name(snapshot, with_part(snapshot, where, part)[0])
    return names, as_unit_vectors(snapshot.codes(views, rows))
