"""The sliding match: a rough cost of the query at every place in the coarse sequence.

Like the ranking distance, the cost compares the mean pose and the movement's shape, free of its
size. Shape is taken along the query's first four principal axes, so each extra speed costs little.
"""

import math
from typing import NamedTuple

import numpy as np

from motiondb.errors import DamagedError
from motiondb.features.track import COARSE_WIDTH, SPAN, SPEEDS
from motiondb.find.candidates import Query
from motiondb.find.copies import scan
from motiondb.index.coarse import ByChannel
from motiondb.index.snapshot import Snapshot
from motiondb.index.tracks import coarse_lengths
from motiondb.numeric.arrays import aligned
from motiondb.numeric.jit import kernel
from motiondb.numeric.pca import leading_axes
from motiondb.numeric.resample import span_mean
from motiondb.numeric.topk import smallest

AXES = 4
"""The query's main directions of movement, along which shapes are compared."""
MOST_TAPS = 14
"""The sequence is downsampled until the query spans at most this many places."""
STILL = 0.12
"""The size below which a movement's shape fades out, in leg lengths."""

_STRETCHES = (0.58, 0.76, 1.32, 1.74)
"""Lengths tried besides the query's own, over that length."""
_STRETCH_COST = 0.1
_EMPHASIS = np.where(np.arange(COARSE_WIDTH) < SPEEDS, np.float32(1), np.float32(2))
"""Speeds stand in for the quick movement that the coarse features average away."""
_LIVELIER = 1.08
"""Matching aims at speeds a little over the query's, because the scores favour those."""

_POSE = 3.0
"""The weight of the mean pose beside the shape."""
_SPARE = 4
"""Places fetched for each one wanted, as some lie close to a better one."""

_TILE, _MARGIN = 512, 32
_ROW = _TILE + _MARGIN
# The work array has rows of _ROW values, one for each place of a tile:
#   the first AXES    the place's offset from the query's mean, along each axis
#   _SQUARE, _ALONG   that offset squared, in all channels and along the axes alone
#   _SUMS onwards     cumulative sums of all the rows above
#   _DOT, _LEFT       the product with a template; the places left in the clip
#   _BEST, _WHICH     the least cost so far, and its template
_SQUARE, _ALONG = AXES * _ROW, (AXES + 1) * _ROW
_SUMS = (AXES + 2) * _ROW
_DOT, _LEFT, _BEST, _WHICH, _WORK = (2 * _SUMS + row * _ROW for row in range(5))
_WORST, _COST_CODE = 500, 1 << 18
_TEMPLATE_BITS = 3


class Templates(NamedTuple):
    """The query at n speeds, shortest first, as filters with one tap for each place."""

    taps: np.ndarray
    leads: np.ndarray
    """Samples by which each one's window starts before its first tap."""
    lengths: np.ndarray
    """Of each one's window, in samples."""
    axes: np.ndarray
    """(AXES + 2, COARSE_WIDTH): the directions, the channels' weights, and the weighted mean."""
    values: np.ndarray
    """(n, 2 + most taps, AXES): the mean; the cost that is the same everywhere; the taps."""

    @classmethod
    def of(cls, coarse: np.ndarray, weights: np.ndarray, width: int) -> "Templates":
        """`coarse` has a row for each sample, and a place of the sequence is `width` samples."""
        samples = len(coarse)
        stretched = {round(samples * stretch / width) for stretch in _STRETCHES} - {0}
        plans = [(taps, 0, taps * width, samples / taps) for taps in stretched]
        # At its own speed the query is tried in two phases, so that no copy slips between places.
        for lead in 0, width // 2:
            if taps := (samples - lead) // width:
                plans.append((taps, lead, samples, width))
        table = np.array(sorted(plans) if samples > 1 else [(1, 0, 1, 1)], np.float64)

        axes = np.zeros((AXES + 2, COARSE_WIDTH), np.float32)
        path = np.empty((samples, AXES), np.float32)
        values = np.zeros((len(table), 2 + int(table[-1, 0]), AXES), np.float32)
        axes[AXES] = weights * _EMPHASIS
        weighted = coarse * axes[AXES]
        axes[AXES + 1] = weighted.sum(axis=0) / samples
        leading_axes(weighted - axes[AXES + 1], axes[:AXES], path)
        axes[AXES + 1, SPEEDS:] *= _LIVELIER
        _fill_taps(path, table, values)
        taps_of, leads, lengths = table[:, :3].T.astype(np.int64, order="C")
        return cls(taps_of, leads, lengths, axes, values)


@kernel
def _fill_taps(path: np.ndarray, plans: np.ndarray, values: np.ndarray) -> None:
    """A plan is (taps, lead, length, samples a tap). Taps are centred and scaled."""
    for n in range(len(plans)):
        taps, lead, width = int(plans[n, 0]), plans[n, 1], plans[n, 3]
        variance = 0.0
        for tap in range(taps):
            span_mean(path, lead + tap * width, lead + (tap + 1) * width, values[n], 2 + tap)
        for axis in range(AXES):
            for tap in range(taps):
                values[n, 0, axis] += values[n, 2 + tap, axis] / taps
            for tap in range(taps):
                values[n, 2 + tap, axis] -= values[n, 0, axis]
                variance += values[n, 2 + tap, axis] ** 2 / taps
        stretch = math.log(plans[n, 2] / len(path))
        values[n, 1, 0] = variance / (variance + STILL**2) + _STRETCH_COST * stretch * stretch
        for tap in range(taps):
            for axis in range(AXES):
                values[n, 2 + tap, axis] *= 2 / taps / math.sqrt(variance + STILL**2)


