"""The sweep: a rough cost for the query at every place on the tape, at several speeds.

Like the ranking distance, the cost compares the shape of the movement, free of its size, and the
mean pose. Shape is taken along the query's four main directions of movement, so that trying
another speed costs little.
"""

import math

import numpy as np

from motiondb.body.canonical import PARTS
from motiondb.body.selection import Selection
from motiondb.features.alignment import at_frames
from motiondb.features.track import (
    CODE,
    OUTLINE_PARTS,
    OUTLINE_PLACES,
    OUTLINE_WIDTH,
    SPAN,
    Track,
    outline,
)
from motiondb.index.snapshot import Snapshot
from motiondb.index.tape import Lanes
from motiondb.index.tracks import tape_lengths
from motiondb.jit import kernel
from motiondb.query import scan

_STRETCHES = (0.58, 0.76, 1.32, 1.74)
"""Lengths tried besides the query's own, over that length."""
_MOST_TAPS = 14
"""The tape is read coarsely enough for the query to span no more places than this."""
_POSE, _STILL, _STRETCH = 2.0, 0.1, 0.1
"""The mean pose's weight; the size below which movement fades out; the cost of another speed."""
_SPARE = 6
"""Places fetched for each one wanted, as most lie beside a better one."""

_AXES = 4
_TILE, _MARGIN = 512, 32
_ROW = _TILE + _MARGIN
# Rows of the work array: each place's features, their sums over a window, and two results.
_FAR_OFF, _ALONG = _AXES * _ROW, (_AXES + 1) * _ROW
_SUMS = (_AXES + 2) * _ROW
_DOT, _BEST, _WHICH, _WORK = (2 * _SUMS + row * _ROW for row in range(4))
_TEMPLATE_BITS = 3


