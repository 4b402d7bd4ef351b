"""What an import, a check and a compaction report."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Problem(NamedTuple):
    name: str
    """A clip's name, or the path of a file that gave no clip."""
    reason: str


@dataclass(repr=False)
class Report:
    added: list[str] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    """Already in the store, under the name given here."""
    failed: list[Problem] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """Files in a folder that hold no motion."""
    updated: list[str] = field(default_factory=list)
    """Clips that got values from the sheet."""
    unmatched: list[str] = field(default_factory=list)
    """A line for each row of the sheet that fits no one clip, and each clip without a row."""

    def __repr__(self) -> str:
        counts = [f"{len(items)} {name}" for name, items in vars(self).items() if items]
        return f"<Report: {', '.join(counts) or 'nothing'}>"


@dataclass
class Checkup:
    """True if the store is sound, after any repair."""

    clips: int | None = None
    """None where damage prevents a count."""
    problems: list[str] = field(default_factory=list)
    """A line for each fault that the store has now."""
    damaged: list[str] = field(default_factory=list)
    """Clips whose raw motion is damaged. A repair removes them."""
    bodiless: list[str] = field(default_factory=list)
    """Clips in which this release finds no body. They are kept, but no query finds them."""
    mended: list[str] = field(default_factory=list)
    """The faults that a repair set out from."""
    recovered: list[str] = field(default_factory=list)
    """Clips whose motion a repair saved, but whose name, label or metadata may be incomplete."""
    doubts: list[str] = field(default_factory=list)
    """A line for each loss that a repair cannot pin on a named clip."""
    original: Path | None = None
    """Where a repair keeps the damaged store."""
    model_dropped: bool = False

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Compaction:
    before: int
    """Bytes."""
    after: int
    model_dropped: bool
    """Whether a stale model went. Its options are kept for the next fit."""
