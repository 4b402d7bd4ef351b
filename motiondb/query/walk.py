"""Walking the trees."""

import operator
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import PARTS
from motiondb.body.selection import Selection
from motiondb.features.points import COMPONENTS
from motiondb.index.forest import blank_bitmap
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
    bits = blank_bitmap(len(allowed))
    bits[: (len(allowed) + 7) // 8] = np.packbits(allowed, bitorder="little")
    alive = bits.view(np.uint64)
    for part, radius in _radii(selection):
        leaves = snapshot.tree(part).route(points[part : part + 1], radius)[0].tolist()
        alive = alive & reduce(operator.or_, (snapshot.members(part, leaf) for leaf in leaves))
        trace.note(f"{PARTS[part]} tree", _Tally(alive))
    return np.unpackbits(alive.view(np.uint8), count=len(allowed), bitorder="little").view(bool)


class _Tally(NamedTuple):
    """The bits that are set, counted only if `explain` asks."""

    words: np.ndarray

    def __int__(self) -> int:
        return int(np.bitwise_count(self.words).sum())


@lru_cache(maxsize=64)
def _radii(selection: Selection) -> list[tuple[int, np.ndarray]]:
    radii = np.where(selection.mask, np.int32(0), np.int32(EVERYWHERE)).repeat(COMPONENTS)
    by_part = enumerate(radii.reshape(len(PARTS), -1))
    return [(part, radius) for part, radius in by_part if PARTS[part] in selection.parts]
