"""What a careful user would assemble from faiss and dtaidistance."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import uniform_filter1d

from motiondb import Motion
from motiondb.body.canonical import JOINTS

FRAMES = 32
SHORTLIST = 128
_LEFT_HIP, _RIGHT_HIP = JOINTS.index("left_hip"), JOINTS.index("right_hip")


def body_positions(motion: Motion) -> np.ndarray:
    """(frames, 20, 3): about the pelvis, the hips facing one way, in leg lengths."""
    joints = motion.body.joints - motion.body.joints[:, :1]
    hips = joints[:, _LEFT_HIP] - joints[:, _RIGHT_HIP]
    hips = uniform_filter1d(hips, max(1, round(0.3 * motion.fps)), axis=0)
    turn = (hips[:, 0] - 1j * hips[:, 2]) / np.hypot(hips[:, 0], hips[:, 2])
    level = (joints[..., 0] + 1j * joints[..., 2]) * turn[:, None]
    leg = np.linalg.norm(np.diff(joints[:, _LEFT_HIP : _LEFT_HIP + 3], axis=1), axis=2).sum(axis=1)
    return np.stack([level.real, joints[..., 1], level.imag], axis=2) / leg.mean()


def series(
    motion: Motion, joints: Iterable[int] = range(1, 20), frames: int = FRAMES
) -> np.ndarray:
    """(frames, 3 × joints) float64."""
    positions = body_positions(motion)[:, list(joints)].reshape(len(motion.body.joints), -1)
    at = np.linspace(0, len(positions) - 1, frames)
    before = at.astype(int)
    share = (at - before)[:, None]
    return (1 - share) * positions[before] + share * positions[np.ceil(at).astype(int)]


def dtw(query: np.ndarray, others: np.ndarray) -> np.ndarray:
    """dtaidistance's DTW from one series to many, in one native call on all cores."""
    from dtaidistance import dtw_ndim

    both = np.concatenate([others, query[None]], dtype=np.float64)
    block = (0, len(others)), (len(others), len(both))
    return np.asarray(dtw_ndim.distance_matrix_fast(both, block=block, compact=True))


class Peers:
    """Four ways to rank the same clips. Each gives the indices of the best k."""

    def __init__(self, stored: np.ndarray) -> None:
        """`stored` is (clips, FRAMES, channels) float32."""
        import faiss

        self._stored = stored
        vectors = stored.reshape(len(stored), -1)
        self._flat = faiss.IndexFlatL2(vectors.shape[1])
        self._flat.add(vectors)
        self._pca = faiss.PCAMatrix(vectors.shape[1], min(64, len(vectors)))
        self._pca.train(vectors[:20_000])
        self._graph = faiss.IndexHNSWFlat(self._pca.d_out, 32)
        self._graph.hnsw.efSearch = SHORTLIST
        self._graph.add(self._pca.apply(vectors))

    def flat(self, query: np.ndarray, k: int) -> np.ndarray:
        return self._flat.search(query.reshape(1, -1).astype(np.float32), k)[1][0]

    def hnsw(self, query: np.ndarray, k: int) -> np.ndarray:
        found = self._graph.search(self._pca.apply(query.reshape(1, -1).astype(np.float32)), k)[1][
            0
        ]
        return found[found >= 0]

    def hnsw_dtw(self, query: np.ndarray, k: int) -> np.ndarray:
        """Past the shortlist, the graph's own order stands."""
        found = self.hnsw(query, max(k, SHORTLIST))
        head = found[:SHORTLIST]
        return np.append(head[np.argsort(dtw(query, self._stored[head]))], found[SHORTLIST:])[:k]

    def dtw(self, query: np.ndarray, k: int) -> np.ndarray:
        return np.argsort(dtw(query, self._stored))[:k]


METHODS = {
    "faiss flat": Peers.flat,
    "faiss HNSW": Peers.hnsw,
    "HNSW + dtaidistance": Peers.hnsw_dtw,
    "dtaidistance": Peers.dtw,
}
