"""How often a recording gets the wrong body: turned over, reflected, or taken for a person.

python -m tools.bench_bodies [RUN]...

The runs are up, up_again, mirrors, refusals and acceptance; by default all. Unless a row says
otherwise, a clip is given as a bare array, with no skeleton and no option.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from motiondb import Motion, MotionDBError
from motiondb.body.canonical import JOINTS, PARTS
from motiondb.body.coordinates import AXES, CoordinateSystem, to_canonical
from motiondb.formats import read_takes
from tools import datasets, variations

KINECT = ("utd-mhad", "utkinect", "n-ucla")
CAPTURED = ("hdm05", "cmu", "ui-prmd", "bandai", "bandai-1", "gait", "formats")
PLACES = ("on a floor at 0", "anywhere", "centred on the pelvis")
PARTIAL = {
    "legs alone": list(range(12, 20)),
    "upper body alone": [*range(13), 16],
    "no hands, feet or head": [4, 5, 6, 8, 9, 10, 12, 13, 14, 16, 17, 18],
}


@cache
def clips(name: str) -> list[Motion]:
    """A set, or all the takes in the folder `gait` or `formats` that have a whole body."""
    if name not in ("gait", "formats"):
        return datasets.load(name)
    suffixes = (".bvh", ".c3d", ".trc", ".fbx", ".glb")
    paths = sorted(p for p in (datasets.data_folder() / name).rglob("*") if p.suffix in suffixes)
    found = []
    for path in paths:
        try:
            found += [take.motion for take in read_takes(path)]
        except MotionDBError:  # some of these files are there to be refused
            continue
    return [motion for motion in found if isinstance(motion, Motion) and motion.parts == PARTS]


def trained_on(name: str, clip: Motion) -> bool:
    """Whether the network that judges the up axis learns from this clip of the set `name`."""
    if name == "hdm05":
        return not str(clip.name).startswith("HDM_tr")
    return name in ("cmu", "ui-prmd") or str(clip.name).startswith(("mesh2motion", "kaykit"))


def bare(clip: Motion, positions: np.ndarray) -> Motion:
    return Motion(positions, points=clip.points, fps=clip.fps)


def part_of(joints: np.ndarray, kept: Sequence[int], fps: float, **options: str | None) -> Motion:
    return Motion(joints[:, kept], points=[JOINTS[j] for j in kept], fps=fps, **options)


def windows(frames: np.ndarray, fps: float, seconds: float, every: float) -> Iterator[np.ndarray]:
    length = max(round(seconds * fps), 1)
    for stop in range(len(frames), min(length, len(frames)) - 1, -max(round(every * fps), 1)):
        yield frames[max(stop - length, 0) : stop]


def kind_of(joints: np.ndarray) -> str:
    """Lying is a level trunk near the ground throughout; floor work, either of those mostly."""
    trunk = joints[:, 2] - joints[:, 0]
    length = np.linalg.norm(trunk, axis=1)
    low = joints[:, 0, 1] - joints[..., 1].min(axis=1) < 0.55 * length
    level = trunk[:, 1] < 0.45 * length
    if (low & level).all():
        return "lying"
    if (low | level).mean() > 0.5:
        return "floor work"
    thighs = joints[:, [12, 16]] - joints[:, [13, 17]]
    seated = thighs[..., 1] < 0.5 * np.linalg.norm(thighs, axis=2)
    return "sitting" if seated.all() else "upright"


def cuts() -> Iterator[tuple[str, Motion, bool, np.ndarray]]:
    """Cuts of one and two seconds. The rare kinds are cut more densely."""
    for name in CAPTURED:
        for clip in clips(name)[:: 3 if name == "ui-prmd" else 1]:
            for seconds in (1, 2):
                for n, joints in enumerate(windows(clip.body.joints, clip.fps, seconds, 0.25)):
                    if (kind := kind_of(joints)) != "upright" or n % 24 == 0:
                        yield kind, clip, trained_on(name, clip), joints


def turned(joints: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Two in three face or lie along an axis, which makes lying hardest to tell from standing."""
    x, _, z = max(joints[-1, 2] - joints[-1, 14], joints[-1, 12] - joints[-1, 16], key=_level)
    heading = np.pi / 2 * random.integers(4) - np.arctan2(x, z) + random.normal(0, 0.05)
    heading = heading if random.random() < 2 / 3 else random.uniform(0, 2 * np.pi)
    return (joints - joints[0, 0] * [1, 0, 1]) @ Rotation.from_euler("y", heading).as_matrix().T


def at_an_edge(joints: np.ndarray, height: float, random: np.random.Generator) -> np.ndarray:
    """Raised by `height`, and reaching to z = 0, as at a force plate's edge or a couch's end."""
    joints = turned(joints, random)
    return joints + np.array([0.25, height, random.uniform(-0.05, 0.1) - joints[..., 2].min()])


