"""`find` beside dtaidistance's subsequence search: precision, recall and time.

python -m tools.bench_find [quality | across | speed] [--hours 100]

The hours are takes spliced from variations of real clips, none from the same clip as any query.
100 of them take 3 GB in the folder for temporary files (TMPDIR), and are deleted at the end.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from motiondb import Motion, MotionDB
from motiondb.body.canonical import PARTS
from motiondb.body.selection import select
from motiondb.embedding import model
from motiondb.embedding.distance import Encoded
from motiondb.features.descriptor import describe_ranges
from motiondb.features.frame import body_track
from tools import datasets, peers, takes, variations
from tools.measuring import fresh, plain, scratch_store, spread, timed
from tools.takes import overlap

Found = list[tuple[str, int, int]]
"""Ranges, best first: each one's take, start and stop."""

QUERIES = 100
_TAKES_AN_HOUR = 30
_LENGTHS = {"a pose": 1, "1/3 s": 10, "1 s": 30, "2 s": 60, "2.8 s": 84, "10 s": 300, "60 s": 1800}


def found_by(db: MotionDB, query: Motion, k: int) -> Found:
    return [(hit.name, hit.start, hit.stop) for hit in db.find(query, k=k)]


def frames_of(motion: Motion) -> np.ndarray:
    """(frames, 57) float64: what dtaidistance is given."""
    return peers.body_positions(motion)[:, 1:].reshape(-1, 57).astype(np.float64)


def subsequence_dtw(query: Motion, stored: dict[str, np.ndarray], k: int) -> Found:
    """Each take's k best matches, from the C code, and the best k of all those."""
    from dtaidistance.subsequence.dtw import subsequence_alignment

    asked, found = frames_of(query), []
    for name, frames in stored.items():
        for match in subsequence_alignment(asked, frames, use_c=True).kbest_matches(k=k):
            start, last = match.segment
            found.append((match.value, name, start, last + 1))
    return [each[1:] for each in sorted(found)[:k]]


def exhaustive(queries: Sequence[Motion], stored: Sequence[Motion], k: int) -> list[Found]:
    """The ranking distance at the full frame rate, on five lengths, every fifth of a second.

    The queries are equally long.
    """
    lengths = np.rint(queries[0].duration * takes.FPS * np.geomspace(0.5, 2, 5)).astype(int)
    asked = [Encoded.of(query.body, select(None)) for query in queries]
    found: list[list[tuple[float, str, int, int]]] = [[] for _ in queries]
    for take in stored:
        ranges = np.array([(a, a + n) for n in lengths for a in range(0, len(take) - n + 1, 6)])
        track, fps = body_track(take.body), take.body.fps
        windows = describe_ranges(track, fps, ranges)
        codes = np.array([model.codes(track[a:b], fps, ("body",))[0] for a, b in ranges], np.int32)
        for query, best in zip(asked, found, strict=True):
            squares = np.square(codes - query.codes[0]).sum(axis=1)
            far = query.embedding_term(squares) + query.dtw_term(windows)[0]
            for _ in range(k):
                start, stop = ranges[far.argmin()]
                best.append((far.min(), str(take.name), start, stop))
                far[(ranges[:, 0] < stop) & (ranges[:, 1] > start)] = np.inf
    return [[each[1:] for each in sorted(best)[:k]] for best in found]


def precision(found: Found, label: str | None, moves: takes.Moves) -> float:
    """At 5. A hit is right if it overlaps a move of that class by 0.3 or more."""
    right = [
        any(kind == label and overlap(ends, move) >= 0.3 for kind, *move in moves[name])
        for name, *ends in found[:5]
    ]
    return sum(right) / 5


