"""Performers, takes, and a folder of them."""

import zlib
from pathlib import Path

import numpy as np

from motiondb.demo import figure
from motiondb.demo.actions import SCRIPTS, Manner
from motiondb.errors import QueryError
from motiondb.formats import write
from motiondb.formats.files import PathLike, naming
from motiondb.formats.kinematics import forward
from motiondb.motion import Motion

ACTIONS = tuple(SCRIPTS)

# How a performer stands, in degrees: from the least to the most.
_POSTURE = {"bend": (-2, 7), "nod": (-3, 8), "lift": (5, 12), "elbow": (6, 20), "spread": (0, 3)}
# How far each angle drifts in a take.
_DRIFT = {"bend": 1.2, "twist": 2, "nod": 2, "roll": 0.6, "arm": 2, "lift": 1.2, "elbow": 2.5}


def perform(action: str, *, performer: int = 0, take: int = 0, fps: float = 30.0) -> Motion:
    """One synthetic take of one of ACTIONS. The same arguments give the same motion.

    A performer has a build, a posture, a tempo and a range of movement. Takes differ a little in
    tempo and range, and start anywhere on the floor, facing any way. Both count from 0, and from 1
    in the clip's name, such as `squat_p1_t1`, and its `subject`, such as `synthetic-1`.
    """
    if action not in SCRIPTS:
        raise QueryError(f"unknown action {action!r}; use one of {', '.join(ACTIONS)}")
    script, seconds = SCRIPTS[action]
    person = np.random.default_rng([1, performer]).uniform
    chance = np.random.default_rng([2, performer, take, zlib.crc32(action.encode())]).uniform

    size = person(0.85, 1.12)
    offsets = figure.build(
        size, width=person(0.9, 1.12), arms=person(0.95, 1.05), legs=person(0.95, 1.05)
    )
    seconds *= person(0.85, 1.18) * chance(0.94, 1.06)
    clock = np.linspace(0, 1, max(2, round(seconds * fps)))
    manner = Manner(
        progress=clock + (person(-0.03, 0.03) + chance(-0.015, 0.015)) * np.sin(np.pi * clock),
        legs=person(0.88, 1.1) * chance(0.96, 1.04),
        arms=person(0.8, 1.15) * chance(0.94, 1.06),
        size=size,
        phase=chance(-0.08, 0.08),
    )
    pose = figure.Pose(len(clock))
    for name, bounds in _POSTURE.items():
        pose[name] += person(*bounds)
    for name, reach in _DRIFT.items():
        cycles, phase = chance((0.5, 0), (2, 1), (*pose[name].shape[:-1], 1, 2)).T
        pose[name] += reach * np.sin(2 * np.pi * (cycles.T * clock + phase.T))
    script(pose, manner)

    skeleton = figure.animate(pose, offsets, heading=chance(-180, 180), place=chance(-100, 100, 2))
    return Motion(
        forward(skeleton),
        points=figure.POINTS,
        fps=fps,
        name=f"{action}_p{performer + 1}_t{take + 1}",
        label=action,
        meta={"subject": f"synthetic-{performer + 1}"},
        skeleton=skeleton,
    )


def write_library(folder: PathLike, *, performers: int = 4, takes: int = 2) -> list[Path]:
    """Write every action's takes as BVH files, such as `folder/squat/squat_p1_t1.bvh`."""
    paths = []
    for action in ACTIONS:
        with naming(Path(folder, action)) as home:
            home.mkdir(parents=True, exist_ok=True)
        for performer, take in np.ndindex(performers, takes):
            motion = perform(action, performer=performer, take=take)
            paths.append(home / f"{motion.name}.bvh")
            write(motion, paths[-1])
    return paths
