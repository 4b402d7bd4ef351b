import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motiondb.body.selection import select
from motiondb.demo import perform
from motiondb.features.track import Track
from motiondb.labels import features, folds
from motiondb.labels.dynemes import (
    POSTURES,
    Codebook,
    angular_kmeans,
    arcs,
    circular_means,
    postures,
)
from motiondb.numeric.resample import resample
from tests.clips import from_joints, legs_only

angle = st.floats(-np.pi, np.pi)


def radians(*degrees):
    return np.angle(np.exp(1j * np.radians(degrees)))[:, None]


def test_the_mean_of_5_and_355_degrees_is_0():
    mean = circular_means(radians(5, 355), np.zeros(2, int), 1)
    assert mean[0, 0] == pytest.approx(0, abs=1e-6)


def test_the_mean_of_175_and_185_degrees_is_180():
    assert abs(circular_means(radians(175, 185), np.zeros(2, int), 1)) == pytest.approx(np.pi)


@given(angle, angle)
def test_an_arc_is_the_shorter_way_round(a, b):
    expected = abs(np.angle(np.exp(1j * (a - b))))
    assert arcs(np.array([[a]]), np.array([[b]]))[0, 0] == pytest.approx(expected, abs=1e-5)


def test_a_cluster_across_the_wrap_stays_whole():
    noise = np.random.default_rng(0).normal(0, 8, 200)
    points = radians(*(180 + noise), *(60 + noise))
    centres = angular_kmeans(points, 2)
    assert arcs(radians(180, 60), centres).min(axis=1).max() < np.radians(2)
    assert np.array_equal(centres, angular_kmeans(points, 2))


def test_more_dynemes_than_postures_is_no_error():
    same = np.ones((1, 3, 4), np.float32)
    assert Codebook.fit(same, 16).histograms(same).tolist() == [[64] * 16]


def test_a_histogram_holds_the_roots_of_the_shares_in_any_order():
    codebook = Codebook(radians(0, 120, 240), softness=0.01)
    frames = radians(1, 359, 3, 125)
    counts = codebook.histograms(np.stack([frames, frames[::-1]]))
    assert counts.tolist() == [[221, 128, 0]] * 2


def angles(motion, part):
    return postures(Track.of(motion.body).samples, select(part).joints)


def test_a_limbs_angles_depend_on_neither_heading_size_nor_other_limbs():
    kick = perform("kick_left")
    turned = from_joints(1.2 * kick.body.joints[..., ::-1] * (1, 1, -1), units="m", up="y")
    for other in turned, legs_only(kick):
        apart = arcs(angles(kick, "left_leg"), angles(other, "left_leg"))
        assert apart.diagonal().mean() < 0.02


def test_the_postures_span_the_clip():
    sitting = perform("sit_down")
    own = angles(sitting, "legs")
    ends = np.array([angles(each, "legs")[0] for each in (sitting[:2], sitting[-2:])])
    assert len(own) == POSTURES
    assert arcs(own[[0, -1]], ends).diagonal().max() < 0.1 * arcs(ends, ends).max()


@pytest.mark.parametrize("part", ["body", "legs", "left_wrist"])
def test_the_index_has_the_features_that_the_motions_give(db, part):
    motions, joints = [perform("walk_and_wave"), perform("jump")[:2]], select(part).joints
    db.insert_many(motions)
    with db._store.read() as txn:
        stored = features.of_rows(txn, [0, 1], joints)
    for name, values in features.of_bodies([each.body for each in motions], joints).items():
        assert np.array_equal(stored[name], values)


@given(st.integers(2, 90), st.integers(2, 90))
def test_resampling_keeps_a_ramp_centred_and_rising(frames, steps):
    out = resample(np.arange(frames)[:, None], steps)[:, 0]
    assert out.mean() == pytest.approx((frames - 1) / 2, abs=1e-3)
    assert (np.diff(out) > 0).all()


@given(st.lists(st.integers(0, 5), min_size=1, max_size=60), st.integers(6, 40))
def test_a_balanced_sample_keeps_the_rare_classes_whole(classes, most):
    classes = np.array(classes)
    kept = np.bincount(classes[folds.balanced(classes, most)], minlength=6)
    assert kept.sum() == min(most, len(classes))
    assert (kept >= np.minimum(np.bincount(classes, minlength=6), kept.max() - 1)).all()


def test_folds_keep_subjects_whole_unless_that_leaves_nothing_to_learn():
    classes, subjects = np.arange(24) % 3, (np.arange(24) // 4).astype(str)
    dealt, grouped = folds.assign(classes, [*subjects], 4)
    assert grouped
    assert all(len(set(dealt[subjects == each])) == 1 for each in subjects)
    for useless in ["a"] * 24, [*map(str, classes)], [*"aaabbb", *[""] * 18]:
        dealt, grouped = folds.assign(classes, useless, None)
        assert not grouped
        assert folds.testable(classes, dealt).all()
