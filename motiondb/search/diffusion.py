"""Reranking by diffusion: a clip moves up when the clips like it are near the query too."""

import numpy as np

from motiondb.embedding.distance import Encoded
from motiondb.embedding.model import CODE
from motiondb.features.dtw import clip_features
from motiondb.index import descriptors
from motiondb.index.snapshot import Snapshot
from motiondb.numeric import topk
from motiondb.numeric.jit import kernel
from motiondb.search.ranking import Measured

RERANKED = 128
"""The nearest clips, which are reranked."""
_NEIGHBOURS = 8
_FEATURES = 1.5
"""The weight of the DTW features in the links, beside the embedding's 1."""
_LINK_SHARPNESS, _QUERY_SHARPNESS = 4.0, 8.0
_ALPHA, _STEPS = 0.95, 16
_OWN = 0.08
"""The weight of a clip's own distance, which orders the clips within a tight group."""


def rerank(snapshot: Snapshot, sides: list[Encoded], clips: Measured) -> Measured:
    """`clips`, given nearest first, with the first RERANKED in a new order."""
    head, order = clips.take(slice(RERANKED)), np.arange(len(clips.rows))
    vectors = [_vectors(snapshot, side, head.rows) for side in sides]
    matched = np.where(head.second_side[:, None], vectors[-1], vectors[0])
    order[:RERANKED] = diffused_order(head.distances, matched)
    return clips.take(order)


def _vectors(snapshot: Snapshot, query: Encoded, rows: np.ndarray) -> np.ndarray:
    """Each clip's embedding, beside its order-free DTW features, which know its range and tempo."""
    codes = snapshot.codes(query.views, rows)
    features = clip_features(descriptors.gather(snapshot.txn, rows), query.selection)
    return np.hstack([codes / np.float32(CODE * len(query.views) ** 0.5), _FEATURES * features])


def diffused_order(distances: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The new order of clips that are given nearest first, with a float32 vector for each.

    Each clip is linked to its nearest neighbours. Nearness to the query, y, spreads along the links
    by f ← α S f + (1 − α) y. The nearest clip keeps its place, and so does any that is under half
    as far as the ninth.
    """
    if len(distances) <= _NEIGHBOURS:
        return np.arange(len(distances))
    kept = max(1, int(np.count_nonzero(distances <= distances[_NEIGHBOURS] / 2)))
    nearness = np.exp(-_QUERY_SHARPNESS * (distances - distances[min(kept, _NEIGHBOURS)]).clip(0))
    spread = _diffuse(vectors @ vectors.T, nearness)
    diffused = _OWN * distances - np.log(spread) / _QUERY_SHARPNESS
    diffused[:kept] = -np.inf
    return diffused.argsort(kind="stable")


@kernel
def _diffuse(products: np.ndarray, nearness: np.ndarray) -> np.ndarray:
    count = len(nearness)
    weights = np.full((count, _NEIGHBOURS), np.inf, np.float32)
    links, degrees = np.zeros((count, _NEIGHBOURS), np.int64), np.zeros(count, np.float32)
    for i in range(count):
        costs, items = weights[i], links[i]
        for j in range(count):
            square = products[i, i] + products[j, j] - 2 * products[i, j]
            if j != i and square < costs[_NEIGHBOURS - 1]:
                topk.offer(costs, items, _NEIGHBOURS - 1, square, j)
        closest = costs[0]
        for n in range(_NEIGHBOURS):
            costs[n] = np.exp(_LINK_SHARPNESS * (closest - costs[n]))
            degrees[i] += costs[n]
            degrees[items[n]] += costs[n]

    spread, incoming = nearness.copy(), np.empty(count, np.float32)
    for _ in range(_STEPS):
        incoming[:] = 0
        for i in range(count):
            for n in range(_NEIGHBOURS):
                incoming[i] += weights[i, n] * spread[links[i, n]]
                incoming[links[i, n]] += weights[i, n] * spread[i]
        for i in range(count):
            spread[i] = _ALPHA * incoming[i] / degrees[i] + (1 - _ALPHA) * nearness[i]
    return spread
