import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb.duplicates.bones import directions
from motiondb.duplicates.timemap import TimeMap
from motiondb.duplicates.verdict import Pair, Recording, judge
from motiondb.features.frame import body_track
from tests.clips import from_joints
from tests.duplicates.takes import take
from tools import copies


def judge_of(bodies):
    return lambda pair: judge(
        pair, lambda n: Recording(directions(body_track(bodies[n])), bodies[n].fps)
    )


@settings(max_examples=25)
@given(st.integers(0, 90), st.integers(1, 5), st.floats(-20, 20))
def test_the_time_map_is_recovered_from_a_poor_guess(start, step, error):
    source = take(fps=120.0)
    bodies = [source[start : start + 150 : step].body, source.body]
    verdict = judge_of(bodies)(Pair(0, 1, False, TimeMap(start + error, step)))
    assert not verdict.doubtful
    np.testing.assert_allclose(verdict.pair.timing, (start, step), atol=0.3)


def test_a_pace_that_wanders_is_no_copy():
    source, random = take(), np.random.default_rng(0)
    joints, frames = source.body.joints, np.arange(len(source))
    for wander, expected in ((0, True), (1, False)):
        at = frames + wander * np.sin(2 * np.pi * frames / frames[-1])
        before = np.minimum(at.astype(int), len(joints) - 2)
        share = (at - before)[:, None, None]
        warped = from_joints((1 - share) * joints[before] + share * joints[before + 1])
        bodies = [copies.noisy(warped, random).body, source.body]
        assert bool(judge_of(bodies)(Pair(0, 1, False, TimeMap(0, 1)))) == expected
