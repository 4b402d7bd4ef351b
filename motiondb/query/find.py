"""One query, from a motion to the ranges inside stored takes that move like it."""

from bisect import bisect, insort
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import JOINTS, Body
from motiondb.body.selection import Selection, select
from motiondb.features.descriptor import mirror
from motiondb.features.sketch import sketch
from motiondb.features.track import RATE, Track
from motiondb.index.entry import PRESENT
from motiondb.index.snapshot import Snapshot
from motiondb.index.tracks import EXTENTS, as_extents
from motiondb.motion import Motion
from motiondb.query import copies, scan
from motiondb.query.excerpts import Excerpts, Way
from motiondb.query.filters import matching
from motiondb.query.probe import Probe
from motiondb.query.request import Request
from motiondb.query.rescore import RESCORED, plain_scores, rescore
from motiondb.query.results import Hit, Hits
from motiondb.query.sweep import Sweep

CANDIDATES = 64
"""Windows in the first pool. Each further pool has four times as many."""
_SETTLED = 4
"""A pool settles one rank for this many of its windows."""
_KEPT = 0.6
"""A range that overlaps a better one is trimmed if this share of it is left, else dropped."""
_POSES_APART = 0.5
"""Seconds between two hits of a pose."""


@dataclass
class Range:
    row: int
    start: int
    stop: int
    """In the frames of the clip's body."""
    distance: float
    mirrored: bool
    score: float = 0.0


