"""Whether a ranking distance is that of the query's mirror image."""

import numpy as np

from motiondb.body.selection import Selection
from motiondb.features.descriptor import mirror
from motiondb.features.distance import distances


def by_mirror(
    query: np.ndarray, others: np.ndarray, found: np.ndarray, selection: Selection
) -> np.ndarray:
    """(n,) bool, where `found` is `distances(query, others, selection)`.

    That is min(plain, mirrored + penalty). So the mirrored query is a whole penalty nearer exactly
    where the second term won.
    """
    from motiondb.features.warp import _MIRROR_PENALTY

    if selection != selection.mirrored():
        return np.zeros(len(others), bool)
    return found - distances(mirror(query[None])[0], others, selection) > _MIRROR_PENALTY - 1e-4
