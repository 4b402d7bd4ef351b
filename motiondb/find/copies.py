"""Placing a copy of the query to the frame, although tracks are coarser than frames.

At the right frame, the query's frames average to a track's samples, but for rounding. The joints'
heights are compared first, because they do not depend on the heading, which is smoothed differently
in a cut than in its take. Where the track leaves a doubt, the stored frames decide.
"""

import math

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import JOINTS, LEVELS
from motiondb.body.selection import part_bits
from motiondb.features.track import CODE, HEIGHTS, RATE, SOURCES, SPAN
from motiondb.find.candidates import Candidates
from motiondb.find.proposals import Proposed, Takes, inside
from motiondb.find.query import Query
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import summed_span_mean
from motiondb.numeric.topk import offer
from motiondb.store import Reader

EXACT = -1.0
"""The error of a range that is known to be the query's source."""

_TOLERANCE = (0.45 / CODE) ** 2
"""Of the mean squared difference. Rounding alone gives 0.29 codes, squared."""
_SLACK = 3
"""The first sample may use this many samples' tolerance."""
_PATIENCE = 20
"""The search ends after this many samples for each candidate have held no copy."""
_TRAVEL_SLACK, _TRAVEL_SHARE = 0.1, 0.3
_MOST_READS = 4
"""Clips whose stored frames one query may read."""
_PHASES, _SCAN_SLACK, _SCANNED = 16, 2, 24
"""`scan` tries this many offsets within a place, allows this many codes, and keeps this many."""
_FILTERED = 8
"""Places of the query that may rule a copy out. Later ones drift, as samples differ in length."""
_TILE = 4096


