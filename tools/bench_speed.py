"""Query and change times as a store grows, beside faiss and dtaidistance.

python -m tools.bench_speed [SIZE ...] [--sets SET ...] [--plot FILE.png] [--store FOLDER]

The store holds variations of real clips, none from the same clip as any query. A million clips
take about 22 GB in the folder for temporary files (TMPDIR), and are deleted at the end. With
--store they are kept there, and a later run for the same size measures them without adding any.
"""

import argparse
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from motiondb import Motion, MotionDB
from motiondb.body.selection import select
from motiondb.query.results import Hits
from tools import bench_quality, datasets, peers, variations
from tools.bench_quality import recall
from tools.measuring import fresh, plain, scratch_store, spread, timed

PEERS_AT = 100_000
QUERIES = 500
LIMB = "right_arm"
_AT_ONCE = 100_000
_TURN, _SLOW = 100, {"dtaidistance": 1, "faiss flat": 10}
"""Queries in one turn of a method."""
_FILTERS = {
    "filter, 90% pass": {"subject": {"ne": "s01"}},
    "filter, 2% pass": {"label": "squat", "duration": {"ge": 1}},
}

_FIRST_QUERY = """
import sys, time
start = time.perf_counter()
from motiondb import MotionDB
import psutil
db = MotionDB.open(sys.argv[1], readonly=True)
db.search(db.get("0-0"))
print(f"{time.perf_counter() - start:.2f} s with imports;", end=" ")
for part in db.get("0-0").parts:
    db.search(db.get("0-1"), part=part, where={"subject": {"ne": "s01"}})
memory = psutil.Process().memory_info()
print(f"{(memory.rss - getattr(memory, 'shared', 0)) / 1e6:.0f} MB private after every part")
"""


def grow(db: MotionDB, clips: Iterator[Motion], size: int) -> None:
    """Making the clips is not timed."""
    added, seconds = size - len(db), 0.0
    while len(db) < size:
        batch = list(islice(clips, min(_AT_ONCE, size - len(db))))
        seconds += timed(db.insert_many, [batch])[0] / 1000
    summary = db.info()
    print(f"\n{size:,} clips: insert_many {added / seconds:,.0f} a second")
    print(f"  bytes a clip: {summary.bytes // size:,}, derived {summary.derived_bytes // size:,}")
    print("  copies in each tree:", *(f"{tree.copies:.1f}" for tree in summary.trees.values()))


def mean_distance(answers: list[Hits]) -> float:
    return float(np.mean([hit.distance for hits in answers for hit in hits[:10]]))


