"""From clips to links: propose candidates, judge the likeliest, and ask again where groups grew."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from motiondb import catalog
from motiondb.body.canonical import Body
from motiondb.duplicates import candidates
from motiondb.duplicates.buffer import Buffer
from motiondb.duplicates.candidates import Search
from motiondb.duplicates.ivf import NEIGHBOURS
from motiondb.duplicates.linking import SAME, Links, extent
from motiondb.duplicates.timemap import TimeMap
from motiondb.duplicates.verdict import Judge, Pair, Verdict, mirrored_bits, rank
from motiondb.index.entry import PRESENT
from motiondb.index.snapshot import Snapshot
from motiondb.numeric.kmeans import Map

_KEPT, _KEPT_AT_SCALE, _SCALE = 12, 6, 20_000
"""Candidates for each clip, and fewer in a store of more clips than that."""
_RETRIES, _RETRIES_PER_CLIP = 20_000, 0.2
"""Candidates that are judged for clips which have had one turned down."""
_ROUNDS = 4
_CROWDED = NEIGHBOURS // 2
"""In a larger group, a clip's own copies may have kept others out of its candidates."""
_BATCH = 256


@dataclass
class Linker:
    snapshot: Snapshot
    each: Map
    advance: Callable[[float], None]
    """Told each share of the work as it is done."""
    _reading: threading.Lock = field(default_factory=threading.Lock)

    def run(self, rows: np.ndarray) -> list[list[Pair]]:
        """The groups among these clips, as `Links.layouts` gives them."""
        buffer, parts = Buffer.load(self.snapshot, rows), self.snapshot.column(PRESENT)[:, 0]
        frames, links = buffer.clips["frames"], Links(len(parts))
        askers = targets = self._link_identical(rows, links)
        fps = buffer.clips["fps"]
        usual = _usual_rate(buffer.clips[targets])
        unusual = ~np.isclose(fps, usual, rtol=1e-3)
        relabelled = buffer
        if unusual[targets].any():
            relabelled = buffer.at_rate(usual, targets[unusual[targets]], self._body)

        judge, share, doubtful = Judge(self._body, frames), 0.9, []
        for _ in range(_ROUNDS):
            before = links.groups.copy()
            odd, even = askers[unusual[askers]], askers[~unusual[askers]]
            planned = [
                *candidates.searches(buffer, parts, askers, targets, whole=True),
                *candidates.searches(relabelled, parts, odd, targets),
                *candidates.searches(relabelled, parts, even, targets[unusual[targets]]),
            ]
            kept = _KEPT if len(rows) <= _SCALE else _KEPT_AT_SCALE
            table = self._propose(planned, links, kept, 0.5 * share)
            doubtful += self._judge(judge, table, links, len(askers), 0.5 * share)

            grown = set(links.groups[links.groups != before].tolist())
            layouts = list(links.layouts(frames, parts))
            spare = [row for layout in layouts for row in _covered(layout, frames, parts)]
            targets = np.setdiff1d(targets, np.array(spare, int))
            crowded = [group for group in grown if links.size(group) > _CROWDED]
            askers = targets[np.isin(links.groups[targets], crowded)]
            share *= 0.09
            if not len(askers):
                break

        # A blurred copy may pass for a repeat's as well, so it joins only its best match.
        for verdict in sorted(doubtful, key=rank):
            if links.size(verdict.pair.one) == 1:
                links.add(verdict.pair)
        return list(links.layouts(frames, parts))

    def _body(self, row: int) -> Body:
        with self._reading:
            motion = catalog.motion(self.snapshot.txn, row)
        return motion.body

    def _link_identical(self, rows: np.ndarray, links: Links) -> np.ndarray:
        """Link clips with equal hashes, and return one row for each hash."""
        firsts: dict[bytes, int] = {}
        for row in rows.tolist():
            first = firsts.setdefault(catalog.record(self.snapshot.txn, row).digest, row)
            if first != row:
                links.add(Pair(row, first, False, SAME))
        return np.array(list(firsts.values()))

    def _propose(self, planned: list[Search], links: Links, kept: int, share: float) -> np.ndarray:
        table = candidates.blank(len(links.groups), kept)
        total = sum(search.cost for search in planned)
        for search in planned:
            advance = self._part(share * search.cost / total)
            candidates.run(search, links.groups, table, self.each, advance)
        return table

    def _part(self, share: float) -> Callable[[float], None]:
        return lambda done: self.advance(share * done)

    def _judge(
        self, judge: Judge, table: np.ndarray, links: Links, clips: int, share: float
    ) -> list[Verdict]:
        """Link the certain copies, and return the rest.

        Every clip's best candidate is judged, then every second best, and so on, so that the result
        does not depend on the threads. Clips that have had a miss share a budget of retries.
        """
        missed = np.zeros(len(table), bool)
        retries = _RETRIES + int(_RETRIES_PER_CLIP * clips)
        tried: set[tuple] = set()
        doubtful = []
        for column in table.T:
            wave = column[np.isfinite(column["cost"])]
            wave = wave[links.groups[wave["one"]] != links.groups[wave["other"]]]
            again = wave[missed[wave["one"]]]
            again = again[again["cost"].argsort(kind="stable")[: retries // 2]]
            retries -= len(again)
            wave = np.concatenate([wave[~missed[wave["one"]]], again])

            pairs = list(_untried(wave[wave["other"].argsort(kind="stable")], tried))
            batches = [pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH)]
            for verdicts in self.each(lambda batch: [*filter(None, map(judge, batch))], batches):
                for verdict in verdicts:
                    if verdict.certain:
                        links.add(verdict.pair)
                    else:
                        doubtful.append(verdict)
                self.advance(0.6 * share / len(batches))
            share *= 0.4
            missed[wave["one"]] |= links.groups[wave["one"]] != links.groups[wave["other"]]
        return doubtful


def _untried(wave: np.ndarray, tried: set[tuple]) -> Iterator[Pair]:
    """The pairs not yet `tried`, either way round: two clips tend to propose each other."""
    for one, other, mirrored, offset, scale, _ in wave.tolist():
        pair = Pair(one, other, mirrored, TimeMap(offset, scale))
        *clips, timing = pair if one < other else pair.reversed()
        key = (*clips, round(100 * math.log(timing.scale)), round(timing.offset / 100))
        if key not in tried:
            tried.add(key)
            yield pair


def _usual_rate(clips: np.ndarray) -> float:
    """The stated rate that most of the recorded time has."""
    rates, which = np.unique(clips["fps"], return_inverse=True)
    return float(rates[np.bincount(which, clips["samples"]).argmax()])


def _covered(layout: list[Pair], frames: np.ndarray, parts: np.ndarray) -> Iterable[int]:
    """The members that hold nothing which the first does not."""
    first = layout[0].one
    for pair in layout[1:]:
        start, stop = extent(pair, frames[pair.one])
        bits = mirrored_bits(int(parts[pair.one])) if pair.mirrored else int(parts[pair.one])
        slack = 2 * max(1, pair.timing.scale)
        if start > -slack and stop < frames[first] + slack and not bits & ~int(parts[first]):
            yield pair.one
