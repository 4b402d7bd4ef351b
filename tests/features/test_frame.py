import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motiondb.body.canonical import JOINTS
from motiondb.features.frame import body_frame
from tests.features.bodies import REST, body_of, joints_of

STANDING = joints_of(REST[None])[0]


def turned(axes, degrees):
    return np.einsum("fab,jb->fja", Rotation.from_euler(axes, degrees, True).as_matrix(), STANDING)


def test_walking_a_left_curve_is_travel_ahead_and_a_turn_to_the_left():
    angles = np.linspace(0.3, 2.3, 61)
    joints = turned("y", np.degrees(angles)[:, None])
    joints += 2 * np.stack([-np.cos(angles), 0 * angles, np.sin(angles)], axis=1)[:, None]
    poses, path = body_frame(body_of(joints))

    assert path[-1] == pytest.approx([0, 0, 4 * 0.6 / 0.5, 2], abs=0.1)
    assert np.ptp(poses, axis=0).max() < 1e-3
    x, y, z = poses[0, JOINTS.index("left_foot")]
    assert x > 0 and y < -1 and z > 0


def test_a_cartwheel_is_no_turn():
    joints = turned("zy", [(roll, 40) for roll in np.linspace(0, 360, 50)])
    joints += np.random.default_rng(0).normal(0, 0.002, joints.shape)
    assert np.abs(body_frame(body_of(joints))[1][:, 3]).max() < 0.1


def test_lying_on_one_side_has_a_steady_heading():
    noise = np.random.default_rng(0).normal(0, 0.003, (2, 40, 20, 3))
    one, other = (
        body_frame(body_of(turned("zy", [(90, heading)] * 40) + jitter))[0]
        for heading, jitter in zip((0, 130), noise, strict=True)
    )
    assert np.abs(one - other).max() < 0.1


def test_a_bone_without_length_leaves_its_joint_on_the_parent():
    bones = REST[None].copy()
    bones[:, JOINTS.index("left_hand")] = 0
    pose = body_frame(body_of(joints_of(bones)))[0][0]
    assert (pose[JOINTS.index("left_hand")] == pose[JOINTS.index("left_wrist")]).all()
