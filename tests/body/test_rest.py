import numpy as np
import pytest

from motiondb import Motion
from tests.body.figures import CANONICAL, FPS, Walker

NAMES, WALK = Walker(240).points(CANONICAL)


def arms_at(degrees):
    """Standing, with straight arms this far below the horizontal."""
    poses = Walker(len(degrees), vigour=0).points(CANONICAL)[1]
    angles = np.radians(degrees)
    for side, sign in (("left", 1), ("right", -1)):
        along = np.stack([sign * np.cos(angles), -np.sin(angles), 0 * angles], axis=1)
        for joint, reach in (("elbow", 0.29), ("wrist", 0.55), ("hand", 0.63)):
            shoulder = poses[:, NAMES.index(f"{side}_shoulder")]
            poses[:, NAMES.index(f"{side}_{joint}")] = shoulder + reach * along
    return poses


LEADS = {
    "one frame": arms_at([0]),
    "frozen": arms_at([0] * 60),
    "frozen A-pose": arms_at([45] * 20),
    "eased": arms_at(np.linspace(0, 80, 10)),
    "performed": arms_at(np.r_[8 + 2 * np.sin(np.arange(70) / 9), np.linspace(10, 85, 40)]),
}


@pytest.mark.parametrize("lead", LEADS.values(), ids=LEADS)
def test_a_rest_pose_at_either_end_is_stored_but_not_searched(lead):
    motion = Motion(np.concatenate([lead, WALK, lead[::-1]]), points=NAMES, fps=FPS)
    assert len(motion) == len(WALK) + 2 * len(lead)
    assert abs(motion.body.start - len(lead)) <= 2
    assert abs(len(motion.body.joints) - len(WALK)) <= 4


@pytest.mark.parametrize(
    "degrees", [[0] * 60, 45 - 40 * np.cos(np.arange(240) / 8)], ids=["held", "flapping"]
)
def test_a_movement_with_the_arms_out_is_kept_whole(degrees):
    assert len(Motion(arms_at(degrees), points=NAMES, fps=FPS).body.joints) == len(degrees)
