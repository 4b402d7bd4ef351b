"""The joints and the clips that a request covers, for the query and for its mirror image."""

import operator
from functools import reduce
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import Body
from motiondb.body.selection import PartSpec, Selection, select
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.query.filters import Where, all_names, matching
from motiondb.query.request import Request
from motiondb.query.results import Hits


class Side(NamedTuple):
    body: Body
    selection: Selection
    allowed: np.ndarray
    """(rows,) bool: the clips that pass the filter and have the selected parts. Read only."""


class Scope(NamedTuple):
    sides: list[Side]
    """The query as it is, then its mirror image if that was asked for."""
    candidates: int
    hits: Hits
    """Empty, for the query to fill."""

    @classmethod
    def of(cls, snapshot: Snapshot, query: Motion, request: Request) -> "Scope":
        selection = select(request.part, query.body.parts)
        ways = [(query.body, selection)]
        if request.mirror:
            ways.append((query.mirrored().body, selection.mirrored()))
        needs = tuple([each.parts for _, each in ways])
        if request.where is None:
            allowed, candidates, lacking = snapshot.cached(
                ("scope", needs), snapshot.state.generation, lambda: _clips(snapshot, None, needs)
            )
        else:
            allowed, candidates, lacking = _clips(snapshot, request.where, needs)
        sides = [Side(*way, own) for way, own in zip(ways, allowed, strict=True)]
        return cls(sides, candidates, Hits(query=query, joints=selection.names, lacking=lacking))


def with_part(snapshot: Snapshot, where: Where, part: PartSpec) -> tuple[np.ndarray, int]:
    """For a query that is no motion: the allowed clips, and how many more pass the filter.

    With no `part`, any clip with a body is allowed.
    """
    (allowed,), _, lacking = _clips(snapshot, where, (() if part is None else select(part).parts,))
    return allowed, lacking


def by_name(snapshot: Snapshot, allowed: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The allowed clips' names in order, and their rows."""
    names, rows = all_names(snapshot)
    return names[allowed[rows]].tolist(), rows[allowed[rows]]


def _clips(
    snapshot: Snapshot, where: Where, needs: tuple[tuple[str, ...], ...]
) -> tuple[list[np.ndarray], int, int]:
    """Each side's allowed clips, how many they are, and how many more pass the filter."""
    matched = matching(snapshot, where)
    allowed = [matched & snapshot.having(parts) for parts in needs]
    candidates = int(np.count_nonzero(reduce(operator.or_, allowed)))
    return allowed, candidates, int(np.count_nonzero(matched)) - candidates
