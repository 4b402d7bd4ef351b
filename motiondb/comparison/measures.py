"""What is measured of each motion, whether it is compared with one other or with a group."""

from collections.abc import Collection

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.body.selection import PartSpec, Selection, select
from motiondb.errors import MotionError, QueryError
from motiondb.features import goniometry
from motiondb.motion import Motion
from motiondb.segment.phases import Cycle, stance_shares
from motiondb.segment.pieces import own_keys


def shared_selection(motions: list[tuple[str, Motion]], part: PartSpec) -> Selection:
    """The joints that `part` names; by default every part that all of the named motions have."""
    for name, motion in motions:
        if not motion.parts:
            raise MotionError(f"{name}: {motion.rig.problem}")
    shared = tuple(x for x in motions[0][1].parts if x in motions[-1][1].parts)
    if not shared:
        have = " and ".join(f"{name} has {', '.join(motion.parts)}" for name, motion in motions)
        raise QueryError(f"{have}; compare motions that have a part in common")
    selection = select(shared if part is None else part)
    for name, motion in motions:
        selection.require(motion.parts, name, shared)
    return selection


def measured_joints(motion: Motion) -> set[str]:
    """The joints that the body has, and that are not merely estimated."""
    pose = motion.body.joints[0, :, 0]
    return {joint for joint in motion.joint_points if np.isfinite(pose[JOINTS.index(joint)])}


def selected_angles(
    motion: Motion, known: Collection[str], selection: Selection
) -> dict[str, goniometry.Measured]:
    asked = set(selection.names)
    if {"left_hip", "right_hip"} <= asked:
        asked.add("pelvis")
    angles = goniometry.angles(motion.body, known)
    return {name: each for name, each in angles.items() if asked & {*each.joints}}


def gait_measures(motion: Motion, cycle: Cycle | None, selection: Selection) -> dict[str, float]:
    """The stance share of each selected leg, and a cycle's other measures."""
    others = tuple(side for side in ("left", "right") if f"{side}_leg" not in selection.parts)
    if len(others) == 2:
        return {}
    found = cycle.timing(motion.fps) if cycle else stance_shares(motion)
    for key in sorted(own_keys(motion.meta) & {"speed", "stride_length"}):
        if cycle and isinstance(value := motion.meta.get(key), float):
            found[key] = value
    return {name: value for name, value in found.items() if not name.startswith(others)}
