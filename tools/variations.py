"""Clips made from real ones: variations for large stores, windows, and rough cuts."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from motiondb.body.canonical import JOINTS, MIRROR, PARENTS, PARTS
from motiondb.motion import Motion
from tools import datasets

FRAMES = 60
FPS = 30
_BATCH = 128


def sources(sets: Iterable[str] = datasets.SETS) -> tuple[list[Motion], list[Motion]]:
    """The sets' clips, as those to store and, every tenth, those to query with."""
    clips = [clip for name in sets for clip in datasets.load(name) if clip.parts == PARTS]
    return [clip for i, clip in enumerate(clips) if i % 10], clips[::10]


def variations(clips: Sequence[Motion], *, seed: int = 0) -> Iterator[Motion]:
    """Endless variations of `clips`, FRAMES by 20 joints, with their labels and metadata.

    The same seed gives the same sequence. Clip n is named "SEED-n".
    """
    lengths = np.array([len(clip.body.joints) for clip in clips])
    starts = lengths.cumsum() - lengths
    bones = np.concatenate([clip.body.joints for clip in clips])
    bones[:, 1:] -= bones[:, PARENTS[1:]]
    random, numbers = np.random.default_rng(seed), count()
    while True:
        picks = random.integers(len(clips), size=_BATCH)
        batch = _reshaped(_retimed(bones, starts[picks], lengths[picks], random), random)
        for pick, positions in zip(picks, batch, strict=True):
            yield Motion(
                positions,
                points=JOINTS,
                fps=FPS,
                units="m",
                up="y",
                name=f"{seed}-{next(numbers)}",
                label=clips[pick].label,
                meta=clips[pick].meta,
            )


def windows(sets: Iterable[str]) -> Iterator[Motion]:
    """Two seconds of the sets' clips, every quarter of a second."""
    for name in sets:
        for clip in datasets.load(name):
            length, joints = round(2 * clip.fps), clip.body.joints
            for start in range(0, max(len(joints) - length, 0) + 1, round(clip.fps / 4)):
                yield _like(clip, joints[start : start + length], f"{name}/{clip.name}/{start}")


def rough_cut(clip: Motion, random: np.random.Generator) -> Motion:
    """Cropped, repeated if it ends as it starts, with idle ends and 2 mm of noise."""
    joints = clip.body.joints
    head, tail = (random.uniform(0, 0.1, 2) * len(joints)).astype(int)
    joints = joints[head : len(joints) - tail]
    radius = np.linalg.norm(joints - joints.mean(axis=1, keepdims=True), axis=2).mean()
    if np.linalg.norm(joints[-1] - joints[0], axis=1).mean() < 0.15 * radius:
        joints = np.concatenate([joints] * random.integers(1, 4))
    held = (random.uniform(0, 3, 2) * clip.fps).astype(int)
    joints = np.pad(joints, (held, (0, 0), (0, 0)), "edge")
    return _like(clip, joints + random.normal(0, 0.002, joints.shape), clip.name)


def _like(clip: Motion, joints: np.ndarray, name: str | None) -> Motion:
    return Motion(
        joints, points=JOINTS, fps=clip.fps, units="m", up="y", name=name, label=clip.label
    )


def _retimed(
    bones: np.ndarray, starts: np.ndarray, lengths: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Cropped by up to 15% at each end, at a pace that drifts by some 25%."""
    waves = np.cos(np.outer(np.arange(1, 4), np.linspace(0, np.pi, FRAMES)))
    time = np.exp(random.normal(0, 0.2, (_BATCH, 3)) @ waves).cumsum(axis=1)
    time = (time - time[:, :1]) / (time[:, -1:] - time[:, :1])
    head, tail = random.uniform(0, 0.15, (2, _BATCH, 1))
    frames = starts[:, None] + (lengths[:, None] - 1) * (head + (1 - head - tail) * time)
    before = frames.astype(int)
    share = (frames - before).astype(np.float32)[..., None, None]
    return bones[before] * (1 - share) + bones[np.ceil(frames).astype(int)] * share


def _reshaped(bones: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Joints, with the movement's amplitude ±20%, each bone's length ±10% and 3 mm of noise."""
    mean = bones.mean(axis=1, keepdims=True)
    joints = mean + (bones - mean) * random.uniform(0.8, 1.2, (_BATCH, 1, 1, 1)).astype(np.float32)
    proportions = random.uniform(0.9, 1.1, (_BATCH, 1, len(JOINTS), 1)).astype(np.float32)
    joints *= proportions[:, :, np.minimum(MIRROR, range(len(JOINTS)))]
    for joint, parent in enumerate(PARENTS[1:], start=1):
        joints[:, :, joint] += joints[:, :, parent]
    return joints + 0.003 * random.standard_normal(joints.shape, np.float32)
