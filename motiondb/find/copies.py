"""Placing a near copy to the frame: one with other points, another rate or a little noise.

At the right frame, the query's frames average to a track's samples, but for rounding. The joints'
heights are compared first, because they do not depend on the heading, which is smoothed differently
in a cut than in its take.
"""

import math
from collections.abc import Iterator

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS
from motiondb.body.selection import part_bits
from motiondb.features.track import CODE, HEIGHTS, RATE, SOURCES, SPAN
from motiondb.find.excerpts import Excerpts
from motiondb.find.proposals import Proposal
from motiondb.find.query import Query
from motiondb.find.takes import Takes
from motiondb.index.entry import PRESENT
from motiondb.index.snapshot import Snapshot
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import summed_span_mean
from motiondb.numeric.topk import offer

_TOLERANCE = (0.45 / CODE) ** 2
"""Of the mean squared difference. Rounding alone gives 0.29 codes, squared."""
_SLACK = 3
"""The first sample may use this many samples' tolerance."""
_TRAVEL_SLACK, _TRAVEL_SHARE = 0.1, 0.3
_PHASES, _SCAN_SLACK, _SCANNED = 16, 2, 24
"""`scan` tries this many offsets within a place, allows this many codes, and keeps this many."""
_FILTERED = 8
"""Places of the query that may rule a copy out. Later ones drift, as samples differ in length."""
_TRIED = 16
"""Samples on which each start is tried, before the best is checked on all."""
_TILE = 4096


def scan(snapshot: Snapshot, queries: list[Query]) -> Iterator[Proposal]:
    """The best few windows in which the joints' heights are those of a query that was asked for.

    The codes of windows alone cannot tell a copy from the other repeats of its movement.
    """
    takes = Takes.of(snapshot)
    for side, query in enumerate(queries):
        channels = HEIGHTS[query.weights[HEIGHTS] > 0]
        if query.asked and len(channels) and len(query) >= SPAN:
            sequence, usable = takes.sequence(snapshot, query.side.allowed)
            sums = query.sums.take(SOURCES[channels], axis=1)
            width = SPAN * query.side.body.fps / RATE
            found = _scan(sequence, usable.view(np.uint8), channels, sums, width)
            for place, phase in (divmod(each, _PHASES) for each in found.tolist() if each >= 0):
                row, start = takes.at(place)
                start -= round(phase * SPAN / _PHASES)
                yield Proposal(row, start, start + len(query), side).inside(int(takes.samples[row]))


