"""Walking the trees."""

from functools import lru_cache

import numpy as np

from motiondb.body.canonical import PARTS
from motiondb.body.selection import Selection
from motiondb.features.points import COMPONENTS
from motiondb.index import forest
from motiondb.index.snapshot import Snapshot
from motiondb.index.tree import EVERYWHERE
from motiondb.query.results import Trace


def survivors(
    snapshot: Snapshot, points: np.ndarray, selection: Selection, allowed: np.ndarray, trace: Trace
) -> np.ndarray:
    """(rows,) bool: the allowed clips in every group that the query's `points`, (5, 24), lead to.

    That is a single path in each part's tree. Only a joint that is not selected leads into all
    of its groups.
    """
    alive = np.zeros(len(allowed) // 64 * 8 + 8, np.uint8)  # whole words, which count faster
    alive[: (len(allowed) + 7) // 8] = np.packbits(allowed, bitorder="little")
    for part, radius in _radii(selection):
        marks = np.zeros(len(alive), np.uint8)
        for leaf in snapshot.tree(part).route(points[part : part + 1], radius)[0].tolist():
            forest.mark(snapshot.txn, part, leaf, marks)
        alive &= marks
        trace.note(f"{PARTS[part]} tree", np.bitwise_count(alive.view(np.uint64)).sum())
    return np.unpackbits(alive, count=len(allowed), bitorder="little").view(bool)


@lru_cache(maxsize=64)
def _radii(selection: Selection) -> list[tuple[int, np.ndarray]]:
    radii = np.where(selection.mask, np.int32(0), np.int32(EVERYWHERE)).repeat(COMPONENTS)
    by_part = enumerate(radii.reshape(len(PARTS), -1))
    return [(part, radius) for part, radius in by_part if PARTS[part] in selection.parts]
