"""Timing, and what once misled: a longer stance, a lean of the trunk, noise."""

import numpy as np
import pytest

from motiondb import compare, gait_cycles, read
from motiondb.body.canonical import JOINTS
from motiondb.demo import perform
from motiondb.numeric.resample import interpolate
from tests.clips import from_joints
from tests.comparison.puppets import SWELL, gait, puppet
from tests.segment.walkers import again, walker
from tools.datasets import load


def cycle(side="left", **given):
    cycles = gait_cycles(walker(marked=True, period=1.0, **given))
    return next(each for each in cycles if each.meta["side"] == side)


def bare(motion):
    """With no events and no metadata, as after an export to TRC."""
    return again(motion, motion.positions)


def test_a_longer_stance_is_told_in_words():
    comparison = compare(cycle(stride=0.8), cycle(stride=0.8, stance=0.75), part="left_leg")
    assert comparison.findings()[0] == "Left stance lasts 75% of the cycle in B and 60% in A."
    assert "% of the cycle, B has" in comparison.findings()[1]
    np.testing.assert_allclose(comparison.alignment, np.c_[comparison.percent, comparison.percent])
    assert comparison.curves()["percent"][[0, -1]].tolist() == [0, 99]


def test_a_cycle_without_events_or_metadata_is_still_a_cycle():
    comparison = compare(bare(cycle(stride=0.8)), bare(cycle(stride=0.8, stance=0.75)))
    assert comparison.gait["left_stance_share"] == pytest.approx((0.6, 0.75), abs=0.03)
    assert comparison.percent is not None
    assert comparison.findings()[0].startswith("Left stance lasts 7")


@pytest.mark.parametrize("frames", [slice(0, 75), slice(25, 125), slice(0, 200)])
def test_other_stretches_of_a_walk_are_no_cycles(frames):
    stretch = walker(marked=True, period=1.0)[30:][frames]
    assert compare(stretch, cycle()).percent is None
    assert compare(cycle()[:70], cycle()).percent is None


def test_whole_trials_have_their_stance_compared():
    findings = compare(walker(stride=0.8, marked=True), walker(stride=0.8, stance=0.7, marked=True))
    assert "Right stance lasts 70% of the cycle in B and 60% in A." in findings.findings()


def test_cycles_of_any_duration_and_rate_line_up():
    slow = gait_cycles(walker(marked=True, period=1.5, fps=60))[0]
    comparison = compare(cycle(), slow)
    assert comparison.findings() == [
        "B lasts 1.50 s and A 1.00 s.",
        "No angle differs by 5° in range or on average.",
    ]
    assert comparison.gait["cadence"] == (120, 80)


def test_a_mirrored_cycle_is_compared_whole_half_a_cycle_on():
    one = cycle()
    comparison = compare(one, one, mirror=True)
    a, b = comparison.alignment.T
    assert a.tolist() == pytest.approx(range(100))
    assert b == pytest.approx(np.roll(a, 50))
    assert comparison.findings() == ["No angle differs by 5° in range or on average."]
    assert max(np.abs(each.difference).max() for each in comparison.angles.values()) < 0.5


def test_a_left_and_a_right_cycle_meet_at_the_same_foot_s_strike():
    left, right = cycle(lag=0.4), cycle("right", lag=0.4)
    plain, mirrored = compare(left, right), compare(left, right, mirror=True, part="left_leg")
    assert (plain.alignment[0].tolist(), mirrored.alignment[0].tolist()) == ([0, 60], [0, 0])
    for comparison in plain, mirrored:
        assert np.abs(comparison.angles["left_knee_flexion"].difference).max() < 0.5


def test_any_motion_s_timing_is_told_in_words():
    clock = np.linspace(0, 1, 91)
    late = np.interp(clock, (0, 0.75, 1), (0, 0.5, 1))
    a, b = (puppet(left_shoulder_flexion=90 * np.sin(np.pi * t) ** 2) for t in (clock, late))
    timing, rest = compare(a, b).findings()
    assert timing.startswith("The timing differs: B is slower, then quicker. What takes the first")
    shares = [int(word[:-1]) for word in timing.split() if word.endswith("%")]
    assert shares == pytest.approx([50, 75], abs=5)
    assert rest.startswith("Apart from timing, the angles agree")


