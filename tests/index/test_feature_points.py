import numpy as np
import pytest

from motiondb.body.canonical import JOINTS
from motiondb.body.selection import select
from motiondb.demo import ACTIONS, perform
from motiondb.features import kwas
from motiondb.features.frame import body_track, poses_of
from motiondb.features.points import SCALE, feature_points

ENTRIES = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]


@pytest.mark.parametrize("action", ACTIONS)
def test_a_feature_point_is_the_weighted_sum_over_singular_vectors(action):
    body = perform(action).body
    track = body_track(body)
    poses, points = poses_of(track).astype(float), feature_points(track).reshape(20, 6)
    for name in "head", "left_wrist", "right_knee":
        joint = JOINTS.index(name)
        _, values, vectors = np.linalg.svd(poses[:, joint] - poses[:, joint - 1])
        expected = sum(
            w * np.outer(v, v) for w, v in zip(values / values.sum(), vectors, strict=True)
        )
        assert points[joint] / SCALE == pytest.approx(expected[ENTRIES], abs=3e-3)


def test_kwas_weighs_the_cosines_between_eigenvectors():
    turned = np.array([[0.6, -0.8], [0.8, 0.6]])
    a = kwas.Eigenbasis(np.array([0.25, 0.75]), np.eye(2))
    assert kwas.similarity(a, kwas.Eigenbasis(np.array([0.1, 0.9]), -turned)) == pytest.approx(0.6)
    basis = kwas.eigenbasis(poses_of(body_track(perform("walk").body)), select("legs"))
    assert kwas.similarity(basis, basis) == pytest.approx(1)