def locate(snapshot: Snapshot, excerpts: Excerpts) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) frames of each excerpt's body that are a copy of the query, and their error or ∞.

    All parts that a clip shares with the query must agree.
    """
    parts = snapshot.column(PRESENT)[excerpts.rows, 0]
    table = np.tile([0, 0, math.inf], (len(parts), 1))
    columns = excerpts.origins, *excerpts.limits.T, excerpts.widths, excerpts.extents["fps"], parts
    rows = list(zip(*(each.tolist() for each in columns), strict=True))
    for query, own in excerpts.by_side(np.arange(len(parts))):
        rate, bits = query.side.body.fps, part_bits(query.side.body.parts)
        for n in own.tolist() if query.asked else ():
            origin, low, high, width, fps, has = rows[n]
            track = excerpts.track[origin + low : origin + high]
            table[n] = _locate(query.sums, track, low, width, fps / rate, has & bits)
    return table[:, :2].astype(np.int64), table[:, 2]


@kernel
def _scan(
    sequence: np.ndarray, usable: np.ndarray, channels: np.ndarray, sums: np.ndarray, width: float
) -> np.ndarray:
    """Place × _PHASES + phase, or −1, for each of the least mean squared errors."""
    errors, found = np.full(_SCANNED, _SCAN_SLACK**2, np.float32), np.full(_SCANNED, -1)
    frames, at = len(sums) - 1, np.uint64
    due = np.empty((int(frames / width) + 1, len(channels), _PHASES), np.float32)
    for tap, k, phase in np.ndindex(due.shape):
        low = min((tap + phase / _PHASES) * width, frames - width)
        due[tap, k, phase] = CODE * summed_span_mean(sums, low, low + width, k)
    near = np.empty(_TILE, np.uint8)
    for first in range(0, len(usable), _TILE):
        # A quick, vectorised filter: a few early places lie within the range of all phases.
        count = min(_TILE, len(usable) - first)
        for t in range(count):
            near[t] = usable[at(first + t)]
        for tap in range(0, max(min(len(due) - 2, _FILTERED), 1), 2):
            for k in range(len(channels)):
                least = np.int8(max(int(due[tap, k].min()) - _SCAN_SLACK - tap, -127))
                most = np.int8(min(int(due[tap, k].max()) + _SCAN_SLACK + tap, 127))
                heights = sequence[channels[k], first + tap :]
                for t in range(min(count, len(heights))):
                    near[t] &= (heights[t] >= least) & (heights[t] <= most)
        for t in range(count):
            if not near[t]:
                continue
            place, best, best_phase = first + t, errors[-1], -1
            for phase in range(_PHASES):
                taps = min(int(frames / width - phase / _PHASES + 1e-6), len(usable) - place)
                total, tap = np.float32(0), 0
                while tap < taps and total < best * len(channels) * min(tap + _SLACK, taps):
                    for k in range(len(channels)):
                        total += (sequence[channels[k], place + tap] - due[tap, k, phase]) ** 2
                    tap += 1
                if 0 < tap == taps and total < best * len(channels) * taps:
                    best, best_phase = np.float32(total / (len(channels) * taps)), phase
            if best_phase >= 0:
                offer(errors, found, len(found) - 1, best, place * _PHASES + best_phase)
    return found


@kernel
def _locate(
    sums: np.ndarray, track: np.ndarray, low: int, width: float, ratio: float, parts: int
) -> tuple[int, int, float]:
    """One row of `locate`, for an excerpt of `track` from its clip's sample `low` on.

    The clip has `width` frames to a sample, and `ratio` times the query's rate.
    """
    length, high = int((len(sums) - 1) * ratio + 0.5), low + len(track)

    def error(start: int, most: int) -> float:
        first = max(math.ceil(start / width - 1e-9), low)
        stop = min(int((start + length) / width + 1e-9), high)
        if first >= stop:
            return math.inf
        own, begin = track[first - low : stop - low], (first * width - start) / ratio
        return _error(sums, begin, width / ratio, own, max(len(own) // most, 1), parts)

    best, found = math.inf, 0
    for start in range(int(low * width), int(high * width + 1e-6) - length + 1):
        each = error(start, _TRIED)
        if each < best:
            best, found = each, start
    best = error(found, len(track)) if best < math.inf else best
    return found, found + length, best if best < _TOLERANCE else math.inf


@kernel
def _error(
    sums: np.ndarray, begin: float, step: float, track: np.ndarray, every: int, parts: int
) -> float:
    """The mean squared difference from spans of the query, or ∞ if it is far too large.

    It is over `every` nth sample, each turned about the vertical to fit best.
    """
    count, joints, total = len(track), 0, 0.0
    for joint in range(1, len(JOINTS)):
        joints += parts >> joint // LEVELS & 1
    for i in range(0, count, every):
        low = begin + i * step
        for joint in range(len(JOINTS) - 1, 0, -1):
            if parts >> joint // LEVELS & 1:
                c = 3 * joint + 1
                total += (summed_span_mean(sums, low, low + step, c) - track[i, c]) ** 2
                if total > joints * (i // every + _SLACK) * _TOLERANCE:
                    return math.inf

    # The same steps taken on the spot are no copy.
    last, apart, travel = begin + (count - 1) * step, 0.0, 0.0
    for c in range(3 * (parts & 1)):
        asked = summed_span_mean(sums, last, last + step, c)
        asked -= summed_span_mean(sums, begin, begin + step, c)
        stored = track[-1, c] - track[0, c]
        apart, travel = apart + (asked - stored) ** 2, travel + asked**2
    if math.sqrt(apart) >= _TRAVEL_SLACK + _TRAVEL_SHARE * math.sqrt(travel):
        return math.inf

    for i in range(0, count, every):
        low, along, across = begin + i * step, 0.0, 0.0
        for joint in range(1, len(JOINTS)):
            if parts >> joint // LEVELS & 1:
                x = summed_span_mean(sums, low, low + step, 3 * joint)
                z = summed_span_mean(sums, low, low + step, 3 * joint + 2)
                u, w = track[i, 3 * joint] + 0.0, track[i, 3 * joint + 2] + 0.0
                along, across = along + x * u + z * w, across + x * w - z * u
                total += x * x + z * z + u * u + w * w
        total -= 2 * math.sqrt(along * along + across * across)
    return abs(total) / (3 * joints * ((count - 1) // every + 1))
