"""Measure gait events, repetitions and the cost of cutting, on the real recordings.

    python -m tools.bench_gait [events] [walking] [repetitions] [cost]

"tuning" rows are the recordings on which the constants were chosen, and "held out" the others.
"""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from motiondb import Motion, MotionDBError, read
from motiondb.body.canonical import JOINTS
from motiondb.motion import Event
from motiondb.numeric.resample import interpolate
from motiondb.segment import events, gait_cycles, gait_events, repetitions
from tools.datasets import data_folder, load
from tools.measuring import scratch_store

_OTHER_LABS = (
    *("btk__FunctionalWalk", "btk__Gait", "c3dorg__Walk1", "c3dorg__Gait with EMG"),
    *("btk__PiG_Motion3_FF", "c3dorg__gait-pig", "ezc3d__Qualisys"),
)
_TUNING = ("HC002", "HC030", "HC031", *_OTHER_LABS[:4])
_NEWTONS = 20

Truth = list[tuple[float, str, str]]
"""Each event's frame, label and side."""


def plate_events(path: Path, motion: Motion) -> Truth:
    """Where the vertical force passes 20 N, for contacts of one foot that is wholly on a plate."""
    import ezc3d
    from matplotlib.path import Path as Polygon

    up, body, found = "xyz".index(str(motion.up)[1]), motion.body, []
    level = [axis for axis in range(3) if axis != up]
    for plate in ezc3d.c3d(str(path), extract_forceplat_data=True)["data"]["platform"]:
        force = np.abs(np.nan_to_num(plate["force"][up]))
        samples = len(force) / len(motion)
        edges = np.flatnonzero(np.diff(force > _NEWTONS, prepend=False, append=False))
        for first, last in edges.reshape(-1, 2).tolist():
            on, off = first / samples, last / samples
            if off - on < 0.3 * motion.fps or force[first:last].max() < 200:
                continue
            frames = (on + np.array([0.2, 0.35, 0.7]) * (off - on)).astype(int)
            poses = body.joints[np.clip(frames - body.start, 0, len(body.joints) - 1)]
            moved = np.linalg.norm(poses[2] - poses[0], axis=1)
            slip, side = min((moved[JOINTS.index(f"{s}_foot")], s) for s in ("left", "right"))
            marks = [motion.landmark_points.get(f"{side}_{mark}", []) for mark in ("heel", "toe")]
            sole = motion.positions[frames[1], [point for mark in marks for point in mark]]
            outline = Polygon(plate["corners"].T[:, level])
            if slip < 0.1 and outline.contains_points(sole[:, level]).all():
                found += [(on, events.STRIKE, side)] * (first > 0)
                found += [(off, events.OFF, side)] * (last < len(force))
    return found


def errors(motion: Motion, truth: Truth) -> list[float]:
    """Milliseconds from each true event to the nearest detected one like it; inf if over 250.
    Events in frames that show nobody are left out."""
    found, body = gait_events(motion), motion.body
    gaps = [
        min((abs(e.frame - frame) for e in found if e[1:] == (label, side)), default=np.inf)
        for frame, label, side in truth
        if body.start <= frame < body.start + len(body.joints)
    ]
    return [1000 * gap / motion.fps if gap < 0.25 * motion.fps else np.inf for gap in gaps]


def _joints(joints: np.ndarray, fps: float, points: Sequence[str] = JOINTS) -> Motion:
    return Motion(joints, points=points, fps=fps, units="m", up="y")


def _retimed(joints: np.ndarray, fps: float, truth: Truth, at: np.ndarray) -> tuple[Motion, Truth]:
    """The recording at these of its frames."""
    moved = [(float(np.interp(frame, at, range(len(at)))), *rest) for frame, *rest in truth]
    return _joints(interpolate(joints, at), fps), moved


