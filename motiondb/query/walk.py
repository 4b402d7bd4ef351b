"""Walking the trees."""

import numpy as np

from motiondb.body.canonical import LEVELS, PARTS
from motiondb.body.selection import Selection
from motiondb.features.points import COMPONENTS
from motiondb.index import forest
from motiondb.index.snapshot import Snapshot
from motiondb.index.tree import EVERYWHERE


def survivors(
    snapshot: Snapshot, points: np.ndarray, selection: Selection, part: str
) -> np.ndarray:
    """(rows,) bool: the members of the group that the query's `points`, (5, 24), lead to.

    That is a single path. Only a joint that is not selected leads into all of its groups.
    """
    number = PARTS.index(part)
    selected = selection.mask[number * LEVELS : (number + 1) * LEVELS]
    radius = np.where(selected, np.int32(0), np.int32(EVERYWHERE)).repeat(COMPONENTS)
    alive = np.zeros(snapshot.state.rows, bool)
    for leaf in snapshot.tree(number).route(points[number : number + 1], radius)[0].tolist():
        for first, offsets in forest.spans(snapshot.txn, number, leaf):
            alive[first:].put(offsets, True)
    return alive
