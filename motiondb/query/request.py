"""A query's arguments, checked."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from motiondb.body.selection import PartSpec
from motiondb.errors import QueryError
from motiondb.motion import Motion
from motiondb.query.filters import Where

PLANS = ("auto", "tree", "exact")
RANKS = ("dtw", "kwas")


@dataclass(frozen=True, kw_only=True)
class Request:
    part: PartSpec = None
    k: int | None = 10
    min_score: float = 0.0
    where: Where = None
    plan: str = "auto"
    rank: str = "dtw"
    mirror: bool = False

    def __post_init__(self) -> None:
        if self.k is not None and (not isinstance(self.k, (int, Integral)) or self.k < 0):
            raise QueryError(f"k is {self.k!r}; give a whole number of hits, such as 10")
        if not isinstance(self.min_score, (float, Real)) or not 0 <= float(self.min_score) <= 1:
            raise QueryError(f"min_score is {self.min_score!r}; give a number from 0 to 1")
        for name, value, choices in ("plan", self.plan, PLANS), ("rank", self.rank, RANKS):
            if value not in choices:
                raise QueryError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")

    def wanted(self, scores: np.ndarray, given: int = 0) -> int:
        """How many more hits to return after `given`, of some with these descending scores."""
        good = int(np.count_nonzero(scores >= self.min_score)) if self.min_score else len(scores)
        return good if self.k is None else min(good, self.k - given)


def require_movement(query: Motion, called: object) -> None:
    if len(query.body.joints) < 2:
        raise QueryError(
            f"{called}: it has only one frame with a body in it; "
            "give at least two, or use `find` to look for a pose"
        )
