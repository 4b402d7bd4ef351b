"""A query's arguments, checked."""

from dataclasses import dataclass
from numbers import Integral

from motiondb.body.selection import PartSpec
from motiondb.errors import QueryError
from motiondb.motion import Motion
from motiondb.query.filters import Where

PLANS = ("auto", "tree", "exact")
RANKS = ("dtw", "kwas")


@dataclass(frozen=True, kw_only=True)
class Request:
    part: PartSpec = None
    k: int = 10
    where: Where = None
    plan: str = "auto"
    rank: str = "dtw"
    mirror: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 0:
            raise QueryError(f"k is {self.k!r}; give a whole number of hits, such as 10")
        for name, value, choices in ("plan", self.plan, PLANS), ("rank", self.rank, RANKS):
            if value not in choices:
                raise QueryError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def require_movement(query: Motion, called: object) -> None:
    if len(query.body.joints) < 2:
        raise QueryError(
            f"{called}: it has only one frame with a body in it; "
            "give at least two, or use `find` to look for a pose"
        )
