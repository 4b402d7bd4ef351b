"""Putting a plan's candidates in order."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from motiondb.query.request import Request
from motiondb.query.results import Trace
from motiondb.search.plans import Pool
from motiondb.search.probe import Probe
from motiondb.search.rescore import RESCORED, plain_scores, rescore

Ranked = tuple[int, float, float, bool]
"""A row, its score, its distance, and whether that is its mirror image's."""


class _Clips(NamedTuple):
    rows: np.ndarray
    distances: np.ndarray
    mirrored: np.ndarray

    def take(self, places: np.ndarray) -> "_Clips":
        return _Clips(self.rows[places], self.distances[places], self.mirrored[places])

    def scored(self, values: np.ndarray) -> Iterable[Ranked]:
        columns = self.rows, values, self.distances, self.mirrored
        return zip(*[column.tolist() for column in columns], strict=True)


def best(
    pools: Iterable[Pool], probes: list[Probe], request: Request, trace: Trace
) -> list[Ranked]:
    """The first k clips."""
    settled: list[Ranked] = []
    waiting = None
    for rows, ranks in pools:
        clips = _measure(probes, rows, request.rank)
        if waiting is not None:
            clips = _Clips(*map(np.concatenate, zip(waiting, clips, strict=True)))
        order = ascending(clips.distances)
        trace.note(request.rank, len(order))
        done, wanted = len(settled), request.k if ranks is None else min(ranks, request.k)
        if request.rank == "dtw" and len(order) and not done:
            settled += _rescored(probes[0], clips.take(order[:RESCORED]), wanted)
            trace.note("rescore", min(len(order), RESCORED))
        if len(settled) < wanted:
            following = clips.take(order[len(settled) - done : wanted - done])
            distances = following.distances
            plain = 1 - distances if request.rank == "kwas" else plain_scores(distances)
            # A wider pool may turn up a clip that the shortlist missed. It cannot pass the settled.
            settled += following.scored(np.minimum(plain, settled[-1][1] if settled else 1))
        if ranks is None or len(settled) == request.k:
            break
        waiting = clips.take(order[ranks - done :])
    return settled


def _measure(probes: list[Probe], rows: np.ndarray, rank: str) -> _Clips:
    """Each clip counts by the probe that it is nearer to."""
    if len(probes) == 1:
        return _Clips(rows, probes[0].distances(rows, rank), np.zeros(len(rows), bool))
    distances = np.full((2, len(rows)), np.inf, np.float32)
    for each, probe in zip(distances, probes, strict=True):
        allowed = probe.allowed[rows]
        each[allowed] = probe.distances(rows[allowed], rank)
    return _Clips(rows, distances.min(axis=0), distances[1] < distances[0])


def ascending(distances: np.ndarray) -> np.ndarray:
    """A stable argsort, but quicker: floats that are not negative sort as their bits do."""
    keys = np.arange(len(distances), dtype="<i8")
    keys.view("<f4")[1::2] = distances
    keys.sort()
    return keys & 0xFFFFFFFF


def _rescored(probe: Probe, head: _Clips, wanted: int) -> Iterable[Ranked]:
    pulled = rescore(head.distances, lambda: probe.sketches_of(head.rows, head.mirrored))
    order = ascending(pulled)[:wanted]
    return head.take(order).scored(plain_scores(pulled[order]))