def quality() -> None:
    print(f"{'precision@5':<20}{'motiondb':>10}{'dtaidistance':>14}{'queries':>9}")
    for name in "utkinect", *(name for name in datasets.SETS if name != "utkinect"):
        clips = [clip for clip in datasets.load(name) if clip.parts == PARTS]
        recordings, moves = takes.uncut() if name == "utkinect" else takes.spliced(clips)
        scores = []
        for stored, asking in zip(
            datasets.halves(recordings), datasets.halves(clips)[::-1], strict=True
        ):
            series = {str(take.name): frames_of(take) for take in stored}
            with scratch_store() as db:
                db.insert_many(stored)
                for query in asking[:: -(-len(asking) // QUERIES)]:
                    same_rate = query if name == "utkinect" else takes.at_rate(query)
                    both = found_by(db, query, 5), subsequence_dtw(same_rate, series, 5)
                    scores.append([precision(found, query.label, moves) for found in both])
        ours, theirs = np.mean(scores, axis=0)
        title = f"{name}, {'uncut' if name == 'utkinect' else 'spliced'}"
        print(f"{title:<20}{ours:>10.3f}{theirs:>14.3f}{len(scores):>9}")


def in_other_labs(
    stored: list[Motion], asking: list[Motion], *, spliced: bool
) -> Iterator[tuple[Motion, list[float], list[bool]]]:
    """Each query, with the scores of its ten hits and whether each is right.

    A hit is right if its middle lies in a clip of the query's action. With `spliced`, each lab's
    clips are joined into takes.
    """
    moves: takes.Moves = {str(c.name): [(str(c.label), 0, len(c))] for c in stored}
    if spliced:
        whole = [c.replace(meta={"subject": c.meta["lab"]}) for c in stored if c.parts == PARTS]
        stored, moves = takes.spliced(whole)
    with scratch_store() as db:
        db.insert_many(clip.replace(label=None) for clip in stored)
        for query in asking:
            hits = db.find(query, mirror=True)
            middles = [(moves[hit.name], (hit.start + hit.stop) / 2) for hit in hits]
            right = [any(k == query.label and a <= m < b for k, a, b in own) for own, m in middles]
            yield query, [hit.score for hit in hits], right


def across() -> None:
    from sklearn.metrics import roc_auc_score

    print(f"\n{'across labs':<20}{'precision@5':>12}{'AUROC':>8}{'calibration error':>19}")
    for title in "clips", "spliced takes":
        precisions, scores, verdicts = defaultdict(list), [], []
        for stored, asking in datasets.across_labs():
            for query, scored, right in in_other_labs(stored, asking, spliced=title != "clips"):
                precisions[query.meta["lab"], query.label].append(sum(right[:5]) / 5)
                scores += scored
                verdicts += right
        mean = np.mean([np.mean(each) for each in precisions.values()])
        auroc, error = roc_auc_score(verdicts, scores), datasets.calibration_error(scores, verdicts)
        print(f"{title:<20}{mean:>12.3f}{auroc:>8.3f}{error:>19.3f}")


def kicks_and_steps() -> None:
    """Short moves of other labs, sought in all takes of bandai and bandai-1."""
    kicks = [clip for clip in datasets.load("hdm05") if str(clip.label).startswith("kick")]
    walks = [c for c in datasets.listed() if (c.meta["lab"], c.label) == ("cmu", "walk")]
    with scratch_store() as db:
        db.insert_many([*datasets.load("bandai"), *datasets.load("bandai-1")])
        for k in 5, 20:
            met = sum(any(hit.label == "kick" for hit in db.find(kick, k=k)) for kick in kicks)
            print(f"hdm05 kicks with the take of kicks in their top {k}: {met} of {len(kicks)}")
        for seconds in 1.1, 2.2:
            cuts = [walk[10 : 10 + round(seconds * walk.fps)] for walk in walks]
            share = np.mean(["walk" in str(hit.label) for cut in cuts for hit in db.find(cut)])
            print(f"walks among the top ten for {seconds} s of a cmu walk: {share:.2f}")


def side_by_side(db: MotionDB, hour: list[Motion], asking: list[Motion]) -> None:
    """dtaidistance gets the hour as one series, which is its fastest, and every tenth query."""
    asking = plain(asking)
    db.insert_many(hour)
    db.find(asking[-1])
    print(f"\n1 hour at {hour[0].fps:g} Hz, queries of 2 s, k=10")
    series = {"all": np.concatenate([frames_of(take) for take in hour])}
    ours: list[float] = []
    theirs: list[float] = []
    for first in range(0, len(asking), 10):
        ours.extend(timed(db.find, map(fresh, asking[first : first + 10])))
        theirs.extend(timed(lambda q: subsequence_dtw(q, series, 10), [fresh(asking[first])]))
    print(f"  {'motiondb':<22}{spread(np.array(ours))}")
    print(f"  {'dtaidistance':<22}{spread(np.array(theirs))}")
    print(f"  {np.median(theirs) / np.median(ours):.0f} times as fast")


def recall(db: MotionDB, hour: list[Motion], asking: list[Motion]) -> None:
    """A range counts as found if one of the ten hits overlaps it by a half or more."""
    rows = []
    for query, best in zip(asking, exhaustive(asking, hour, 10), strict=True):
        found = found_by(db, query, 10)
        rows.append([any(n == m and overlap(a, b) >= 0.5 for n, *b in found) for m, *a in best])
    met = np.array(rows)
    print(f"  an exhaustive search's best among the ten hits: {met[:, 0].mean():.3f};", end=" ")
    print(f"its best five: {met[:, :5].mean():.3f}; its best ten: {met.mean():.3f}")


def many_hours(db: MotionDB, more: Iterator[Motion], hours: int, others: list[Motion]) -> None:
    seconds = 0.0
    for _ in range(hours - 1):
        seconds += timed(db.insert_many, [list(islice(more, _TAKES_AN_HOUR))])[0] / 1000
    clips = db.clips()
    stored = sum(clip.duration for clip in clips)
    print(
        f"\n{stored / 3600:.0f} hours in {len(clips):,} takes, added in {seconds:.0f} s;", end=" "
    )
    print(f"{db.info().derived_bytes / stored:.0f} derived bytes a second")
    unseen = list(islice(takes.endless(others), 30))
    print(f"  the first find, which loads the index: {timed(db.find, [unseen[0][:60]])[0]:.0f} ms")

    random = np.random.default_rng(0)
    for title, length in _LENGTHS.items():
        asking = plain(x[a : a + length] for x in unseen for a in random.integers(1500, size=2))
        db.find(asking[0])
        times, exact = timed(db.find, map(fresh, asking)), []
        for clip, start in zip(
            random.choice(len(clips), 50), random.integers(1500, size=50), strict=True
        ):
            cut = db.get(clips[clip].name)[start : start + length].replace(name=None)
            exact.append(found_by(db, cut, 1) == [(clips[clip].name, start, start + length)])
        print(f"  {title:<22}{spread(times)}   nameless cuts found exactly {np.mean(exact):.2f}")
    asking = plain(take[a : a + 60] for take in unseen for a in random.integers(1500, size=2))
    variants: dict[str, dict] = {
        "2 s, one arm": {"part": "right_arm"},
        "2 s, filtered": {"where": {"subject": {"ne": "s01"}}},
        "2 s, mirror": {"mirror": True},
    }
    for title, options in variants.items():
        times = timed(partial(db.find, **options), map(fresh, asking))
        print(f"  {title:<22}{spread(times)}")


def speed(hours: int) -> None:
    sources, others = variations.sources()
    more = takes.endless(sources)
    asking = list(islice(variations.variations(others, seed=1), QUERIES))
    hour = list(islice(more, _TAKES_AN_HOUR))
    with scratch_store() as db:
        side_by_side(db, *([takes.at_rate(m, 120) for m in each] for each in (hour, asking[:30])))
    with scratch_store() as db:
        side_by_side(db, hour, asking)
        recall(db, hour, asking[:40])
        if hours > 1:
            many_hours(db, more, hours, others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["quality", "across", "speed"])
    parser.add_argument("--hours", type=int, default=100)
    args = parser.parse_args()
    began = time.perf_counter()
    if args.only in (None, "quality"):
        quality()
    if args.only in (None, "across"):
        across()
        kicks_and_steps()
    if args.only in (None, "speed"):
        speed(args.hours)
    print(f"\n{time.perf_counter() - began:.0f} s in all")


if __name__ == "__main__":
    main()
