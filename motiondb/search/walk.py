"""Walking the trees."""

import operator
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import PARTS
from motiondb.body.selection import Selection
from motiondb.features.points import COMPONENTS
from motiondb.index.snapshot import Snapshot
from motiondb.index.tree import EVERYWHERE
from motiondb.query.results import Trace


class Survivors(NamedTuple):
    """The allowed clips that the trees keep. Only `plan="tree"` and `explain` spell them out."""

    words: np.ndarray
    """A `forest.bitmap` of those kept, allowed or not."""
    allowed: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        """(rows,) bool."""
        kept = np.unpackbits(self.words.view(np.uint8), count=len(self.allowed), bitorder="little")
        return kept.view(bool) & self.allowed

    def __int__(self) -> int:
        return int(np.count_nonzero(self.mask))


def survivors(
    snapshot: Snapshot, points: np.ndarray, selection: Selection, allowed: np.ndarray, trace: Trace
) -> Survivors:
    """The clips in every group that the query's `points`, (5, 24), lead to.

    That is a single path in each part's tree. Only a joint that is not selected leads into all
    of its groups.
    """
    alive = None
    for part, stage, radius in _radii(selection):
        leaves = snapshot.tree(part).route(points[part : part + 1], radius)[0].tolist()
        words = reduce(operator.or_, [snapshot.members(part, leaf) for leaf in leaves])
        alive = Survivors(words if alive is None else words & alive.words, allowed)
        trace.note(stage, alive)
    assert alive is not None
    return alive


@lru_cache(maxsize=64)
def _radii(selection: Selection) -> list[tuple[int, str, np.ndarray]]:
    radii = np.where(selection.mask, np.int32(0), np.int32(EVERYWHERE)).repeat(COMPONENTS)
    by_part = enumerate(zip(PARTS, radii.reshape(len(PARTS), -1), strict=True))
    return [(n, f"{part} tree", radius) for n, (part, radius) in by_part if part in selection.parts]
