"""Search by words and the overview, on real recordings that have no labels in the store.

python -m tools.bench_explore [RUN]... [--clips N]

The runs are words, sides, absent, animations, ranges, groups, outliers and speed; by default all.
`speed` stores N variations of real clips, by default 100,000.
"""

import argparse
import re
import time
from collections.abc import Iterable
from itertools import islice

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

from motiondb import Motion, MotionDB
from tools import datasets, peers, variations
from tools.measuring import scratch_store, spread, timed

WORDS = {
    "basketball-shot": "shoot basketball",
    "bow": "bow",
    "clap": "clap",
    "jump": "jump",
    "kick": "kick",
    "lunge": "lunge",
    "pick-up": "pick up",
    "punch": "punch",
    "raise-one-hand": "raise hand",
    "run": "run",
    "run-in-place": "jog in place",
    "sit-down": "sit down",
    "squat": "squat",
    "stand-up": "stand up",
    "tennis-serve": "tennis serve",
    "tennis-swing": "tennis swing",
    "throw": "throw",
    "walk": "walk",
    "walk-in-place": "walk in place",
    "wave-both-hands": "wave both hands",
    "wave-one-hand": "wave",
}
"""What is typed for each action of actions.csv that the vocabulary has."""
SIDED = {
    f"{label}{side}{suffix}": f"{words} {side}"
    for label, suffix, words in [
        ("wave-", "-hand", "wave"),
        ("raise-up-", "-hand", "raise hand"),
        ("walk-turn-", "", "walk and turn"),
    ]
    for side in ("left", "right")
}
"""The same for bandai's classes that have a side."""
ANIMATIONS = {
    "bow": "/Bow",
    "fall": "Death",
    "get up": "(Lie|Floor)_StandUp",
    "jump": "Jump_Full",
    "jumping jacks": "Jumping Jacks",
    "kick": "Kick",
    "lie down": "Lie_Down",
    "pick up": "PickUp",
    "punch": "Punch|Jab",
    "run": "Run|Jog|Sprint",
    "sit down": "Chair_Down|Sitting_Enter",
    "sneak": "Crouch_Fwd",
    "stand up": "StandUp|Sitting_Exit",
    "throw": "Throw",
    "walk": "Walk",
    "walk backwards": "Walking_Backwards",
    "wave": "Greeting",
}
"""The takes that are right for each word. Model-labelled, from the takes' names."""


def store_blind(db: MotionDB, clips: Iterable[Motion]) -> None:
    """With no labels or metadata, and with their places as names."""
    db.insert_many(clip.replace(name=str(n), label=None, meta=None) for n, clip in enumerate(clips))


def precisions(clips: list[Motion], typed: dict[str, str]) -> None:
    """Precision@10 of the words for each label that ten of the clips have."""
    labels, found, scores, verdicts = np.array([clip.label for clip in clips]), {}, [], []
    with scratch_store() as db:
        store_blind(db, clips)
        for label, text in typed.items():
            hits = db.search(text=text)
            right = [labels[int(hit.name)] == label for hit in hits]
            if np.count_nonzero(labels == label) >= 10:
                found[text] = float(np.mean(right))
                scores += [hit.score for hit in hits]
                verdicts += right
            else:
                print(f"  {text} has under ten clips; its best score is {hits[0].score:.2f}")
    print(*(f"  {text:<20}{precision:.1f}" for text, precision in found.items()), sep="\n")
    print(f"precision@10 {np.mean([*found.values()]):.3f} over {len(found)} words;", end=" ")
    print(f"mean score {np.mean(scores):.2f},", end=" ")
    print(f"calibration error {datasets.calibration_error(scores, verdicts):.2f}")


def words(_: argparse.Namespace) -> None:
    precisions([m for m in datasets.listed() if m.meta["lab"] in datasets.TEST_SETS], WORDS)


def sides(_: argparse.Namespace) -> None:
    precisions(datasets.load("bandai"), SIDED)


def absent(_: argparse.Namespace) -> None:
    """How often a word scores 0.5 or more in a test set that has no such action."""
    texts = "kick", "jumping jacks", "cartwheel", "lie down", "fall", "hop", "golf", "arm circles"
    best = []
    for name in datasets.TEST_SETS:
        with scratch_store() as db:
            store_blind(db, datasets.load(name))
            best += [db.search(text=text)[0].score for text in texts]
    print(f"{sum(score >= 0.5 for score in best)} of {len(best)}; median {np.median(best):.2f}")


