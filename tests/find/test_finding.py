import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb import Motion, MotionDB
from motiondb.body.canonical import JOINTS
from motiondb.demo import perform
from motiondb.errors import QueryError
from motiondb.formats import read, write
from tests.clips import from_joints, legs_only, library, names, resampled
from tests.find.takes import assert_sound, covers, nameless, places, take_of
from tools import datasets, takes


@pytest.mark.parametrize("action", ["squat", "jump", "kick_left", "wave_right", "sit_down"])
def test_a_strangers_move_is_found_in_every_take(sessions, action):
    db, moves = sessions
    hits = db.find(perform(action, performer=7), k=4)
    assert sorted(names(hits)) == sorted(moves)
    assert all(covers(hit, moves[hit.name][action]) for hit in hits)
    assert_sound(db, hits)


@pytest.mark.parametrize("pause", [0, 30])
def test_five_repeats_at_other_speeds_give_five_ranges(db, pause):
    repeats = [("squat", speed) for speed in (0.7, 1.4, 1, 0.85, 1.2)]
    take, ranges = take_of("walk", *repeats, "jump", pause=pause)
    db.insert(take)
    hits = db.find(perform("squat", take=9), k=5)
    assert all(map(covers, sorted(hits, key=lambda hit: hit.start), ranges[1:6]))
    assert len(hits) == 5
    assert_sound(db, hits)


@pytest.mark.parametrize(("action", "speed"), [("squat", 1.2), ("jump", 1), ("kick_left", 1)])
def test_no_repeat_in_a_run_of_twenty_is_passed_over(db, action, speed):
    take, ranges = take_of(*[(action, speed)] * 20, pause=0)
    db.insert(take)
    hits = db.find(perform(action, performer=3), k=None, min_score=0.5)
    assert all(any(covers(hit, move, 0.5) for hit in hits) for move in ranges[1:-1])


@pytest.mark.parametrize("speed", [0.52, 1.9])
def test_half_and_twice_the_speed_are_within_reach(db, speed):
    take, ranges = take_of("wave_left", "jump", ("squat", speed), "kick_left", "sit_down")
    db.insert(take)
    assert covers(db.find(perform("squat", take=2))[0], ranges[2], 0.75)


@settings(max_examples=60)
@given(st.integers(0, 3), st.floats(0, 1), st.floats(0.01, 12), st.booleans())
def test_a_cut_finds_exactly_its_own_range(sessions, number, where, seconds, named):
    db, _ = sessions
    take = db.get(f"session{number}")
    length = max(round(seconds * take.fps), 1)
    start = int(where * (len(take) - length))
    cut = take[start : start + length]
    hits = db.find(cut if named else cut.replace(name=None))
    assert (hits[0].distance, hits[0].score) == (0, 1)
    if named:
        assert places(hits[:1]) == [(take.name, start, start + length)]
    else:  # A pause holds the very same frames more than once.
        found = db.get(hits[0].name)[hits[0].start : hits[0].stop]
        np.testing.assert_array_equal(found.positions, cut.positions)
    assert_sound(db, hits)


@pytest.fixture(scope="module")
def repeats(tmp_path_factory):
    """A hundred takes that differ by a tenth of a millimetre, far less than a track can show."""
    joints, random = take_of("walk", "squat")[0].positions, np.random.default_rng(0)
    with MotionDB.open(tmp_path_factory.mktemp("repeats") / "repeats.mdb") as db:
        noisy = (joints + random.normal(0, 1e-4, joints.shape) for _ in range(100))
        db.insert_many(from_joints(each, name=str(n)) for n, each in enumerate(noisy))
        yield db


@pytest.mark.parametrize("frames", [1, 2, 4, 10, 40])
def test_a_nameless_cut_is_told_from_a_hundred_near_copies(repeats, frames):
    for name, start in np.random.default_rng(frames).integers(0, (100, 80), (10, 2)).tolist():
        take = repeats.get(str(name))
        cut = take[start : start + frames].replace(name=None)
        elsewhere = from_joints(cut.positions[..., [2, 0, 1]] * 1000 + 500, up="z")
        for query, mirror in (cut, False), (elsewhere, False), (cut.mirrored(), True):
            (hit,) = repeats.find(query, k=1, mirror=mirror)
            assert places([hit]) == [(take.name, start, start + frames)]
            assert (hit.distance, hit.score, hit.mirrored) == (0, 1, mirror)
        assert repeats.find(cut.mirrored(), k=1, part="left_leg")[0].distance > 0
        assert take.name not in names(repeats.find(cut, where={"name": {"ne": take.name}}))


