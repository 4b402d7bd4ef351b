"""How well and how fast `duplicates` finds copies: python -m tools.bench_duplicates --help."""

import argparse
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, islice

import numpy as np

from motiondb import Motion, MotionDB, read
from tools import copies, datasets, variations
from tools.measuring import scratch_store

KINDS = (*copies.KINDS, "overlapping")
Pairs = set[frozenset[str]]


def pairs_in(groups: Iterable[Iterable[str]]) -> Pairs:
    return {frozenset(pair) for group in groups for pair in combinations(group, 2)}


def found_in(db: MotionDB) -> Pairs:
    return pairs_in(group.names for group in db.duplicates())


def plant(clips: Sequence[Motion], each: int, seed: int) -> tuple[list[Motion], dict[str, Pairs]]:
    """The clips with `each` copies of each kind, and the planted pairs by kind.

    A clip is copied once at most. Two overlapping crops take their source's place.
    """
    random = np.random.default_rng(seed)
    motions, planted = list(clips), defaultdict(set)
    for n, pick in enumerate(random.permutation(len(clips))[: each * len(KINDS)]):
        kind, source = KINDS[n % len(KINDS)], clips[pick]
        if kind == "overlapping":
            motions[pick], copy = copies.overlapping(source, random)
        else:
            copy = copies.KINDS[kind](source, random)
        motions.append(copy.replace(name=f"{source.name} {kind}"))
        planted[kind].add(frozenset((str(source.name), str(motions[-1].name))))
    return motions, planted


def source_of(name: str) -> str:
    return name.rpartition(" ")[0] if name.endswith(KINDS) else name


def score(found: Pairs, planted: dict[str, Pairs], known: Pairs, tally: Counter) -> None:
    """Count by kind: planted, found, and wrong pairs. Those in the set itself are not wrong."""
    for kind, pairs in planted.items():
        tally[kind, "planted"] += len(pairs)
        tally[kind, "found"] += len(pairs & found)
    for pair in found:
        sources = frozenset(map(source_of, pair))
        if len(sources) > 1 and sources not in known:
            kinds = [name.rpartition(" ")[2] for name in sorted(pair) if name.endswith(KINDS)]
            tally[kinds[0] if kinds else "none", "wrong"] += 1


def rates(tally: Counter, kinds: Sequence[str]) -> str:
    planted, found, wrong = (
        sum(tally[kind, what] for kind in kinds) for what in ("planted", "found", "wrong")
    )
    return (
        f"{planted:5} planted   recall {found / planted:.3f}   "
        f"precision {found / max(found + wrong, 1):.3f}"
    )


def by_kind(tally: Counter) -> None:
    for kind in KINDS:
        print(f"  {kind:14}{rates(tally, [kind])}")
    print(f"  {'all':14}{rates(tally, [*KINDS, 'none'])}")


