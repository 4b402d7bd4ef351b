import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from motiondb.features.sketch import SIZE
from motiondb.search.rescore import RESCORED, plain_scores, rescore


def scored(distances, *sketches):
    return plain_scores(rescore(distances, lambda: sketches))


@given(
    st.lists(st.just(0.0) | st.floats(0.001, 5), min_size=1, max_size=RESCORED),
    st.sampled_from([1, 3, 127]),
    st.integers(1, 4),
)
def test_scores_keep_their_promises(values, spread, views):
    distances = np.sort(np.array(values, np.float32))
    shape = views, len(distances), SIZE
    scores = scored(distances, *np.random.default_rng(0).integers(-spread, spread, shape, np.int8))

    assert scores[0] == scores.max()
    assert ((scores == 1) == (distances == 0)).all()
    assert plain_scores(distances)[-1] <= scores.min() and scores.max() <= 1


def two_groups():
    """Clips 0 to 13 and clip 20 are of one kind, the rest of another."""
    alike = (np.arange(40) < 14) | (np.arange(40) == 20)
    noise = np.random.default_rng(0).integers(-5, 5, (40, SIZE))
    return alike, (noise + 20 * alike[:, None]).astype(np.int8)


def test_a_clip_like_the_best_hits_passes_nearer_ones_that_are_not():
    alike, sketches = two_groups()
    scores = scored(np.linspace(0.4, 1, 40, dtype=np.float32), sketches)
    assert scores[alike].min() > scores[~alike].max()


def test_clips_that_are_about_equally_near_stay_in_order():
    distances = np.linspace(0.4, 0.42, 40, dtype=np.float32)
    assert (scored(distances, two_groups()[1]) == plain_scores(distances)).all()