@pytest.mark.parametrize("frames", [1, 30])
def test_the_same_points_laid_on_their_side_are_no_cut(repeats, frames):
    cut = repeats.get("7").positions[10 : 10 + frames]
    assert repeats.find(from_joints(cut[..., [2, 0, 1]], up="y"), k=1)[0].distance > 0.1


def test_every_third_frame_of_a_cut_finds_its_range(repeats):
    assert places(repeats.find(repeats.get("71")[20:29:3], k=1)) == [("71", 20, 29)]


@pytest.mark.parametrize("suffix", [".bvh", ".glb", ".c3d", ".trc"])
@pytest.mark.parametrize("frames", [1, 3])
def test_an_exported_cut_finds_its_frames(stocked, tmp_path, suffix, frames):
    take = stocked.get("walk_and_wave_p3_t1")
    write(take[17 : 17 + frames], tmp_path / f"cut{suffix}")
    (hit,) = stocked.find(read(tmp_path / f"cut{suffix}"), k=1)
    assert (*places([hit]), hit.distance) == ((take.name, 17, 17 + frames), 0)


def test_a_pose_with_lost_points_finds_its_frame(db, tmp_path):
    take = take_of("walk", "squat")[0]
    positions = take.positions.copy()
    positions[30:50, JOINTS.index("left_hand")] = 0
    positions[35:45, JOINTS.index("right_hand")] = np.nan
    db.insert(take := from_joints(positions, name="take"))
    write(take[40], tmp_path / "pose.trc")
    for pose in take[40].replace(name=None), read(tmp_path / "pose.trc"):
        (hit,) = db.find(pose, k=1)
        assert (hit.start, hit.distance) == (40, 0)


def test_a_cut_finds_a_take_that_lacks_one_of_its_parts(db):
    positions = take_of("walk", "squat")[0].positions.copy()
    positions[40:, JOINTS.index("left_elbow") : JOINTS.index("right_shoulder")] = np.nan
    db.insert(take := from_joints(positions, name="take"))
    assert (len(take.parts), len(take[5:30].parts)) == (4, 5)
    assert places(db.find(take[5:30])) == [("take", 5, 30)]
    assert db.find(take[5:30], part="left_arm") == []
    db.insert(perform("walk", performer=3), name="other")
    assert names(db.find(take[5:30]))[:2] == ["take", "other"]
    assert set(names(db.find(take[5:30], where={"name": "other"}))) == {"other"}


def test_a_cut_may_lose_a_point_that_is_never_seen(db):
    positions = np.insert(take_of("walk")[0].positions, 20, np.nan, axis=1)
    db.insert(Motion(positions, points=[*JOINTS, "lost"], fps=30, name="take"))
    (hit,) = db.find(from_joints(positions[11:12, :20], up="y"), k=1)
    assert (hit.start, hit.distance) == (11, 0)


def test_a_long_frozen_cut_is_found_in_a_longer_frozen_take(db):
    frozen = perform("squat").body.joints[[10] * 12_000]
    db.insert(take := from_joints(frozen, name="frozen", fps=240))
    assert places(db.find(take[3000:9000], k=1)) == [("frozen", 3000, 9000)]
    assert db.find(take[3000:9000].replace(name=None), k=1)[0].distance == 0


def test_a_name_does_not_mislead(sessions):
    db, _ = sessions
    take = db.get("session0")
    for start, stop in (4, 70), (300, 360), (300, 301):
        (hit,) = db.find(nameless(take[start:stop]).replace(name="session0"), k=1)
        assert (hit.name, hit.start, hit.stop) == ("session0", start, stop)