def scan(snapshot: Snapshot, queries: list[Query]) -> Proposed:
    """The best few windows in which the joints' heights are those of a query that was asked for.

    The codes of windows alone cannot tell a copy from the other repeats of its movement.
    """
    takes = Takes.of(snapshot)
    found = np.full((len(queries), _SCANNED), -1)
    for query, own in zip(queries, found, strict=True):
        channels = HEIGHTS[query.weights[HEIGHTS] > 0]
        if query.sums is not None and len(channels) and query.length >= SPAN:
            sequence, usable = takes.sequence(snapshot, query.allowed)
            sums, frames = query.sums.take(SOURCES[channels], axis=1), SPAN * query.body.fps / RATE
            errors = np.full(_SCANNED, _SCAN_SLACK**2, np.float32)
            _scan(sequence, usable.view(np.uint8), channels, sums, frames, errors, own)
    places, phases = np.divmod(found[found >= 0], _PHASES)
    rows, starts = takes.at(places)
    starts -= (phases * SPAN + _PHASES // 2) // _PHASES
    windows = inside(starts, queries[0].length, takes.samples[rows])
    return Proposed(rows, windows, (found >= 0).nonzero()[0], np.full(len(rows), np.nan))


def locate(
    txn: Reader, candidates: Candidates, parts: np.ndarray, query: Motion, claimed: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) frames of each candidate's body that are a copy of the query, and their error or ∞.

    `parts` has the clips' bit masks; all parts that a clip shares with the query must agree.
    `claimed` is the frame of the first candidate's body at which the query says that it was cut.
    """
    found, errors, matches = _on_tracks(candidates, parts)
    doubtful = np.flatnonzero(matches > (errors < np.inf))
    doubtful = doubtful[np.lexsort((candidates.distances[doubtful], errors[doubtful]))].tolist()
    if claimed is not None:
        if errors[0] < np.inf and found[0, 0] == claimed:
            errors[0] = EXACT
            return found, errors
        doubtful.insert(0, 0)

    read: set[int] = set()
    for n in doubtful:
        row, extent = int(candidates.rows[n]), candidates.extents[n]
        if row in read or len(read) == _MOST_READS or extent["fps"] != query.fps:
            continue
        read.add(row)
        shift = query.body.start - int(extent["start"])
        hint = claimed - shift if claimed is not None and n == 0 else 0
        if (frame := _index(catalog.motion(txn, row), query, hint)) is not None:
            ends = np.clip(
                [frame + shift, frame + shift + len(query.body.joints)], 0, extent["frames"]
            )
            if ends[0] < ends[1]:
                found[n], errors[n], candidates.side[n] = ends, EXACT, 0
                break
    return found, errors


def _index(take: Motion, cut: Motion, hint: int) -> int | None:
    """The frame from which `take` has the very positions of `cut`; `hint` if that is one."""
    if take.points != cut.points:
        return None
    frames = take.positions.reshape(len(take), -1)
    wanted = cut.positions.reshape(len(cut), -1).astype(frames.dtype, copy=False)
    frame, column = np.unravel_index(np.isfinite(wanted).argmax(), wanted.shape)
    starts = np.flatnonzero(frames[frame:, column] == wanted[frame, column])
    for start in starts[np.argsort(starts != hint, kind="stable")].tolist():
        own = frames[start : start + len(wanted)]
        if all(np.array_equal(own[s], wanted[s], equal_nan=True) for s in (np.s_[-1:], np.s_[:])):
            return start
    return None


def _on_tracks(candidates: Candidates, parts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The best copy in each excerpt, its error, and the number of frames where the heights fit."""
    count, extents = len(parts), candidates.extents
    found, errors = np.zeros((count, 2), np.int64), np.full(count, np.inf)
    matches, clips = np.zeros(count, np.int64), np.empty((count, 6))
    order = candidates.distances.argsort()
    order = np.append(0, order[order > 0])
    clips[:, 0], clips[:, 1:3] = candidates.origins, candidates.limits
    clips[:, 3] = extents["frames"] / extents["samples"]
    for query, own in candidates.by_side(order):
        if query.sums is None:
            continue
        clips[:, 4] = extents["fps"] / query.body.fps
        clips[:, 5] = parts & part_bits(query.body.parts)
        _locate(query.sums, candidates.decoded, clips, order[own], found, errors, matches)
    return found, errors, matches


@kernel
def _scan(
    sequence: np.ndarray,
    usable: np.ndarray,
    channels: np.ndarray,
    sums: np.ndarray,
    width: float,
    errors: np.ndarray,
    found: np.ndarray,
) -> None:
    """Keep the least mean squared `errors`, and for each, place × _PHASES + phase in `found`."""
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


@kernel
def _locate(
    sums: np.ndarray,
    decoded: np.ndarray,
    clips: np.ndarray,
    order: np.ndarray,
    found: np.ndarray,
    errors: np.ndarray,
    matches: np.ndarray,
) -> None:
    """A row of `clips` is (origin, low, high, frames a sample, rate over the query's, parts)."""
    missed = 0
    for tried in range(len(order)):
        if missed > _PATIENCE * len(order) and tried > 2:
            break
        n = order[tried]
        origin, low, high = int(clips[n, 0]), int(clips[n, 1]), int(clips[n, 2])
        width, ratio, parts = clips[n, 3], clips[n, 4], int(clips[n, 5])
        length, step = int((len(sums) - 1) * ratio + 0.5), width / ratio
        least, most = int(low * width), int(high * width + 1e-6) - length
        # A cut may keep a few frames that its take's body leaves out, such as a rest pose.
        for start in range(least - int(width), most + int(width) + 1):
            first = max(math.ceil(start / width - 1e-9), low)
            count = min(int((start + length) / width + 1e-9), high) - first
            begin, sample = (first * width - start) / ratio, origin + first
            if count > 0 and _heights_fit(sums, begin, step, decoded, sample, count, parts):
                matches[n] += 1
                error = _error(sums, begin, step, decoded, sample, count, parts)
                if least <= start <= most and error < min(errors[n], _TOLERANCE):
                    errors[n], found[n, 0], found[n, 1] = error, start, start + length
        missed = 0 if matches[n] else missed + high - low


@kernel
def _heights_fit(
    sums: np.ndarray,
    begin: float,
    step: float,
    decoded: np.ndarray,
    sample: int,
    count: int,
    parts: int,
) -> bool:
    """Compares `count` samples from `sample` on with spans of the query from `begin` on."""
    joints = 0
    for joint in range(1, len(JOINTS)):
        joints += parts >> joint // LEVELS & 1
    total = 0.0
    for i in range(count):
        low, allowed = begin + i * step, joints * (i + _SLACK) * _TOLERANCE
        for joint in range(len(JOINTS) - 1, 0, -1):
            if parts >> joint // LEVELS & 1:
                c = 3 * joint + 1
                total += (summed_span_mean(sums, low, low + step, c) - decoded[sample + i, c]) ** 2
                if total > allowed:
                    return False
    return True


@kernel
def _error(
    sums: np.ndarray,
    begin: float,
    step: float,
    decoded: np.ndarray,
    sample: int,
    count: int,
    parts: int,
) -> float:
    """The mean squared difference, with each sample turned about the vertical to fit best."""
    # The same steps taken on the spot are no copy.
    last, apart, travel = begin + (count - 1) * step, 0.0, 0.0
    for c in range(3 * (parts & 1)):
        asked = summed_span_mean(sums, last, last + step, c)
        asked -= summed_span_mean(sums, begin, begin + step, c)
        stored = decoded[sample + count - 1, c] - decoded[sample, c]
        apart, travel = apart + (asked - stored) ** 2, travel + asked**2
    if math.sqrt(apart) >= _TRAVEL_SLACK + _TRAVEL_SHARE * math.sqrt(travel):
        return math.inf

    total, values = 0.0, 0
    for i in range(count):
        low, along, across = begin + i * step, 0.0, 0.0
        for joint in range(1, len(JOINTS)):
            if parts >> joint // LEVELS & 1:
                c = 3 * joint
                x = summed_span_mean(sums, low, low + step, c)
                y = summed_span_mean(sums, low, low + step, c + 1) - decoded[sample + i, c + 1]
                z = summed_span_mean(sums, low, low + step, c + 2)
                u, w = decoded[sample + i, c] + 0.0, decoded[sample + i, c + 2] + 0.0
                along, across = along + x * u + z * w, across + x * w - z * u
                total, values = total + x * x + y * y + z * z + u * u + w * w, values + 3
        total -= 2 * math.sqrt(along * along + across * across)
    return abs(total) / values