def queries(db: MotionDB, early: list[Motion], asking: list[Motion]) -> None:
    """`early` come first, and measure recall; `asking` are timed."""
    first, second = timed(db.search, early[-2:])
    print(f"  the first query {first:.0f} ms, the second {second:.0f} ms")
    print(f"  {'straight after the import':<26}{spread(timed(db.search, map(fresh, early)))}")
    checked = early[: max(10, min(200, 4_000_000 // len(db)))]
    for part in None, LIMB, "legs", "left_foot":
        runs = [db.explain(query, part=part, k=100) for query in checked]
        exact = db.search_many(checked, part=part, plan="exact", k=100)
        found = [run.hits for run in runs]
        used = ["trees left out" not in [stage.name for stage in run.stages] for run in runs]
        times = timed(lambda q, part=part: db.search(q, part=part), map(fresh, asking))
        print(f"  {part or 'whole body':<26}{spread(times)}")
        print(
            f"    recall {recall(found, exact, 10):.3f}, of 100 {recall(found, exact, 100):.3f};",
            f"hits {mean_distance(found) / mean_distance(exact) - 1:.1%} farther;",
            f"trees left out of {1 - np.mean(used):.0%}",
        )
    for part in None, LIMB:
        search, many = partial(db.search, part=part), partial(db.search_many, part=part)
        print(f"  {part or 'whole body'}")
        for title, where in _FILTERS.items():
            search(asking[-1], where=where)
            print(
                f"    {title:<24}{spread(timed(partial(search, where=where), map(fresh, asking)))}"
            )
        each = timed(search, map(fresh, asking)).sum()
        ratio = each / timed(many, [list(map(fresh, asking))])[0]
        print(f"    search_many: {ratio:.2f} times the rate of search")
    command = [sys.executable, "-c", _FIRST_QUERY, str(db.path)]
    cold = timed(subprocess.check_output, [command])[0] / 1000
    print(f"  a new process asks about every part, whatever is in the disk cache: {cold:.1f} s")
    print("  open and first query:", subprocess.check_output(command, text=True).strip())


def changes(db: MotionDB, clips: list[Motion], asking: list[Motion]) -> None:
    inserts, following = [], []
    with MotionDB.open(db.path, readonly=True) as reader:
        reader.search(clips[0])
        for clip, query in zip(clips, asking, strict=False):
            inserts.extend(timed(db.insert, [clip]))
            following.extend(timed(reader.search, [fresh(query)]))
    print(f"  {'insert':<26}{spread(np.array(inserts))}   longest {max(inserts):.0f} ms")
    print(f"  {'the query after an insert':<26}{spread(np.array(following))}")
    print(f"  {'delete':<26}{spread(timed(db.delete, [clip.name for clip in clips]))}")


def one_by_one(clips: Iterator[Motion]) -> None:
    """Single inserts rebuild a small store now and then. This is the longest that one stalls."""
    with scratch_store() as db:
        db.insert(next(clips))
        times = timed(db.insert, islice(clips, 3000))
    print(
        f"3,000 single inserts into an empty store: {spread(times)}   longest {times.max():.0f} ms"
    )


def rivals(db: MotionDB, sources: list[Motion], asking: list[Motion]) -> dict[str, float]:
    """Every method's whole-body median, on the same clips and queries.

    They take turns, so that a busy moment of the machine slows all alike.
    """
    joints = np.empty((len(db), peers.FRAMES, 20, 3), np.float32)
    for row, clip in zip(joints, variations.variations(sources), strict=False):
        row[:] = peers.series(clip, range(20)).reshape(row.shape)
    for part in LIMB, None:
        chosen = [joint for joint in select(part).joints if joint]
        stored = np.ascontiguousarray(joints[:, :, chosen]).reshape(len(db), peers.FRAMES, -1)
        rival = peers.Peers(stored)
        methods = {"motiondb": partial(db.search, part=part)} | {
            name: lambda q, f=method, r=rival, j=chosen: f(r, peers.series(q, j), 10)
            for name, method in peers.METHODS.items()
        }
        times = defaultdict(list)
        for start in range(0, QUERIES, _TURN):
            for name, method in methods.items():
                some = asking[start : start + _SLOW.get(name, _TURN)]
                times[name].extend(timed(method, map(fresh, some)))
        print(f"side by side, {part or 'whole body'}")
        for name, each in times.items():
            print(f"  {name:<26}{spread(np.array(each))}")
    return {name: float(np.median(each)) for name, each in times.items()}


def plot(medians: dict[str, float], path: Path) -> None:
    import matplotlib.pyplot as plt

    by_set = [bench_quality.score(datasets.load(name), alone=False) for name in datasets.TEST_SETS]
    figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
    for name, ms in medians.items():
        point = ms, np.mean([scores[name][0] for scores in by_set])
        axes.plot(*point, "o", markersize=9, color="C3" if name == "motiondb" else "C0")
        axes.annotate(name, point, xytext=(0, 9), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel=f"median query time at {PEERS_AT:,} clips, ms")
    axes.set(ylabel="mean mAP on the four test sets", title="Up and to the left is better")
    axes.margins(0.14)
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1000, 10_000, PEERS_AT])
    parser.add_argument("--plot", type=Path, help="draw quality against time, measuring both")
    parser.add_argument("--sets", nargs="+", default=datasets.SETS, help="vary only these")
    parser.add_argument("--store", type=Path, help="keep the store in this folder")
    args = parser.parse_args()
    began = time.perf_counter()
    sources, others = variations.sources(args.sets)
    strangers = plain(islice(variations.variations(others, seed=1), 3 * QUERIES))
    early, asking = strangers[:QUERIES], strangers[QUERIES : 2 * QUERIES]
    clips, extra = variations.variations(sources), variations.variations(sources, seed=2)
    one_by_one(extra)
    with MotionDB.open(args.store) if args.store else scratch_store() as db:
        for size in sorted(args.sizes):
            if len(db) < size:
                grow(db, clips, size)
            queries(db, early, asking)
            changes(db, list(islice(extra, 200)), asking)
            if size == PEERS_AT:
                medians = rivals(db, sources, asking)
                if args.plot:
                    plot(medians, args.plot)
    print(f"\n{time.perf_counter() - began:.0f} s in all")


if __name__ == "__main__":
    main()