def test_size_place_units_and_rate_do_not_matter(sessions):
    db, moves = sessions
    start, stop = moves["session1"]["jump"]
    joints = db.get("session1").body.joints[start:stop:4]
    turned = joints[..., [2, 0, 1]] * 600 + (500, -200, 0)
    (hit,) = db.find(Motion(turned, points=JOINTS, fps=30), k=1)
    assert hit.name == "session1"
    assert covers(hit, (start, stop), 0.9)
    assert hit.score > 0.99


def test_steps_on_the_spot_are_no_copy_of_a_walk(db):
    joints = perform("walk").body.joints
    on_the_spot = joints - joints[:, :1] * (1, 0, 1)
    db.insert_many([from_joints(on_the_spot, name="on the spot"), from_joints(joints, name="walk")])
    first, second = db.find(from_joints(joints[10:55]), k=2)
    assert (first.name, first.distance) == ("walk", 0)
    assert second.distance > 0.05


def test_frames_count_from_the_motions_start_not_the_bodys(db):
    take, ranges = take_of("walk", "squat", "jump")
    unseen = np.full((45, 20, 3), np.nan)
    late = from_joints(np.concatenate([unseen, take.positions, unseen]), name="late")
    db.insert(late)
    assert late.body.start == 45
    assert covers(db.find(perform("squat", performer=3))[0], np.add(ranges[1], 45))
    assert places(db.find(nameless(late[150:200]), k=1)) == [("late", 150, 200)]
    assert places(db.find(late[20:100], k=1)) == [("late", 45, 100)]


def test_a_wave_is_found_whether_the_performer_sits_or_walks(db):
    seat = perform("wave_right", performer=1).body.joints.copy()
    across = seat[:, JOINTS.index("left_hip")] - seat[:, JOINTS.index("right_hip")]
    ahead = np.cross(across, (0, 1, 0)) / np.linalg.norm(across, axis=1, keepdims=True)
    for knee in JOINTS.index("left_knee"), JOINTS.index("right_knee"):
        seat[:, knee : knee + 3] += (seat[:, knee - 1] + 0.42 * ahead - seat[:, knee])[:, None]
    walking, ranges = take_of("walk", "wave_left", "walk_and_wave", "squat", name="walking")
    db.insert_many([walking, from_joints(np.concatenate([seat[[0] * 90], seat]), name="seated")])
    hits = db.find(perform("wave_right", performer=5), part="right_arm", k=2)
    moves = {"walking": ranges[2], "seated": (90, 90 + len(seat))}
    assert sorted(names(hits)) == ["seated", "walking"]
    assert all(covers(hit, moves[hit.name]) for hit in hits)
    assert hits.joints == JOINTS[8:12]


def test_one_joint_is_enough(sessions):
    db, moves = sessions
    hits = db.find(perform("kick_left", performer=7), part="left_foot", k=4)
    assert all(covers(hit, moves[hit.name]["kick_left"]) for hit in hits)


def test_a_mirror_image_matches_on_request_and_says_so(db):
    take, ranges = take_of("walk", "kick_right", "squat", "kick_left", "jump")
    db.insert(take)
    query = perform("kick_left", performer=3)
    plain = db.find(query, part="left_leg", k=2)
    assert not any(hit.mirrored or covers(hit, ranges[1]) for hit in plain)
    hits = db.find(query, part="left_leg", mirror=True)
    right, left = sorted(hits[:2], key=lambda hit: hit.start)
    assert (right.mirrored, left.mirrored) == (True, False)
    assert covers(right, ranges[1])
    assert covers(left, ranges[3])
    assert_sound(db, hits)
    (image,) = db.find(take[90:150].mirrored(), mirror=True, k=1)
    assert (image.start, image.stop, image.distance, image.mirrored) == (90, 150, 0, True)


def test_a_mirror_image_that_matches_unasked_says_so(db):
    db.insert_many(perform(action, performer=1) for action in ("wave_left", "wave_right"))
    for mirror in False, True:
        hits = db.find(perform("wave_left"), k=2, mirror=mirror)
        assert {hit.label: hit.mirrored for hit in hits} == {"wave_left": False, "wave_right": True}


