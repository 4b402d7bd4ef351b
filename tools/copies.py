"""Copies of a motion, altered in the ways that corpora alter them."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from motiondb.body.canonical import JOINTS, MIRROR, PARENTS
from motiondb.formats import read, write
from motiondb.motion import Motion

NOISE = 0.005
"""Metres, on each coordinate of each joint in each frame."""


def converted(motion: Motion, random: Generator) -> Motion:
    """Written in another format, and read back."""
    suffix = random.choice([".bvh", ".c3d"] if motion.skeleton else [".c3d", ".trc"])
    with tempfile.TemporaryDirectory() as folder:
        write(motion, path := Path(folder, f"copy{suffix}"))
        return read(path)


def resampled(motion: Motion, random: Generator) -> Motion:
    """At another of the usual rates, by interpolation."""
    fps = float(random.choice([rate for rate in (20, 25, 30, 60) if rate != motion.fps]))
    return _at(motion, np.arange(0, len(motion.body.joints) - 1, motion.fps / fps), fps)


def thinned(motion: Motion, random: Generator) -> Motion:
    """At a lower rate, by keeping the nearest frames."""
    fps = min(25.0, motion.fps * random.choice([1 / 2, 2 / 3, 5 / 6]))
    return _at(motion, np.arange(0, len(motion.body.joints) - 1, motion.fps / fps).round(), fps)


def wrong_rate(motion: Motion, random: Generator) -> Motion:
    """The same frames, said to be at another rate."""
    rates = [r for r in (25, 30, 60, 100, 120) if r != motion.fps and 1 / 4 <= r / motion.fps <= 4]
    return _from_joints(motion.body.joints, float(random.choice(rates)))


def fixed_length(motion: Motion, random: Generator) -> Motion:
    """Stretched to a set number of frames, as for a network or a gait report."""
    return _at(motion, np.linspace(0, len(motion.body.joints) - 1, random.choice([64, 101])), 30.0)


def cropped(motion: Motion, random: Generator) -> Motion:
    """From 35% to 70% of it: its start, its end or a stretch between."""
    kept = max(3, round(len(motion) * random.uniform(0.35, 0.7)))
    start = round((len(motion) - kept) * random.choice([0, 1, random.random()]))
    return motion[start : start + kept]


def mirrored(motion: Motion, _: Generator) -> Motion:
    return motion.mirrored()


def moved(motion: Motion, random: Generator) -> Motion:
    """Turned, shifted and rescaled, with Z up and in units that are left to be worked out."""
    angle = random.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array([[cos, sin, 0], [0, 0, 1], [sin, -cos, 0]])
    joints = motion.body.joints @ turn * random.uniform(0.6, 1.3) + [*random.uniform(-5, 5, 2), 0]
    return Motion(1000 * joints, points=JOINTS, fps=motion.fps)


def noisy(motion: Motion, random: Generator) -> Motion:
    joints = motion.body.joints
    return _from_joints(joints + random.normal(0, NOISE, joints.shape), motion.fps)


def legs_only(motion: Motion, _: Generator) -> Motion:
    joints = motion.body.joints.copy()
    joints[:, 1 : JOINTS.index("left_hip")] = np.nan
    return _from_joints(joints, motion.fps)


def other_rig(motion: Motion, random: Generator) -> Motion:
    """Bones up to 20% longer or shorter, each set off by some 5° as another rest pose would."""
    joints = motion.body.joints
    across = joints[:, JOINTS.index("left_hip")] - joints[:, JOINTS.index("right_hip")]
    across /= np.linalg.norm(across, axis=-1, keepdims=True)
    factors = random.uniform(0.8, 1.2, len(JOINTS))[np.minimum(MIRROR, range(len(JOINTS)))]
    placed = joints * factors[0]
    for joint, parent in enumerate(PARENTS[1:], start=1):
        bone = joints[:, joint] - joints[:, parent]
        pitched = np.cross(across, bone)
        pitch, roll = random.normal(0, np.radians(3.5), 2)
        bone = bone + pitch * pitched + roll * across * np.linalg.norm(pitched, axis=-1)[:, None]
        placed[:, joint] = placed[:, parent] + factors[joint] * bone
    return _from_joints(placed, motion.fps)


def combined(motion: Motion, random: Generator) -> Motion:
    """Three alterations at once."""
    steps = [mirrored, cropped, resampled, other_rig, noisy, legs_only, moved]
    for step in np.sort(random.choice(len(steps), 3, replace=False)):
        motion = steps[step](motion, random)
    return motion


def overlapping(motion: Motion, random: Generator) -> tuple[Motion, Motion]:
    """Its start and its end, which share from 35% to 60% of it."""
    lost = round(len(motion) * (1 - random.uniform(0.35, 0.6)) / 2)
    return motion[: len(motion) - lost], motion[lost:]


_KINDS = (
    *(converted, resampled, thinned, wrong_rate, fixed_length, cropped, mirrored),
    *(moved, noisy, legs_only, other_rig, combined),
)
KINDS: dict[str, Callable[[Motion, Generator], Motion]] = {kind.__name__: kind for kind in _KINDS}


def _at(motion: Motion, frames: np.ndarray, fps: float) -> Motion:
    joints = motion.body.joints
    before = np.minimum(frames.astype(int), len(joints) - 2)
    share = (frames - before)[:, None, None]
    return _from_joints((1 - share) * joints[before] + share * joints[before + 1], fps)


def _from_joints(joints: np.ndarray, fps: float) -> Motion:
    return Motion(joints, points=JOINTS, fps=fps, units="m", up="y")
