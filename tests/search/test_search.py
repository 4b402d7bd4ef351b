import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb import Motion, MotionDBError
from motiondb.demo import ACTIONS, perform
from tests.clips import from_joints, legs_only, library, names, resampled


def stranger(action):
    return perform(action, performer=40)


@pytest.mark.parametrize("action", ACTIONS)
def test_the_hits_are_of_the_querys_action(stocked, action):
    assert {hit.label for hit in stocked.search(stranger(action))} == {action}


@pytest.mark.parametrize("plan", ["auto", "tree", "exact"])
@pytest.mark.parametrize("rank", ["dtw", "kwas"])
@pytest.mark.parametrize("part", [None, "left_leg", "right_wrist", ["torso", "arms"]])
def test_a_stored_clip_finds_itself_first(stocked, plan, rank, part):
    query = stocked.get("walk_p3_t2")
    first, *rest = stocked.search(query, part=part, plan=plan, rank=rank, k=3)
    assert (first.name, first.distance, first.score) == ("walk_p3_t2", 0, 1)
    assert (first.start, first.stop, first.meta) == (0, len(query), query.meta)
    assert all(hit.distance > 0 for hit in rest)


def test_a_clip_comes_before_its_copies(db):
    db.insert_many(perform("walk").replace(name=f"copy {n}") for n in range(300))
    assert db.search(db.get("copy 277"))[0].name == "copy 277"


@pytest.mark.parametrize("mirror", [False, True])
def test_one_ranking_serves_every_k(stocked, mirror):
    query = stranger("squat")
    everything = stocked.search(query, k=len(stocked) + 5, mirror=mirror)
    assert sorted(names(everything)) == list(stocked)
    scores = [hit.score for hit in everything]
    assert scores == sorted(scores, reverse=True)
    for k in 0, 1, 10, 100, 300:
        assert stocked.search(query, k=k, mirror=mirror) == everything[:k]


def test_a_distance_depends_on_the_two_motions_alone(stocked, db):
    query = stranger("run")
    for hit in stocked.search(query, k=3):
        db.insert(stocked.get(hit.name))
        assert {each.name: each.distance for each in db.search(query)}[hit.name] == hit.distance


@pytest.mark.parametrize("part", [None, "right_arm", "legs"])
def test_the_default_plan_finds_what_the_exact_one_does(stocked, part):
    shared = [
        set(names(stocked.search(query, part=part)))
        & set(names(stocked.search(query, part=part, plan="exact")))
        for query in map(stranger, ACTIONS)
    ]
    assert np.mean([len(each) for each in shared]) >= 9.5


@settings(max_examples=15)
@given(st.sampled_from(ACTIONS), st.floats(0, 6.28), st.floats(0.01, 100), st.floats(-50, 50))
def test_moving_turning_and_scaling_leave_the_hits_the_same(stocked, action, angle, scale, shift):
    query, c, s = stranger(action), np.cos(angle), np.sin(angle)
    moved = scale * (query.positions @ np.array([[c, 0, s], [0, 1, 0], [-s, 0, c]]) + shift)
    same = Motion(moved, points=query.points, fps=query.fps, skeleton=query.skeleton)
    assert_same_hits(stocked, query, same, within=0.02)  # a byte may round the other way


@pytest.mark.parametrize("action", ACTIONS)
def test_resampling_leaves_the_hits_the_same(stocked, action):
    joints = stranger(action).body.joints
    finer = from_joints(resampled(joints, 4 * len(joints) - 3), fps=120)
    assert_same_hits(stocked, from_joints(joints), finer, within=0.03)


def assert_same_hits(db, query, same, *, within):
    """Clips that all but tie may change places."""
    expected = db.search(query, k=30)
    distances = {hit.name: hit.distance for hit in expected}
    hits = db.search(same)
    assert len(set(names(hits)) & set(names(expected[:10]))) >= 9
    for hit in hits:
        assert hit.distance == pytest.approx(distances[hit.name], abs=within)


