"""The shortlist: clips are measured in the order of their sketches, until no more come near."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from motiondb.body.canonical import LEVELS
from motiondb.body.selection import Selection
from motiondb.query.probe import Probe
from motiondb.query.results import Trace

_BEST = 10
_PATIENCE = 3
"""The shortlist is this many times as long as the place of the last of its _BEST clips."""
_CROWDED = 100_000
"""Among more clips than this, near misses crowd a shortlist, so its limit grows slowly."""


def limits(selection: Selection, candidates: int) -> tuple[int, int]:
    """A shortlist's least and greatest length. The fewer the joints, the cheaper it is."""
    least, most = 256, 1536 if len(selection.parts) == 1 else 768
    if len(selection.joints) < LEVELS * len(selection.parts):
        least, most = 4 * least, 4 * most  # The sketches also hold joints that were not asked for.
    return least, int(most * max(candidates / _CROWDED, 1) ** 0.3)


def of(probe: Probe, candidates: int, trace: Trace) -> np.ndarray:
    """The shortlist's rows, measured now unless a batch has done that."""
    if probe.measured is None:
        measure([probe], candidates, trace, nullcontext())
    assert probe.measured is not None
    return probe.measured[0]


def measure(
    probes: list[Probe], candidates: int, trace: Trace, pause: AbstractContextManager[Any]
) -> None:
    """Set `measured` for probes of one selection and one filter, which have walked the trees.

    Each long native call serves them all, and is made inside `pause`.
    """
    least, most = limits(probes[0].selection, candidates)
    with pause:
        nearest = Probe.nearest_each(probes, most)
    trace.note("sketch scan", nearest.shape[1])
    distances = np.empty(nearest.shape, np.float32)
    most = nearest.shape[1]
    steps = [(n, 0, min(least, most)) for n in range(len(probes))]
    while steps:
        pieces = [nearest[n, start:stop] for n, start, stop in steps]
        with pause:
            found = Probe.distances_each([probes[n] for n, _, _ in steps], pieces)
        taken, steps = steps, []
        for (n, start, stop), own in zip(taken, found, strict=True):
            distances[n, start:stop] = own
            if stop < most and (goal := _goal(distances[n, :stop])) > stop:
                steps.append((n, stop, min(goal, most)))
            else:
                probes[n].measured = nearest[n, :stop], distances[n, :stop]


def _goal(distances: np.ndarray) -> int:
    """How many clips to measure in all, given these. A step is worth its cost, in whole vectors."""
    goal = _PATIENCE * max(ascending(distances)[:_BEST].tolist())
    return goal if goal <= len(distances) else -(-max(goal, len(distances) * 5 // 4) // 16) * 16


def ascending(distances: np.ndarray) -> np.ndarray:
    """A stable argsort, but quicker: floats that are not negative sort as their bits do."""
    keys = np.arange(len(distances), dtype="<i8")
    keys.view("<f4")[1::2] = distances
    keys.sort()
    return keys & 0xFFFFFFFF
