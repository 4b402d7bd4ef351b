"""What became of each thing in an import."""

from dataclasses import dataclass, field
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
