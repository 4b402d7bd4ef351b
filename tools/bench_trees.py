"""The trees alone, by the paper's protocol on UI-PRMD: pruning, recall, precision, traversal time.

python -m tools.bench_trees [--plot docs/images/trees.png]

Similar means the same exercise by the same person. The even clips are stored and the odd ones ask.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motiondb import Motion, MotionDB
from motiondb.body.canonical import PARTS
from tools import datasets
from tools.measuring import scratch_store

SIMILAR = ["label", "subject"]
LIMBS = PARTS[1:]
EPSILONS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)
FACTORS = (0.5, 0.7, 0.9)


class Figures(NamedTuple):
    pruning: float
    recall: float
    precision: float
    traversal_ms: float


def measure(db: MotionDB, stored: list[Motion], queries: list[Motion], part: str) -> Figures:
    kinds = {motion.name: (motion.label, motion.meta["subject"]) for motion in stored}
    counts, times = np.zeros(4), []
    for query in queries:
        kind = query.label, query.meta["subject"]
        run = db.explain(query, part=None if part == "body" else part, plan="tree", k=len(stored))
        similar = sum(each == kind for each in kinds.values())
        right = sum(kinds[hit.name] == kind for hit in run.hits)
        counts += right, len(run.hits) - right, similar, len(stored) - similar
        times.append(sum(stage.ms for stage in run.stages if stage.name.endswith("tree")))
    right, wrong, similar, others = counts
    return Figures(1 - wrong / others, right / similar, right / (right + wrong), np.median(times))


def plot(sweep: dict[tuple[str, float], list[Figures]], path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, rows = plt.subplots(2, 5, figsize=(16, 6), layout="constrained")
    for (scope, factor), curve in sweep.items():
        *panels, trade = rows[int(scope == "whole body")]
        columns = Figures(*zip(*curve, strict=True))
        for panel, (name, values) in zip(panels, columns._asdict().items(), strict=True):
            panel.plot(EPSILONS, values, "o-", label=f"heterogeneity {factor}", markersize=4)
            panel.set(xlabel="ε", title=f"{scope}: {name.replace('_ms', ', ms')}")
        trade.plot(columns.recall, columns.pruning, "o-", markersize=4)
        trade.plot(0.9, 0.98 if scope == "whole body" else 0.97, "k*", markersize=10)
        trade.set(xlabel="recall", title=f"{scope}: pruning (★ the paper)")
    rows[0][0].legend()
    for panel in rows[:, 3]:
        panel.set_ylim(0, 1.3 * panel.get_ylim()[1])
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="also sweep both parameters, and draw the curves")
    target = parser.parse_args().plot
    motions = datasets.load("ui-prmd")
    stored, queries = motions[::2], motions[1::2]
    with scratch_store() as db:
        db.insert_many(stored)
        db.reindex(similar=SIMILAR)
        print("defaults      pruning  recall  precision  traversal ms")
        for part in "body", *PARTS:
            print(f"{part:<12}", *(f"{x:8.3f}" for x in measure(db, stored, queries, part)))
        print("copies:", {part: round(tree.copies, 1) for part, tree in db.info().trees.items()})
        if not target:
            return
        sweep: dict[tuple[str, float], list[Figures]] = {}
        for factor in FACTORS:
            for epsilon in EPSILONS:
                db.reindex(epsilon=epsilon, heterogeneity=factor)
                limbs = np.mean([measure(db, stored, queries, limb) for limb in LIMBS], axis=0)
                both = {
                    "one limb": Figures(*limbs),
                    "whole body": measure(db, stored, queries, "body"),
                }
                for scope, figures in both.items():
                    sweep.setdefault((scope, factor), []).append(figures)
                    print(f"{scope:<11} {factor} ε={epsilon}", *(f"{x:8.3f}" for x in figures))
    plot(sweep, target)


if __name__ == "__main__":
    main()
