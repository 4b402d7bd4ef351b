"""Groups and outliers among unit vectors."""

import math

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from motiondb.numeric.arrays import sample
from motiondb.numeric.kmeans import nearest_centres

SAMPLE = 4000
"""The most vectors that are clustered. Each of the others joins its nearest one's group."""
MOST_GROUPS = 80

_WEAK = 0.1
"""A silhouette below this shows no groups."""
_ALIKE, _UNLIKE = 0.9, 1.1
"""A vector with neighbours within the first distance is never odd. Unrelated ones are √2 apart."""
_TIGHT = 0.6
"""Vectors that show no groups are one if they lie this near their mean, as a root mean square."""
_NEIGHBOUR = 2
"""Oddness is the distance to the second nearest neighbour, so that a copy hides no outlier."""
_SUSPECTS = 2000


def outliers(vectors: np.ndarray) -> np.ndarray:
    """Their indices, the oddest first; at most √n.

    They lie beyond Tukey's fence, Q3 + 1.5 IQR, or beyond both Q3 and _UNLIKE. In a large set,
    a sample gives the quartiles and the suspects, and these are measured against the whole set.
    """
    if len(vectors) <= _NEIGHBOUR + 1:
        return np.empty(0, np.int64)
    some = sample(len(vectors), SAMPLE)
    rough = _oddness(vectors[some], vectors)
    suspects = np.argsort(-rough, kind="stable")[:_SUSPECTS]
    oddness = _oddness(vectors, vectors[suspects])
    low, high = np.percentile(rough[some], [25, 75])
    limit = max(_ALIKE, min(high + 1.5 * (high - low), max(high, _UNLIKE)))
    order = np.argsort(-oddness, kind="stable")[: math.isqrt(len(vectors))]
    return suspects[order[oddness[order] > limit]]


def groups(vectors: np.ndarray) -> list[np.ndarray]:
    """Each group's indices, those nearest its mean first. The largest group comes first."""
    if not len(vectors):
        return []
    some = vectors[sample(len(vectors), SAMPLE)]
    assigned = _ward(some)
    if len(some) < len(vectors):
        assigned = assigned[nearest_centres(some, vectors)[0][:, 0]]
    found = []
    for number in np.unique(assigned):
        own = vectors[members := np.flatnonzero(assigned == number)]
        found.append(members[np.argsort(-(own @ own.mean(axis=0)), kind="stable")])
    return sorted(found, key=lambda members: (-len(members), members[0]))


def _oddness(among: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The nearest of `among` is taken to be the vector itself."""
    return np.sqrt(nearest_centres(among, vectors, _NEIGHBOUR + 1)[1][:, -1])


def _ward(vectors: np.ndarray) -> np.ndarray:
    """Each vector's group: Ward's hierarchy, cut where the silhouette is best."""
    together = np.zeros(len(vectors), np.int64)
    if len(vectors) == 1:
        return together
    distances = np.sqrt(np.maximum(2 - 2 * vectors @ vectors.T, 0))
    np.fill_diagonal(distances, 0)
    tree = linkage(squareform(distances, checks=False), "ward")
    counts = range(2, min(MOST_GROUPS, len(vectors)) + 1)
    cuts = [fcluster(tree, count, "maxclust") - 1 for count in counts]
    widths = _silhouettes(distances, cuts)
    if widths.max() < _WEAK and vectors.var(axis=0).sum() < _TIGHT**2:
        return together
    if widths.max() < _WEAK and len(vectors) <= MOST_GROUPS:
        return cuts[-1]
    return cuts[widths.argmax()]


def _silhouettes(distances: np.ndarray, cuts: list[np.ndarray]) -> np.ndarray:
    """The mean silhouette of each of some nested cuts, the finest last.

    scikit-learn would pass over all the distances for each cut. Here one pass sums them by the
    finest groups, of which every other group is made.
    """
    finest, every = cuts[-1], np.arange(len(distances))
    sums = distances @ np.eye(finest.max() + 1, dtype=np.float32)[finest]
    firsts, widths = np.unique(finest, return_index=True)[1], []
    for cut in cuts:
        sizes = np.bincount(cut)
        means = sums @ np.eye(len(sizes))[cut[firsts]] / sizes
        own = means[every, cut] * sizes[cut] / np.maximum(sizes[cut] - 1, 1)
        means[every, cut] = 2  # as far as unit vectors can be
        other = means.min(axis=1)
        widths.append(np.mean((sizes[cut] > 1) * (other - own) / np.maximum(own, other).clip(1e-9)))
    return np.array(widths)
