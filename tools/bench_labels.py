"""Measure class labels on the real recordings, through the public API with its defaults.

python -m tools.bench_labels accuracy [--peer]   the five sets; --peer adds aeon's MultiRocket
python -m tools.bench_labels unknown             classes that were left out of training
python -m tools.bench_labels suspects            labels that were made wrong on purpose
python -m tools.bench_labels paper [--plot PNG]  svm and src on hdm05, leaving one person out
python -m tools.bench_labels annotate            frame-level F1 on the uncut utkinect takes
python -m tools.bench_labels speed [--peer]      training on 1,000 clips, and one classification
python -m tools.bench_labels scale [--clips N]   training on 100,000 clips
"""

import argparse
import csv
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from motiondb import Motion, MotionDB
from motiondb.features.frame import body_frame
from tools import datasets, variations

_PAPER = {"svm": 0.8892, "src": 0.8438}
_DYNEMES = (10, 20, 40, 60, 80, 91, 100, 140, 200)


@contextmanager
def stored(motions: Iterable[Motion]) -> Iterator[MotionDB]:
    with tempfile.TemporaryDirectory() as folder, MotionDB.open(Path(folder, "a.mdb")) as db:
        db.insert_many(motions)
        yield db


def both_ways(name: str) -> list[tuple[list[Motion], list[Motion]]]:
    first, second = datasets.halves(datasets.load(name))
    return [(first, second), (second, first)]


def row(title: str, values: Sequence[float]) -> None:
    print(f"{title:<34}", *(f"{x:8.3f}" for x in (*values, np.mean(values))), flush=True)


def head() -> None:
    print(" " * 34, *(f"{name:>8}" for name in (*datasets.SETS, "mean")))


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def series(motions: Sequence[Motion]) -> np.ndarray:
    """What MultiRocket gets: (clips, 57, 64), the body-frame positions of 19 joints."""
    out = []
    for motion in motions:
        poses = body_frame(motion.body)[0][:, 1:].reshape(-1, 57)
        at = np.linspace(0, len(poses) - 1, 64)
        share = (at % 1)[:, None]
        out.append(poses[at.astype(int)] * (1 - share) + poses[np.ceil(at).astype(int)] * share)
    return np.ascontiguousarray(np.transpose(out, (0, 2, 1)))


def rocket(motions: Sequence[Motion], jobs: int = 1) -> Any:
    from aeon.classification.convolution_based import MultiRocketClassifier

    labels = np.array([motion.label for motion in motions])
    return MultiRocketClassifier(random_state=0, n_jobs=jobs).fit(series(motions), labels)


def accuracy(given: argparse.Namespace) -> None:
    titles = ["motiondb", '  called "unknown"', "  mean confidence of the rest", "  right of those"]
    figures = []
    for name in datasets.SETS:
        runs = []
        for known, queries in both_ways(name):
            with stored(known) as db:
                db.train()
                found = [db.classify(query) for query in queries]
            truth = np.array([query.label for query in queries])
            right = truth == [each.label for each in found]
            named = np.array([not each.unknown for each in found])
            sure = np.array([each.confidence for each in found])
            runs.append([right.mean(), 1 - named.mean(), sure[named].mean(), right[named].mean()])
            if given.peer:
                runs[-1].append(np.mean(rocket(known).predict(series(queries)) == truth))
        figures.append(np.mean(runs, axis=0))
    head()
    for title, values in zip([*titles, "MultiRocket"], np.transpose(figures), strict=False):
        row(title, values)


def unknown(_: argparse.Namespace) -> None:
    """Each fifth of the classes is left out of training in turn."""
    figures = []
    for name in datasets.SETS:
        calls: dict[bool, list[bool]] = {True: [], False: []}
        for known, queries in both_ways(name):
            labels = sorted({str(motion.label) for motion in known})
            for fifth in range(5):
                out = labels[fifth::5]
                with stored(motion for motion in known if motion.label not in out) as db:
                    db.train()
                    for query in queries:
                        calls[query.label in out].append(db.classify(query).unknown)
        figures.append([np.mean(calls[True]), np.mean(calls[False])])
    head()
    row('"unknown" on classes left out', [each[0] for each in figures])
    row('"unknown" on known classes', [each[1] for each in figures])


def suspects(_: argparse.Namespace) -> None:
    """One clip in twenty gets another class's label."""
    figures = []
    for name in datasets.SETS:
        motions, random = datasets.load(name), np.random.default_rng(0)
        labels, wrong = {str(motion.label) for motion in motions}, set()
        for i in random.permutation(len(motions))[::20]:
            other = random.choice(sorted(labels - {motions[i].label}))
            motions[i] = motions[i].replace(label=str(other))
            wrong.add(motions[i].name)
        with stored(motions) as db:
            db.train()
            listed = {each.name for each in db.label().suspects}
        figures.append([len(listed & wrong) / len(each or [0]) for each in (wrong, listed)])
    head()
    row("wrong labels that are listed", [each[0] for each in figures])
    row("listed labels that are wrong", [each[1] for each in figures])


