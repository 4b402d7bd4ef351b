"""Measure class labels on the real recordings, through the public API with its defaults.

python -m tools.bench_labels accuracy [--peer]   clean and rough cuts; --peer adds MultiRocket
python -m tools.bench_labels unseen              classes that were left out of training
python -m tools.bench_labels limb                bandai's arm movements, from one arm
python -m tools.bench_labels fine                who performs, and in which style
python -m tools.bench_labels labs                queries from labs that the model has not seen
python -m tools.bench_labels suspects            labels that were made wrong on purpose
python -m tools.bench_labels paper [--plot PNG]  svm and src on hdm05, leaving one person out
python -m tools.bench_labels annotate            frame-level F1 on the uncut utkinect takes
python -m tools.bench_labels spliced             the same on takes spliced from other sets
python -m tools.bench_labels speed               training and classifying, beside MultiRocket
python -m tools.bench_labels scale [--clips N]   training on 100,000 clips
"""

import argparse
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
from motiondb.body.canonical import PARTS
from motiondb.errors import MotionError
from motiondb.features.frame import body_frame
from motiondb.formats import read
from motiondb.labels.results import UNKNOWN, Classification
from tools import datasets, takes, variations

_SETS = (*datasets.TEST_SETS, "hdm05", "ui-prmd")
_SURE = 0.9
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


def table(titles: Sequence[str], figures: dict[str, Any]) -> None:
    """A row for each title and a column for each set, then the mean of the test sets."""
    mean = np.mean([each for name, each in figures.items() if name in datasets.TEST_SETS], axis=0)
    print(" " * 34, *(f"{name:>9}" for name in (*figures, "test sets")))
    for title, values in zip(titles, np.transpose([*figures.values(), mean]), strict=False):
        print(f"{title:<34}", *(f"{x:9.3f}" for x in values), flush=True)


