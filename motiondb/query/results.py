"""What a query returns."""

import time
from collections.abc import Callable
from dataclasses import dataclass, fields
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, SupportsInt

from motiondb.errors import QueryError
from motiondb.formats.files import PathLike
from motiondb.motion import Motion
from motiondb.query.export import file_stem, suffix_of, write_new
from motiondb.wording import key_columns

LIKELY = 0.5
"""From this score on, a hit is more likely right than wrong."""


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


@dataclass
class TextHit(Hit):
    """A hit for words. Its distance is to the action's nearest prototype, or 0 with no action."""

    why: str = ""
    """Which words it matches, and where."""


class Hits(list[Hit]):
    """Hits, best first, with the query that they answer."""

    get: Callable[[str], Motion] | None = None
    """Fetches a stored clip by name, to play or export. Pickles and copies leave it out."""

    def __init__(self, *, query: Motion | str, joints: tuple[str, ...], lacking: int) -> None:
        self.query = None if isinstance(query, str) else query
        self.text = query if isinstance(query, str) else None
        """A query is a motion or words; the other is None."""
        self.unknown: dict[str, list[str]] = {}
        """The words that match nothing, each with the nearest known ones."""
        self.joints = joints
        """The joints that were compared."""
        self.lacking = lacking
        """How many clips passed the filter but were left out for lack of a part."""

    @property
    def doubt(self) -> str | None:
        """A sentence that says so, if there are hits and none is likely."""
        if self and (best := max(hit.score for hit in self)) < LIKELY:
            return f"Nothing matches well: the best score is {best:.2f}."
        return None

    def to_pandas(self) -> Any:
        """A DataFrame, with a column for each metadata key: `meta.KEY` if a field has that name."""
        try:
            pd = import_module("pandas")
        except ImportError:
            raise QueryError("to_pandas needs pandas; run `pip install pandas`") from None

        own = [each.name for each in fields(TextHit if self.text else Hit) if each.name != "meta"]
        columns = {name: [getattr(hit, name) for hit in self] for name in own}
        return pd.DataFrame(columns | key_columns([hit.meta for hit in self], "meta", own))

    def export(self, folder: PathLike, format: str = "bvh") -> list[Path]:
        """Write each hit's range to a new file in `folder`, mirrored if it matched that way.

        The store must still be open. No file is overwritten: a name that is taken gets a number.
        """
        if self.get is None:
            raise QueryError("these hits are a copy that has no store; export the original ones")
        suffix, paths, digits = suffix_of(format), [], max(len(str(len(self))), 2)
        for rank, hit in enumerate(self, 1):
            motion = self.get(hit.name)[hit.start : hit.stop]
            stem = f"{rank:0{digits}}_{file_stem(hit.name)}_{hit.start}-{hit.stop}"
            if hit.mirrored:
                motion, stem = motion.mirrored(), f"{stem}_mirrored"
            paths.append(write_new(motion, folder, stem, suffix))
        return paths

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
        head = f"Plan {self.plan}, rank {self.rank}, {self.clips:,} clips: {', '.join(self.parts)}"
        lines = [f"{each.name:<16}{each.kept:>10,}{each.ms:>9.2f}" for each in self.stages]
        total = f"{'total':<26}{sum(each.ms for each in self.stages):>9.2f}"
        return "\n".join([head, f"{'stage':<16}{'kept':>10}{'ms':>9}", *lines, total])
