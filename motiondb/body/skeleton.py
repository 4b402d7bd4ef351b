"""A rig and its rotations, as a skeleton file holds them."""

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
