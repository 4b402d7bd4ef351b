"""The plans: which clips are worth the ranking distance."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from motiondb.query import scan
from motiondb.query.probe import Probe
from motiondb.query.rescore import RESCORED, SHORTLIST, shortlist
from motiondb.query.results import Trace

TREE_PLACES = 8
"""The trees' best survivors are ranked even if the scan finds a whole shortlist of nearer clips."""
_GROWTH = 4
_CROWDED = 100_000
"""Among more clips than this, near misses crowd the shortest shortlist, so it grows slowly."""


class Pool(NamedTuple):
    """Clips to measure, beyond those of the pools before."""

    rows: np.ndarray
    ranks: int | None
    """How many ranks are settled once they are measured. None is all: no pool follows."""


def pools(plan: str, probes: list[Probe], own: int | None, trace: Trace) -> Iterable[Pool]:
    """The candidates for the first ranks, then for later ones, for as long as more are asked for.

    The pool from which a rank is settled does not depend on k, so one ranking serves every k.
    `own` is the row of the stored clip that has the query's name.
    """
    allowed = _either([probe.allowed for probe in probes])
    if plan == "exact":
        return [Pool(np.flatnonzero(allowed), None)]
    survivors = _either([probe.survivors(trace) for probe in probes])
    if plan == "tree":
        return [Pool(np.flatnonzero(survivors), None)]
    return _topped_up(survivors, allowed, probes, own, trace)


def _topped_up(
    survivors: np.ndarray, allowed: np.ndarray, probes: list[Probe], own: int | None, trace: Trace
) -> Iterator[Pool]:
    candidates = np.count_nonzero(allowed)
    first = max(shortlist(probes[0].selection), int(SHORTLIST * (candidates / _CROWDED) ** 0.25))
    if candidates <= first:
        yield Pool(np.flatnonzero(allowed), None)
        return
    gaps = _gaps(probes)
    chosen = [scan.nearest(gaps, survivors, TREE_PLACES), scan.nearest(gaps, allowed, first)]
    if own is not None and allowed[own]:
        chosen.append(np.array([own]))
    rows = np.sort(np.concatenate(chosen))
    rows = rows[np.append(True, rows[1:] != rows[:-1])]
    trace.note("sketch scan", len(rows))
    yield Pool(rows, RESCORED)

    size, left = first, allowed.copy()
    while size < candidates:
        left[rows] = False
        rows = np.sort(scan.nearest(gaps, left, size * (_GROWTH - 1)))
        size *= _GROWTH
        trace.note("wider scan", len(rows))
        yield Pool(rows, size // _GROWTH if size < candidates else None)


def _gaps(probes: list[Probe]) -> np.ndarray:
    if len(probes) == 1:
        return probes[0].gaps()
    return np.minimum(*(np.where(each.allowed, each.gaps(), scan.FAR) for each in probes))


def _either(masks: list[np.ndarray]) -> np.ndarray:
    return masks[0] if len(masks) == 1 else masks[0] | masks[1]
