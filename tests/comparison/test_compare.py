import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from motiondb import compare, read
from motiondb.body.canonical import JOINTS
from motiondb.demo import ACTIONS, perform
from motiondb.errors import QueryError
from motiondb.formats import write
from tests.clips import from_joints, legs_only, resampled, without
from tests.comparison.puppets import SWELL, gait, puppet


@pytest.mark.parametrize(
    ("name", "a", "b"),
    [
        ("trunk_flexion", 40, 25),
        ("trunk_side_bend", 20, 10),
        ("trunk_rotation", 35, 20),
        ("neck_flexion", 30, 15),
        *(
            (f"{side}_{name}", a, b)
            for side in ("left", "right")
            for name, a, b in [
                ("shoulder_flexion", 120, 90),
                ("shoulder_abduction", 120, 90),
                ("elbow_flexion", 130, 100),
                ("wrist_bend", 50, 30),
                ("hip_flexion", 100, 70),
                ("hip_abduction", 40, 25),
                ("knee_flexion", 120, 80),
                ("ankle_dorsiflexion", 20, 10),
            ]
        ),
    ],
)
def test_an_angle_reads_as_it_was_posed(name, a, b):
    comparison = compare(puppet(**{name: a * SWELL}), puppet(**{name: b * SWELL}))
    angle = comparison.angles[name]
    assert (*angle.limits_a, *angle.limits_b) == pytest.approx((0, a, 0, b), abs=0.5)
    assert angle.difference.min() == pytest.approx(b - a, abs=0.5)
    assert angle.difference.mean() == pytest.approx((b - a) / 2, rel=0.1)


def test_a_stiff_knee_is_found_and_nothing_else():
    comparison = compare(puppet(left_knee_flexion=60 * SWELL), puppet(left_knee_flexion=40 * SWELL))
    assert comparison.findings() == [
        "Left knee flexion: its range is 40° in B and 60° in A; B has 10° less on average; "
        "at 1.00 s of A, B has 20° less."
    ]
    ankle = comparison.joints["left_ankle"]
    assert ankle.degrees.max() == pytest.approx(20, abs=0.1)
    assert ankle.cm.max() == pytest.approx(2 * 42 * np.sin(np.radians(10)), abs=0.1)
    moved = {name for name, each in comparison.joints.items() if each.cm.max() > 0.05}
    assert moved == {"left_ankle", "left_foot"}
    assert [name for name, each in comparison.parts.items() if each.degrees.max() > 0.1] == [
        "left_leg"
    ]


def test_a_knee_tells_hyperextension_from_flexion_and_from_valgus():
    def limits(**angles):
        motion = puppet(**angles)
        return compare(motion, motion).angles["left_knee_flexion"].limits_a

    assert limits(left_knee_flexion=70 * SWELL - 10) == pytest.approx((-10, 60), abs=0.5)
    assert limits(left_knee_valgus=10 * SWELL) == pytest.approx((0, 0), abs=0.5)
    turned_out = limits(left_hip_rotation=60, left_knee_flexion=40 + 50 * SWELL)
    assert turned_out == pytest.approx((40, 90), abs=0.5)


def test_an_arm_overhead_has_only_its_elevation():
    a, b = (puppet(left_shoulder_abduction=top * SWELL) for top in (175, 120))
    angles = compare(a, b, part="left_shoulder").angles
    assert list(angles) == ["left_shoulder_elevation"]
    assert angles["left_shoulder_elevation"].range_a == pytest.approx(175, abs=0.5)


def test_a_thigh_along_the_hip_line_has_no_flexion():
    kick = puppet(left_hip_abduction=90 * SWELL)
    angles = compare(kick, kick, part="left_hip").angles
    assert list(angles) == ["left_hip_abduction"]


def test_a_known_warp_is_recovered_across_frame_rates():
    slow = np.linspace(0, 1, 400)
    warped = slow + 0.08 * np.sin(2 * np.pi * slow)
    comparison = compare(gait(2 * np.linspace(0, 1, 61)), gait(2 * warped, fps=100))
    a, b = comparison.alignment.T
    assert np.abs(a - 60 * np.interp(b, np.arange(400), warped)).max() < 1
    assert np.abs(comparison.angles["left_knee_flexion"].difference).mean() < 1.5
    assert comparison.findings()[0] == "B lasts 4.00 s and A 2.03 s."


def test_trials_that_start_in_different_phases_are_put_in_step():
    cycles = np.linspace(0, 2, 121)
    comparison = compare(gait(cycles), gait(cycles + 0.3))
    assert np.abs(np.diff(comparison.alignment) + 18).max() < 1.5
    assert comparison.parts["left_leg"].degrees.max() < 3
    assert comparison.findings()[0] == (
        "Without a counterpart: the first 0.60 s of A, and the last 0.60 s of B."
    )