class SlidingMatch:
    """One query, matched along the `allowed` clips. `extents` has a row for every clip."""

    def __init__(
        self,
        snapshot: Snapshot,
        extents: np.ndarray,
        query: Query,
        allowed: np.ndarray,
    ) -> None:
        self._span = 1 << max(0, math.ceil(math.log2(len(query.coarse) / SPAN / MOST_TAPS)))
        sequence = snapshot.column(ByChannel.of(self._span), COARSE_WIDTH)
        self._extents = extents
        self._rows, self._starts, stops = snapshot.cached(
            "coarse order", snapshot.state.generation, lambda: _in_order(extents)
        )
        self._room = np.zeros(-(-int(stops.max()) // self._span), np.uint8)
        if len(self._room) > sequence.shape[1]:
            raise DamagedError("the index of takes is cut short; run `motiondb check --repair`")
        _mark_room(self._starts, stops, allowed[self._rows], self._span, self._room)

        self._templates = asked = Templates.of(query.coarse, query.weights, SPAN * self._span)
        self._costs = np.zeros(len(self._room), np.int32)
        work = aligned((_WORK,))
        _slide(sequence, asked.axes, asked.taps, asked.values, self._room, work, self._costs)
        self._copies = scan(sequence, self._room, query, SPAN * self._span)

    def windows(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        """Possible copies and `count` best windows: rows, starts, stops, and whether more exist."""
        places = smallest(self._costs, self._room.view(bool), _SPARE * count)
        more = len(places) == _SPARE * count
        templates = self._costs[places] & (1 << _TEMPLATE_BITS) - 1
        kept = np.zeros(len(places), bool)
        _suppress_neighbours(
            places, self._templates.taps[templates], np.zeros(len(self._room), bool), kept
        )
        more |= int(np.count_nonzero(kept)) > count
        places, templates = places[kept][:count], templates[kept][:count]
        found = places, self._templates.leads[templates], self._templates.lengths[templates]
        places, leads, lengths = np.hstack([self._copies, found])
        places *= self._span

        clips = self._starts.searchsorted(places + self._span // 2, side="right") - 1
        rows = self._rows[clips]
        samples = self._extents["samples"][rows]
        lengths = np.minimum(lengths, samples)
        starts = SPAN * (places - self._starts[clips]) - leads
        starts = np.minimum(np.maximum(starts, 0), samples - lengths)
        return rows, starts, starts + lengths, more


def _in_order(extents: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The clips' rows in the order of the sequence, with where each starts and stops."""
    rows = np.flatnonzero(extents["samples"])
    rows = rows[extents["place"][rows].argsort(kind="stable")]
    starts = extents["place"][rows]
    return rows, starts, starts + coarse_lengths(extents)[rows]


@kernel
def _mark_room(
    starts: np.ndarray, stops: np.ndarray, allowed: np.ndarray, span: int, room: np.ndarray
) -> None:
    """How many places are left, up to 255, from each place of an allowed clip to its end."""
    for clip in range(len(starts)):
        if allowed[clip]:
            start = (starts[clip] + (span - 1) // 2) // span
            stop = (stops[clip] + (span - 1) // 2) // span
            for left in range(1, stop - start + 1):
                room[np.uint64(stop - left)] = left if left < 255 else 255


@kernel
def _slide(
    sequence: np.ndarray,
    axes: np.ndarray,
    taps: np.ndarray,
    templates: np.ndarray,
    room: np.ndarray,
    work: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Each place's least cost, with the template that has it in the lowest bits.

    `room` is left 1 where a template fits, else 0. Unsigned indices let the loops vectorise.
    """
    at = np.uint64
    for first in range(0, len(room), _TILE):
        count = _TILE if first + _TILE < len(room) else len(room) - first
        wanted = np.uint8(0)
        for t in range(count):
            wanted |= room[at(first + t)]
        if not wanted:
            continue

        _project(
            sequence, axes, first, _ROW if first + _ROW < len(room) else len(room) - first, work
        )
        for t in range(count):
            work[at(_LEFT + t)] = room[at(first + t)]
        for which in range(len(taps)):
            _correlate(templates, which, taps[which], work)
        for t in range(count):
            cost = np.int32(work[at(_BEST + t)] * np.float32(_COST_CODE))
            costs[at(first + t)] = cost << _TEMPLATE_BITS | np.int32(work[at(_WHICH + t)])
        fewest = np.uint8(taps[0])
        for t in range(count):
            room[at(first + t)] = room[at(first + t)] >= fewest


@kernel
def _project(
    sequence: np.ndarray, axes: np.ndarray, first: int, count: int, work: np.ndarray
) -> None:
    """Each place's offset from the query's mean: along each axis, and squared. Then their sums."""
    at = np.uint64
    for t in range(_ALONG):
        work[t] = 0
    for c in range(0, COARSE_WIDTH, 2):
        a0, a1, a2, a3 = axes[0, c], axes[1, c], axes[2, c], axes[3, c]
        b0, b1, b2, b3 = axes[0, c + 1], axes[1, c + 1], axes[2, c + 1], axes[3, c + 1]
        a_scale, a_mean = axes[AXES, c], axes[AXES + 1, c]
        b_scale, b_mean = axes[AXES, c + 1], axes[AXES + 1, c + 1]
        for t in range(count if a_scale + b_scale else 0):
            a = np.float32(sequence[at(c), at(first + t)]) * a_scale - a_mean
            b = np.float32(sequence[at(c + 1), at(first + t)]) * b_scale - b_mean
            work[at(t)] += a0 * a + b0 * b
            work[at(_ROW + t)] += a1 * a + b1 * b
            work[at(2 * _ROW + t)] += a2 * a + b2 * b
            work[at(3 * _ROW + t)] += a3 * a + b3 * b
            work[at(_SQUARE + t)] += a * a + b * b
    for t in range(_ROW):
        p0, p1, p2, p3 = work[t], work[_ROW + t], work[2 * _ROW + t], work[3 * _ROW + t]
        work[_ALONG + t] = p0 * p0 + p1 * p1 + p2 * p2 + p3 * p3
        work[_BEST + t], work[_WHICH + t], work[_LEFT + t] = _WORST, 0, 0

    # Running totals from the tile's start, so that a window's sum is one difference.
    s0 = s1 = s2 = s3 = square = along = np.float32(0)
    for t in range(_ROW):
        work[_SUMS + t], s0 = s0, s0 + work[t]
        work[_SUMS + _ROW + t], s1 = s1, s1 + work[_ROW + t]
        work[_SUMS + 2 * _ROW + t], s2 = s2, s2 + work[2 * _ROW + t]
        work[_SUMS + 3 * _ROW + t], s3 = s3, s3 + work[3 * _ROW + t]
        work[_SUMS + _SQUARE + t], square = square, square + work[_SQUARE + t]
        work[_SUMS + _ALONG + t], along = along, along + work[_ALONG + t]


@kernel
def _correlate(templates: np.ndarray, which: int, taps: int, work: np.ndarray) -> None:
    """Where a template fits and beats the best so far, put its cost and number in their rows."""
    values = templates[which]
    for t in range(_TILE):
        work[_DOT + t] = 0
    for tap in range(taps):
        w0, w1 = values[2 + tap, 0], values[2 + tap, 1]
        w2, w3 = values[2 + tap, 2], values[2 + tap, 3]
        for t in range(_TILE):
            now = t + (tap & _MARGIN - 1)
            near = w0 * work[now] + w1 * work[_ROW + now]
            work[_DOT + t] += near + w2 * work[2 * _ROW + now] + w3 * work[3 * _ROW + now]

    share, constant, number = np.float32(1 / taps), values[1, 0], np.float32(which)
    q0, q1, q2, q3 = values[0, 0], values[0, 1], values[0, 2], values[0, 3]
    for t in range(_TILE):
        low, high = _SUMS + t, _SUMS + t + (taps & _MARGIN - 1)
        m0 = share * (work[high] - work[low])
        m1 = share * (work[high + _ROW] - work[low + _ROW])
        m2 = share * (work[high + 2 * _ROW] - work[low + 2 * _ROW])
        m3 = share * (work[high + 3 * _ROW] - work[low + 3 * _ROW])
        along = share * (work[high + _ALONG] - work[low + _ALONG])
        pose = share * (work[high + _SQUARE] - work[low + _SQUARE]) - along
        pose += (m0 - q0) * (m0 - q0) + (m1 - q1) * (m1 - q1)
        pose += (m2 - q2) * (m2 - q2) + (m3 - q3) * (m3 - q3)
        variance = abs(along - m0 * m0 - m1 * m1 - m2 * m2 - m3 * m3)
        scale = np.float32(1) / math.sqrt(variance + np.float32(STILL**2))
        shape = constant + (variance * scale - work[_DOT + t]) * scale
        cost = abs(shape + np.float32(_POSE) * pose)
        better = (cost < work[_BEST + t]) & (work[_LEFT + t] >= np.float32(taps))
        work[_WHICH + t] = number if better else work[_WHICH + t]
        work[_BEST + t] = cost if better else work[_BEST + t]


@kernel
def _suppress_neighbours(
    places: np.ndarray, taps: np.ndarray, taken: np.ndarray, kept: np.ndarray
) -> None:
    """Keep each window, best first, unless its middle is near that of one already kept."""
    for i in range(len(places)):
        middle, reach = places[i] + taps[i] // 2, taps[i] // 3
        if not taken[middle]:
            kept[i] = True
            for place in range(middle - reach, middle + reach + 1):
                taken[place] = True
