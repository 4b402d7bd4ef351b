"""One part's hierarchical tree: its shape, and the way from a feature point to its groups.

Each level belongs to one joint, from the trunk outwards. A node's groups are the regions left by
cutting that joint's feature space along its axes, so they tile the space, and a query falls in
exactly one. A clip is a member of every region that it comes within `extension` of on each axis.
That is at least δ, so every point within δ of a query is a member of the query's region.

The tree is kept as its cuts. Only the last groups list members: an upper group's are the union
of those below it.
"""

from dataclasses import dataclass

import numpy as np

from motiondb.numeric.jit import kernel

# The columns of `Tree.regions`.
AXIS, CUT, LOW, HIGH, SIZE, EXAMINED, LEVEL, STOP = range(8)
LEAF, UNUSED = -1, -2
EVERYWHERE = 1 << 20
"""A radius that takes both sides of every cut."""


@dataclass
class Tree:
    regions: np.ndarray
    """(regions, 8) int32, the root first.

    A cut region sends values below CUT on AXIS to region LOW, the rest to HIGH. A leaf has SIZE
    members, had EXAMINED when it was last considered for a cut, and may be cut at LEVEL while
    its spread exceeds STOP, or at any deeper level.
    """
    tolerance: np.ndarray
    """(24,) int32: δ for each component of each joint."""
    extension: np.ndarray
    """(24,) int32: how far a group's region is extended."""
    factor: float
    """The paper's heterogeneity factor."""
    price: float
    """What a cut must gain in pruning for the copies that it makes."""
    count: int = 0
    """Clips in the tree."""

    @property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.regions[:, AXIS] == LEAF)

    @property
    def copies(self) -> int:
        return int(self.regions[:, SIZE].sum())

    def route(
        self, points: np.ndarray, radius: np.ndarray, root: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every (leaf, index of point) whose region comes within `radius` of that point.

        points: (n, 24) int16. radius: (24,) int32.
        """
        return _route(self.regions, root, points, radius)

    def cut(self, leaf: int, axis: int, value: int) -> tuple[int, int]:
        """Turn `leaf` into two empty leaves, which are returned."""
        unused = np.flatnonzero(self.regions[:, AXIS] == UNUSED)
        if len(unused) < 2:
            self.regions = np.concatenate([self.regions, np.zeros((2, STOP + 1), np.int32)])
            unused = np.arange(len(self.regions) - 2, len(self.regions))
        low, high = unused[:2].tolist()
        self.regions[[low, high]] = self.regions[leaf]
        self.regions[leaf, : SIZE + 1] = axis, value, low, high, 0
        self.regions[[low, high], SIZE] = 0
        return low, high

    def join(self, region: int) -> None:
        """Undo the cut of a region whose two sides are leaves. It is left empty."""
        sides = self.regions[region, [LOW, HIGH]]
        self.regions[sides, AXIS], self.regions[sides, SIZE] = UNUSED, 0
        self.regions[region, AXIS] = LEAF


def single_leaf() -> np.ndarray:
    """The regions of a tree with no cut. A STOP of -1 stands for a node not yet measured."""
    return np.array([[LEAF, 0, 0, 0, 0, 0, 0, -1]], np.int32)


@kernel
def _route(
    regions: np.ndarray, root: int, points: np.ndarray, radius: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    pairs, stack, found = np.empty((len(regions), 2), np.int32), np.empty(len(regions), np.int32), 0
    for point in range(len(points)):
        if found + len(regions) > len(pairs):
            pairs = np.concatenate((pairs, pairs))
        stack[0] = root
        depth = 1
        while depth:
            depth -= 1
            region = stack[depth]
            axis = regions[region, AXIS]
            if axis == LEAF:
                pairs[found, 0], pairs[found, 1] = region, point
                found += 1
                continue
            if points[point, axis] - radius[axis] < regions[region, CUT]:
                stack[depth] = regions[region, LOW]
                depth += 1
            if points[point, axis] + radius[axis] >= regions[region, CUT]:
                stack[depth] = regions[region, HIGH]
                depth += 1
    return pairs[:found, 0], pairs[:found, 1]
