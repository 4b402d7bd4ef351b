"""Search quality on real recordings, beside dtaidistance and faiss.

python -m tools.bench_quality [within | rough | arm | across | twins | trim | recall]... [--alone]

Within a set, each half is stored without labels and queried with the other, so no query's performer
is in the store. Across labs, each test set queries the other labs' clips.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from unittest import mock

import numpy as np

from motiondb import Motion, MotionDB, read
from motiondb.body.selection import select
from motiondb.query.results import Hits
from motiondb.search.candidates import walk_trees
from tools import datasets, peers, variations
from tools.measuring import scratch_store, spread, timed

Scores = dict[str, np.ndarray]
"""mAP and precision@1, by method."""


def unlabelled(db: MotionDB, motions: Sequence[Motion]) -> None:
    db.insert_many(motion.replace(label=None, meta=None) for motion in motions)


def rankings(
    stored: list[Motion], queries: list[Motion], part: str | None, alone: bool
) -> Iterator[tuple[str, np.ndarray, list[Hits]]]:
    """Each method's name and its order of `stored` for each query, with motiondb's hits."""
    index = {motion.name: i for i, motion in enumerate(stored)}
    with scratch_store() as db:
        unlabelled(db, stored)
        found = db.search_many(queries, part=part, k=len(db))
        if [hits[:10] for hits in found[::8]] != db.search_many(queries[::8], part=part):
            raise SystemExit("k=10 does not give the head of the whole ranking")
    orders = {"motiondb": [[index[hit.name] for hit in hits] for hits in found]}
    if not alone:
        joints = [joint for joint in select(part).joints if joint]
        rivals = peers.Peers(np.array([peers.series(m, joints) for m in stored], np.float32))
        series = [peers.series(query, joints) for query in queries]
        for name, method in peers.METHODS.items():
            orders[name] = [method(rivals, query, len(stored)) for query in series]
    for name, each in orders.items():  # Clips that a method leaves out come last.
        full = [np.append(o, np.setdiff1d(np.arange(len(stored)), o)) for o in each]
        yield name, np.array(full, int), found


def score(
    motions: list[Motion],
    kind: Callable[[Motion], str | None] = lambda motion: motion.label,
    *,
    part: str | None = None,
    rough: bool = False,
    alone: bool = True,
) -> Scores:
    results, random = defaultdict(list), np.random.default_rng(0)
    halves = datasets.halves(motions)
    for stored, asking in halves, halves[::-1]:
        cuts = [variations.rough_cut(m, random) if rough else m for m in asking if kind(m)]
        queries = [cut for cut in cuts if cut.parts]  # A query that is refused counts as 0.
        kinds, asked = (np.array([*map(kind, each)]) for each in (stored, queries))
        for name, orders, _ in rankings(stored, queries, part, alone):
            right = kinds[orders] == asked[:, None]
            totals = datasets.average_precision(right).sum(), right[:, 0].sum()
            results[name].append(np.divide(totals, len(cuts)))
    return {name: np.mean(both, axis=0) for name, both in results.items()}


def within(alone: bool, rough: bool = False) -> None:
    sets = datasets.TEST_SETS
    by_set = [score(datasets.load(name), rough=rough, alone=alone) for name in sets]
    for which, title in enumerate(["mAP", "precision@1"]):
        print(f"{title:<20}", *(f"{name:>9}" for name in [*sets, "mean"]))
        for method in by_set[0]:
            row = [scores[method][which] for scores in by_set]
            print(f"{method:<20}", *(f"{x:9.3f}" for x in [*row, np.mean(row)]))


def one_arm(alone: bool) -> None:
    motions = datasets.load("bandai")
    left, right = (
        score(motions, lambda m, arm=arm: datasets.arm_class(m.label, arm), part=arm, alone=alone)
        for arm in ("left_arm", "right_arm")
    )
    for method in left:
        print(f"{method:<20} mAP {(left[method][0] + right[method][0]) / 2:.3f}")


def across(alone: bool) -> None:
    """mAP is averaged within each lab and action, then over those."""
    from sklearn.metrics import roc_auc_score

    precisions, scores, verdicts = defaultdict(list), [], []
    for stored, queries in datasets.across_labs():
        actions, asked = (np.array([m.label or "" for m in each]) for each in (stored, queries))
        for name, orders, found in rankings(stored, queries, None, alone):
            right = actions[orders] == asked[:, None]
            each = datasets.average_precision(right)
            precisions[name] += [each[asked == action].mean() for action in set(asked)]
            if name == "motiondb":
                scores += [hit.score for hits in found for hit in hits[:10]]
                verdicts += right[:, :10].ravel().tolist()
    for name, each in precisions.items():
        print(f"{name:<20} mAP {np.mean(each):.3f}")
    print(f"scores: AUROC {roc_auc_score(verdicts, scores):.3f},", end=" ")
    print(f"calibration error {datasets.calibration_error(scores, verdicts):.3f}")


def twins(_: bool) -> None:
    folder = datasets.data_folder() / "twins"
    others = [path for path in sorted(folder.glob("*/*")) if path.parent.name != "amc"]
    with scratch_store() as db:
        db.insert_many(sorted(folder.glob("amc/*.amc")))
        found = sum(db.search(read(path, name="twin"))[0].name == path.stem for path in others)
    print(f"{found} of {len(others)} BVH and C3D twins find their own AMC take first")


def trim(_: bool) -> None:
    """CMU's walks and the children's gait trials, less their first 0.3 s."""
    walks = [m for m in datasets.load("cmu") if m.label == "walk"]
    walks += [read(path) for path in sorted(datasets.data_folder().glob("gait/**/*.c3d"))]
    walks = [walk.replace(name=str(n)) for n, walk in enumerate(walks)]
    with scratch_store() as db:
        unlabelled(db, walks)
        whole = db.search_many(walks, k=5)
        cut = db.search_many([w[round(0.3 * w.fps) :].replace(name="cut") for w in walks], k=5)
    first = np.mean([hits[0].name == walk.name for hits, walk in zip(cut, walks, strict=True)])
    print(f"of {len(walks)} walks, {first:.3f} find their source first,", end=" ")
    print(f"and keep {5 * recall(cut, whole, 5):.2f} of their top five")


def recall(found: list[Hits], exact: list[Hits], k: int) -> float:
    names = ([{hit.name for hit in hits[:k]} for hits in each] for each in (found, exact))
    return float(np.mean([len(a & b) / k for a, b in zip(*names, strict=True)]))


def recall_on_windows(_: bool, left_out: str = "utd-mhad") -> None:
    """Against plan="exact", among real windows, with queries from a lab that is not stored."""
    stored = [name for name in (*datasets.SETS, "cmu", "bandai-1", "n-ucla") if name != left_out]
    queries = list(variations.windows([left_out]))[::12]
    with scratch_store() as db:
        db.insert_many(variations.windows(stored))
        print(f"{len(db):,} windows, {len(queries)} queries")
        for part in None, "right_arm", "legs", "left_foot":
            search, name = partial(db.search, part=part), part or "whole body"
            exact = db.search_many(queries, part=part, plan="exact")
            for trees, walk in ("with", walk_trees), ("without", lambda *_: ()):
                with mock.patch("motiondb.search.candidates.walk_trees", walk):
                    share = recall([*map(search, queries)], exact, 10)
                    times = spread(timed(search, queries))
                print(f"{name:<12}{trees:<8} trees: recall {share:.3f}, {times}")


RUNS = {
    "within": within,
    "rough": lambda alone: within(alone, rough=True),
    "arm": one_arm,
    "across": across,
    "twins": twins,
    "trim": trim,
    "recall": recall_on_windows,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=RUNS)
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    args = parser.parse_args()
    for name in args.runs:
        print(f"\n{name}", flush=True)
        RUNS[name](args.alone)


if __name__ == "__main__":
    main()
