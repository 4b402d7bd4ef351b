"""A skeleton's shape, measured on a few of its poses."""

from collections.abc import Callable, Sequence

import numpy as np

_POSES = 9
_IN_LINE = 0.996  # the cosine of 5°


class Tree:
    """A skeleton without its bones of no length: such a joint merges with its parent."""

    Step = Callable[[int], Sequence[int]]

    def __init__(
        self, points: tuple[str, ...], parents: tuple[int, ...], positions: np.ndarray
    ) -> None:
        last = len(positions) - 1
        frames = sorted({last * (i + 1) // _POSES for i in range(_POSES)})
        self.poses = positions[frames].astype(np.float64)
        above = [joint if parent < 0 else parent for joint, parent in enumerate(parents)]
        lengths = _lengths(self.poses - self.poses[:, above])
        longest, shortest = np.fmax.reduce(lengths), np.fmin.reduce(lengths)
        self.bone: list[float] = np.where(longest > 0, (longest + shortest) / 2, 0).tolist()
        """Each joint's distance from its parent."""
        self.rigid: list[bool] = (shortest > 0.5 * longest).tolist()
        nothing = 1e-4 * max(
            (b for b, r in zip(self.bone, self.rigid, strict=True) if r), default=0
        )
        lost = np.isnan(longest).tolist()

        self.joints: list[int] = []
        self.parent: dict[int, int] = {}
        self.children: dict[int, list[int]] = {}
        self.names: dict[int, tuple[str, ...]] = {}
        self.depth: list[int] = []
        """Counting merged joints too."""
        merged: list[int] = []
        for joint, parent in enumerate(parents):
            self.depth.append(self.depth[parent] + 1 if parent >= 0 else 0)
            parent = merged[parent] if parent >= 0 else -1
            if parent >= 0 and self.bone[joint] <= nothing and not lost[joint]:
                merged.append(parent)
                self.names[parent] = (*self.names[parent][:7], points[joint])
                continue
            merged.append(joint)
            self.joints.append(joint)
            self.parent[joint], self.children[joint] = parent, []
            self.names[joint] = (points[joint],)
            if parent >= 0:
                self.children[parent].append(joint)

        self.reach = dict.fromkeys((-1, *self.joints), 0.0)
        """The length of the longest chain beyond each joint."""
        for joint in reversed(self.joints):
            parent = self.parent[joint]
            self.reach[parent] = max(self.reach[parent], self.reach[joint] + self.bone[joint])

        above = [max(self.parent.get(joint, joint), 0) for joint in range(len(parents))]
        bones = _units(self.poses - self.poses[:, above])
        self._straight = (np.fmin.reduce((bones * bones[:, above]).sum(-1)) > _IN_LINE).tolist()
        self._spans: dict[tuple[Sequence[int], Sequence[int]], float] = {}

    def up(self, joint: int) -> list[int]:
        return [self.parent[joint]] if self.parent[joint] >= 0 else []

    def in_line(self, a: int, b: int, c: int) -> bool:
        """Whether the chain runs straight on through b, between a and c, in every pose."""
        return bool(self._straight[max(a, b, c)])

    def fork(self, a: int, b: int) -> int:
        """The nearest joint from which both descend, or -1."""
        while a != b and min(a, b) >= 0:
            a, b = (self.parent[a], b) if a > b else (a, self.parent[b])
        return min(a, b)

    def path(self, a: int, b: int) -> list[int]:
        """The joints from a to b; to the root if b is -1."""
        down: list[int] = []
        up: list[int] = []
        while a != b:
            if a > b:
                up.append(a)
                a = self.parent[a]
            else:
                down.append(b)
                b = self.parent[b]
        return up + [a] * (a >= 0) + down[::-1]

    def outside(self, roots: Sequence[int]) -> list[int]:
        """The joints that descend from none of `roots`."""
        inside = set(roots)
        for joint in self.joints:
            if self.parent[joint] in inside:
                inside.add(joint)
        return [joint for joint in self.joints if joint not in inside]

    def span(self, a: tuple[int, ...], b: tuple[int, ...]) -> float:
        """The greatest distance between the middles of two sets of joints."""
        if (a, b) not in self._spans:
            self._spans[a, b] = float(np.fmax.reduce(_lengths(self._middle(a) - self._middle(b))))
        return self._spans[a, b]

    def directions(self, origin: int, joints: list[int]) -> np.ndarray:
        """(poses, joints, 3) unit vectors."""
        return _units(self.poses[:, joints] - self.poses[:, origin, None])

    def along(self, a: tuple[int, ...], b: tuple[int, ...]) -> tuple[list[float], list[float]]:
        """How far each joint lies along the line from a (0) to b (1), and how far off it."""
        origin = self._middle(a)[:, None]
        axis = self._middle(b)[:, None] - origin
        size = _lengths(axis)[..., None] + 1e-30
        places, axis = (self.poses - origin) / size, axis / size
        height = (places * axis).sum(-1)
        aside = _lengths(places - height[..., None] * axis)
        middle = (np.isfinite(height[:, a[0]]).sum() - 1) // 2  # NaN sorts last
        return np.sort(height, axis=0)[middle].tolist(), np.sort(aside, axis=0)[middle].tolist()

    def _middle(self, joints: tuple[int, ...]) -> np.ndarray:
        if len(joints) == 1:
            return self.poses[:, joints[0]]
        return (self.poses[:, joints[0]] + self.poses[:, joints[1]]) / 2


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _units(vectors: np.ndarray) -> np.ndarray:
    return vectors / (_lengths(vectors)[..., None] + 1e-30)