@pytest.mark.parametrize("left_knee", [60, 35])
def test_mirror_compares_a_trial_s_left_with_its_right(left_knee):
    trial = gait(np.linspace(0, 3, 181), left_knee=left_knee)
    comparison = compare(trial, trial, part="left_leg", mirror=True)
    knee = comparison.angles["left_knee_flexion"]
    assert (knee.range_a, knee.range_b) == pytest.approx((left_knee, 60), abs=0.5)
    assert knee.difference.max() == pytest.approx(60 - left_knee, abs=3)
    assert ("Left knee flexion (B's right)" in str(comparison)) == (left_knee != 60)


def test_place_heading_and_units_make_no_difference():
    a = perform("kick_left")
    moved = Rotation.from_euler("y", 130, degrees=True).apply(a.body.joints.reshape(-1, 3))
    b = from_joints(1000 * (moved + np.array([3, 0, -2])).reshape(-1, 20, 3), units="mm")
    comparison = compare(from_joints(a.body.joints, units="m"), b)
    assert comparison.alignment == pytest.approx(np.c_[range(len(a)), range(len(a))], abs=0.01)
    assert max(each.degrees.max() for each in comparison.joints.values()) < 0.1
    assert max(each.cm.max() for each in comparison.joints.values()) < 0.1


def test_centimetres_need_both_units():
    known = puppet(left_knee_flexion=60 * SWELL)
    unknown = from_joints(known.positions * 17.3)
    assert unknown.units is None
    comparison = compare(known, unknown)
    assert {each.cm for each in (comparison.parts | comparison.joints).values()} == {None}
    assert not [column for column in comparison.curves() if column.endswith("_cm")]
    assert comparison.parts["left_leg"].degrees.max() < 0.1


def test_partial_bodies_are_compared_on_what_both_have():
    whole = perform("squat")
    legs = legs_only(whole, "legs")
    comparison = compare(whole, legs)
    assert list(comparison.parts) == ["left_leg", "right_leg"]
    assert max(np.abs(each.difference).max() for each in comparison.angles.values()) < 1
    with pytest.raises(QueryError, match="legs has no left_arm; choose from left_leg, right_leg"):
        compare(whole, legs, part="left_arm")
    arms = without(whole, "pelvis", "spine", *JOINTS[12:])
    assert compare(arms, arms).angles["left_elbow_flexion"].range_a > 0
    with pytest.raises(QueryError, match="a part in common"):
        compare(arms, legs)


@pytest.mark.parametrize("pace", [0.8, 1, 1.2])
def test_one_stride_meets_one_stride_of_a_long_walk_and_all_of_a_slow_one(pace):
    one, many = gait(np.linspace(0, 1, 31)), gait(0.3 + pace * np.arange(400) / 30)
    for comparison in compare(one, many), compare(many, one):
        assert np.abs(comparison.angles["left_knee_flexion"].difference).max() < 10
        assert np.ptp(comparison.seconds, axis=0) == pytest.approx([1, 1], abs=0.3)
    slow = gait(np.linspace(0, 1, 100))
    assert compare(one, slow).alignment[[0, -1], 1] == pytest.approx([0, 99], abs=2)


def test_it_says_when_estimated_knees_leave_the_legs_without_angles(data):
    run = read(data / "formats/trc/opensim__subject02_running.trc")
    assert "angles are left out: left knee, right knee." in str(compare(run, perform("run")))


def test_a_joint_that_no_point_shows_is_not_reported():
    whole = perform("walk")
    comparison = compare(whole, without(whole, "left_foot"), part="legs")
    assert {"left_foot", "left_ankle_dorsiflexion"}.isdisjoint(
        comparison.joints | comparison.angles
    )
    assert "right_ankle_dorsiflexion" in comparison.angles


def test_the_alignment_counts_the_motions_own_frames():
    a = gait(np.linspace(0, 1, 50))
    late = from_joints(np.concatenate([np.full((7, 20, 3), np.nan), a.positions]))
    assert compare(a, late).alignment[[0, -1]].tolist() == [[0, 7], [49, 56]]


def test_a_pose_is_paired_with_its_nearest():
    a = puppet(left_knee_flexion=np.linspace(0, 90, 31))
    assert compare(a[20], a).alignment.tolist() == [[0, 20]]
    assert compare(a, a[20]).alignment.tolist() == [[20, 0]]
    assert compare(a[0], a[20]).angles["left_knee_flexion"].difference == pytest.approx(60, abs=0.1)


