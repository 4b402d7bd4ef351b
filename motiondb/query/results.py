"""What a query returns."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, SupportsInt

from motiondb.motion import Motion


@dataclass  # Frozen, it would take three times as long to make.
class Hit:
    name: str
    score: float
    """About the chance that the hit is the same kind of movement as the query; 1 for a copy."""
    distance: float
    """Depends on the two motions alone, and is 0 for a copy."""
    label: str | None
    meta: dict[str, Any]
    start: int
    stop: int
    """`start` and `stop` index the stored motion's frames, `stop` excluded."""
    mirrored: bool = False
    """Whether it is the clip's mirror image that matches."""


class Hits(list[Hit]):
    """Hits, best first, with the query that they answer."""

    get: Callable[[str], Motion] | None = None
    """Fetches a stored clip by name, for a notebook to play. Pickles and copies leave it out."""

    def __init__(self, *, query: Motion, joints: tuple[str, ...], lacking: int) -> None:
        self.query = query
        self.joints = joints
        """The joints that were compared."""
        self.lacking = lacking
        """How many clips passed the filter but were left out for lack of a part."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "get"}

    def _repr_html_(self) -> str:
        from motiondb import view

        return view.framed(view.hits_page(self, self.get))


@dataclass(frozen=True)
class Stage:
    name: str
    kept: int
    """Clips still in the running afterwards."""
    ms: float


class Trace:
    """The stages of one query, as they end."""

    def __init__(self) -> None:
        self._notes: list[tuple[str, SupportsInt, float]] = [("", 0, time.perf_counter())]

    def note(self, name: str, kept: SupportsInt) -> None:
        self._notes.append((name, kept, time.perf_counter()))

    @property
    def stages(self) -> list[Stage]:
        return [
            Stage(name, int(kept), 1000 * (end - start))
            for (_, _, start), (name, kept, end) in pairwise(self._notes)
        ]


@dataclass(frozen=True)
class Explanation:
    plan: str
    rank: str
    parts: tuple[str, ...]
    clips: int
    """In the store."""
    stages: list[Stage]
    hits: Hits

    def __str__(self) -> str:
        head = (
            f"plan {self.plan}, rank {self.rank}, on {', '.join(self.parts)}: {self.clips:,} clips"
        )
        lines = [f"  {each.name:<16}{each.kept:>10,}{each.ms:>9.2f} ms" for each in self.stages]
        return "\n".join([head, *lines])
