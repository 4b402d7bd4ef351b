"""AMASS and NTU RGB+D."""

import numpy as np
import pytest

from motiondb import read
from motiondb.body.canonical import JOINTS
from motiondb.demo import perform
from motiondb.errors import NotMotionError
from tests.formats.inputs import place, refusal
from tools.scene_samples import ntu, smpl_poses


@pytest.mark.parametrize(("width", "rate"), [(156, "mocap_framerate"), (165, "mocap_frame_rate")])
def test_amass_raises_its_left_knee(tmp_path, width, rate):
    poses, trans = smpl_poses(40, width)
    np.savez(
        tmp_path / "a.npz",
        poses=poses,
        trans=trans,
        gender="male",
        latent=np.array([{}]),
        **{rate: 120.0},
    )
    motion = read(tmp_path / "a.npz")
    assert (len(motion), motion.fps, motion.units, motion.up, len(motion.parts)) == (
        40,
        120,
        "m",
        "+z",
        5,
    )
    assert motion.rig.landmarks["left_knee"] == ["left_knee"]
    assert not motion.rig.left_handed
    thigh = place(motion, "left_knee", -1) - place(motion, "left_hip", -1)
    np.testing.assert_allclose(thigh, [0.04, -0.38, 0], atol=1e-4)
    assert abs(place(motion, "right_foot")[2]) < 0.03


def test_smpl_rotations_lying_down_or_with_y_up(tmp_path):
    poses, trans = smpl_poses(40)
    poses[:, 0] = 0
    path = tmp_path / "a.npz"
    np.savez(path, poses=poses, trans=trans / 8, mocap_framerate=30, dmpls=np.zeros((40, 8)))
    assert read(path).up == "+z"
    np.savez_compressed(
        path, global_orient=poses[:, :3], body_pose=poses[:, 3:72], transl=trans[:, [0, 2, 1]]
    )
    assert "--fps" in refusal(path)
    assert read(path, fps=30).up == "+y"


def test_other_archives(tmp_path):
    np.savez(path := tmp_path / "shape.npz", betas=np.zeros(16))
    assert "no `poses`" in refusal(path, kind=NotMotionError)
    np.savez(path, poses=np.array([{}]))
    assert "never loaded" in refusal(path, kind=NotMotionError)
    np.savez_compressed(path, poses=np.zeros((50_000, 156)))
    assert "expands past" in refusal(path)


def kinect(action):
    limbs = range(4, 20)
    neck, hands = JOINTS.index("neck"), [7, 7, 11, 11]
    return perform(action).body.joints[:40, [0, 1, neck, 3, *limbs, neck, *hands]] + [0, -1, 3]


def test_ntu_joins_a_person_who_was_lost_and_drops_a_brief_ghost(save):
    walk = kinect("walk")
    frames = [
        {"72057594037931101" if n < 20 else "72057594037931102": pose}
        for n, pose in enumerate(walk)
    ]
    frames[19] = {}
    frames[5]["9"] = frames[6]["9"] = walk[0] / 2
    motion = read(path := save("S001C001P001R001A001.skeleton", ntu(frames)))
    walk[19] = np.nan
    np.testing.assert_allclose(motion.positions, walk, atol=1e-6)
    assert (motion.fps, motion.up, len(motion.parts)) == (30, "+y", 5)
    assert "cut off" in refusal(save("a.skeleton", path.read_bytes()[:-300]))
    assert "limit" in refusal(save("a.skeleton", "2000000000\n1\n"))
    refusal(save("a.skeleton", ntu([{}] * 9)), kind=NotMotionError)


def test_ntus_actor_is_not_dropped_for_a_bystander_who_is_seen_for_longer(save):
    walk = kinect("walk")
    frames = [{"5": walk[0] + [1, 0, 0], "6": pose} for pose in walk]
    path = save("a.skeleton", ntu(frames + [{"5": walk[0] + [1, 0, 0]}] * 2 * len(walk)))
    assert "2 people" in refusal(path)
    np.testing.assert_allclose(read(path, person="1").positions[: len(walk)], walk, atol=1e-6)


def test_ntus_more_active_person_is_the_first(save):
    walk = kinect("walk")
    path = save("a.skeleton", ntu([{"5": walk[0] + [1, 0, 0], "6": pose} for pose in walk]))
    assert "2 people" in refusal(path)
    np.testing.assert_allclose(read(path, person="1").positions, walk, atol=1e-6)