def find(snapshot: Snapshot, query: Motion, request: Request) -> Hits:
    selection = select(request.part, query.body.parts)
    matched = matching(snapshot, request.where)
    ways = [(query.body, selection)]
    if request.mirror:
        ways.append((query.mirrored().body, selection.mirrored()))
    allowed = [matched & snapshot.having(joints.parts) for _, joints in ways]
    candidates = int(np.count_nonzero(allowed[0] | allowed[-1]))
    hits = Hits(
        query=query,
        joints=tuple(JOINTS[joint] for joint in selection.joints),
        lacking=int(np.count_nonzero(matched)) - candidates,
    )
    if not candidates or not request.k:
        return hits

    extents = as_extents(snapshot.column(EXTENTS))
    own = _own_range(snapshot, extents, query)
    seekers = [
        Seeker(snapshot, extents, *way, mask) for way, mask in zip(ways, allowed, strict=True)
    ]
    settled: list[Range] = []
    count, more = CANDIDATES, True
    while more and len(settled) < request.k:
        excerpts, more = _pool(snapshot, extents, seekers, own, count)
        ranked = _ranked(snapshot, excerpts, seekers, own, settled)
        settled += ranked[: count // _SETTLED - len(settled)] if more else ranked
        count *= 4

    score = 1.0
    for each in settled[: request.k]:
        # A wider pool may turn up a range that the first missed. It cannot pass those settled.
        score = min(score, each.score)
        clip, first = catalog.record(snapshot.txn, each.row).clip, int(extents["start"][each.row])
        frames = first + each.start, first + each.stop
        hits.append(
            Hit(clip.name, score, each.distance, clip.label, clip.meta, *frames, each.mirrored)
        )
    return hits


class Seeker:
    """Names the windows that are worth measuring, for the query one way round."""

    def __init__(
        self,
        snapshot: Snapshot,
        extents: np.ndarray,
        body: Body,
        selection: Selection,
        allowed: np.ndarray,
    ) -> None:
        self.body, self.allowed, self.way = body, allowed, Way(Track.of(body), selection)
        self._samples, length = extents["samples"], len(self.way.track.samples)
        self._short = allowed & (self._samples <= (2 * length if length > 1 else 1))
        self._gaps = Probe(snapshot, body, selection, allowed).gaps() if self._short.any() else None
        longer = allowed & (self._samples > length)
        self._sweep = (
            Sweep(snapshot, extents, self.way.track, selection, longer) if longer.any() else None
        )

    def windows(self, count: int) -> tuple[np.ndarray, bool]:
        """(n, 3) rows, starts and stops in samples; and whether there are more."""
        found, more = [np.empty((0, 3), np.int64)], False
        if self._sweep:
            *windows, more = self._sweep.windows(count)
            found.append(np.column_stack(windows))
        if self._gaps is not None:
            rows = scan.nearest(self._gaps, self._short, count)
            found.append(np.column_stack([rows, 0 * rows, self._samples[rows]]))
            more |= len(rows) == count
        return np.concatenate(found), more


def _own_range(snapshot: Snapshot, extents: np.ndarray, query: Motion) -> Range | None:
    """Where the query lies if it was cut from the stored clip of its name. That is yet to prove."""
    row = catalog.find(snapshot.txn, query.name)
    if row is None or extents["fps"][row] != query.fps:
        return None
    first = catalog.record(snapshot.txn, row).clip.first_frame + int(extents["start"][row])
    start = query.first_frame + query.body.start - first
    stop = start + len(query.body.joints)
    return (
        Range(row, start, stop, 0, False) if start >= 0 and stop <= extents["frames"][row] else None
    )


def _pool(
    snapshot: Snapshot, extents: np.ndarray, seekers: list[Seeker], own: Range | None, count: int
) -> tuple[Excerpts, bool]:
    found, more = map(list, zip(*(seeker.windows(count) for seeker in seekers), strict=True))
    if own and seekers[0].allowed[own.row]:
        window = _in_samples(np.array([[own.start, own.stop]]), extents[[own.row]])
        found[0] = np.concatenate([[[own.row, *window[0]]], found[0]])
    way = np.repeat(np.arange(len(found)), [len(each) for each in found])
    windows = np.concatenate(found)
    rows, ways = windows[:, 0], [seeker.way for seeker in seekers]
    return Excerpts(snapshot.txn, ways, way, rows, extents[rows], windows[:, 1:]), any(more)


def _ranked(
    snapshot: Snapshot,
    excerpts: Excerpts,
    seekers: list[Seeker],
    own: Range | None,
    settled: list[Range],
) -> list[Range]:
    """The pool's ranges, best first, that overlap neither one another nor those `settled`."""
    excerpts.refine()
    frames = _in_frames(excerpts, seekers[0].way.track)
    parts = snapshot.column(PRESENT)[excerpts.rows, 0]
    for number, seeker in enumerate(seekers):
        which = np.flatnonzero(excerpts.way == number)
        found = copies.locate(excerpts, which, seeker.body, parts[which])
        same = found[:, 1] > 0
        frames[which[same]], excerpts.distances[which[same]] = found[same], 0

    other = (excerpts.rows != own.row) | (frames[:, 0] != own.start) if own else excerpts.way
    order = np.lexsort((excerpts.way, other, excerpts.distances))
    kept, trimmed = _apart(excerpts, frames, order, settled)
    if trimmed:
        excerpts.move(np.array(trimmed), _in_samples(frames[trimmed], excerpts.extents[trimmed]))
    order = np.array(kept, np.int64)
    order = order[excerpts.distances[order].argsort(kind="stable")]

    scores = plain_scores(excerpts.distances[order])
    if len(order) and not settled:
        head = order[:RESCORED]
        descriptors, mirrored = excerpts.descriptors[head], excerpts.way[head] > 0
        if mirrored.any():
            descriptors[mirrored] = mirror(descriptors[mirrored])
        views = scan.views_of(seekers[0].way.selection)
        sketches = np.hstack([sketch(snapshot.projection, descriptors, view) for view in views])
        scores[:RESCORED] = rescore(excerpts.distances[head], sketches)
    columns = excerpts.rows, *frames.T, excerpts.distances, excerpts.way > 0
    ranges = map(Range, *(column[order].tolist() for column in columns), scores.tolist())
    return sorted(ranges, key=lambda each: -each.score)


def _in_samples(frames: np.ndarray, extents: np.ndarray) -> np.ndarray:
    samples = extents["samples"]
    windows = np.rint(frames * (samples / extents["frames"])[:, None]).astype(np.int64)
    windows[:, 0] = np.minimum(windows[:, 0], samples - 1)
    windows[:, 1] = np.maximum(windows[:, 1], windows[:, 0] + 1)
    return windows


def _in_frames(excerpts: Excerpts, query: Track) -> np.ndarray:
    extents = excerpts.extents
    frames = excerpts.windows * (extents["frames"] / extents["samples"])[:, None]
    if excerpts.length == 1:
        length = np.maximum(
            np.rint(query.frames / query.fps * extents["fps"]) * (query.frames > 1), 1
        )
        start = np.rint(frames.mean(axis=1) - length / 2)
        frames = np.column_stack([start, start + length])
    start, stop = np.rint(frames).astype(np.int64).T
    start = np.clip(start, 0, extents["frames"] - 1)
    return np.column_stack([start, np.clip(stop, start + 1, extents["frames"])])


def _apart(
    excerpts: Excerpts, frames: np.ndarray, order: np.ndarray, settled: list[Range]
) -> tuple[list[int], list[int]]:
    """Going by `order`, the candidates that are kept, and those whose `frames` were trimmed."""
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for each in settled:
        insort(taken[each.row], (each.start, each.stop))
    kept, trimmed = [], []
    columns = excerpts.rows, *frames.T, excerpts.extents["fps"]
    for n, row, start, stop, fps in zip(
        order.tolist(), *(c[order].tolist() for c in columns), strict=True
    ):
        others = taken[row]
        at = bisect(others, ((start + stop) // 2, np.inf))
        gap = int(_POSES_APART * fps) if excerpts.length == 1 else 0
        low = max(start, others[at - 1][1] + gap) if at else start
        high = min(stop, others[at][0] - gap) if at < len(others) else stop
        if (low, high) != (start, stop):
            if gap or high - low < max(_KEPT * (stop - start), excerpts.length / 2 * fps / RATE):
                continue
            frames[n] = low, high
            trimmed.append(n)
        others.insert(at, (low, high))
        kept.append(n)
    return kept, trimmed
