import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb import gait_events, read
from motiondb.demo import ACTIONS, perform
from motiondb.motion import Event
from motiondb.segment import gait_cycles
from tests.clips import legs_only, without
from tests.segment.walkers import again, walker
from tools.datasets import load


def assert_found(motion, truth=None, within=0.04):
    """Each true event is found, but for those at the very ends, and nothing else is."""
    found, truth, edge = gait_events(motion), truth or motion.events, 0.25 * motion.fps
    for these, those in (truth, found), (found, truth):
        for event in these:
            if edge < event.frame < len(motion) - edge:
                gaps = [abs(e.frame - event.frame) for e in those if e[1:] == event[1:]]
                assert min(gaps, default=np.inf) <= within * motion.fps + 0.5, event
    assert len(found) >= 8
    assert found == sorted(found, key=lambda event: event.frame)


@pytest.mark.parametrize(
    "gait",
    [
        {},
        {"treadmill": True},
        {"turn": 0.8},
        {"fps": 30},
        {"size": 0.55, "period": 0.8},
        {"period": 2.6, "stride": 0.6, "stance": 0.75, "seconds": 12},
        {"stride": 0.2, "lift": 0.005, "stance": 0.7},
        {"stride": 0.2, "lift": 0.005, "stance": 0.7, "treadmill": True},
        {"lag": 0.35, "stance": 0.7, "stride": 0.7},
        {"period": 0.7, "stride": 2.2, "stance": 0.35, "lift": 0.3},
        {"stride": -0.8},
        {"lean": 40},
    ],
    ids=str,
)
def test_events_are_found_in_any_gait(gait):
    assert_found(walker(marked=True, **gait))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    period=st.floats(0.8, 1.8),
    stride=st.floats(0.3, 1.3),
    stance=st.floats(0.58, 0.72),
    lag=st.floats(0.44, 0.56),
    first=st.floats(0, 1),
    treadmill=st.booleans(),
)
def test_events_are_found_whatever_the_pace(**gait):
    assert_found(walker(marked=True, **gait))


def test_legs_alone_are_enough_and_one_leg_is_not():
    walk = walker(marked=True)
    assert_found(legs_only(walk), walk.events)
    assert_found(without(walk, "left_foot", "right_foot"), walk.events, within=0.06)
    assert gait_events(without(walk, "left_knee", "left_ankle", "left_foot")) == []


def test_noise_and_glitches_are_borne():
    walk = walker(marked=True, fps=30)
    noisy = walk.positions + np.random.default_rng(0).normal(0, 0.01, walk.positions.shape)
    noisy[[40, 90], 14] += 0.3
    assert_found(again(walk, noisy), walk.events, within=0.07)


def test_stored_events_play_no_part():
    assert gait_events(walker(events=[Event(3, "Foot Strike", "left")])) == gait_events(walker())


def test_events_count_the_motion_s_frames_and_none_is_made_up_in_a_gap():
    walk = walker(marked=True)
    positions = walk.positions.copy()
    positions[:45] = positions[230:275, 14:16] = np.nan
    found = gait_events(again(walk, positions))
    strikes = [event.frame for event in found if event[1:] == ("Foot Strike", "left")]
    assert strikes == pytest.approx([140, 360, 470, 580], abs=2)


def test_a_walk_is_found_among_standing():
    walk = walker(seconds=4.4).positions
    rest = np.ones((2000, 1, 1))
    found = gait_events(again(walker(), np.concatenate([rest * walk[0], walk, rest * walk[-1]])))
    assert sum(event.label == "Foot Strike" for event in found) in (8, 9)
    assert all(1990 < event.frame < 2450 for event in found)


def test_a_foot_that_only_draws_level_still_steps():
    walk = walker(marked=True, stride=0.4, stance=0.7, period=1.6, seconds=9)
    positions = walk.positions.copy()
    positions[:, 13:16, 2] += 0.1
    positions[:, 17:20, 2] -= 0.1
    assert_found(again(walk, positions), walk.events)


def test_drifting_back_on_a_treadmill_is_not_walking_backwards():
    walk = walker(marked=True, treadmill=True)
    drift = np.arange(len(walk))[:, None, None] * np.array([0, 0, -0.006])
    assert_found(again(walk, walk.positions + drift), walk.events)


@pytest.mark.parametrize("action", ACTIONS)
def test_only_walking_and_running_give_events(action):
    once = perform(action)
    assert bool(gait_events(once)) == action.startswith(("walk", "run"))
    assert gait_events(once[:1]) == gait_events(once[:3]) == []


def test_kicks_by_alternate_feet_are_no_walk():
    kicks = [perform(f"kick_{side}").body.joints for side in ("left", "right")]
    assert gait_events(again(walker(), np.concatenate(kicks * 6), fps=30)) == []


def test_real_trials_agree_with_their_stored_events(data):
    gaps = []
    for path in (data / "gait").glob("*.c3d"):
        trial = read(path)
        found = gait_events(trial)
        assert gait_cycles(trial.replace(events=()))
        gaps += [
            min(abs(e.frame - event.frame) for e in found if e[1:] == event[1:]) / trial.fps
            for event in trial.events
        ]
    assert np.median(gaps) <= 0.02
    assert np.percentile(gaps, 90) <= 0.05


def test_real_exercises_give_no_events(data):
    assert not any(gait_events(clip) for clip in load("ui-prmd")[::10] if clip.parts)