@pytest.mark.parametrize("plan", ["auto", "tree"])
def test_changing_one_limb_leaves_anothers_hits_the_same(stocked, plan):
    joints = stocked.get("walk_p1_t1").body.joints
    waving = joints.copy()
    waving[:, 9:12] += 0.2 * np.sin(np.arange(len(joints)) / 3)[:, None, None]
    before, after = from_joints(joints), from_joints(waving)
    for part in "left_arm", "legs":
        hits = stocked.search(before, part=part, plan=plan)
        assert hits
        assert stocked.search(after, part=part, plan=plan) == hits
    assert stocked.search(after, part="right_arm") != stocked.search(before, part="right_arm")


def test_a_clip_without_the_part_is_no_candidate(db):
    db.insert_many([*library(performers=1), legs_only(stranger("walk"), "legs")])
    whole = db.search(stranger("walk"), k=50)
    assert "legs" not in names(whole)
    assert whole.lacking == 1
    assert db.search(stranger("walk"), part="legs")[0].name == "legs"
    assert db.search(db.get("legs"))[1].label.startswith("walk")


def test_mirror_matches_the_other_side_and_says_so(db):
    left = next(action for action in ACTIONS if "kick" in action and "left" in action)
    db.insert_many(motion for motion in library() if motion.label != left)
    best = db.search(stranger(left), part="left_leg", mirror=True)[0]
    assert (best.label, best.mirrored) == (left.replace("left", "right"), True)
    plain = db.search(stranger(left), part="left_leg")
    assert not any(hit.mirrored for hit in plain)
    assert best.distance < min(hit.distance for hit in plain)


def test_a_mirror_image_that_matches_unasked_says_so(db):
    wave = next(stranger(action) for action in ACTIONS if "wave" in action)
    db.insert_many([wave.mirrored().replace(name="other hand"), stranger("squat")])
    first, second = db.search(wave)
    assert (first.name, first.mirrored, second.mirrored) == ("other hand", True, False)
    exact = db.search(wave, mirror=True)[0]
    assert exact.mirrored
    assert exact.distance < 0.02 < first.distance


def test_min_score_with_no_k_gives_every_hit_that_good(stocked):
    query = stranger("squat")
    everything = stocked.search(query, k=None)
    assert len(everything) == len(stocked)
    for least in 0.5, everything[200].score, 1:
        good = [hit for hit in everything if hit.score >= least]
        assert stocked.search(query, k=None, min_score=least) == good
        assert stocked.search(query, k=5, min_score=least) == good[:5]


def test_a_score_tells_a_match_from_no_match(stocked):
    query = stranger("walk")
    assert stocked.search(query)[0].score > 0.8
    assert stocked.search(query, where={"label": "squat"})[0].score < 0.3


@pytest.mark.parametrize("action", ACTIONS)
def test_idle_ends_and_repeats_keep_the_action(stocked, action):
    joints = stranger(action).body.joints
    if np.abs(joints[-1] - joints[0]).max() < 0.1:
        joints = np.concatenate([joints] * 3)
    rough = from_joints(np.pad(joints, ((80, 50), (0, 0), (0, 0)), "edge"))
    assert {hit.label for hit in stocked.search(rough)} == {action}


@pytest.mark.parametrize(
    "options",
    [{}, {"part": "left_foot"}, {"k": 300}, {"mirror": True}, {"where": {"label": "none"}}],
)
def test_search_many_answers_as_search_does(stocked, options):
    queries = [stranger(action) for action in ACTIONS]
    queries += [legs_only(query) for query in queries]
    expected = [stocked.search(query, **options) for query in queries]
    assert stocked.search_many(iter(queries), **options) == expected
    assert stocked.search_many([], **options) == []


def test_a_pose_is_no_query_for_search(stocked):
    with pytest.raises(MotionDBError, match="one frame"):
        stocked.search(stranger("walk")[3])


def test_an_empty_store_has_no_hits(db):
    assert db.search(stranger("walk")) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"part": "tail"}, "unknown part 'tail'"),
        ({"part": []}, "no part"),
        ({"part": "left_arm"}, "the query has no left_arm"),
        ({"k": -1}, "k is -1"),
        ({"k": 2.5}, "k is 2.5"),
        ({"min_score": 50}, "min_score is 50"),
        ({"plan": "fast"}, "unknown plan"),
        ({"rank": "best"}, "unknown rank"),
    ],
)
def test_a_bad_argument_is_named(stocked, options, cause):
    with pytest.raises(MotionDBError, match=cause):
        stocked.search(legs_only(stranger("walk")), **options)
