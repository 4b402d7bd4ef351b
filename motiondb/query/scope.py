"""What a request comes to in one snapshot: which joints, and which clips, each way round."""

from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, Body
from motiondb.body.selection import Selection, select
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.query.filters import matching
from motiondb.query.request import Request
from motiondb.query.results import Hits


class Side(NamedTuple):
    body: Body
    selection: Selection
    allowed: np.ndarray
    """(rows,) bool: the clips that pass the filter and have the selected parts."""


class Scope(NamedTuple):
    sides: list[Side]
    """The query as it is, then its mirror image if that was asked for."""
    candidates: int
    hits: Hits
    """None yet."""

    @classmethod
    def of(cls, snapshot: Snapshot, query: Motion, request: Request) -> "Scope":
        selection = select(request.part, query.body.parts)
        matched = matching(snapshot, request.where)
        ways = [(query.body, selection)]
        if request.mirror:
            ways.append((query.mirrored().body, selection.mirrored()))
        sides = [Side(body, each, matched & snapshot.having(each.parts)) for body, each in ways]
        candidates = int(np.count_nonzero(sides[0].allowed | sides[-1].allowed))
        joints = tuple(JOINTS[joint] for joint in selection.joints)
        lacking = int(np.count_nonzero(matched)) - candidates
        return cls(sides, candidates, Hits(query=query, joints=joints, lacking=lacking))
