import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb import Motion, MotionDBError
from motiondb.body.canonical import PARTS
from tests.body.figures import CANONICAL, FPS, PLUG_IN_GAIT, Walker

WALKER = Walker()
NAMES, POSITIONS = WALKER.points(PLUG_IN_GAIT)
WHOLE = Motion(POSITIONS, points=NAMES, fps=FPS).body.joints


def losing(frames, *markers, value=np.nan):
    positions = POSITIONS.copy()
    positions[frames, [NAMES.index(marker) for marker in markers] if markers else ...] = value
    return Motion(positions, points=NAMES, fps=FPS)


@pytest.mark.parametrize("value", [np.nan, 0.0])
@pytest.mark.parametrize("marker", NAMES)
def test_a_short_gap_is_bridged_and_stays_in_the_raw_motion(marker, value):
    motion = losing(slice(50, 58), marker, value=value)
    assert np.abs(motion.body.joints - WHOLE).max() < 0.01
    np.testing.assert_array_equal(motion.positions[50:58, NAMES.index(marker)], value)


@pytest.mark.parametrize("frames", [slice(0, 50), slice(30, 85), slice(70, 120)])
def test_a_lost_pelvis_marker_rides_on_the_other_three(frames):
    assert np.abs(losing(frames, "LASI").body.joints - WHOLE).max() < 1e-4


@settings(max_examples=150)
@given(
    st.sets(st.sampled_from(NAMES), min_size=1, max_size=3), st.integers(0, 119), st.integers(1, 55)
)
def test_lost_markers_never_make_a_joint_jump(markers, start, length):
    body = losing(slice(start, start + length), *markers).body
    assert (body.parts, len(body.joints)) == (PARTS, 120)
    fastest = np.linalg.norm(np.diff(WHOLE, axis=0), axis=-1).max()
    assert np.linalg.norm(np.diff(body.joints, axis=0), axis=-1).max() < 1.5 * fastest


def test_frames_with_nobody_in_view_are_left_out_even_after_a_flicker():
    positions = POSITIONS.copy()
    positions[:3] = positions[5:40] = positions[100:] = np.nan
    positions[100:, NAMES.index("LTOE")] = 1.0
    motion = Motion(positions, points=NAMES, fps=FPS)
    assert (len(motion), motion.body.start) == (120, 40)
    np.testing.assert_array_equal(motion.body.joints, WHOLE[40:100])


def test_whole_frames_that_drop_out_are_bridged():
    assert np.abs(losing(slice(50, 54), value=0.0).body.joints - WHOLE).max() < 0.01


def test_a_mostly_missing_part_is_absent():
    body = losing(slice(20, 110), "LELB", "LWRA", "LWRB", "LFIN").body
    assert body.parts == ("torso", "right_arm", "left_leg", "right_leg")
    assert np.isnan(body.joints[:, 5:8]).all()
    assert np.isfinite(body.joints[:, 4]).all()


def test_a_knee_lost_throughout_is_estimated_from_the_markers_around_it():
    assert WALKER.error(losing(slice(None), "LKNE").body, ["left_knee"]) < 0.05


def test_a_pelvis_at_the_origin_is_no_gap():
    names, positions = WALKER.points(CANONICAL)
    centred = positions - positions[:, :1]
    motion = Motion(centred, points=names, fps=FPS)
    assert (motion.parts, motion.up, motion.rig.gaps) == (PARTS, "+y", {})
    assert Motion(centred[:, :12], points=names[:12], fps=FPS, up="y").parts == PARTS[:3]


@pytest.mark.parametrize(
    ("motion", "cause"),
    [
        (losing(slice(None)), "nobody is in view"),
        (losing(slice(None), value=(1.0, 2.0, 3.0)), "no size"),
        (losing(slice(9, None), "LASI", "RASI", "LPSI", "RPSI", "LSHO", "RSHO"), "lack data"),
    ],
)
def test_no_body_names_its_cause(motion, cause):
    with pytest.raises(MotionDBError, match=cause):
        _ = motion.body


@pytest.mark.parametrize("value", [np.inf, 8.7e31, -1e9, -9999.0, (0.5, 40.0, 1.0)])
@pytest.mark.parametrize("frames", [slice(0, 1), slice(50, 51), slice(50, 56)])
def test_garbage_is_a_gap(frames, value):
    garbled, lost = losing(frames, "LKNE", value=value), losing(frames, "LKNE")
    np.testing.assert_array_equal(garbled.body.joints, lost.body.joints)


def test_a_frame_that_jumps_away_as_a_whole_is_a_gap():
    motion = losing(50, value=POSITIONS[50] + [30, 0, 0])
    assert np.abs(motion.body.joints - WHOLE).max() < 0.01
    assert "far from the body" in motion.rig.notes[0]


@pytest.mark.parametrize("frames", [slice(None), slice(20, 70)])
@pytest.mark.parametrize("hidden", [("LASI", "RASI"), ("LASI", "RASI", "C7")])
def test_the_legs_survive_with_the_front_of_the_pelvis_hidden(frames, hidden):
    motion = losing(frames, *hidden)
    assert (motion.parts, motion.up, motion.rig.left_handed) == (PARTS, "+y", False)
    assert WALKER.error(motion.body, ["left_hip", "right_hip"]) < 0.08


def test_an_estimated_joint_has_no_points_of_its_own():
    found = losing(slice(None), "LKNE").joint_points
    assert "left_knee" not in found
    assert NAMES.index("RKNE") in found["right_knee"]
