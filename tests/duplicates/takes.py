"""Synthetic recordings with the small accidents that real ones have."""

import numpy as np

from motiondb.demo import perform
from tests.clips import from_joints


def take(action="walk", number=0, *, fps=30.0, name=None, **given):
    """One performer's repeat of an action, with half a millimetre of its own tremor."""
    motion = perform(action, take=number, fps=fps)
    joints = motion.body.joints
    tremor = np.random.default_rng([number, *action.encode()]).normal(0, 0.0005, joints.shape)
    return from_joints(joints + tremor, fps=fps, name=name or motion.name, **given)


def long_take(actions, **given):
    joints = np.concatenate([take(action, 7).body.joints for action in actions])
    return from_joints(joints, **given)


def grouped(groups):
    return sorted(sorted(group.names) for group in groups)