class Sweep:
    """One query, swept over the `allowed` clips. `extents` has a row for every clip."""

    def __init__(
        self,
        snapshot: Snapshot,
        extents: np.ndarray,
        query: Track,
        selection: Selection,
        allowed: np.ndarray,
    ) -> None:
        samples = len(query.samples)
        self._span = 1 << max(0, math.ceil(math.log2(samples / SPAN / _MOST_TAPS)))
        tape = snapshot.column(Lanes.of(self._span), OUTLINE_WIDTH)
        self._extents = extents
        self._rows, self._starts, stops = snapshot.cached(
            "tape order", snapshot.state.generation, lambda: _in_order(extents)
        )
        self._room = np.zeros(min(tape.shape[1], -(-stops[-1] // self._span)), np.uint8)
        _mark_room(self._starts, stops, allowed[self._rows], self._span, self._room)

        channels, axes, path = _directions(query, selection)
        self._leads, self._lengths, self._taps, templates = _templates(path, SPAN * self._span)
        self._costs = np.empty(len(self._room), np.int32)
        work = np.zeros(_WORK, np.float32)
        _sweep(tape, channels, axes, self._taps, templates, self._room, work, self._costs)

    def windows(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        """Up to `count` promising windows, as rows, starts and stops in samples.

        The last value is whether there are more.
        """
        places = scan.nearest(self._costs, self._room.view(bool), _SPARE * count)
        more = len(places) == _SPARE * count
        places = places[np.lexsort((places, self._costs[places]))]
        templates = self._costs[places] & (1 << _TEMPLATE_BITS) - 1
        kept = np.zeros(len(places), bool)
        _thin_out(places, self._taps[templates], np.zeros(len(self._room), bool), kept)
        more |= np.count_nonzero(kept) > count
        places, templates = places[kept][:count] * self._span, templates[kept][:count]

        clips = self._starts.searchsorted(places + self._span // 2, side="right") - 1
        rows = self._rows[clips]
        samples = self._extents["samples"][rows]
        lengths = np.minimum(self._lengths[templates], samples)
        starts = SPAN * (places - self._starts[clips]) - self._leads[templates]
        starts = np.minimum(np.maximum(starts, 0), samples - lengths)
        return rows, starts, starts + lengths, bool(more)


def _in_order(extents: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The clips' rows as they lie on the tape, with where each starts and stops."""
    rows = np.flatnonzero(extents["samples"])
    rows = rows[extents["place"][rows].argsort(kind="stable")]
    starts = extents["place"][rows]
    return rows, starts, starts + tape_lengths(extents)[rows]


def _directions(query: Track, selection: Selection) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The C channels to read, how to read them, and the query's (samples, _AXES) path.

    Each channel has a scale, its share in each direction, and the query's scaled mean.
    """
    chosen = np.array([part in selection.parts for part in PARTS])[OUTLINE_PARTS]
    channels = np.flatnonzero(chosen & OUTLINE_PLACES if len(query.samples) == 1 else chosen)
    scale = 1 / (CODE * math.sqrt(len(selection.parts)))
    values = outline(query.samples, 1)[:, channels] * scale
    mean = values.mean(axis=0)
    values -= mean
    main = np.linalg.svd(values, full_matrices=False)[2][:_AXES]
    axes = np.zeros((len(channels), _AXES + 2), np.float32)
    axes[:, : len(main)], axes[:, _AXES], axes[:, _AXES + 1] = main.T, scale, mean
    return channels, axes, values @ axes[:, :_AXES]


def _templates(path: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """The query as the tape would hold it at each speed, where a place is `width` samples.

    For each template, shortest first: the samples that its window starts before its first tap,
    its window's samples, and its taps. Then the templates, (n, 2 + taps, _AXES): the mean; the
    shape's scale, its square norm and the template's extra cost; and the centred taps.
    """
    samples = len(path)
    stretched = {round(samples * stretch / width) for stretch in _STRETCHES} - {0}
    plans = [(taps, 0.0, samples / taps, taps * width) for taps in stretched]
    # At its own speed the query is tried in two phases, so that a copy never slips between.
    for lead in 0, width // 2:
        if taps := (samples - lead) // width:
            plans.append((taps, lead, width, samples))
    plans = sorted(plans) if samples > 1 else [(1, 0, 1, 1)]

    taps, leads, widths, lengths = np.array(plans).T
    edges = leads[:, None] + widths[:, None] * np.minimum(np.arange(taps[-1] + 1), taps[:, None])
    sums = np.concatenate([np.zeros((1, _AXES)), path.cumsum(axis=0)])
    sums = at_frames(sums, edges.ravel()).reshape(*edges.shape, _AXES)
    values = (sums[:, 1:] - sums[:, :-1]) / widths[:, None, None]
    means = values.sum(axis=1) / taps[:, None]
    values -= means[:, None] * (np.arange(taps[-1]) < taps[:, None])[..., None]
    sizes = np.sqrt(np.square(values).sum(axis=(1, 2)) / taps)

    templates = np.zeros((len(plans), 2 + int(taps[-1]), _AXES), np.float32)
    templates[:, 0] = means
    templates[:, 1, 0] = (
        sizes**2 / (sizes**2 + _STILL**2) + _STRETCH * np.log(lengths / samples) ** 2
    )
    templates[:, 2:] = values * (2 / taps / np.hypot(sizes, _STILL))[:, None, None]
    return leads.astype(np.int64), lengths.astype(np.int64), taps.astype(np.int64), templates


@kernel
def _mark_room(
    starts: np.ndarray, stops: np.ndarray, allowed: np.ndarray, span: int, room: np.ndarray
) -> None:
    """How many places are left, up to 255, from each place of an allowed clip to that clip's end."""
    for clip in range(len(starts)):
        if allowed[clip]:
            start, stop = (
                (starts[clip] + (span - 1) // 2) // span,
                (stops[clip] + (span - 1) // 2) // span,
            )
            for left in range(1, stop - start + 1):
                room[np.uint64(stop - left)] = left if left < 255 else 255


@kernel
def _sweep(
    tape: np.ndarray,
    channels: np.ndarray,
    axes: np.ndarray,
    taps: np.ndarray,
    templates: np.ndarray,
    room: np.ndarray,
    work: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Each place's least cost, with the template that has it in the lowest bits.

    `room` is left 1 where some template fits, else 0. Indices are unsigned so that loops vectorise.
    """
    at = np.uint64
    for first in range(0, len(room), _TILE):
        count = _TILE if first + _TILE < len(room) else len(room) - first
        wanted = np.uint8(0)
        for t in range(count):
            wanted |= room[at(first + t)]
        if not wanted:
            for t in range(count):
                costs[at(first + t)] = scan.FAR
            continue

        for t in range(2 * _SUMS):
            work[t] = 0
        read = _ROW if first + _ROW < len(room) else len(room) - first
        for i in range(len(channels)):
            c, scale, mean = at(channels[i]), axes[i, _AXES], axes[i, _AXES + 1]
            a0, a1, a2, a3 = axes[i, 0], axes[i, 1], axes[i, 2], axes[i, 3]
            for t in range(read):
                x = np.float32(tape[c, at(first + t)]) * scale - mean
                work[at(t)] += a0 * x
                work[at(_ROW + t)] += a1 * x
                work[at(2 * _ROW + t)] += a2 * x
                work[at(3 * _ROW + t)] += a3 * x
                work[at(_FAR_OFF + t)] += x * x
        for t in range(_ROW):
            p0, p1, p2, p3 = work[t], work[_ROW + t], work[2 * _ROW + t], work[3 * _ROW + t]
            work[_ALONG + t] = p0 * p0 + p1 * p1 + p2 * p2 + p3 * p3
            work[_BEST + t] = 8000

        summed = 0
        for which in range(len(taps)):
            for tap in range(summed, taps[which]):
                for t in range(_SUMS - _MARGIN):
                    work[at(_SUMS + t)] += work[at(t + (tap & _MARGIN - 1))]
            summed = taps[which]
            _try(templates[which], summed, np.float32(which), room, first, count, work)

        for t in range(count):
            cost = np.int32(work[at(_BEST + t)] * np.float32(1 << 14))
            costs[at(first + t)] = cost << _TEMPLATE_BITS | np.int32(work[at(_WHICH + t)])
            room[at(first + t)] = room[at(first + t)] >= taps[0]


@kernel
def _try(
    template: np.ndarray,
    taps: int,
    which: float,
    room: np.ndarray,
    first: int,
    count: int,
    work: np.ndarray,
) -> None:
    """Where a template fits and beats the best so far, put its cost and number in their rows."""
    at = np.uint64
    for t in range(_TILE):
        work[_DOT + t] = 0
    for tap in range(taps):
        w0, w1 = template[2 + tap, 0], template[2 + tap, 1]
        w2, w3 = template[2 + tap, 2], template[2 + tap, 3]
        for t in range(_TILE):
            now = t + (tap & _MARGIN - 1)
            near = w0 * work[now] + w1 * work[_ROW + now]
            work[_DOT + t] += near + w2 * work[2 * _ROW + now] + w3 * work[3 * _ROW + now]

    share, constant, fewest = np.float32(1 / taps), template[1, 0], np.uint8(taps)
    q0, q1, q2, q3 = template[0, 0], template[0, 1], template[0, 2], template[0, 3]
    for t in range(count):
        m0, m1 = share * work[at(_SUMS + t)], share * work[at(_SUMS + _ROW + t)]
        m2, m3 = share * work[at(_SUMS + 2 * _ROW + t)], share * work[at(_SUMS + 3 * _ROW + t)]
        along = share * work[at(_SUMS + _ALONG + t)]
        pose = share * work[at(_SUMS + _FAR_OFF + t)] - along
        pose += (m0 - q0) * (m0 - q0) + (m1 - q1) * (m1 - q1)
        pose += (m2 - q2) * (m2 - q2) + (m3 - q3) * (m3 - q3)
        variance = abs(along - m0 * m0 - m1 * m1 - m2 * m2 - m3 * m3)
        scale = np.float32(1) / math.sqrt(variance + np.float32(_STILL**2))
        shape = constant + (variance * scale - work[at(_DOT + t)]) * scale
        cost = abs(shape + np.float32(_POSE) * pose)
        better = (cost < work[at(_BEST + t)]) & (room[at(first + t)] >= fewest)
        work[at(_WHICH + t)] = which if better else work[at(_WHICH + t)]
        work[at(_BEST + t)] = cost if better else work[at(_BEST + t)]


@kernel
def _thin_out(places: np.ndarray, taps: np.ndarray, taken: np.ndarray, kept: np.ndarray) -> None:
    """Keep each window, best first, unless its middle is near that of one already kept."""
    for i in range(len(places)):
        middle, reach = places[i] + taps[i] // 2, taps[i] // 3
        if not taken[middle]:
            kept[i] = True
            for place in range(middle - reach, middle + reach + 1):
                taken[place] = True
