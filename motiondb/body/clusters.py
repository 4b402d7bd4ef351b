"""A knee or elbow that has no marker, from the marker clusters on either side of it."""

import numpy as np

_TRUST_IN_GUESS = 0.02


def pivot(upper: np.ndarray, lower: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The point, (frames, 3), that two clusters, (frames, 3 or more, 3), carry together.

    With each cluster's axes R and centre c, it minimises Σ |(R₁u + c₁) − (R₂v + c₂)|² over u and v.
    That leaves the place along a hinge's axis open, and every place if the joint never bends, so a
    small pull towards `guess` is added.
    """
    (r1, c1), (r2, c2) = _pose(upper), _pose(lower)
    pull = _TRUST_IN_GUESS
    coupling = np.einsum("tij,tik->jk", r1, r2) / len(guess)
    normal = np.block([[(1 + pull) * np.eye(3), -coupling], [-coupling.T, (1 + pull) * np.eye(3)]])
    target = [
        np.einsum("tij,ti->j", axes, other - own + pull * (guess - own)) / len(guess)
        for axes, own, other in ((r1, c1, c2), (r2, c2, c1))
    ]
    u, v = np.linalg.solve(normal, np.concatenate(target)).reshape(2, 3)
    return (r1 @ u + c1 + r2 @ v + c2) / 2


def _pose(cluster: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axes as columns, (frames, 3, 3), and the centre, (frames, 3)."""
    cluster = cluster.astype(np.float64)
    x = _unit(cluster[:, 1] - cluster[:, 0])
    z = _unit(np.cross(x, cluster[:, 2] - cluster[:, 0]))
    return np.stack([x, np.cross(z, x), z], axis=-1), cluster.mean(axis=1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)
