import numpy as np
import pytest

from motiondb import read
from motiondb.demo import perform
from motiondb.errors import MotionError
from motiondb.formats.cycles import gait_cycles
from motiondb.motion import Event
from motiondb.segment import stated, trial_of
from tests.clips import without
from tests.segment.walkers import again, walker


def spans(cycles, side="left"):
    return [(c.meta["start"], c.meta["stop"]) for c in cycles if c.meta["side"] == side]


def strikes(side, *frames, label="Foot Strike"):
    return [Event(frame, label, side) for frame in frames]


def still(frames, **given):
    """A trial in which no event can be detected."""
    return again(walker(), np.repeat(walker().positions[:1], frames, axis=0), **given)


def test_a_cycle_keeps_its_trial_s_values_and_says_where_it_lay():
    walk = walker(marked=True, name="s1/w", label="walk", meta={"age": 9}, first_frame=301)
    cycles = gait_cycles(walk)
    assert [cycle.name for cycle in cycles[:3]] == ["s1/w_left_1", "s1/w_right_1", "s1/w_left_2"]
    cycle = cycles[2]
    place = {"trial": "s1/w", "side": "left", "cycle": 2, "start": 140, "stop": 250}
    assert cycle.meta.items() >= (place | {"age": 9, "events": "stored"}).items()
    assert (cycle.label, cycle.first_frame, trial_of(cycle.meta)) == ("walk", 441, "s1/w")
    np.testing.assert_array_equal(cycle.positions, walk.positions[140:250])
    assert cycle.events == walk[140:250].events


@pytest.mark.parametrize("treadmill", [False, True])
@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize(
    "gait",
    [
        {"period": 1.2, "stride": 1.3, "stance": 0.6, "lag": 0.5},
        {"period": 1.6, "stride": 0.6, "stance": 0.75, "lag": 0.4},
        {"period": 0.8, "stride": 2.2, "stance": 0.35, "lag": 0.5},
    ],
    ids=["brisk", "limping", "running"],
)
def test_each_measure_is_the_one_that_was_made(gait, marked, treadmill):
    for cycle in gait_cycles(walker(**gait, marked=marked, treadmill=treadmill)):
        meta, slack = cycle.meta, 0.001 if marked else 0.04
        assert meta["events"] == ("stored" if marked else "detected")
        assert meta["cadence"] == pytest.approx(120 / gait["period"], rel=0.015)
        assert meta["stride_length"] == pytest.approx(gait["stride"], rel=0.02)
        assert meta["speed"] == pytest.approx(gait["stride"] / gait["period"], rel=0.02)
        assert meta["stance_share"] == pytest.approx(gait["stance"], abs=slack)
        assert meta["step_time_symmetry"] == pytest.approx(
            gait["lag"] / (1 - gait["lag"]), abs=slack
        )


def test_ranges_are_those_of_the_cycle_s_own_leg():
    walk = walker(marked=True)
    thigh, shank = np.diff(walk.positions[30:140, 12:15], axis=1).transpose(1, 2, 0)
    hip, lower = (np.degrees(np.arctan2(bone[2], -bone[1])) for bone in (thigh, shank))
    meta = gait_cycles(walk)[0].meta
    assert meta["hip_flexion_range"] == pytest.approx(np.ptp(hip), abs=0.3)
    assert meta["knee_flexion_range"] == pytest.approx(np.ptp(hip - lower), abs=0.3)
    assert meta["ankle_dorsiflexion_range"] == pytest.approx(np.ptp(lower), abs=0.3)
    assert meta["hip_abduction_range"] == 0


def test_lengths_need_units_and_the_ankle_s_range_a_toe():
    walk = walker()
    meta = gait_cycles(again(walk, 17.3 * walk.positions, units=None))[0].meta
    assert "cadence" in meta
    assert not meta.keys() & {"speed", "stride_length"}
    assert "ankle_dorsiflexion_range" not in gait_cycles(without(walk, "left_foot"))[0].meta


