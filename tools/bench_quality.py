"""Search quality on the five real sets, beside faiss and dtaidistance.

python -m tools.bench_quality [--alone] [SET ...]

Each half of a set is stored without labels and queried with the other, so no query's performer is
in the store. A hit is right when its class is the query's.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from motiondb import Motion, MotionDB, read
from motiondb.body.selection import select
from tools import datasets, peers
from tools.measuring import scratch_store

Scores = dict[str, np.ndarray]
"""mAP and precision@1, by method."""


def rankings(
    stored: list[Motion], queries: list[Motion], part: str | None, alone: bool
) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Each method's name, and its order of `stored` for each query."""
    index = {motion.name: i for i, motion in enumerate(stored)}
    with scratch_store() as db:
        db.insert_many(motion.replace(label=None, meta=None) for motion in stored)
        everything = db.search_many(queries, part=part, k=len(db))
        if [hits[:10] for hits in everything] != db.search_many(queries, part=part):
            raise SystemExit("k=10 does not give the head of the whole ranking")
    yield "motiondb", [np.array([index[hit.name] for hit in hits], int) for hits in everything]
    if not alone:
        joints = [joint for joint in select(part).joints if joint]
        rivals = peers.Peers(np.array([peers.series(m, joints) for m in stored], np.float32))
        series = [peers.series(query, joints) for query in queries]
        for name, method in peers.METHODS.items():
            yield name, [method(rivals, query, len(stored)) for query in series]


def score(
    motions: list[Motion], kind: Callable[[Motion], str | None], part: str | None, alone: bool
) -> Scores:
    results = defaultdict(list)
    halves = datasets.halves(motions)
    for stored, asking in halves, halves[::-1]:
        queries = [motion for motion in asking if kind(motion)]
        kinds = np.array([kind(motion) for motion in stored])
        for name, orders in rankings(stored, queries, part, alone):
            # Clips that a method leaves out come last.
            full = [np.append(o, np.setdiff1d(np.arange(len(stored)), o)) for o in orders]
            right = kinds[np.array(full)] == np.array([[kind(query)] for query in queries])
            results[name].append((datasets.mean_average_precision(right), right[:, 0].mean()))
    return {name: np.mean(both, axis=0) for name, both in results.items()}


def whole_body(sets: list[str], alone: bool) -> dict[str, Scores]:
    return {name: score(datasets.load(name), lambda m: m.label, None, alone) for name in sets}


def one_limb(alone: bool) -> Scores:
    motions = datasets.load("bandai")
    left, right = (
        score(motions, lambda m, arm=arm: datasets.arm_class(m.label, arm), arm, alone)
        for arm in ("left_arm", "right_arm")
    )
    return {name: (left[name] + right[name]) / 2 for name in left}


def twins(db: MotionDB) -> str:
    folder = datasets.data_folder() / "twins"
    db.insert_many(sorted(folder.glob("amc/*.amc")))
    others = [path for path in sorted(folder.glob("*/*")) if path.parent.name != "amc"]
    found = sum(db.search(read(path, name="twin"))[0].name == path.stem for path in others)
    return f"{found} of {len(others)} BVH and C3D twins find their own AMC take first"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=datasets.SETS)
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    args = parser.parse_args()
    by_set, limb = whole_body(args.sets, args.alone), one_limb(args.alone)
    for which, title in enumerate(["mAP", "precision@1"]):
        print(f"\n{title:<20}", *(f"{name:>9}" for name in [*args.sets, "mean", "one arm"]))
        for method in limb:
            row = [scores[method][which] for scores in by_set.values()]
            print(
                f"{method:<20}", *(f"{x:9.3f}" for x in [*row, np.mean(row), limb[method][which]])
            )
    with scratch_store() as db:
        print(f"\n{twins(db)}")


if __name__ == "__main__":
    main()
