import copy
import html
import pickle

import numpy as np
import pandas as pd
import pytest

from motiondb import Motion, compare, view
from motiondb.body.canonical import JOINTS
from motiondb.demo import perform
from tests.clips import from_joints, resampled
from tests.view.samples import data_of, evaluation, frames_of, hits_of, overview, stretch

LARGEST = 6_000_000


def test_a_hit_inside_a_take_plays_in_step_with_the_query():
    query = perform("squat")
    poses = query.body.joints
    clock = np.linspace(0, 1, 150) ** 1.5
    slow = resampled(poses, 1001)[np.rint(1000 * clock).astype(int)]
    take = from_joints(np.concatenate([poses[[0] * 200], slow, poses[[-1] * 90]]), name="take")
    data = data_of(view.hits_page(*hits_of(query, [(take, 200, 350, False)])))
    asked, shown = map(frames_of, data["figures"])
    assert shown.min() >= 200
    assert shown.max() < 350
    due = np.interp(shown - 200, np.arange(150), clock) * (len(query) - 1)
    assert np.median(np.abs(due - asked)) < 1


def test_a_mirrored_hit_is_shown_as_recorded_with_its_other_side_lit():
    query = perform("kick_left")
    twin = query.mirrored().replace(name="twin")
    hits = hits_of(query, [(twin, 0, len(twin), True)], joints=JOINTS[12:16])
    asked, shown = data_of(view.hits_page(*hits))["figures"]
    assert (asked["lit"], shown["lit"]) == ([12, 13, 14, 15], [16, 17, 18, 19])
    assert frames_of(shown) == pytest.approx(frames_of(asked), abs=0.01)


def test_the_hits_of_a_pose_play_through():
    walk = perform("walk")
    data = data_of(view.hits_page(*hits_of(walk[5], [(walk, 0, len(walk), False)])))
    assert frames_of(data["figures"][1]).tolist() == list(range(len(walk)))


def test_a_page_holds_every_frame_of_a_fast_recording():
    walk = perform("walk", fps=240)
    assert frames_of(data_of(view.motion_page(walk))["figures"][0]).tolist() == [*range(len(walk))]


def test_a_hit_in_a_take_is_placed_in_both_numberings():
    walk = perform("walk")
    take = Motion(walk.positions, points=walk.points, fps=30, first_frame=301, name="take")
    page = view.hits_page(*hits_of(walk[:20], [(take, 30, 45, False)]))
    for cell in "1.00–1.50 s", "30:45", "331–345":
        assert f">{cell}</td>" in html.unescape(page)
    assert f'x="{30 / len(take):.2%}" width="{15 / len(take):.2%}"' in page
    assert "<dt>Source frames</dt>" in page


def test_a_page_says_when_nothing_matches_well():
    walk = perform("walk")
    hits, get = hits_of(walk, [(walk, 0, len(walk), False)])
    assert "Nothing matches well" not in view.hits_page(hits, get)
    hits[0].score = 0.3
    assert "Nothing matches well: the best score is 0.30" in view.hits_page(hits, get)


def test_an_overview_plays_the_liveliest_seconds_of_a_long_take():
    squat = perform("squat").body.joints
    poses = np.concatenate([squat[[0] * 900], squat, squat[[-1] * 600]])
    poses += np.random.default_rng(0).normal(0, 1e-4, poses.shape)
    take = from_joints(poses, name="take")
    page = view.overview_page(overview(["take"], word="squat"), lambda name: take)
    frames = frames_of(data_of(page)["figures"][0])
    assert frames[0] <= 910 < 890 + len(squat) <= frames[-1] <= frames[0] + 8 * 30
    assert "Group 1: squat" in page
    assert data_of(view.overview_page(overview(["take"]), None)) is None


def test_thousands_of_hits_make_a_page_of_bounded_size():
    walk = perform("walk").replace(meta={"notes": "x" * 20_000})
    page = view.hits_page(*hits_of(walk, [(walk, 0, len(walk), False)] * 5000))
    assert len(page) < LARGEST
    assert "The first 1,000 of 5,000 are listed." in page


def test_an_hour_makes_pages_of_bounded_size():
    squat = perform("squat", fps=15)
    hour = from_joints(np.resize(squat.body.joints, (54_000, 20, 3)), fps=15, name="hour")
    ranges = [stretch(f"label {n % 500}", n, n + 1) for n in range(50_000)]
    for page in view.timeline_page(hour, ranges), view.comparison_page(compare(hour, hour)):
        assert len(page) < LARGEST
        assert data_of(page)["span"][1] == pytest.approx(3600, abs=0.1)
        assert "it holds a pose every" in page


def test_a_huge_confusion_matrix_keeps_the_labels_with_mistakes():
    confusion = np.eye(2000, 2001, dtype=int)
    confusion[1999, 1500] = 3
    page = view.evaluation_page(evaluation([f"l{n}" for n in range(2000)], confusion))
    assert len(page) < 500_000
    assert '<th scope="row" title="l1999">' in page


def test_a_motion_without_a_body_says_why():
    cloud = np.random.default_rng(0).normal(size=(5, 3, 3))
    motion = Motion(cloud, points=["a", "b", "c"], fps=30)
    assert html.escape(motion.rig.problem[:60]) in view.motion_page(motion)


@pytest.fixture
def hits(db):
    db.insert_many([perform("walk", performer=1), perform("run")])
    hits = db.search(perform("walk"))
    return hits


def shown(result):
    return html.unescape(result._repr_html_()).replace("<wbr>", "")


def test_hits_play_in_a_notebook_and_are_listed_once_their_store_is_closed(db, hits):
    assert len(data_of(shown(hits))["figures"]) == 3
    db.delete("run_p1_t1")
    assert len(data_of(shown(hits))["figures"]) == 2
    db.close()
    assert len(data_of(shown(hits))["figures"]) == 1
    assert ">walk_p2_t1</td>" in shown(hits)


def test_hits_for_words_play_with_their_reasons_and_the_unknown_words(db, hits):
    found = db.search(text="walk zebra")
    page = html.unescape(view.hits_page(found, db.get))
    assert len(data_of(page)["figures"]) == len(found) > 0
    assert found[0].why in page
    assert "Nothing matches 'zebra'" in page
    assert data_of(view.hits_page(found, None)) is None


def test_hits_pickle_and_copy_without_their_store(hits):
    for twin in pickle.loads(pickle.dumps(hits)), copy.deepcopy(hits):
        assert twin == hits
        assert (twin.get, twin.joints, twin.query.name) == (None, hits.joints, "walk_p1_t1")
        assert ">walk_p2_t1</td>" in shown(twin)


def test_hits_go_into_pandas(hits):
    frame = pd.DataFrame(hits)
    assert frame["name"].tolist() == ["walk_p2_t1", "run_p1_t1"]
    assert frame["score"].tolist() == [hit.score for hit in hits]