def animations(_: argparse.Namespace) -> None:
    """Game animations, one to five of each action: is one of them first, or in the first three?"""
    files = sorted(datasets.data_folder().glob("formats/gltf/*__*.glb"))
    with scratch_store() as named, scratch_store() as db:
        named.insert_many(files)
        names = [*named]
        store_blind(db, map(named.get, names))
        ranks = {}
        for text, pattern in ANIMATIONS.items():
            found = (names[int(hit.name)] for hit in db.search(text=text, k=None))
            ranks[text] = next(n for n, name in enumerate(found, 1) if re.search(pattern, name))
    print("  rank of the first right hit:", ", ".join(f"{k} {n}" for k, n in ranks.items()))
    first, three = (sum(rank <= most for rank in ranks.values()) for most in (1, 3))
    print(f"of {len(ranks)} words among {len(names)} takes: {first} first, {three} in three")


def ranges(_: argparse.Namespace) -> None:
    """`find` in utkinect's uncut takes, by the rule of bench_find."""
    from tools import bench_find, takes

    typed = {"clapHands": "clap", "pickUp": "pick up", "sitDown": "sit down"}
    typed |= {"standUp": "stand up", "waveHands": "wave both hands"}
    typed |= {each: each for each in ("carry", "pull", "push", "throw", "walk")}
    recordings, moves = takes.uncut()
    found = {}
    with scratch_store() as db:
        db.insert_many(take.replace(label=None, meta=None) for take in recordings)
        for label, text in typed.items():
            hits = [(hit.name, hit.start, hit.stop) for hit in db.find(text=text)]
            found[text] = bench_find.precision(hits, label, moves)
    print(*(f"  {text:<20}{precision:.1f}" for text, precision in found.items()), sep="\n")
    print(f"precision@5 {np.mean([*found.values()]):.3f}")


def agreement(clips: list[Motion]) -> tuple[float, int]:
    """The overview's adjusted mutual information with the labels, and its number of groups.

    Each outlier counts as a group of its own.
    """
    with scratch_store() as db:
        store_blind(db, clips)
        overview = db.overview()
    assigned = -1 - np.arange(len(clips))
    for number, group in enumerate(overview.groups):
        assigned[[*map(int, group.names)]] = number
    return adjusted_mutual_info_score([m.label for m in clips], assigned), len(overview.groups)


def groups(_: argparse.Namespace) -> None:
    """k-means is told the number of classes. The overview is not."""
    print(f"{'AMI':<10}{'classes':>9}{'groups':>9}{'overview':>9}{'k-means':>9}")
    for name in (*datasets.TEST_SETS, "bandai-1"):
        clips = datasets.load(name)
        labels = [clip.label for clip in clips]
        positions = np.array([peers.series(clip).ravel() for clip in clips], np.float32)
        assigned = KMeans(len({*labels}), n_init=10, random_state=0).fit_predict(positions)
        ours, count = agreement(clips)
        theirs = adjusted_mutual_info_score(labels, assigned)
        print(f"{name:<10}{len({*labels}):9}{count:9}{ours:9.3f}{theirs:9.3f}")


def outliers(_: argparse.Namespace) -> None:
    """Each test set with five clips of actions that it lacks, one each, from hdm05."""
    strange = "lieDown", "elbowToKnee", "kickL", "rotateArms", "hopBoth"
    planted = [next(m for m in datasets.load("hdm05") if m.label.startswith(s)) for s in strange]
    for name in datasets.TEST_SETS:
        with scratch_store() as db:
            store_blind(db, [*planted, *datasets.load(name)])
            odd = [*map(int, db.overview().outliers)]
        found = sum(each < len(planted) for each in odd)
        print(f"{name:<10}{found} of the {len(planted)} are among {len(odd)} outliers")


def speed(args: argparse.Namespace) -> None:
    texts = [*WORDS.values(), "left kick", "s01 walk", "walk elderly"]
    with scratch_store() as db:
        db.insert_many(islice(variations.variations(variations.sources()[0]), args.clips))

        def search(text: str) -> None:
            db.search(text=text, k=100)

        print(f"{len(db):,} clips; the first query takes {timed(search, ['kick'])[0]:.0f} ms")
        print(f"{'k=100':<22}{spread(timed(search, texts))}")
        after = []
        for number, text in enumerate(texts):
            db.update(f"0-{number}", label="changed")
            after += [*timed(search, [text])]
        print(f"{'after a new label':<22}{spread(np.array(after))}")
        print(f"{'find':<22}{spread(timed(lambda text: db.find(text=text), texts))}")
        start = time.perf_counter()
        count = len(db.overview().groups)
        print(f"overview: {count} groups in {time.perf_counter() - start:.1f} s")


RUNS = {
    run.__name__: run for run in (words, sides, absent, animations, ranges, groups, outliers, speed)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=RUNS)
    parser.add_argument("--clips", type=int, default=100_000)
    args = parser.parse_args()
    for name in args.runs:
        print(f"\n{name}", flush=True)
        RUNS[name](args)


if __name__ == "__main__":
    main()