def answers(db: MotionDB, queries: Sequence[Motion]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each query: whether its label is right, its confidence, and whether it is unknown."""
    found = []
    for query in queries:
        try:
            found.append(db.classify(query))
        except MotionError as error:
            print(f"{query.name} was refused, which counts as unknown: {error}", file=sys.stderr)
            found.append(Classification(query.name, UNKNOWN, 0.0, True, [], [], []))
    right = [each.label == query.label for each, query in zip(found, queries, strict=True)]
    confidences, unknown = [x.confidence for x in found], [x.unknown for x in found]
    return np.array(right), np.array(confidences), np.array(unknown)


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
    figures = {}
    for name in _SETS:
        runs, random = [], np.random.default_rng(0)
        for known, queries in both_ways(name):
            whole = [query for query in queries if query.parts == PARTS]
            rough = [variations.rough_cut(query, random) for query in whole]
            with stored(known) as db:
                db.train()
                runs.append([answers(db, each)[0].mean() for each in (queries, rough)])
            if given.peer:
                truth = [query.label for query in queries]
                runs[-1].append(np.mean(rocket(known).predict(series(queries)) == truth))
        figures[name] = np.mean(runs, axis=0)
    table(["clean cuts", "rough cuts", "MultiRocket, clean cuts"], figures)


def a_third(name: str) -> list[str]:
    """Every third class, from the second."""
    return sorted({str(motion.label) for motion in datasets.load(name)})[1::3]


def without_a_third(name: str) -> np.ndarray:
    """The figures of `unseen` for one set."""
    out, runs = a_third(name), []
    for known, queries in both_ways(name):
        with stored(motion for motion in known if motion.label not in out) as db:
            db.train()
            right, confidences, unknown = answers(db, queries)
        new, sure = np.isin([str(query.label) for query in queries], out), confidences >= _SURE
        runs.append(
            [x.mean() for x in (right[~new], (right & sure)[~new], sure[new], unknown[new])]
        )
    return np.mean(runs, axis=0)


def unseen(_: argparse.Namespace) -> None:
    titles = ["known: right", "known: right and sure", "unseen: sure", 'unseen: "unknown"']
    table(titles, {name: without_a_third(name) for name in _SETS})


def limb(_: argparse.Namespace) -> None:
    """Whether an arm is raised, waves or does neither, whatever the rest of the body does."""
    right = []
    for arm in "left_arm", "right_arm":
        for halves in both_ways("bandai"):
            known, queries = (
                [x.replace(label=datasets.arm_class(str(x.label), arm) or "neither") for x in half]
                for half in halves
            )
            with stored(known) as db:
                db.train(part=arm)
                right.append(answers(db, queries)[0].mean())
    print(f"one arm: accuracy {np.mean(right):.3f}")


def fine(_: argparse.Namespace) -> None:
    """The label is the performer, or bandai's style. A third asks, and the rest is learnt."""
    children = [read(file) for file in sorted((datasets.data_folder() / "gait").glob("*.c3d"))]
    tasks = {
        f"{name}'s walks": [x for x in datasets.load(name) if str(x.label).startswith("walk")]
        for name in ("bandai", "bandai-1")
    }
    for title, motions in (tasks | {x: datasets.load(x) for x in ("hdm05", "utd-mhad")}).items():
        motions = sorted(motions, key=lambda x: (x.meta["subject"], x.label))
        motions = [each.replace(label=str(each.meta["subject"])) for each in motions]
        with stored(each for n, each in enumerate(motions) if n % 3) as db:
            db.train()
            right, sure = answers(db, motions[::3])[0].mean(), answers(db, children)[1]
        print(
            f"{title}: accuracy {right:.3f}; another lab's {len(children)} walks of children get "
            f"confidences of {sure.mean():.2f} on average, and {sure.max():.2f} at most"
        )


def labs(_: argparse.Namespace) -> None:
    """The other labs' clips of shared actions are learnt, and all of one lab's listed clips ask."""
    clips, figures = datasets.listed(), {}
    for lab in datasets.TEST_SETS:
        known = [each for each in clips if each.label and each.meta["lab"] != lab]
        queries = [each for each in clips if each.meta["lab"] == lab]
        learnt = {each.label for each in known}
        with stored(known) as db:
            db.train(by="lab")
            right, confidences, _unknown = answers(db, queries)
        shared, sure = np.array([each.label in learnt for each in queries]), confidences >= _SURE
        figures[lab] = [right[shared].mean(), (right & sure)[shared].mean(), (~right & sure).mean()]
    table(
        ["shared actions: right", "shared actions: right and sure", "all: wrong and sure"], figures
    )


def suspects(_: argparse.Namespace) -> None:
    """One clip in twenty gets another class's label."""
    figures = {}
    for name in _SETS:
        motions, random = datasets.load(name), np.random.default_rng(0)
        labels, wrong = {str(motion.label) for motion in motions}, set()
        for i in random.permutation(len(motions))[::20]:
            other = random.choice(sorted(labels - {motions[i].label}))
            motions[i] = motions[i].replace(label=str(other))
            wrong.add(motions[i].name)
        with stored(motions) as db:
            db.train()
            listed = {each.name for each in db.label().suspects}
        figures[name] = [len(listed & wrong) / len(each or [0]) for each in (wrong, listed)]
    table(["wrong labels that are listed", "listed labels that are wrong"], figures)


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


def frame_f1(name: str, left_out: Sequence[str] = ()) -> dict[str, float]:
    """Each class's F1, when one half's cuts are stored and the other half's takes annotated.

    The background is a class, and frames where true ranges overlap do not count.
    """
    labels = sorted({str(cut.label) for cut in datasets.load(name)} - set(left_out))
    confusion, seconds, frames = np.zeros((len(labels) + 1,) * 2, int), 0.0, 0
    for cuts, others in both_ways(name):
        whole = [each for each in others if each.parts == PARTS]
        long, moves = takes.uncut() if name == "utkinect" else takes.spliced(whole)
        seen = {cut.meta["subject"] for cut in cuts}
        with stored(cut for cut in cuts if cut.label in labels) as db:
            db.train()
            db.annotate(cuts[0])
            for take in (take for take in long if take.meta["subject"] not in seen):
                began = time.process_time()
                ranges = db.annotate(take)
                seconds, frames = seconds + time.process_time() - began, frames + len(take)
                truth, found = np.full((2, len(take)), len(labels))
                for label, start, stop in (x for x in moves[str(take.name)] if x[0] in labels):
                    free = truth[start:stop] == len(labels)
                    truth[start:stop] = np.where(free, labels.index(label), -1)
                for each in ranges:
                    found[each.start : each.stop] = labels.index(each.label)
                np.add.at(confusion, (truth[truth >= 0], found[truth >= 0]), 1)
    f1 = 2 * confusion.diagonal() / (confusion.sum(axis=0) + confusion.sum(axis=1))
    print(f"{name}: macro F1 {f1.mean():.3f}; {frames / seconds:,.0f} frames a second of CPU")
    return dict(zip([*labels, "background"], f1, strict=True))


def annotate(_: argparse.Namespace) -> None:
    print(*(f"{label} {f1:.2f}" for label, f1 in frame_f1("utkinect").items()))


def spliced(_: argparse.Namespace) -> None:
    """The classes that `unseen` leaves out are in the takes too, as background."""
    for name in "utd-mhad", "bandai", "ui-prmd":
        frame_f1(name, a_third(name))


def speed(_: argparse.Namespace) -> None:
    """motiondb reads its clips from the store. A query's time includes finding its body."""
    sources, others = variations.sources()
    motions = list(islice(variations.variations(sources), 1000))
    learnt = {each.label for each in motions}
    others = [each for each in others if each.label in learnt]

    def report(name: str, training: float, classify: Callable[[Motion], object]) -> None:
        times, right = [], []
        for query in islice(variations.variations(others, seed=1), 210):
            start = time.perf_counter()
            right.append(classify(query) == query.label)
            times.append(1000 * (time.perf_counter() - start))
        middle, tail = np.percentile(times[10:], (50, 99))
        print(f"{name:<24}{training:10.2f}{middle:12.2f}{tail:9.2f}{np.mean(right):10.3f}")

    print(f"{len(motions):,} clips of {len(learnt)} classes")
    print(f"{'':<24}{'train, s':>10}{'median, ms':>12}{'p99, ms':>9}{'accuracy':>10}")
    with stored(motions) as db:
        db.train()  # Each trains once beforehand, to compile its kernels.
        report("motiondb", timed(db.train), lambda x: db.classify(x).label)
    rocket(motions[:20])
    for jobs in 1, -1:
        start = time.perf_counter()
        model = rocket(motions, jobs)
        seconds = time.perf_counter() - start
        report(f"MultiRocket, n_jobs={jobs}", seconds, lambda x, m=model: m.predict(series([x]))[0])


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
    each = accuracy, unseen, limb, fine, labs, suspects, paper, annotate, spliced, speed, scale
    runs = {run.__name__: run for run in each}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--clips", type=int, default=100_000)
    given = parser.parse_args()
    runs[given.run](given)


if __name__ == "__main__":
    main()