def paper(given: argparse.Namespace) -> None:
    counts = _DYNEMES if given.plot else (91,)
    curves: dict[str, list[float]] = {"auto": [], "svm": [], "src": []}
    print("dynemes", *(f"{method:>6}" for method in curves))
    with stored(datasets.load("hdm05")) as db:
        for count in counts:
            for method, curve in curves.items():
                curve.append(db.evaluate(method, dynemes=count).accuracy)
            print(f"{count:7}", *(f"{curve[-1]:6.3f}" for curve in curves.values()), flush=True)
    if given.plot:
        plot(curves, given.plot)


def plot(curves: dict[str, list[float]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MultipleLocator, PercentFormatter

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for method, curve in curves.items():
        (line,) = axes.plot(_DYNEMES, curve, marker="o", markersize=4, label=method)
        if method in _PAPER:
            label = f"{method} in the paper, 14 classes"
            axes.axhline(_PAPER[method], color=line.get_color(), linestyle=":", label=label)
    axes.set(xlabel="dynemes", ylabel="accuracy", title="11 classes of HDM05, one person left out")
    axes.yaxis.set_major_locator(MultipleLocator(0.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    figure.savefig(path, dpi=100)


def true_frames(take: Motion, labels: list[str]) -> np.ndarray:
    """Each frame's class; len(labels) for the background, and -1 where ranges overlap."""
    frames, covered = np.full(len(take), len(labels)), np.zeros(len(take), int)
    with (datasets.data_folder() / "arrays" / "utkinect-takes.csv").open(newline="") as file:
        for each in csv.DictReader(file):
            if each["take"] == take.name:
                span = slice(int(each["start"]), int(each["stop"]))
                frames[span] = labels.index(each["label"])
                covered[span] += 1
    return np.where(covered > 1, -1, frames)


def annotate(_: argparse.Namespace) -> None:
    """One half's cuts are stored, and the other half's uncut takes annotated."""
    takes, seconds = datasets.load("utkinect-takes"), 0.0
    labels = sorted({str(cut.label) for cut in datasets.load("utkinect")})
    confusion = np.zeros((len(labels) + 1,) * 2, int)
    for cuts, _others in both_ways("utkinect"):
        seen = {cut.meta["subject"] for cut in cuts}
        with stored(cuts) as db:
            db.train()
            db.annotate(cuts[0])
            for take in (take for take in takes if take.meta["subject"] not in seen):
                start = time.perf_counter()
                ranges = db.annotate(take)
                seconds += time.perf_counter() - start
                truth, found = true_frames(take, labels), np.full(len(take), len(labels))
                for each in ranges:
                    found[each.start : each.stop] = labels.index(each.label)
                np.add.at(confusion, (truth[truth >= 0], found[truth >= 0]), 1)
    f1 = 2 * confusion.diagonal() / (confusion.sum(axis=0) + confusion.sum(axis=1))
    print(*(f"{name} {x:.2f}" for name, x in zip([*labels, "background"], f1, strict=True)))
    print(f"macro F1 {f1.mean():.3f}; {sum(map(len, takes)) / seconds:,.0f} frames a second")


def speed(given: argparse.Namespace) -> None:
    """motiondb reads its clips from the store. A query's time includes finding its body."""
    sources, others = variations.sources()
    motions = list(islice(variations.variations(sources), 1000))
    queries = variations.variations(others, seed=1)

    def report(name: str, training: float, classify: Callable[[Motion], object]) -> None:
        times = [1000 * timed(classify, query) for query in islice(queries, 210)][10:]
        middle, tail = np.percentile(times, (50, 99))
        print(f"{name}: training {training:.2f} s; one clip {middle:.2f} ms, p99 {tail:.2f} ms")

    with stored(motions) as db:
        report("motiondb", min(timed(db.train) for _ in range(2)), db.classify)
    for jobs in (1, -1) if given.peer else ():
        rocket(motions[:20], jobs)
        start = time.perf_counter()
        model = rocket(motions, jobs)
        seconds = time.perf_counter() - start
        report(f"MultiRocket, n_jobs={jobs}", seconds, lambda x, m=model: m.predict(series([x])))


def scale(given: argparse.Namespace) -> None:
    sources, others = variations.sources()
    learnt = {each.label for each in sources}
    others = [each for each in others if each.label in learnt]
    queries = list(islice(variations.variations(others, seed=1), 1000))
    with (
        stored(islice(variations.variations(sources), given.clips)) as db,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart,
    ):
        seconds, peak = apart.submit(_train_alone, db).result()
        right = np.mean([db.classify(query).label == query.label for query in queries])
        print(f"{len(db):,} clips: training {seconds:.0f} s, peak memory {peak / 2**30:.2f} GB")
        print(f"accuracy {right:.3f} on variations of clips that are not in the store")


def _train_alone(db: MotionDB) -> tuple[float, int]:
    """Seconds, and the peak of resident bytes, which counts the pages read from the store too."""
    import resource

    seconds, peak = timed(db.train), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    runs = {
        run.__name__: run for run in (accuracy, unknown, suspects, paper, annotate, speed, scale)
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--clips", type=int, default=100_000)
    given = parser.parse_args()
    runs[given.run](given)


if __name__ == "__main__":
    main()
