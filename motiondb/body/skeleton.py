"""A rig and its rotations, as a skeleton file holds them, and the array helpers for rigs."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Skeleton:
    """One joint for each of a motion's points, in the same order; a parent precedes its children.

    A point lies where its joint turns, at the start of the bone, and tips are points too.
    """

    parents: tuple[int, ...]
    """-1 for the root."""
    offsets: np.ndarray
    """(points, 3) float64: each joint's place in its parent's frame, at rest."""
    channels: tuple[tuple[str, ...], ...]
    """For each joint, in BVH's words and order: `Xposition`, `Zrotation` and so on."""
    values: np.ndarray
    """(frames, all channels) float64, angles in degrees."""
    axes: np.ndarray | None = None
    """(points, 3, 3) float64: the frame in which each joint's rotations apply (ASF's `axis`)."""

    def rest_pose(self) -> np.ndarray:
        """(points, 3): where the joints are when no joint turns."""
        places = self.offsets.copy()
        for joint, parent in enumerate(self.parents):
            if parent >= 0:
                places[joint] += places[parent]
        return places


def rotation(axis: int, degrees: np.ndarray | float) -> np.ndarray:
    """Turns about the X, Y or Z axis (0, 1 or 2), shaped (*degrees.shape, 3, 3)."""
    angles = np.radians(degrees)
    u, v = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((*angles.shape, 3, 3))
    matrices[..., axis, axis] = 1
    matrices[..., u, u] = matrices[..., v, v] = np.cos(angles)
    matrices[..., v, u] = np.sin(angles)
    matrices[..., u, v] = -matrices[..., v, u]
    return matrices


def frozen(values: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """A read-only, C-contiguous copy."""
    array = np.array(values, dtype, order="C")
    array.flags.writeable = False
    return array


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / (lengths(vectors)[..., None] + 1e-30)