def quality(sets: Sequence[str], seeds: int) -> None:
    total: Counter = Counter()
    for name in sets:
        clips, tally = datasets.load(name), Counter()
        with scratch_store() as db:
            db.insert_many(clips)
            groups = db.duplicates()
        print(f"{name}: {len(clips)} clips, {len(groups)} groups before planting")
        for member in groups.members:
            if member.name != member.first:
                print(
                    f"    {member.name}[{member.start}:{member.stop}] is "
                    f"{member.first}[{member.first_start}:{member.first_stop}]"
                )
        known = pairs_in(group.names for group in groups)
        for seed in range(seeds):
            motions, planted = plant(clips, len(clips) // len(KINDS) // 2, seed)
            with scratch_store() as db:
                db.insert_many(motions)
                score(found_in(db), planted, known, tally)
        print(f"  {'planted':14}{rates(tally, [*KINDS, 'none'])}")
        total += tally
    print("all sets, by kind of copy")
    by_kind(total)


def orphans(sets: Sequence[str], seeds: int) -> None:
    """Half of each set is replaced by noisy copies, which must not pass for those of a repeat."""
    for name in sets:
        clips, replaced, wrong = datasets.load(name), 0, 0
        with scratch_store() as db:
            db.insert_many(clips)
            known = found_in(db)
        for seed in range(seeds):
            random, motions = np.random.default_rng(seed), list(clips)
            for n in random.permutation(len(clips))[::2].tolist():
                copy = copies.other_rig(clips[n], random) if seed % 2 == 0 else clips[n]
                motions[n] = copies.noisy(copy, random).replace(name=clips[n].name)
                replaced += 1
            with scratch_store() as db:
                db.insert_many(motions)
                wrong += len(found_in(db) - known)
        print(f"{name}: {wrong} wrong pairs for {replaced} noisy copies")


def memory() -> None:
    """The peak of a process that runs `duplicates` on an hour at 120 Hz. It needs Linux."""
    child = (
        "import sys, motiondb; motiondb.MotionDB.open(sys.argv[1], readonly=True).duplicates(); "
        "print(*(line for line in open('/proc/self/status') if line.startswith('VmHWM')))"
    )
    clips = [clip for clip in datasets.load("hdm05") if str(clip.name).startswith("HDM_bd")]
    frames = np.concatenate([clip.positions for clip in clips], dtype=float)
    hour = np.resize(frames, (3600 * 120, *frames.shape[1:]))
    hour += np.random.default_rng(0).normal(0, 0.01, hour.shape)
    with scratch_store() as db:
        db.insert(take := Motion(hour, points=clips[0].points, fps=120, up="y", name="hour"))
        db.insert(take[1000:1600], name="cut")
        db.duplicates()  # so that the child need not compile
        print(take, flush=True)
        subprocess.run([sys.executable, "-c", child, db.path], check=True)


def twins() -> None:
    """Equal stems are one take. The other takes are mostly walks, several by each person."""
    stems = defaultdict(list)
    with scratch_store() as db:
        for path in sorted((datasets.data_folder() / "twins").glob("*/*")):
            if path.suffix != ".asf":
                stems[path.stem].append(
                    db.insert(read(path, name=f"{path.parent.name}/{path.stem}"))
                )
        found, true = found_in(db), pairs_in(stems.values())
    print(f"twins: {len(found & true)} of {len(true)} pairs found, {len(found - true)} wrong")


def takes() -> None:
    """UTKinect's uncut recordings, beside the actions that were cut from them."""
    cuts = datasets.load("utkinect")
    with scratch_store() as db:
        db.insert_many([*datasets.load_packed("utkinect-takes"), *cuts])
        groups = db.duplicates()
    placed = [member for member in groups.members if member.name != member.first]
    right = sum(member.name.startswith(f"{member.first}_") for member in placed)
    print(f"takes: {right} of {len(cuts)} cuts put in their take, {len(placed) - right} wrong")


def scale(count: int, each: int) -> None:
    """Variations of the real clips, with copies of some of them planted."""
    stream = variations.variations(variations.sources()[0])
    motions, planted = plant(list(islice(stream, each * len(KINDS))), each, seed=0)
    with scratch_store() as db:
        db.insert_many(motions)
        db.insert_many(islice(stream, max(count - len(motions), 0)))
        start, cpu = time.perf_counter(), time.process_time()
        groups = db.duplicates()
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        print(f"{len(db):,} clips: {seconds:.1f} s, {cpu:.1f} s of CPU, {len(groups):,} groups")
    found = pairs_in(group.names for group in groups)
    for kind, pairs in planted.items():
        print(f"  {kind:14}recall {len(pairs & found) / len(pairs):.3f}")
    merged = {name for pair in found if len(set(map(source_of, pair))) > 1 for name in pair}
    print(f"  clips in a group with another variation: {len(merged):,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["quality", "orphans", "twins", "takes", "scale", "memory"])
    parser.add_argument("--sets", nargs="+", choices=datasets.SETS, default=datasets.SETS)
    parser.add_argument("--seeds", type=int, default=3, help="plantings of each set")
    parser.add_argument("--clips", type=int, default=100_000, help="in the store, for scale")
    parser.add_argument("--each", type=int, default=100, help="copies of each kind, for scale")
    given = parser.parse_args()
    if given.what == "quality":
        quality(given.sets, given.seeds)
    elif given.what == "orphans":
        orphans(given.sets, given.seeds)
    elif given.what == "memory":
        memory()
    elif given.what == "twins":
        twins()
    elif given.what == "takes":
        takes()
    else:
        scale(given.clips, given.each)


if __name__ == "__main__":
    main()