@settings(max_examples=40)
@given(
    actions=st.tuples(*[st.sampled_from(ACTIONS)] * 2),
    lengths=st.tuples(*[st.integers(2, 6) | st.integers(2, 150)] * 2),
    part=st.sampled_from([None, "legs", "left_hand", "pelvis"]),
)
def test_any_two_motions_align_forwards_and_either_way_round(actions, lengths, part):
    a, b = (
        from_joints(resampled(perform(action, performer=n).body.joints, length), up="y", units="m")
        for n, (action, length) in enumerate(zip(actions, lengths, strict=True))
    )
    comparison = compare(a, b, part=part)
    alignment = comparison.alignment
    assert (np.diff(alignment, axis=0) >= 0).all()
    assert alignment[0].min() == 0
    assert (alignment[-1] - lengths).max() == pytest.approx(-1)
    assert all(np.isfinite(curve).all() for curve in comparison.curves().values())
    assert compare(b, a, part=part).distance == pytest.approx(comparison.distance, rel=1e-4)


def test_long_motions_align_in_linear_memory():
    chance = np.random.default_rng(0).uniform

    def run(frames):
        clock = np.arange(frames) / 30
        drift = 20 * np.sin(2 * np.pi * clock / clock[-1])
        hip, knee = (CubicSpline(np.arange(-1, 1400), chance(0, 80, 1401)) for _ in range(2))
        a, b = (
            puppet(left_hip_flexion=hip(t), left_knee_flexion=knee(t))
            for t in (clock, clock + drift)
        )
        tracemalloc.start()
        comparison = compare(a, b, part="legs")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        first, second = comparison.seconds.T
        assert np.abs(first - second - np.interp(second, clock, drift)).max() < 0.2
        return peak

    assert run(40_000) < 4.5 * run(10_000)


def test_minutes_on_a_treadmill_stay_in_phase_at_another_cadence():
    clock = np.arange(9000) / 30
    comparison = compare(gait(clock), gait(0.97 * clock + 0.4), part="legs")
    assert np.abs(comparison.angles["left_knee_flexion"].difference).mean() < 3


def test_a_store_compares_paths_and_gives_the_search_s_distance(db, tmp_path):
    write(perform("squat"), tmp_path / "a.bvh")
    db.insert(perform("squat", performer=1))
    (hit,) = db.search(tmp_path / "a.bvh", part="legs")
    comparison = db.compare(tmp_path / "a.bvh", db.get(hit.name), part="legs")
    assert comparison.distance == pytest.approx(hit.distance, rel=1e-4)


def test_a_comparison_goes_into_pandas_and_through_pickle():
    comparison = compare(puppet(left_knee_flexion=60 * SWELL), puppet(left_knee_flexion=40 * SWELL))
    summary = pd.DataFrame(comparison).set_index("name")
    assert summary.loc["left_knee_flexion", ["a", "b"]].tolist() == pytest.approx([60, 40], abs=0.1)
    curves = pd.DataFrame(comparison.curves())
    assert curves.loc[30, ["seconds_a", "left_knee_flexion_b"]].tolist() == pytest.approx(
        [1, 40], abs=0.1
    )
    assert list(pickle.loads(pickle.dumps(comparison))) == list(comparison)


def test_real_gait_has_the_angles_of_a_textbook(data):
    walks = ("c3dorg__gait-pig.c3d", "zoo__HC002D06.c3d")
    comparison = compare(*(read(data / "formats" / "c3d" / name) for name in walks))
    for side in "left", "right":
        knee, hip = (comparison.angles[f"{side}_{joint}_flexion"] for joint in ("knee", "hip"))
        assert (knee.range_a, knee.range_b) == pytest.approx((60, 60), abs=10)
        assert (hip.range_a, hip.range_b) == pytest.approx((43, 43), abs=8)
        assert np.abs(knee.difference).mean() < 8


def test_a_distance_to_the_mirror_image_says_so():
    left, right = perform("wave_left"), perform("wave_right", performer=1)
    crossed, matching = compare(left, right), compare(left, right, mirror=True)
    assert (crossed.distance_mirrored, matching.distance_mirrored) == (True, False)
    assert "B mirrored" in crossed.findings()[0]
    assert not compare(left, right, part="left_arm").distance_mirrored


def test_a_marker_glitch_does_not_widen_a_range():
    joints = perform("walk", fps=120).body.joints
    glitched, ankle = joints.copy(), JOINTS.index("left_ankle")
    glitched[100:102, ankle] = 0.2 * joints[100:102, ankle] + 0.8 * joints[100:102, ankle - 2]
    angles = compare(from_joints(joints, fps=120), from_joints(glitched, fps=120)).angles
    assert all(abs(each.range_b - each.range_a) < 10 for each in angles.values())
