"""Putting a plan's candidates in order."""

from collections.abc import Iterable

import numpy as np

from motiondb.query.plans import Pool
from motiondb.query.probe import Probe
from motiondb.query.request import Request
from motiondb.query.rescore import RESCORED, plain_scores, rescore
from motiondb.query.results import Trace

RANKED = np.dtype([("row", "i8"), ("score", "f4"), ("distance", "f4"), ("mirrored", "?")])


def best(
    pools: Iterable[Pool], probes: list[Probe], request: Request, own: int | None, trace: Trace
) -> np.ndarray:
    """The first k clips, as RANKED. Among clips at one distance, row `own` comes first."""
    settled = waiting = np.empty(0, RANKED)
    for rows, ranks in pools:
        clips = _measure(probes, rows, request.rank)
        waiting = np.concatenate([waiting, clips]) if len(waiting) else clips
        others = waiting["row"] != (-1 if own is None else own)
        waiting = waiting.take(np.lexsort((others, waiting["distance"])))
        trace.note(request.rank, len(waiting))
        if request.rank == "dtw" and len(waiting) and not len(settled):
            waiting[:RESCORED] = _rescored(probes[0], waiting[:RESCORED])
            trace.note("rescore", min(len(waiting), RESCORED))
        taken = len(waiting) if ranks is None else ranks - len(settled)
        settled = np.concatenate([settled, waiting[:taken]]) if len(settled) else waiting[:taken]
        waiting = waiting[taken:]
        if len(settled) >= request.k:
            break
    settled = settled[: request.k]
    # A wider pool may turn up a clip that the shortlist missed. It cannot pass those settled.
    settled["score"] = np.minimum.accumulate(settled["score"])
    return settled


def _measure(probes: list[Probe], rows: np.ndarray, rank: str) -> np.ndarray:
    """Each clip counts by the probe that it is nearer to."""
    clips = np.zeros(len(rows), RANKED)
    if len(probes) == 1:
        nearest = probes[0].distances(rows, rank)
    else:
        distances = np.full((2, len(rows)), np.inf, np.float32)
        for each, probe in zip(distances, probes, strict=True):
            allowed = probe.allowed[rows]
            each[allowed] = probe.distances(rows[allowed], rank)
        nearest, clips["mirrored"] = distances.min(axis=0), distances[1] < distances[0]
    clips["row"], clips["distance"] = rows, nearest
    clips["score"] = 1 - nearest if rank == "kwas" else plain_scores(nearest)
    return clips


def _rescored(probe: Probe, head: np.ndarray) -> np.ndarray:
    sketches = probe.sketches_of(head["row"], head["mirrored"])
    head["score"] = rescore(head["distance"].copy(), sketches)
    return head.take(np.argsort(-head["score"], kind="stable"))
