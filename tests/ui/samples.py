import numpy as np

from motiondb.demo import perform
from tests.clips import from_joints

NASTY = "</script><img src=x>\"'&lt;=1+1 #? é 歩"


def long_take():
    """Two squats with a wave between them."""
    actions = "squat", "wave_right", "squat"
    poses = [perform(action, performer=5, take=n).body.joints for n, action in enumerate(actions)]
    return from_joints(np.concatenate(poses), name="takes/long")