def variants(motion: Motion, truth: Truth) -> Iterator[tuple[str, Motion, Truth]]:
    """The trial as other labs and other patients might give it."""
    rng, fps, body = np.random.default_rng(0), motion.fps, motion.body
    joints, frames = body.joints.astype(np.float64), np.arange(len(body.joints), dtype=float)
    gapped = motion.positions.copy()
    for point in range(gapped.shape[1]):
        start = rng.integers(len(gapped))
        gapped[start : start + round(0.1 * fps), point] = np.nan
    yield "a 0.1 s gap in each marker", Motion(gapped, points=motion.points, fps=fps), truth

    truth = [(f - body.start, *rest) for f, *rest in truth if 0 <= f - body.start < len(frames)]
    travel = joints[:, :1] * (1, 0, 1)
    steady = np.polynomial.polynomial.polyfit(frames, travel[:, 0], 3)
    steady = np.polynomial.polynomial.polyval(frames, steady).T[:, None]
    yield "treadmill", _joints(joints - steady, fps), truth
    yield "pelvis pinned", _joints(joints - travel, fps), truth
    legs = [j for j, name in enumerate(JOINTS) if j >= 12 and not name.endswith("foot")]
    yield (
        "hips, knees and ankles only",
        _joints(joints[:, legs], fps, [JOINTS[j] for j in legs]),
        truth,
    )
    yield "half speed", *_retimed(joints, fps, truth, np.arange(0, frames[-1], 0.5))
    lead = np.vecdot(joints[:, 14] - joints[:, 18], np.gradient(steady[:, 0], axis=0))
    pace = np.convolve(
        np.pad(np.where(np.gradient(lead) > 0, 1.6, 1), 5, "edge"), np.ones(11) / 11, "valid"
    )
    clock = np.cumsum(pace) - pace[0]
    yield (
        "limp: left steps 1.6 times as slow",
        *_retimed(joints, fps, truth, np.interp(np.arange(clock[-1]), clock, frames)),
    )
    shuffled = joints - 0.7 * travel
    for leg in slice(13, 16), slice(17, 20):
        offsets = joints[:, leg] - joints[:, :1]
        shuffled[:, leg] -= 0.7 * (offsets - offsets.mean(axis=0))
    yield "shuffle: steps 0.3 times as long", _joints(shuffled, fps), truth
    slow, moved = _retimed(joints, 30, truth, np.arange(0, frames[-1], fps / 30))
    yield "30 Hz", slow, moved
    yield (
        "30 Hz, 1 cm of noise",
        _joints(slow.positions + rng.normal(0, 0.01, slow.positions.shape), 30),
        moved,
    )


def measure_events() -> None:
    folder, rows, cut = data_folder(), defaultdict(list), 0
    children = sorted(folder.glob("gait/*.c3d"))
    for path in [*children, *(folder / f"formats/c3d/{name}.c3d" for name in _OTHER_LABS)]:
        motion = read(path)
        marked: Truth = [contact[:3] for contact in events.stored(motion)]
        plates = plate_events(path, motion)
        for group in "all", "tuning" if path.stem.startswith(_TUNING) else "held out":
            rows[f"stored events, {group}"] += errors(motion, marked)
            rows[f"force plates, {group}"] += errors(motion, plates)
        for name, variant, truth in variants(motion, marked or plates):
            rows[f"variant: {name}"] += errors(variant, truth)
        cut += path in children and bool(gait_cycles(motion.replace(events=())))
    print(f"{'':46}events  median  90%     within 50 ms  missed")
    for name, found in sorted(rows.items()):
        gaps = np.array(found)
        median, most = np.percentile(gaps, [50, 90], method="inverted_cdf")
        print(
            f"{name:46}{len(gaps):6}  {median:3.0f} ms  {most:3.0f} ms  "
            f"{(gaps <= 50).mean():12.0%}  {np.isinf(gaps).sum():6}"
        )
    print(f"{cut} of {len(children)} children's trials give a cycle with their events hidden")


def measure_walking() -> None:
    """In how many clips of each kind any event is found."""
    kinds: dict[str, dict[str, Callable[[str], bool]]] = {
        "cmu": {
            "walks": lambda label: label.startswith(("walk", "slow walk")),
            "runs": lambda label: label.lower().startswith("run"),
            "dances": lambda label: "dance" in label,
        },
        "bandai": {
            "walks and runs": lambda label: label.startswith(("walk", "run")),
            "gestures": lambda label: "hand" in label,
        },
        "hdm05": {
            "jogs": lambda label: label.startswith("jog"),
            "squats, kicks, hops": lambda label: label.startswith(
                ("squat", "kick", "hop", "elbow")
            ),
        },
        "ui-prmd": {"exercises": bool},
        "utd-mhad": {"Kinect, all on the spot": bool},
        "utkinect": {
            "Kinect walks": lambda label: label in ("walk", "carry"),
            "Kinect, others": lambda label: label not in ("walk", "carry"),
        },
    }
    for name, tests in kinds.items():
        clips = [clip for clip in load(name) if clip.parts]
        for kind, test in tests.items():
            found = [bool(gait_events(clip)) for clip in clips if test(str(clip.label))]
            print(f"{name:10}{kind:26}events in {sum(found):3} of {len(found)}")


def _moving(clip: Motion) -> slice:
    """The clip's frames, less the idle ones at its ends."""
    poses = np.nan_to_num(clip.body.joints - clip.body.joints[:, :1] * (1, 0, 1))
    away = np.linalg.norm((poses - poses[[0, -1], None]).reshape(2, len(poses), -1), axis=2)
    first, last = (np.flatnonzero(each > 0.1 * each.max()) for each in away)
    return slice(clip.body.start + max(first[0] - 1, 0), clip.body.start + last[-1] + 2)


