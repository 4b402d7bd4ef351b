"""From clips to links: propose candidates, judge the likeliest, and ask again where groups grew."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain

import numpy as np

from motiondb import catalog
from motiondb.duplicates import bones
from motiondb.duplicates.buffer import CLIP, Buffer
from motiondb.duplicates.candidates import MIRRORED_PARTS, NEIGHBOURS, propose
from motiondb.duplicates.linking import SAME, Links, extent
from motiondb.duplicates.timemap import RADIUS, TimeMap
from motiondb.duplicates.verdict import Pair, Recording, judge
from motiondb.features.frame import body_track
from motiondb.features.track import Track
from motiondb.index import tracks
from motiondb.index.entry import PRESENT
from motiondb.index.snapshot import Snapshot

_KEPT = 12
"""Candidates for each clip."""
_RETRIES, _RETRIES_PER_CLIP = 3000, 0.2
"""Candidates that are judged for clips which have had one turned down."""
_ROUNDS = 4
_CROWDED = NEIGHBOURS // 3
"""In a larger group, a clip's own copies may have kept others out of its candidates."""
_WHOLE = 0.9
"""A piece or a stretched clip is a copy only if each of the two has this share of the other."""
_CACHED = 400_000
"""Frames of bones that are kept between verdicts: 100 MB."""
_BATCH = 4096


def link(
    snapshot: Snapshot, rows: np.ndarray, pieces: set[int], advance: Callable[[float], None]
) -> list[list[Pair]]:
    """The groups among these clips, as `Links.layouts` gives them.

    `pieces` are rows that were cut on purpose, and are linked only to clips with the same frames.
    `advance` is told each share of the work as it is done.
    """
    frames = tracks.as_extents(snapshot.column(tracks.EXTENTS))["frames"]
    parts, links = snapshot.column(PRESENT)[:, 0], Links(len(frames))
    askers = targets = _link_identical(snapshot, rows, links)
    buffer, share, doubtful = _load(snapshot, targets), 0.45, []

    def part(done: float) -> None:
        advance(share * done)

    @lru_cache(max(_CACHED // int(frames[rows].max()), 2))
    def recording(row: int) -> Recording:
        body = catalog.motion_in_place(snapshot.txn, row).body
        return Recording(bones.directions(body_track(body)), body.fps)

    for _ in range(_ROUNDS):
        before = links.groups.copy()
        table = propose(buffer, askers, targets, before, _KEPT, part)
        for guess, stretched in _likeliest(table, links, frames, part):
            verdict, whole = judge(guess, recording), stretched or not pieces.isdisjoint(guess[:2])
            if not verdict or (whole and not _same(verdict.pair, frames)):
                continue
            if verdict.doubtful:
                doubtful.append(verdict)
            else:
                links.add(verdict.pair)

        targets = np.setdiff1d(targets, np.fromiter(_covered(links, frames, parts), int))
        grown = set(links.groups[links.groups != before].tolist())
        crowded = [group for group in grown if links.size(group) > _CROWDED]
        askers = targets[np.isin(links.groups[targets], crowded)]
        share *= 0.09
        if not len(askers):
            break

    # A blurred copy may pass for a repeat's as well, so it joins only its best match.
    for verdict in sorted(doubtful):
        if links.size(verdict.pair.one) == 1:
            links.add(verdict.pair)
    return list(links.layouts(frames, parts))


def _link_identical(snapshot: Snapshot, rows: np.ndarray, links: Links) -> np.ndarray:
    """Link clips with equal hashes, and return one row for each hash."""
    firsts: dict[bytes, int] = {}
    for row in rows.tolist():
        first = firsts.setdefault(catalog.record(snapshot.txn, row).digest, row)
        links.add(Pair(row, first, False, SAME))
    return np.array(list(firsts.values()))


def _load(snapshot: Snapshot, rows: np.ndarray) -> Buffer:
    """The clips' tracks.

    A stated rate may be wrong, so the clips at an unusual one come again at the store's usual rate.
    """
    extents = tracks.as_extents(snapshot.column(tracks.EXTENTS))[rows]
    clips = np.zeros(len(rows), CLIP)
    clips["row"], clips["parts"] = rows, snapshot.column(PRESENT)[rows, 0]
    clips[["frames", "fps", "samples"]] = extents[["frames", "fps", "samples"]]
    rates, which = np.unique(clips["fps"], return_inverse=True)
    usual = float(rates[np.bincount(which, clips["samples"]).argmax()])
    again = clips[~np.isclose(clips["fps"], usual, rtol=1e-3)]
    bodies = (catalog.motion_in_place(snapshot.txn, row).body for row in again["row"].tolist())
    made = [Track.of(dataclasses.replace(body, fps=usual)).samples for body in bodies]
    again["fps"], again["samples"] = usual, [*map(len, made)]
    stored = (
        tracks.read(snapshot.txn, some["row"], 0 * some["row"], some["samples"])
        for some in np.array_split(clips, len(clips) // _BATCH + 1)
    )
    return Buffer(np.append(clips, again), chain(stored, made))


def _likeliest(
    table: np.ndarray, links: Links, frames: np.ndarray, advance: Callable[[float], None]
) -> Iterator[tuple[Pair, bool]]:
    """The pairs to judge, while the caller links them: each clip's best, then its next, and so on.

    Clips that have had a miss share a budget of retries. Within each wave the pairs of one long
    clip come together, so that it is read only once.
    """
    groups, missed, tried = links.groups, np.zeros(len(table), bool), set()
    retries = _RETRIES + int(_RETRIES_PER_CLIP * np.isfinite(table["cost"][:, 0]).sum())
    for rank, wave in enumerate(table.T):
        wave = wave[groups[wave["one"]] != groups[wave["other"]]]
        again = np.sort(wave[missed[wave["one"]]], order="cost")[: retries // 2]
        wave, retries = np.append(wave[~missed[wave["one"]]], again), retries - len(again)
        pairs = []
        for one, other, mirrored, offset, scale, stretched, _ in wave.tolist():
            pair = Pair(one, other, mirrored, TimeMap(offset, scale))
            longer = (frames[one], one) > (frames[other], other)
            pairs.append((pair.reversed() if longer else pair, stretched))
        for pair, stretched in sorted(pairs, key=lambda each: each[0].other):
            advance(0.6 * 0.4**rank / len(pairs))
            offset, scale = pair.timing  # Two clips tend to propose each other.
            key = *pair[:3], round(offset / RADIUS), round(100 * math.log(scale))
            if key not in tried and groups[pair.one] != groups[pair.other]:
                tried.add(key)
                yield pair, stretched
        missed[wave["one"]] |= groups[wave["one"]] != groups[wave["other"]]


def _same(pair: Pair, frames: np.ndarray) -> bool:
    """Whether two clips that overlap have about the same frames."""
    start, stop, end = pair.timing(0), pair.timing(frames[pair.one] - 1), frames[pair.other] - 1
    return min(stop, end) - max(start, 0) >= _WHOLE * max(stop - start, end)


def _covered(links: Links, frames: np.ndarray, parts: np.ndarray) -> Iterator[int]:
    """The members that hold nothing which their group's first does not."""
    for pair in (pair for layout in links.layouts(frames, parts) for pair in layout[1:]):
        row, first, mirrored, timing = pair
        (start, stop), slack = extent(pair, frames[row]), 2 * max(1, timing.scale)
        bits = MIRRORED_PARTS[parts[row]] if mirrored else int(parts[row])
        if start > -slack and stop < frames[first] + slack and not bits & ~int(parts[first]):
            yield row
