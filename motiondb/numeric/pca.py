"""Principal component analysis. Rows are taken as they are, so subtract their mean first."""

import numpy as np


def principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' sum of squares along each axis, and the axes as columns; the largest first."""
    energies, axes = np.linalg.eigh(rows.T @ rows)
    return energies[::-1], axes[:, ::-1]