def spliced(clips: Sequence[Motion], rests: str, rng: np.random.Generator) -> Motion:
    """One take of `clips`: "rests" of 0.5 to 3 s between them, "as cut", or with "no rests"."""
    pieces: list[np.ndarray] = []
    for clip in clips:
        frames = clip.positions[_moving(clip) if rests == "no rests" else slice(None)]
        frames = np.where(frames.any(axis=2, keepdims=True), frames, np.nan)
        if rests == "rests" and pieces:
            between = np.linspace(0, 1, round(rng.uniform(0.5, 3) * clip.fps))
            pieces.append(interpolate(np.stack([pieces[-1][-1], frames[0]]), between))
        pieces.append(frames)
    return Motion(np.concatenate(pieces), points=clips[0].points, fps=clips[0].fps)


def measure_repetitions() -> None:
    """One take for each person, exercise and kind of splice, of 2 or more of their repeats."""
    rng, chance = np.random.default_rng(1), np.random.default_rng(2)
    for name in "ui-prmd", "utd-mhad":
        groups, exact = defaultdict(list), defaultdict(list)
        for clip in load(name):
            if clip.parts:
                groups[clip.meta["subject"], clip.label].append(clip)
        tuning = sorted({str(subject) for subject, _ in groups})[::2]
        for (subject, _), clips in groups.items():
            for rests in "rests", "as cut", "no rests", "one repeat":
                count = 1 if rests == "one repeat" else int(rng.integers(2, len(clips) + 1))
                found = repetitions(spliced(clips[:count], rests, rng))
                exact["tuning" if subject in tuning else "held out", rests].append(
                    len(found) == count
                )
            # The end of another exercise comes before, and the start of one after.
            others = [x[0] for key, x in groups.items() if key[0] == subject and x is not clips]
            before, after = (others[n] for n in chance.integers(len(others), size=2))
            take = [before[len(before) // 2 :], *clips, after[: len(after) // 2]]
            exact["tuning" if subject in tuning else "held out", "amid others"].append(
                len(repetitions(spliced(take, "as cut", chance))) == len(clips)
            )
        for (group, rests), hits in sorted(exact.items()):
            print(f"{name:10}{group:10}{rests:12}exact in {np.mean(hits):4.0%} of {len(hits)}")


def _seconds(work: Callable[[], object], runs: int = 12) -> float:
    """The least CPU time, which leaves out compiling."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def _add(sources: Sequence[Path | Motion], **options: bool) -> None:
    with scratch_store() as db:
        if (report := db.insert_many(sources, **options)).failed:
            raise MotionDBError(report.failed[0].reason)


def measure_cost() -> None:
    from motiondb.formats import write

    trials, rng = sorted(data_folder().glob("gait/*.c3d")), np.random.default_rng(0)
    squats = [clip for clip in load("ui-prmd") if clip.label == "m01"]
    with tempfile.TemporaryDirectory() as folder:
        takes = [Path(folder, f"{n}.c3d") for n in range(10)]
        for n, path in enumerate(takes):
            write(spliced(squats[10 * n : 10 * n + 10], "as cut", rng), path)
        for kind, paths, cutter in (
            ("cycles", trials, gait_cycles),
            ("repetitions", takes, repetitions),
        ):
            motions = [read(path) for path in paths]
            pieces = [(m, p.meta["start"], p.meta["stop"]) for m in motions for p in cutter(m)]
            # A piece must be sliced and fitted to be stored, however its ends were found.
            slicing = _seconds(lambda pieces=pieces: [m[a:b].body for m, a, b in pieces])
            cutting = _seconds(lambda c=cutter, ms=motions: list(map(c, ms))) - slicing
            whole, added = (_seconds(partial(_add, paths, **{kind: on})) for on in (False, True))
            print(
                f"{len(paths)} files, {len(pieces)} {kind}: add {whole:.3f} s, add --{kind} "
                f"{added:.3f} s, of which finding and measuring them {cutting:.3f} s "
                f"(+{cutting / (added - cutting):.0%})"
            )
    walk = read(data_folder() / "formats/c3d/btk__PiG_Motion3_FF.c3d")
    stride = walk.body.joints[114:222]
    ahead = (walk.body.joints[222, 0] - stride[0, 0]) * (1, 0, 1)
    stride = stride - np.linspace(0, 1, 108, endpoint=False)[:, None, None] * ahead
    hour = Motion(np.tile(stride[:, 12:], (3334, 1, 1)), points=JOINTS[12:], fps=100, up="y")
    found: list[Event] = gait_events(hour)
    print(
        f"an hour on a treadmill at 100 Hz: {len(found)} events in "
        f"{_seconds(partial(gait_events, hour), 1):.2f} s, cycles in "
        f"{_seconds(partial(gait_cycles, hour), 1):.2f} s"
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("events", "walking", "repetitions", "cost"):
        globals()[f"measure_{part}"]()
