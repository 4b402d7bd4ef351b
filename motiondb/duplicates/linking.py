"""Which clips have been found to be copies of which, and where each lies in its recording."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from motiondb.duplicates.timemap import TimeMap
from motiondb.duplicates.verdict import Pair

SAME = TimeMap(0, 1)
_NEARLY = 0.95


class Links:
    """A forest over the rows, whose trees are the groups."""

    def __init__(self, rows: int) -> None:
        self.groups = np.arange(rows, dtype=np.int32)
        """For each row, one row of its group."""
        self._members: dict[int, list[int]] = {}
        self._pairs: dict[int, list[Pair]] = defaultdict(list)

    def add(self, pair: Pair) -> None:
        small, large = sorted((int(self.groups[row]) for row in pair[:2]), key=self.size)
        if small != large:
            moved = self._members.pop(small, [small])
            self._members.setdefault(large, [large]).extend(moved)
            self.groups[moved] = large
            self._pairs[pair.one].append(pair)
            self._pairs[pair.other].append(pair.reversed())

    def size(self, row: int) -> int:
        """Of the row's group."""
        return len(self._members.get(int(self.groups[row]), [row]))

    def layouts(self, frames: np.ndarray, parts: np.ndarray) -> Iterator[list[Pair]]:
        """Each group, as pairs from each member to the first, whose own comes first.

        The first holds the most of the recording: of the longest members the one with the most
        parts, and of those the one in the lowest row.
        """
        for root in self._members:
            lengths = {pair.one: frames[pair.one] * pair.timing.scale for pair in self._from(root)}
            enough = _NEARLY * max(lengths.values())
            longest = [row for row, length in lengths.items() if length >= enough]
            yield self._from(min(longest, key=lambda row: (-int(parts[row]).bit_count(), row)))

    def _from(self, first: int) -> list[Pair]:
        reached, seen = [Pair(first, first, False, SAME)], {first}
        for known in reached:
            for _, row, mirrored, timing in self._pairs[known.one]:
                if row not in seen:
                    seen.add(row)
                    onward = timing.inverse().then(known.timing)
                    reached.append(Pair(row, first, mirrored != known.mirrored, onward))
        return reached


def extent(pair: Pair, frames: int) -> tuple[float, float]:
    """Where the `frames` of the pair's one clip begin and end among the other's, edge to edge."""
    return pair.timing(-0.5) + 0.5, pair.timing(frames - 0.5) + 0.5
