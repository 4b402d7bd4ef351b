import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb import repetitions
from motiondb.demo import perform
from motiondb.errors import MotionError
from motiondb.segment import cut
from tests.clips import from_joints, legs_only
from tests.comparison.puppets import puppet
from tools.bench_gait import spliced
from tools.datasets import load


def swells(*pieces):
    """A curve at 30 Hz. Each piece is (seconds, height): up and down again, or a rest if 0."""
    return np.concatenate(
        [
            top * np.sin(np.linspace(0, np.pi, round(30 * s), endpoint=False)) ** 2
            for s, top in pieces
        ]
    )


def bounds(motion):
    return np.array([(each.meta["start"], each.meta["stop"]) for each in repetitions(motion)])


def test_repetitions_have_their_frames_names_and_ranges():
    curve = swells((2, 0), (2, 90), (3, 0), (3, 80), (2, 70), (4, 0))
    take = puppet(left_knee_flexion=curve).replace(name="knee", meta={"side": "left", "start": 1})
    found = repetitions(take)
    assert [each.name for each in found] == ["knee_rep_1", "knee_rep_2", "knee_rep_3"]
    assert bounds(take).ravel() == pytest.approx([60, 120, 210, 300, 300, 360], abs=5)
    ranges = [each.meta["left_knee_flexion_range"] for each in found]
    assert ranges == pytest.approx([90, 80, 70], abs=0.5)
    own = {"trial": "knee", "repetition": 2, "side": "left", "stated_start": 1}
    assert found[1].meta.items() >= (own | {"right_knee_flexion_range": 0}).items()
    start, stop = bounds(take)[1]
    np.testing.assert_array_equal(found[1].positions, take.positions[start:stop])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    repeats=st.lists(
        st.tuples(st.floats(1, 4), st.floats(0.6, 1), st.just(0) | st.floats(0, 6)),
        min_size=1,
        max_size=12,
    ),
    angle=st.sampled_from(["left_shoulder_abduction", "right_hip_flexion", "trunk_flexion"]),
)
def test_the_count_is_right_at_any_pace_with_rests_or_without(repeats, angle):
    curve = swells(*(p for s, top, rest in repeats for p in ((s, 70 * top), (rest, 0))))
    assert len(repetitions(puppet(**{angle: curve}))) == len(repeats)


def test_a_hold_at_the_top_is_part_of_its_repetition():
    lift = np.concatenate([np.linspace(0, 90, 30), np.full(150, 90), np.linspace(90, 0, 30)])
    found = bounds(puppet(left_shoulder_abduction=np.tile(lift, 4)))
    assert found[:, 0] == pytest.approx([0, 210, 420, 630], abs=3)


def test_a_tiring_person_s_last_repetitions_count():
    curve = swells(*((2, top) for top in np.linspace(100, 40, 10)))
    assert len(repetitions(puppet(left_shoulder_flexion=curve))) == 10


def test_a_movement_that_passes_home_on_its_way_is_one_repetition():
    swing = swells((1, -35), (1.2, 80))
    assert len(repetitions(puppet(left_shoulder_flexion=np.tile(swing, 5)))) == 5


def test_alternate_sides_each_count():
    left = np.tile(swells((2, 80), (2, 0)), 3)
    assert len(repetitions(puppet(left_hip_flexion=left, right_hip_flexion=np.roll(left, 60)))) == 6


def test_five_sit_to_stands_may_end_standing():
    seated = 90 - swells(*[(2, 90)] * 5)[:-28]
    joints = ("left_hip", "right_hip", "left_knee", "right_knee")
    assert len(repetitions(puppet(**{f"{joint}_flexion": seated for joint in joints}))) == 5


def test_another_movement_before_or_between_is_left_out():
    take = puppet(
        left_hip_flexion=swells((4, 0), *[(2, 70)] * 3, (3, 0), *[(2, 70)] * 3),
        right_shoulder_abduction=swells((3, 90), (7, 0), (3, 60), (6, 0)),
    )
    assert bounds(take)[:, 0] == pytest.approx([120, 180, 240, 390, 450, 510], abs=12)


def test_a_take_may_start_and_end_in_another_pose():
    arms = np.concatenate([swells((3, 90))[45:], np.zeros(390), swells((3, 120))[:45]])
    take = puppet(
        left_hip_flexion=swells((2, 0), *[(2, 50), (0.4, 0)] * 5, (2, 0)),
        left_shoulder_abduction=arms,
        right_shoulder_abduction=arms,
    )
    assert bounds(take)[:, 0] == pytest.approx(60 + 72 * np.arange(5), abs=12)


def test_the_strokes_of_a_raised_arm_are_its_repetitions(data):
    waves = [clip for clip in load("bandai") if clip.label.startswith("wave")]
    assert np.mean([len(repetitions(clip)) >= 3 for clip in waves]) > 0.7


def test_a_small_movement_counts_and_noise_does_not():
    pumps = swells(*[(1.5, -35)] * 6)
    take = puppet(left_ankle_dorsiflexion=pumps)
    assert len(repetitions(take)) == 6
    standing = puppet(trunk_flexion=np.zeros(600)).positions
    trembling = from_joints(standing + np.random.default_rng(0).normal(0, 0.01, standing.shape))
    assert (
        repetitions(trembling) == repetitions(from_joints(standing)) == repetitions(take[:2]) == []
    )
    with pytest.raises(MotionError, match="no repetition is seen"):
        cut(trembling, "repetitions")


def test_legs_alone_and_a_late_entry_are_cut():
    squats = np.concatenate([perform("squat").body.joints] * 4)
    assert len(repetitions(legs_only(from_joints(squats)))) == 4
    late = from_joints(np.concatenate([np.full((50, 20, 3), np.nan), squats]))
    np.testing.assert_array_equal(bounds(late), bounds(from_joints(squats)) + 50)


@pytest.mark.parametrize("rests", ["rests", "no rests"])
def test_real_exercises_are_counted(data, rests):
    clips, rng = (
        [c for c in load("ui-prmd") if c.meta["subject"].endswith("4")],
        np.random.default_rng(0),
    )
    for label in {clip.label for clip in clips}:
        take = spliced([clip for clip in clips if clip.label == label][:7], rests, rng)
        assert len(repetitions(take)) == 7, label
