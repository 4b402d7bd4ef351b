"""What `duplicates` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Member:
    """One clip of a group, and how it relates to the group's first."""

    group: int
    """The group's place in the result, from 0."""
    name: str
    first: str
    mirrored: bool
    start: int | None
    stop: int | None
    """The frames of this clip that the first has too, `stop` excluded."""
    first_start: int | None
    first_stop: int | None
    """The same stretch in the first. All four are None where only other members link the two."""
    speed: float
    """How much faster than the first it plays at its stated rate: 1, unless it was retimed."""
    label: str | None
    meta: dict[str, Any]


@dataclass(frozen=True)
class Group:
    """Clips that are one recording, or overlapping pieces of one."""

    members: list[Member]
    """The first holds the most of the recording. The rest follow in order of time, then name."""
    values: list[Any]
    """With `across`, the key's values between which frames are shared."""

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    def __len__(self) -> int:
        return len(self.members)

    def __iter__(self) -> Iterator[Member]:
        return iter(self.members)


class Groups(list[Group]):
    """Groups, by the name of their first."""

    @property
    def members(self) -> list[Member]:
        """Those of every group, as one table: `pandas.DataFrame(groups.members)`."""
        return [member for group in self for member in group]
