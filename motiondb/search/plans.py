"""The plans: which clips are worth the ranking distance."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from motiondb.query.results import Trace
from motiondb.search import shortlist
from motiondb.search.probe import Probe
from motiondb.search.rescore import RESCORED

_GROWTH = 4


class Pool(NamedTuple):
    """Clips to measure, beyond those of the pools before. At one distance, their order stands."""

    rows: np.ndarray
    ranks: int | None
    """How many ranks are settled once they are measured. None is all: no pool follows."""


def scans(plan: str, probe: Probe, candidates: int) -> bool:
    """Whether there will be a shortlist. Fewer clips than the shortest are all measured."""
    return plan == "auto" and candidates > shortlist.limits(probe.selection, candidates)[0]


def pools(
    plan: str, probes: list[Probe], candidates: int, own: int | None, trace: Trace
) -> Iterable[Pool]:
    """The candidates for the first ranks, then for later ones, for as long as more are asked for.

    The pool from which a rank is settled does not depend on k, so one ranking serves every k.
    `own` is the row of the stored clip that has the query's name, which comes before its copies.
    """
    allowed = _either([probe.allowed for probe in probes])
    for probe in probes if plan != "exact" else ():
        probe.walk(trace)
    if plan == "tree":
        allowed = _either([probe.survivors.mask for probe in probes])
    own = own if own is not None and allowed[own] else None
    if scans(plan, probes[0], candidates):
        return _widening(probes, candidates, own, trace)
    return [Pool(_led_by(own, np.flatnonzero(allowed)), None)]


def _widening(
    probes: list[Probe], candidates: int, own: int | None, trace: Trace
) -> Iterator[Pool]:
    shortlists = []
    for probe in probes:
        shortlists.append(shortlist.of(probe, candidates, trace))
        if len(probes) > 1:
            trace.note("dtw", len(shortlists[-1]))
    rows = _led_by(own, _union(shortlists))
    left = candidates - len(rows)
    yield Pool(rows, RESCORED if left else None)

    ranks, masks = 2 * RESCORED, [probe.allowed.copy() for probe in probes]
    while left:
        for among in masks:
            among[rows] = False
        count = ranks * _GROWTH
        rows = _union(
            [probe.nearest(mask, count) for probe, mask in zip(probes, masks, strict=True)]
        )
        left -= len(rows)
        trace.note("wider scan", len(rows))
        yield Pool(rows, ranks if left else None)
        ranks *= _GROWTH


def _union(found: list[np.ndarray]) -> np.ndarray:
    return found[0] if len(found) == 1 else np.union1d(*found)


def _led_by(own: int | None, rows: np.ndarray) -> np.ndarray:
    if own is None or rows[0] == own:
        return rows
    return np.concatenate([[own], rows[rows != own]])


def _either(masks: list[np.ndarray]) -> np.ndarray:
    return masks[0] if len(masks) == 1 else masks[0] | masks[1]
