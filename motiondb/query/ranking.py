"""Putting a plan's candidates in order."""

from collections.abc import Iterable

import numpy as np

from motiondb.query.plans import Pool
from motiondb.query.probe import Probe
from motiondb.query.rescore import RESCORED, plain_scores, rescore
from motiondb.query.results import Trace

RANKED = np.dtype([("row", "i8"), ("score", "f4"), ("distance", "f4"), ("mirrored", "?")])


def best(
    pools: Iterable[Pool], probes: list[Probe], *, k: int, rank: str, own: int | None, trace: Trace
) -> np.ndarray:
    """The first k clips, as RANKED. Among clips at one distance, row `own` comes first."""
    settled = waiting = np.empty(0, RANKED)
    for rows, ranks in pools:
        measured = _measure(probes, rows, rank)
        waiting = np.concatenate([waiting, measured]) if len(waiting) else measured
        waiting = waiting[np.lexsort((waiting["row"] != own, waiting["distance"]))]
        trace.note(rank, len(waiting))
        if rank == "dtw" and len(waiting) and not len(settled):
            waiting[:RESCORED] = _rescored(probes[0], waiting[:RESCORED])
            trace.note("rescore", min(len(waiting), RESCORED))
        taken = len(waiting) if ranks is None else ranks - len(settled)
        settled = np.concatenate([settled, waiting[:taken]]) if len(settled) else waiting[:taken]
        waiting = waiting[taken:]
        if len(settled) >= k:
            break
    settled = settled[:k]
    # A wider pool may turn up a clip that the shortlist missed. It cannot pass those settled.
    settled["score"] = np.minimum.accumulate(settled["score"])
    return settled


def _measure(probes: list[Probe], rows: np.ndarray, rank: str) -> np.ndarray:
    """Each clip by the probe that it is nearer to."""
    distances = np.full((len(probes), len(rows)), np.inf, np.float32)
    for measured, probe in zip(distances, probes, strict=True):
        allowed = probe.allowed[rows]
        measured[allowed] = probe.distances(rows[allowed], rank)
    clips = np.empty(len(rows), RANKED)
    clips["row"], clips["mirrored"] = rows, distances[-1] < distances[0]
    clips["distance"] = nearest = np.minimum(distances[0], distances[-1])
    clips["score"] = 1 - nearest if rank == "kwas" else plain_scores(nearest)
    return clips


def _rescored(probe: Probe, head: np.ndarray) -> np.ndarray:
    sketches = probe.sketches_of(head["row"], head["mirrored"])
    head["score"] = rescore(head["distance"].copy(), sketches)
    return head[np.argsort(-head["score"], kind="stable")]