def as_if_standing(joints: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Someone who lies along +Z with their feet at 0, up to a metre above the floor.

    First as recorded; then in the last pose with 0.5 mm of noise; then so, but raising an arm.
    """
    x, _, z = joints[-1, 2] - joints[-1, [14, 18]].mean(axis=0)
    joints = joints @ Rotation.from_euler("y", -np.arctan2(x, z)).as_matrix().T
    held = joints[-1] + random.normal(0, 0.0005, joints.shape)
    angles = np.sin(np.linspace(0, np.pi, len(held))) ** 2 * random.uniform(0.5, 1.6)
    turns = Rotation.from_rotvec(np.outer(angles, [-1, 0, 0])).as_matrix()
    exercising = held.copy()
    exercising[:, 9:12] = held[:, 8:9] + (held[:, 9:12] - held[:, 8:9]) @ turns
    for each in joints, held, exercising:
        yield each - each.min(axis=(0, 1)) + random.uniform([-1, 0, -0.03], [0.5, 1, 0.1])


def placed(joints: np.ndarray, place: str, random: np.random.Generator) -> tuple[np.ndarray, str]:
    """`joints` in other coordinates, and their up axis."""
    joints = turned(joints, random)
    if place == PLACES[2]:
        joints -= joints[:, :1]
    else:
        joints += random.normal(0, 1, 3) * [1, place == PLACES[1], 1]
    up = str(random.choice(AXES, p=[0.01, 0.46, 0.46, 0.01, 0.04, 0.02]))
    return with_up(joints, up), up


def with_up(positions: np.ndarray, axis: str) -> np.ndarray:
    """`positions`, whose up is +y, turned so that it is `axis`."""
    return positions @ to_canonical(np.eye(3), CoordinateSystem(1, axis, False, False)).T


def _level(vector: np.ndarray) -> float:
    """How much longer `vector` is along the floor than across it."""
    return float(np.hypot(vector[0], vector[2]) - abs(vector[1]))


def up_trials(seed: int) -> Iterator[tuple[str, Motion, str]]:
    """A row of the table, a motion, and its true up axis."""
    random = np.random.default_rng(seed)
    for kind, clip, seen, joints in cuts():
        kind = kind if seen or kind in ("upright", "sitting") else "floor work not trained on"
        for place in PLACES:
            positions, axis = placed(joints, place, random)
            yield f"{kind}, {place}", Motion(positions, points=JOINTS, fps=clip.fps), axis
        edges = [at_an_edge(joints, height, random) for height in (0, 0.6)]
        rows = "as recorded", "at an edge", "at an edge, raised"
        for word, axis in ("right", "+y"), ("wrong", "+z"):
            for row, kept in ("whole", range(20)), ("legs alone", PARTIAL["legs alone"]):
                motion = part_of(edges[0], kept, clip.fps, up_hint=axis, floor_normal=axis)
                yield f"{kind}, at an edge, {word} force plates, {row}", motion, "+y"
        for row, positions in zip(rows, (joints, *edges), strict=True):
            for word, hint in ("no", None), ("right", "+y"), ("wrong", "+z"):
                motion = Motion(positions, points=JOINTS, fps=clip.fps, up_hint=hint)
                yield f"{kind}, {row}, {word} hint", motion, "+y"
        positions, axis = placed(joints, PLACES[random.integers(3)], random)
        for row, kept in PARTIAL.items():
            yield f"{kind}, {row}", part_of(positions, kept, clip.fps), axis
    for _, clip, _, joints in (cut for cut in cuts() if cut[0] == "lying"):
        for positions in as_if_standing(joints, random):
            for kept in range(20), *PARTIAL.values():
                for hint in None, "+z":
                    motion = part_of(positions, kept, clip.fps, up_hint=hint)
                    yield "lying as if standing along +Z", motion, "+y"
    for clip in clips("hdm05"):
        for stop in range(len(clip), 119, -60):
            cut = clip[stop - 120 : stop]
            for axis, row in (("+y", "right"), ("+z", "wrong")):
                positions = with_up(cut.positions, axis)
                motion = Motion(positions, points=cut.points, fps=cut.fps, skeleton=cut.skeleton)
                yield f"hdm05's skeletons, one second, {row} rest pose", motion, axis
    for name in (*CAPTURED[:-1], *KINECT):
        for clip in clips(name):
            axis = "+z" if name in ("ui-prmd", "gait") else "+y"
            positions = clip.body.joints if clip.skeleton else clip.positions
            points = JOINTS if clip.skeleton else clip.points
            yield "whole clips, as recorded", Motion(positions, points=points, fps=clip.fps), axis
            if name in KINECT:
                yield "Kinect, whole, turned to +z", bare(clip, with_up(positions, "+z")), "+z"
                for piece in windows(positions, clip.fps, 1, 2):
                    yield "Kinect, one second", bare(clip, piece), axis
            else:
                centred = clip.body.joints - clip.body.joints[:, :1]
                motion = Motion(centred, points=JOINTS, fps=clip.fps)
                yield f"whole clips, {PLACES[2]}", motion, "+y"


def up() -> None:
    counts = defaultdict(Counter)
    for row, motion, axis in up_trials(seed=0):
        counts[row]["right" if motion.up == axis else "wrong" if motion.up else "asked"] += 1
    outcomes = "right", "asked", "wrong"
    print(f"{'':72}", *(f"{key:>7}" for key in outcomes))
    for row, count in sorted(counts.items()):
        print(f"{row:72}", *(f"{count[key]:7}" for key in outcomes))


def up_again() -> None:
    """The same cuts in other places and headings than those on which the margins were chosen."""
    wrong = [motion.up not in (axis, None) for _, motion, axis in up_trials(seed=11)]
    _count("other places and headings", wrong, "wrong")


def mirrors() -> None:
    for name in (*KINECT, *CAPTURED):
        found = Counter[int]()
        for clip in clips(name):
            for sign in (1, -1):
                joints = clip.body.joints if clip.skeleton else clip.positions
                points = JOINTS if clip.skeleton else clip.points
                rig = Motion(joints * [sign, 1, 1], points=points, fps=clip.fps, up=clip.up).rig
                found[sign] += rig.left_handed
        print(f"{name:10} of {len(clips(name)):5}: {found[-1]:5} found, {found[1]} false")


def rotation_tables(clip: Motion) -> Iterator[np.ndarray]:
    """A skeleton's Euler angles, axis-angle vectors and quaternions, and its velocities."""
    assert clip.skeleton
    angles = np.zeros(clip.positions.shape)
    channels = ((j, name) for j, names in enumerate(clip.skeleton.channels) for name in names)
    for (joint, name), values in zip(channels, clip.skeleton.values.T, strict=True):
        if name.endswith("rotation"):
            angles[:, joint, "XYZ".index(name[0])] = values
    angles += np.random.default_rng(0).normal(0, 1e-3, angles.shape)  # or 0,0,0 would be a gap
    turns = Rotation.from_euler("xyz", angles.reshape(-1, 3), degrees=True)
    yield angles
    yield turns.as_rotvec().reshape(angles.shape)
    yield turns.as_quat()[:, :3].reshape(angles.shape)
    yield np.gradient(clip.positions, axis=0)


def interleaved(name: str, random: np.random.Generator) -> Iterator[Motion]:
    """Pairs of a set's clips in alternate rows, where they were recorded or a metre apart."""
    for apart in (0, 1) * 100:
        one, other = (clips(name)[i] for i in random.choice(len(clips(name)), 2, replace=False))
        frames = min(len(one), len(other))
        shift = [apart / (one.metres_per_unit or 1), 0, 0]
        rows = np.stack([one.positions[:frames], other.positions[:frames] + shift], axis=1)
        yield bare(one, rows.reshape(2 * frames, -1, 3))


def not_bodies() -> Iterator[tuple[str, Iterable[Motion]]]:
    random = np.random.default_rng(0)
    rigged = [*clips("hdm05")[::6], *clips("bandai")[::4], *clips("formats")]
    tables = (
        Motion(table, points=clip.points, fps=clip.fps, up="y")
        for clip in rigged
        if clip.skeleton and clip.duration > 0.5
        for table in rotation_tables(clip)
    )
    yield "tables of rotations or velocities", tables
    for name in (*KINECT, "cmu", "ui-prmd"):
        shuffled = (
            Motion(c.positions, points=random.permutation(c.points), fps=c.fps, up=c.up)
            for c in clips(name)[:: len(clips(name)) // 100]
        )
        yield f"{name}, names in another order", shuffled
    for name in (*KINECT, "cmu", "ui-prmd"):
        yield f"{name}, two bodies in alternate rows", interleaved(name, random)


def refusals() -> None:
    for row, motions in not_bodies():
        _count(row, [bool(motion.parts) for motion in motions], "stored")


def bodies() -> Iterator[tuple[str, Iterable[Motion]]]:
    random = np.random.default_rng(0)
    for name in (*KINECT, *CAPTURED):
        some = clips(name)
        yield f"{name}, rough cuts", (variations.rough_cut(clip, random) for clip in some)
        cut = (
            Motion(joints, points=JOINTS, fps=clip.fps, up="y")
            for clip in some
            for joints in windows(clip.body.joints, clip.fps, 2, 0.25 if name in KINECT else 2)
        )
        yield f"{name}, two-second windows", cut


def acceptance() -> None:
    for row, motions in bodies():
        _count(row, [not motion.parts for motion in motions], "refused")


def _count(row: str, faults: Sequence[bool], word: str) -> None:
    print(f"{row:42}{sum(faults):5} of {len(faults):5} {word}", flush=True)


RUNS = {run.__name__: run for run in (up, up_again, mirrors, refusals, acceptance)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=RUNS)
    for name in parser.parse_args().runs:
        print(f"\n{name}", flush=True)
        RUNS[name]()


if __name__ == "__main__":
    main()