def test_a_filter_applies_before_ranking(stocked, sessions):
    where = {"subject": "synthetic-3", "label": {"in": ["squat", "jump"]}}
    matches = {clip.name for clip in stocked.clips(where=where)}
    assert len(matches) / len(stocked) < 0.016
    for query in perform("walk"), perform("walk")[:15], perform("walk")[5]:
        assert len(stocked.find(query, where=where, k=8)) == 8
        assert set(names(stocked.find(query, where=where, k=1000))) == matches
    db, _ = sessions
    hits = db.find(db.get("session1")[600:800], where={"subject": {"ne": "s1"}}, k=30)
    assert len(hits) == 30
    assert "session1" not in names(hits)


@pytest.mark.parametrize("frames", [1, 12, 60])
@pytest.mark.parametrize("mirror", [False, True])
def test_the_first_hits_are_the_same_for_every_k(stocked, frames, mirror):
    query = perform("squat", performer=20)[:frames]
    hits = stocked.find(query, k=200, mirror=mirror)
    assert len(hits) == 200
    assert_sound(stocked, hits)
    for k in 0, 1, 10, 13, 60:
        assert stocked.find(query, k=k, mirror=mirror) == hits[:k]


@pytest.mark.parametrize("frames", [1, 9, 60, 200])
def test_min_score_gives_every_hit_that_good_and_no_other(sessions, frames):
    db, _ = sessions
    query = take_of("squat", "jump", "walk", performer=9)[0][20 : 20 + frames]
    every = db.find(query, k=None)
    assert len(every) > 10
    assert_sound(db, every)
    for least in every[2].score, every[len(every) // 2].score, 1:
        good = [hit for hit in every if hit.score >= least]
        assert db.find(query, k=None, min_score=least) == good
        assert db.find(query, k=2, min_score=least) == good[:2]


def test_scores_tell_a_move_that_is_there_from_one_that_is_not(db):
    take, ranges = take_of("walk", "squat", "wave_left", "squat", "run", "squat")
    db.insert(take)
    hits = db.find(perform("squat", performer=4), k=None, min_score=0.9)
    assert len(hits) == 3
    assert all(map(covers, sorted(hits, key=lambda hit: hit.start), ranges[1::2]))
    assert db.find(perform("kick_left", performer=4), min_score=0.5) == []


def test_a_kick_is_found_whatever_the_arms_do_and_the_other_legs_comes_next(db):
    kicks = [perform(f"kick_{side}", performer=2).body.joints.copy() for side in ("left", "right")]
    for joints in kicks:
        for shoulder in JOINTS.index("left_shoulder"), JOINTS.index("right_shoulder"):
            arm = joints[:, shoulder : shoulder + 4]
            arm[..., 1] = 2 * arm[:, :1, 1] - arm[..., 1]
    others = take_of("walk", "squat", "run", "wave_left", "sit_down")[0].positions
    joints, ranges = takes.joined([others, kicks[1], others, kicks[0], others])
    db.insert(from_joints(joints, name="take"))
    same, other = db.find(perform("kick_left", performer=7), k=2)
    assert (same.mirrored, other.mirrored) == (False, True)
    assert covers(same, ranges[3], 0.5)
    assert covers(other, ranges[1], 0.5)


def test_a_clip_no_longer_than_the_query_is_its_own_window(stocked):
    query = stocked.get("walk_and_wave_p2_t3")
    hits = stocked.find(nameless(query), k=len(stocked) * 3)
    assert places(hits[:1]) == [(query.name, 0, len(query))]
    assert set(names(hits)) == set(stocked)
    frames = {clip.name: clip.frames for clip in stocked.clips()}
    short = [hit for hit in hits if frames[hit.name] <= len(query)]
    assert all((hit.start, hit.stop) == (0, frames[hit.name]) for hit in short)
    assert len(short) > 100


def test_a_short_move_and_a_pose_are_found_inside_short_clips(stocked):
    clip = stocked.get("kick_left_p4_t2")
    assert places(stocked.find(nameless(clip[12:27]), k=1)) == [(clip.name, 12, 27)]
    assert places(stocked.find(clip[20], k=1)) == [(clip.name, 20, 21)]
    kick = perform("kick_left", performer=30)
    highest = int(kick.body.joints[:, JOINTS.index("left_foot"), 1].argmax())
    for query in kick[highest], kick[highest - 5 : highest + 5]:
        assert {hit.label for hit in stocked.find(query)} == {"kick_left"}


def test_poses_are_found_once_each_time_they_are_struck(sessions):
    db, moves = sessions
    wave = perform("wave_left", performer=7)
    hits = db.find(wave[len(wave) // 2], k=4)
    for hit in hits:
        start, stop = moves[hit.name]["wave_left"]
        assert start <= hit.start < stop
    for name in moves:
        starts = sorted(hit.start for hit in db.find(wave[40], k=40) if hit.name == name)
        assert np.diff(starts).min() >= 0.5 * db.clip(name).fps


def test_a_minute_is_found_at_another_speed(db):
    order = np.random.default_rng(0).choice(["walk", "squat", "jump", "run", "wave_left"], (2, 50))
    db.insert_many(take_of(*each, name=f"take{n}")[0] for n, each in enumerate(order))
    cut = db.get("take1")[1000:2800]
    assert places(db.find(nameless(cut), k=1)) == [("take1", 1000, 2800)]
    (hit,) = db.find(from_joints(resampled(cut.positions, 1400)), k=1)
    assert hit.name == "take1"
    assert covers(hit, (1000, 2800), 0.95)


def test_clips_without_a_part_are_counted_and_left_out(db):
    take, ranges = take_of("walk", "squat", "jump")
    db.insert_many([take, legs_only(take, "legs")])
    query = perform("squat", performer=3)
    hits = db.find(query)
    assert (hits.lacking, set(names(hits))) == (1, {"take"})
    for hits in db.find(query, part="legs", k=2), db.find(legs_only(query), k=2):
        assert (hits.lacking, set(names(hits))) == (0, {"take", "legs"})
        assert all(covers(hit, ranges[1]) for hit in hits)
    with pytest.raises(QueryError, match="no left_arm"):
        db.find(legs_only(query), part="left_arm")


def test_an_empty_store_and_bad_arguments(db):
    assert db.find(perform("walk")) == []
    db.insert_many(library(performers=1))
    for options in {"k": -1}, {"part": "tail"}, {"where": {"colour": "red"}}:
        with pytest.raises(QueryError):
            db.find(perform("walk"), **options)


@pytest.mark.parametrize("fps", [2, 7.5, 30, 1000])
def test_any_rate_and_length_gives_sound_ranges(db, fps):
    joints = take_of("squat", "jump")[0].positions
    db.insert_many(from_joints(joints[:n], fps=fps, name=str(n)) for n in (2, 3, 7, 20, 130))
    db.insert(from_joints(joints[[0] * 60], fps=fps, name="frozen"))
    for frames in 1, 2, 5, 40:
        for rate in fps, 30:
            hits = db.find(from_joints(joints[20 : 20 + frames], fps=rate), k=5000)
            assert set(names(hits)) == set(db)
            assert_sound(db, hits)


def test_cuts_of_real_takes_are_placed_exactly_with_or_without_their_names(db, data):
    db.insert_many([*takes.uncut()[0][:6], *datasets.load_packed("cmu")[::12], data / "gait"])
    random, stored = np.random.default_rng(0), [db.get(name) for name in db]
    for take in stored * 3:
        length = min(int(random.uniform(0, 1.7) ** 2 * take.fps) + 1, len(take.body.joints))
        start = take.body.start + int(random.integers(len(take.body.joints) - length + 1))
        cut = take[start : start + length]
        first = start + cut.body.start
        for query in cut, cut.replace(name=None):
            (hit,) = db.find(query, k=1)
            assert places([hit]) == [(take.name, first, first + len(cut.body.joints))]
            assert hit.distance == 0


def test_a_long_cut_of_a_repetitive_take_is_placed_exactly(db):
    loop = take_of("walk", "squat", "jump")[0].positions
    joints = np.tile(loop, (40, 1, 1))
    take = from_joints(joints + np.random.default_rng(0).normal(0, 1e-4, joints.shape), name="t")
    db.insert(take)
    for cut in take[1501:6001], take[1501:6001].replace(name=None):
        assert places(db.find(cut, k=1)) == [("t", 1501, 6001)]
