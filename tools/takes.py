"""Long takes whose moves are known: UTKinect's uncut recordings, and takes spliced from clips."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from motiondb import Motion
from motiondb.body.canonical import JOINTS
from motiondb.numeric.resample import interpolate
from tools import datasets, variations

Moves = dict[str, list[tuple[str, int, int]]]
"""By take: each move's label, start and stop."""

FPS = 30
_CLIPS = 48
"""In one spliced take. With two-second clips that makes two minutes."""
_LEFT_HIP, _RIGHT_HIP = JOINTS.index("left_hip"), JOINTS.index("right_hip")


def uncut() -> tuple[list[Motion], Moves]:
    folder = datasets.data_folder() / "arrays"
    with np.load(folder / "utkinect-takes.npz") as file:
        packed = dict(file)
    given = {"points": packed["points"].tolist(), "fps": float(packed["fps"])}
    parts = np.split(packed["positions"], packed["starts"][1:-1])
    takes = [
        Motion(positions, name=str(name), meta={"subject": str(subject)}, **given)
        for positions, name, subject in zip(parts, packed["name"], packed["subject"], strict=True)
    ]
    moves: Moves = defaultdict(list)
    with (folder / "utkinect-takes.csv").open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table):
            moves[row["take"]].append((row["label"], int(row["start"]), int(row["stop"])))
    return takes, moves


def spliced(clips: Sequence[Motion]) -> tuple[list[Motion], Moves]:
    """Each performer's clips in a random order, joined into takes."""
    by_subject = defaultdict(list)
    for at in np.random.default_rng(0).permutation(len(clips)):
        by_subject[str(clips[at].meta["subject"])].append(clips[at])
    takes, moves = [], {}
    for subject, own in by_subject.items():
        for first in range(0, len(own), _CLIPS):
            some, name = own[first : first + _CLIPS], f"{subject}-{first}"
            positions, ranges = joined([at_rate(clip).positions for clip in some])
            takes.append(_take(positions, name, subject))
            moves[name] = [(str(c.label), *r) for c, r in zip(some, ranges, strict=True)]
    return takes, moves


def endless(sources: Sequence[Motion]) -> Iterator[Motion]:
    """Takes of two minutes, spliced from variations of `sources`."""
    clips = variations.variations(sources)
    while True:
        some = list(islice(clips, _CLIPS))
        positions, _ = joined([clip.positions for clip in some])
        yield _take(positions, f"take {some[0].name}", str(some[0].meta["subject"]))


def at_rate(clip: Motion, fps: float = FPS) -> Motion:
    positions = interpolate(
        clip.body.joints, np.arange(0, len(clip.body.joints) - 0.5, clip.fps / fps)
    )
    return _take(positions, str(clip.name), str(clip.meta["subject"]), fps)


def _take(positions: np.ndarray, name: str, subject: str, fps: float = FPS) -> Motion:
    meta = {"subject": subject}
    return Motion(positions, points=JOINTS, fps=fps, units="m", up="y", name=name, meta=meta)


def joined(
    clips: Sequence[np.ndarray], blend: int = FPS // 2
) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """The clips' joints, `blend` frames apart, and each one's range.

    Each starts where the last one ended, facing the same way.
    """
    pieces, ranges = [clips[0]], [(0, len(clips[0]))]
    ease = (1 - np.cos(np.linspace(0, np.pi, blend + 2)[1:-1, None, None], dtype=np.float32)) / 2
    for clip in clips[1:]:
        last = pieces[-1][-1]
        angle = _facing(last) - _facing(clip[0])
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]], np.float32)
        moved = (clip - clip[0, 0]) @ turn
        moved += last[0]
        moved[..., 1] -= moved[0, :, 1].min()
        pieces += [last + ease * (moved[0] - last), moved]
        ranges.append((ranges[-1][1] + blend, ranges[-1][1] + blend + len(clip)))
    return np.concatenate(pieces), ranges


def _facing(pose: np.ndarray) -> float:
    x, _, z = pose[_LEFT_HIP] - pose[_RIGHT_HIP]
    return float(np.arctan2(z, x))


def overlap(a: Sequence[int], b: Sequence[int]) -> float:
    """Intersection over union of two ranges."""
    return (min(a[1], b[1]) - max(a[0], b[0])) / (max(a[1], b[1]) - min(a[0], b[0]))
