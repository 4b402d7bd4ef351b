import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb.duplicates import ivf
from motiondb.duplicates.timemap import TimeMap
from motiondb.duplicates.verdict import Judge, Pair
from tests.clips import from_joints
from tests.duplicates.takes import take
from tools import copies


def judge_of(bodies):
    return Judge(bodies.__getitem__, np.array([len(body.joints) for body in bodies]))


@settings(max_examples=25)
@given(st.integers(0, 90), st.integers(1, 5), st.floats(-20, 20))
def test_the_time_map_is_recovered_from_a_poor_guess(start, step, error):
    source = take(fps=120.0)
    bodies = [source[start : start + 150 : step].body, source.body]
    verdict = judge_of(bodies)(Pair(0, 1, False, TimeMap(start + error, step)))
    assert verdict.certain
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


def test_inverted_lists_find_near_keys_even_beside_thousands_of_identical_ones():
    random = np.random.default_rng(0)
    keys = random.integers(-60, 60, (15_000, ivf.SIZE), dtype=np.int8)
    keys[5000:] = keys[-1]
    owners = np.arange(len(keys), dtype=np.int32)
    picks = np.arange(0, len(keys), 50)
    queries = keys[picks] + random.integers(-2, 3, (len(picks), ivf.SIZE), dtype=np.int8)

    index = ivf.InvertedLists.build(keys, owners, 20_000, map)
    asked, found, distances = index.nearest(queries, np.full(len(picks), -1, np.int32), 20)
    assert len(index.centres) > 10
    assert set(asked) == set(range(len(picks)))
    assert (keys[found] == keys[picks[asked]]).all()
    assert (distances == np.square(keys[found] - queries[asked].astype(int)).sum(axis=1)).all()
    assert not len(index.nearest(queries[:100], owners[picks[:100]], 20)[0])
