"""Quality on real recordings must not fall. Each floor is 0.01 to 0.02 under today's figure."""

import numpy as np
import pytest

from motiondb import MotionDB
from tools import bench_find, bench_quality, datasets, takes

pytestmark = pytest.mark.usefixtures("data")


@pytest.mark.parametrize(("name", "floor"), [("utkinect", 0.875), ("bandai", 0.91)])
def test_search_ranks_other_performers_of_the_same_class_first(name, floor):
    scores = bench_quality.score(
        datasets.load(name),
    )
    assert scores["motiondb"][0] >= floor


def test_search_finds_the_same_action_in_other_labs():
    stored, queries = next(each for each in datasets.across_labs() if len(each[1]) < 150)
    ((_, orders, _),) = bench_quality.rankings(stored, queries, None, alone=True)
    actions, asked = (np.array([clip.label for clip in each]) for each in (stored, queries))
    assert datasets.average_precision(actions[orders] == asked[:, None]).mean() >= 0.6


def test_other_performers_get_their_labels(db):
    stored, queries = datasets.halves(datasets.load("utkinect"))
    db.insert_many(stored)
    db.train()
    assert np.mean([db.classify(query).label == query.label for query in queries]) >= 0.97


def test_find_returns_the_same_action_in_other_performers_uncut_takes(tmp_path):
    recordings, moves = takes.uncut()
    queries = datasets.halves(datasets.load("utkinect"))[::-1]
    precision = []
    for half, stored in enumerate(datasets.halves(recordings)):
        with MotionDB.open(tmp_path / f"{half}.mdb") as db:
            db.insert_many(stored)
            for query in queries[half]:
                found = bench_find.found_by(db, query, 5)
                precision.append(bench_find.precision(found, query.label, moves))
    assert np.mean(precision) >= 0.7


def test_find_returns_the_same_action_in_other_labs_with_calibrated_scores():
    stored, queries = next(each for each in datasets.across_labs() if len(each[1]) < 150)
    _, scores, right = zip(*bench_find.in_other_labs(stored, queries, spliced=False), strict=True)
    assert np.mean([each[:5] for each in right]) >= 0.76
    assert datasets.calibration_error(np.concatenate(scores), np.concatenate(right)) <= 0.1
