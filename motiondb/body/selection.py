"""Which joints a query is about."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, MIRROR, PARTS
from motiondb.errors import QueryError

PartSpec = str | Iterable[str] | None

GROUPS = {
    "arms": ("left_arm", "right_arm"),
    "legs": ("left_leg", "right_leg"),
    "upper": ("torso", "left_arm", "right_arm"),
    "body": PARTS,
}
NAMES = (*PARTS, *GROUPS, *JOINTS)


@dataclass(frozen=True)
class Selection:
    """A set of canonical joints, by index, in ascending order."""

    joints: tuple[int, ...]

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """The parts that a clip needs in order to be compared on these joints."""
        return tuple(dict.fromkeys(PARTS[joint // LEVELS] for joint in self.joints))

    @cached_property
    def share(self) -> float:
        """Of those parts' joints, the share that is selected."""
        return len(self.joints) / (LEVELS * len(self.parts))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(JOINTS[joint] for joint in self.joints)

    @cached_property
    def mask(self) -> np.ndarray:
        """(20,) bool."""
        return np.isin(np.arange(len(JOINTS)), self.joints)

    def require(self, present: tuple[str, ...], called: str, choices: Iterable[str] = ()) -> None:
        """Refuse a motion whose `present` parts fall short, and offer those or else `choices`."""
        if lacking := [name for name in self.parts if name not in present]:
            raise QueryError(
                f"{called} has no {' or '.join(lacking)}; "
                f"choose from {', '.join(choices or present)}"
            )

    def mirrored(self) -> "Selection":
        return Selection(tuple(sorted(MIRROR[joint] for joint in self.joints)))


def select(part: PartSpec, present: tuple[str, ...] = PARTS) -> Selection:
    """The joints that `part` names; by default all of `present`, the parts that the query has."""
    if part is None:
        return _select(present, present)
    names = str(part).split(",") if isinstance(part, str) or not np.iterable(part) else part
    return _select(tuple(map(str, names)), present)


@cache
def part_bits(parts: tuple[str, ...]) -> int:
    """`parts` as a bit mask, the torso in the lowest bit."""
    return sum(1 << PARTS.index(part) for part in parts)


def have(bits: np.ndarray, parts: tuple[str, ...]) -> np.ndarray:
    """A bool for each of some clips' `part_bits`: whether it has all of `parts`."""
    return bits & part_bits(parts) == part_bits(parts)


@cache
def _select(names: tuple[str, ...], present: tuple[str, ...]) -> Selection:
    joints = {joint for name in names for joint in _joints_of(name)}
    if not joints:
        raise QueryError(f"no part given; choose from {', '.join(NAMES)}")
    selection = Selection(tuple(sorted(joints)))
    selection.require(present, "the query")
    return selection


def _joints_of(name: str) -> list[int]:
    key = re.sub(r"[\s-]+", "_", name.strip().lower())
    if key in JOINTS:
        return [JOINTS.index(key)]
    if key not in NAMES:
        raise QueryError(
            f"unknown part {name!r}; choose from {', '.join((*PARTS, *GROUPS))}, "
            "or a joint such as left_foot"
        )
    parts = GROUPS.get(key, (key,))
    return [joint for joint in range(len(JOINTS)) if PARTS[joint // LEVELS] in parts]
