import numpy as np
import pytest

from motiondb import read
from motiondb.body.canonical import JOINTS, PARTS
from motiondb.demo import ACTIONS, perform, write_library
from motiondb.errors import QueryError


def joint(motion, name):
    return motion.body.joints[:, JOINTS.index(name)]


@pytest.mark.parametrize("action", ACTIONS)
def test_every_action_is_a_whole_body_that_stands_on_the_floor(action):
    motion = perform(action, performer=2, take=1)
    assert (motion.label, motion.meta, motion.parts) == (action, {"subject": "synthetic-3"}, PARTS)
    lowest = motion.positions[:, :, 1].min(axis=1)
    assert lowest.min() > -1
    assert np.median(lowest) < 3
    assert np.linalg.norm(np.diff(motion.positions, axis=0), axis=2).max() < 45


def test_takes_are_seeded_and_performers_differ():
    take = perform("squat", performer=1)
    np.testing.assert_array_equal(take.positions, perform("squat", performer=1).positions)
    again, other = perform("squat", performer=1, take=1), perform("squat", performer=2)
    assert not np.array_equal(take.positions[0], again.positions[0])
    np.testing.assert_array_equal(take.skeleton.offsets, again.skeleton.offsets)
    assert not np.array_equal(take.skeleton.offsets, other.skeleton.offsets)
    assert perform("squat", performer=1, fps=120).duration == pytest.approx(take.duration, abs=0.03)


@pytest.mark.parametrize(("side", "other"), [("left", "right"), ("right", "left")])
@pytest.mark.parametrize(("action", "end"), [("kick", "ankle"), ("wave", "wrist")])
def test_the_named_limb_is_the_one_that_rises(side, other, action, end):
    motion = perform(f"{action}_{side}")
    assert np.ptp(joint(motion, f"{side}_{end}")[:, 1]) > 0.5
    assert np.ptp(joint(motion, f"{other}_{end}")[:, 1]) < 0.25


def test_the_library_has_a_folder_for_each_action(tmp_path):
    paths = write_library(tmp_path / "clips", performers=2, takes=1)
    assert [path.parent.name for path in paths[::2]] == list(ACTIONS)
    np.testing.assert_array_equal(read(paths[1]).positions, perform("walk", performer=1).positions)


def test_an_unknown_action():
    with pytest.raises(QueryError, match="squat"):
        perform("fly")
