import numpy as np
import pytest

from motiondb.body.canonical import PARTS
from motiondb.body.selection import part_bits, select
from motiondb.features.distance import distances
from motiondb.features.sketch import VIEWS, fit, sketch
from tests.features.bodies import described, swinging


@pytest.fixture(scope="module")
def clips():
    random = np.random.default_rng(0)
    changes = [
        dict(zip(("amplitude", "pace"), random.uniform(0.7, 1.3, 2), strict=True))
        for _ in range(400)
    ]
    return np.array([described(swinging(i // 4, **change)) for i, change in enumerate(changes)])


def recall(projection, clips, view):
    """The share of the nearest four by distance that are among the nearest twelve by sketch."""
    sketches = sketch(projection, clips, view).astype(int)
    found = []
    for query in range(0, len(clips), 13):
        shortlist = ((sketches - sketches[query]) ** 2).sum(axis=1).argsort()[:12]
        found.append(np.isin(distances(clips[query], clips, select(view)).argsort()[:4], shortlist))
    return np.mean(found)


@pytest.mark.parametrize("sample", [1, 20, 400])
def test_sketches_keep_neighbours_whatever_they_were_fitted_on(clips, sample):
    projection = fit(clips[:sample], np.full(sample, part_bits(PARTS), np.uint8))
    assert min(recall(projection, clips, view) for view in VIEWS) >= 0.95


def test_a_store_of_legs_can_later_take_arms(clips):
    legs = described(swinging(0), parts=PARTS[3:])
    projection = fit(legs[None], np.array([part_bits(PARTS[3:])], np.uint8))
    assert recall(projection, clips, "left_arm") >= 0.95


def test_legs_alone_do_not_blind_the_sketch_of_the_whole_body(clips):
    legs = np.array([described(swinging(seed), parts=PARTS[3:]) for seed in range(200)])
    projection = fit(legs, np.full(len(legs), part_bits(PARTS[3:]), np.uint8))
    arms = np.array([described(swinging(seed), parts=PARTS[1:3]) for seed in range(50)])
    spreads = [sketch(projection, some, "body").std(axis=0).mean() for some in (arms, legs)]
    assert spreads[0] > 0.6 * spreads[1]


def test_a_sketch_does_not_depend_on_its_batch(clips):
    projection = fit(clips[:50], np.full(50, part_bits(PARTS), np.uint8))
    together = sketch(projection, clips, "body")
    for row in (0, 17, 399):
        assert (sketch(projection, clips[row, None], "body") == together[row]).all()
