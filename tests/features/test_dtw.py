import numpy as np
import pytest

from motiondb.body.canonical import JOINTS
from motiondb.body.selection import NAMES, select
from motiondb.features import dtw
from motiondb.features.descriptor import STEPS
from motiondb.numeric import simd
from tests.features.bodies import REST, described, distance, mirrored, swinging


def distances(*arguments):
    return dtw.distances(*arguments)[0]


@pytest.fixture(scope="module")
def clips():
    return np.array([described(swinging(seed)) for seed in range(19)])


@pytest.mark.parametrize("part", NAMES)
def test_symmetric_and_zero_for_a_copy(clips, part):
    table = np.array([distances(clip, clips, select(part)) for clip in clips])
    assert (table.diagonal() == 0).all()
    assert table == pytest.approx(table.T, abs=1e-5)


def test_agrees_with_plain_time_warping(clips):
    features = dtw.features_of(clips, select("left_arm"))
    steps, whole = features[:STEPS, : -dtw.SCALARS], features[STEPS]

    total = np.full((STEPS + 1, STEPS + 1, simd.LANES), np.inf)
    total[0, 0] = 0
    for i, j in np.ndindex(STEPS, STEPS):
        if abs(i - j) <= 4:
            cost = np.linalg.norm(steps[i, :, :1] - steps[j], axis=0)
            aside = np.minimum(total[i, j + 1], total[i + 1, j]) + cost + 0.2
            total[i + 1, j + 1] = np.minimum(total[i, j] + 1.5 * cost, aside)
    cap = 3 * (61 / 12) ** 0.5 * np.linalg.norm(whole[12:24, :1] - whole[12:24], axis=0)
    warped = np.minimum(total[-1, -1] / (2 * STEPS), cap)
    expected = np.hypot(warped, np.linalg.norm(whole[:, :1] - whole, axis=0))
    measured = distances(clips[0], clips[: simd.LANES], select("left_arm"))
    assert measured == pytest.approx(expected, abs=1e-5)


def test_a_distance_depends_on_the_two_clips_alone(clips):
    together = distances(clips[0], clips, select(None))
    assert together.tolist() == [distance(clips[0], clip) for clip in clips]
    assert (distances(clips[0], clips[::-1], select(None)) == together[::-1]).all()
    assert len(distances(clips[0], clips[:0], select(None))) == 0


def test_size_tempo_and_pace_count_a_little(clips):
    unlike = distances(clips[0], clips[1:], select(None)).min()
    for change in ({"amplitude": 0.7}, {"seconds": 3, "hertz": 0.7 / 1.5}, {"pace": 1.3}):
        assert 0.03 < distance(clips[0], described(swinging(0, **change))) < 0.4 * unlike


def test_the_other_side_comes_after_the_same_side_and_before_other_movements():
    arm = select("right_arm").mask[:, None]
    wave, again, other = (
        described(np.where(arm, bones, REST))
        for bones in (swinging(0), swinging(0, amplitude=0.8, pace=1.2), swinging(1))
    )
    image = described(mirrored(np.where(arm, swinging(0), REST)))
    assert dtw.distances(wave, np.array([again, image]), select(None))[1].tolist() == [False, True]
    assert distance(wave, again) < distance(wave, image) < distance(wave, other)
    assert distance(wave, image, "right_arm") > 2 * distance(wave, image)


def test_a_wave_is_found_whether_the_performer_sits_or_walks():
    arm = select("right_arm").mask[:, None]
    sitting = REST.copy()
    sitting[[JOINTS.index("left_knee"), JOINTS.index("right_knee")]] = 0, 0, 0.45
    walking = swinging(2)
    walking[:, 0, 2] += np.linspace(0, 2.5, len(walking))

    query = described(np.where(arm, swinging(0), sitting))
    same_wave = distance(query, described(np.where(arm, swinging(0), walking)), "right_arm")
    same_seat = distance(query, described(np.where(arm, swinging(1), sitting)), "right_arm")
    assert same_wave < 0.5 * same_seat


def test_limbs_at_rest_are_alike_whatever_their_noise():
    one, other = map(described, REST + np.random.default_rng(0).normal(0, 0.001, (2, 60, 20, 3)))
    assert distance(one, other, "left_leg") < 0.2 * distance(
        one, described(swinging(0)), "left_leg"
    )
