"""What an import or a merge tells of each source."""

from dataclasses import dataclass, field
from typing import NamedTuple

NO_FIT = "the pattern does not fit its path"
ALREADY_STORED = "already stored"
DIFFERS = "already stored, with another label or other metadata"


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
    """Files that hold no motion, and takes that are one pose, as `path/take`."""
    updated: list[str] = field(default_factory=list)
    """Clips that got values from the sheet."""
    unmatched: list[str] = field(default_factory=list)
    """A line for each row of the sheet that fits no one clip, each clip without a row, and
    each added clip that the pattern does not fit."""
    lacking: dict[str, list[str]] = field(default_factory=dict)
    """The parts that each added clip lacks, for those that lack any."""
    warnings: list[Problem] = field(default_factory=list)
    """What is doubtful in a sheet or an added clip's file, such as a wrong count of frames."""
    removed: list[str] = field(default_factory=list)
    """Cycles and repetitions that the new cut of a replaced trial does not have."""

    def __repr__(self) -> str:
        counts = [f"{len(items)} {name}" for name, items in vars(self).items() if items]
        return f"<Report: {', '.join(counts) or 'nothing'}>"

    def __iadd__(self, other: "Report") -> "Report":
        for name, items in vars(other).items():
            (self.lacking.update if name == "lacking" else getattr(self, name).extend)(items)
        return self