def test_a_lean_of_the_trunk_is_not_put_down_to_the_hip():
    phases = np.linspace(0, 2, 121)
    comparison = compare(gait(phases), gait(phases, trunk_flexion=20))
    (finding,) = comparison.findings()
    assert finding.startswith("Trunk flexion: B has 20° more on average")
    assert np.abs(comparison.angles["left_hip_flexion"].difference).max() < 0.1
    assert "hip" not in str(compare(gait(phases), gait(phases, trunk_flexion=80)))


def test_a_lying_person_s_hip_is_measured_against_the_floor():
    lift = puppet(left_hip_flexion=60 * SWELL).positions
    supine = from_joints(lift[..., [0, 2, 1]] * (1, 1, -1) + (0, 0.1, 0), units="m", up="y")
    assert compare(supine, supine).angles["left_hip_flexion"].limits_a == pytest.approx(
        (0, 60), abs=0.5
    )


@pytest.mark.parametrize(("fps", "frames"), [(30, 1), (30, 2), (120, 1), (120, 5)])
def test_no_glitch_widens_a_range_wherever_it_falls(fps, frames):
    joints = perform("walk", fps=fps).body.joints
    clean, rng = from_joints(joints, fps=fps), np.random.default_rng(0)
    for start in 0, *rng.integers(len(joints) - frames, size=4), len(joints) - frames:
        glitched = joints.copy()
        glitched[start : start + frames, JOINTS.index("left_knee"), 2] += 0.15
        angles = compare(clean, from_joints(glitched, fps=fps), part="left_leg").angles
        assert max(each.range_b - each.range_a for each in angles.values()) < 3


def test_noise_hardly_widens_a_range():
    clean = gait(np.linspace(0, 3, 121))
    noise = np.random.default_rng(0).normal(0, 0.015, clean.positions.shape)
    angles = compare(clean, again(clean, clean.positions + noise), part="left_leg").angles
    assert angles["left_knee_flexion"].range_b == pytest.approx(60, abs=8)
    assert angles["left_ankle_dorsiflexion"].range_b < 20  # it is still; unfiltered, over 40


def test_the_summary_and_the_rows_agree_and_bones_have_their_names():
    a = puppet(left_knee_flexion=60 * SWELL, right_elbow_flexion=40 * SWELL)
    b = puppet(left_knee_flexion=40 * SWELL, right_elbow_flexion=40 * SWELL + 14)
    comparison = compare(a, b)
    angles = [row for row in comparison if row.kind == "angle"]
    assert [row.name for row in angles[:2]] == ["left_knee_flexion", "right_elbow_flexion"]
    assert [text.split(":")[0] for text in comparison.findings()] == [
        "Left knee flexion",
        "Right elbow flexion",
    ]
    assert (angles[0].change, angles[0].offset_degrees) == pytest.approx((-20, -10), abs=0.5)
    assert comparison.bones["left_shank"].max() == pytest.approx(20, abs=0.2)
    assert comparison.bones["left_thigh"].max() < 0.1
    assert {row.name: row.bone for row in comparison}["left_knee"] == "left_thigh"


def test_a_real_cycle_with_its_stance_drawn_out_says_so(data):
    real = gait_cycles(read(data / "formats/c3d/btk__PiG_Motion3_FF.c3d"))[0]
    shares = np.arange(len(real)) / len(real)
    frames = len(real) * np.interp(shares, (0, 0.75, 1), (0, real.meta["stance_share"], 1))
    drawn = again(real, interpolate(real.positions, frames), units="mm", up=real.up)
    comparison = compare(real, drawn, part="right_leg")
    assert comparison.gait["right_stance_share"] == pytest.approx((0.61, 0.75), abs=0.03)
    assert comparison.findings()[0].startswith("Right stance lasts 7")


def test_a_kinect_walk_has_a_believable_range_at_the_ankle(data):
    walks = [clip for clip in load("utkinect") if clip.label == "walk"]
    ankles = [compare(x, x, part="left_leg").angles["left_ankle_dorsiflexion"] for x in walks]
    assert np.median([ankle.range_a for ankle in ankles]) < 50