def test_stored_events_are_used_and_the_rest_detected():
    events = [
        *strikes("left", 144, 254),
        *strikes("right", 199, label="RHS"),
        Event(210, "LTO", "left"),
    ]
    cycles = gait_cycles(walker(events=events))
    left = [cycle for cycle in cycles if cycle.meta["side"] == "left"]
    assert [cycle.meta["events"] for cycle in left[:4]] == ["mixed", "stored", "mixed", "detected"]
    assert spans(cycles)[1] == (144, 254)
    assert left[1].meta["stance_share"] == 0.6
    assert [event.label for event in left[3].events] == ["Foot Strike", "Foot Off"] * 2


def test_a_strike_marked_on_the_wrong_foot_makes_no_half_cycle():
    cycles = gait_cycles(walker(events=strikes("left", 195)))
    assert [cycle.duration for cycle in cycles] == pytest.approx([1.1] * len(cycles), abs=0.03)


def test_a_missed_strike_between_stored_ones_is_detected():
    cycles = gait_cycles(walker(events=strikes("left", 30, 250)))
    assert np.ravel(spans(cycles)[:2]) == pytest.approx([30, 140, 140, 250], abs=2)


def test_a_strike_marked_twice_counts_once():
    assert spans(gait_cycles(still(220, events=strikes("left", 5, 6, 105)))) == [(5, 105)]


def test_two_strides_with_an_unknown_strike_are_no_cycle():
    events = strikes("left", 5, 210) + strikes("right", 55, 160)
    assert [cycle.meta["side"] for cycle in gait_cycles(still(220, events=events))] == ["right"]


def test_a_pause_between_passes_and_a_stride_out_of_view_are_no_cycles():
    positions = still(1000).positions.copy()
    positions[:50] = np.nan
    trial = again(walker(), positions, events=strikes("left", 5, 105, 205, 805, 905))
    assert spans(gait_cycles(trial)) == [(105, 205), (805, 905)]


def test_no_cycle_spans_a_halt_or_a_stretch_with_nobody_in_view():
    walk = walker(seconds=9).positions
    halting = np.concatenate([walk[:420], np.repeat(walk[420:421], 250, axis=0), walk[420:]])
    hidden = walk.copy()
    hidden[380:520] = np.nan
    for positions in halting, hidden:
        durations = [cycle.duration for cycle in gait_cycles(again(walker(), positions))]
        assert len(durations) > 6
        assert durations == pytest.approx([1.1] * len(durations), abs=0.06)


def test_a_trial_s_own_values_are_not_overwritten():
    meta = gait_cycles(walker(meta={"side": "right", "speed": "fast"}))[0].meta
    assert (meta["side"], meta["stated_side"], meta["stated_speed"]) == ("left", "right", "fast")
    assert [stated(key, meta) for key in ("speed", "age")] == ["stated_speed", "age"]
    assert (stated("speed", {"age": 3}), trial_of({"trial": "a"})) == ("speed", None)


def test_a_trial_without_cycles_says_why():
    with pytest.raises(MotionError, match="no walking or running is seen"):
        gait_cycles(perform("squat"))
    with pytest.raises(MotionError, match="1 left and 0 right foot strikes"):
        gait_cycles(still(50, events=strikes("left", 5)))
    with pytest.raises(MotionError, match="takes both legs"):
        gait_cycles(without(walker(), "left_knee", "left_ankle", "left_foot"))


def test_real_cycles_have_the_measures_of_a_textbook(data):
    for name in ("btk__PiG_Motion3_FF", "btk__FunctionalWalk", "c3dorg__Walk1", "btk__Gait"):
        cycles = gait_cycles(read(data / f"formats/c3d/{name}.c3d"))
        assert {cycle.meta["side"] for cycle in cycles} == {"left", "right"}
        for meta in (cycle.meta for cycle in cycles):
            assert 1.1 < meta["speed"] < 1.55
            assert 0.55 < meta["stance_share"] < 0.66
            assert 50 < meta["knee_flexion_range"] < 75


def test_a_real_treadmill_has_its_belt_s_speed(data):
    trial = read(data / "formats/trc/opensim__subject02_running.trc")
    speeds = [cycle.meta["speed"] for cycle in gait_cycles(trial)]
    heel = trial.body.joints[:, 15]
    down = heel[:, 1] < np.percentile(heel[:, 1], 15)
    belt = np.median(np.linalg.norm(np.gradient(heel, axis=0), axis=1)[down]) * trial.fps
    assert speeds == pytest.approx([belt] * len(speeds), rel=0.08)
