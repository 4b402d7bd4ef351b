import dataclasses
import tracemalloc

import numpy as np
import pytest

from motiondb import MotionDB, read
from motiondb.demo import ACTIONS
from motiondb.duplicates import pipeline
from motiondb.errors import QueryError
from motiondb.segment import gait_cycles
from tests.clips import from_joints, legs_only, library, without
from tests.duplicates.takes import grouped, long_take, take
from tools import copies, datasets


@pytest.fixture
def repeats(db):
    db.insert_many(take(action, number) for action in ACTIONS[:5] for number in range(3))
    return db


@pytest.mark.parametrize("kind", copies.KINDS)
def test_a_copy_joins_its_source_and_no_repeat(repeats, kind):
    source = take("walk", 5, fps=120.0)
    copy = copies.KINDS[kind](source, np.random.default_rng(1)).replace(name="copy")
    repeats.insert_many([source, copy, take("walk", 6, fps=120.0)])
    assert grouped(repeats.duplicates()) == [["copy", source.name]]


def test_resampled_cropped_and_mirrored_copies_leak_across_a_split(repeats):
    random, expected = np.random.default_rng(0), []
    for action, alter in zip(
        ACTIONS, (copies.resampled, copies.cropped, copies.mirrored), strict=False
    ):
        source = take(action, 5, meta={"split": "train"})
        copy = alter(source, random).replace(name=f"{action} copy", meta={"split": "test"})
        repeats.insert_many([source, copy])
        expected.append(sorted([source.name, copy.name]))
    harmless = take("walk", 6, meta={"split": "train"})
    repeats.insert_many([harmless, harmless.mirrored().replace(name="augmented")])

    leaks = repeats.duplicates(across="split")
    assert grouped(leaks) == sorted(expected)
    assert [group.values for group in leaks] == [["test", "train"]] * 3
    assert [member.group for member in leaks.members] == [0, 0, 1, 1, 2, 2]
    assert grouped(repeats.duplicates(where={"split": "train"})) == [["augmented", harmless.name]]
    assert len(repeats.duplicates()) == 4


def test_members_say_how_they_relate_to_the_first(db):
    source = long_take(ACTIONS[:3], name="take")
    hidden = np.concatenate([np.full((9, 20, 3), np.nan), source.positions[100:160]])
    db.insert_many(
        [
            source[15:75].mirrored().replace(name="image"),
            source,
            from_joints(hidden, name="late"),
            from_joints(source.positions[130:200], fps=60, name="fast"),
        ]
    )
    (group,) = db.duplicates()
    assert [dataclasses.astuple(member)[1:9] for member in group] == [
        ("take", "take", False, 0, len(source), 0, len(source), 1),
        ("image", "take", True, 0, 60, 15, 75, 1),
        ("late", "take", False, 9, 69, 100, 160, 1),
        ("fast", "take", False, 0, 70, 130, 200, 2),
    ]


def test_cuts_that_lie_apart_share_a_group_only_through_their_take_and_do_not_leak(db):
    source = long_take(ACTIONS[:3], name="take")
    db.insert(source[:70].replace(name="a", meta={"split": "train"}))
    db.insert(source[70:140].replace(name="b", meta={"split": "test"}))
    assert db.duplicates() == []
    db.insert(source)
    assert [group.names for group in db.duplicates()] == [["take", "a", "b"]]
    assert db.duplicates(across="split") == []
    db.insert(source[130:190].replace(name="c", meta={"split": "val"}))
    assert [group.values for group in db.duplicates(across="split")] == [["test", "val"]]


def test_sliding_windows_make_one_chain(db):
    source = long_take(ACTIONS[:4])
    starts = range(0, len(source) - 60, 10)
    db.insert_many(source[start : start + 60].replace(name=f"{start:03}") for start in starts)
    (group,) = db.duplicates()
    assert group.names == list(db)
    assert [member.first_start for member in group][:7] == [0, 10, 20, 30, 40, 50, None]


def test_a_trials_cycles_are_copies_only_of_the_same_cycles_but_still_leak(db):
    trial = take("walk", 5, fps=100.0, name="trial")
    cycles = gait_cycles(trial)
    db.insert_many([trial, *cycles])
    assert {cycle.meta["side"] for cycle in cycles} == {"left", "right"}
    assert db.duplicates() == []
    assert [group.values for group in db.duplicates(across="side")] == [["left", "right"]]

    db.delete("trial")
    db.insert_many(gait_cycles(copies.moved(trial, np.random.default_rng(0)).replace(name="twin")))
    pairs = [[cycle.name, cycle.name.replace("trial", "twin")] for cycle in cycles]
    assert grouped(db.duplicates()) == sorted(pairs)


def test_a_turning_walk_is_a_copy_of_itself_with_the_turn_taken_out(repeats):
    source = take("walk", 5)
    joints, angles = source.body.joints.copy(), np.linspace(0, 2, len(source))[:, None]
    level = (joints[..., 0] + 1j * joints[..., 2]) * np.exp(1j * angles)
    joints[..., 0], joints[..., 2] = level.real, level.imag
    repeats.insert_many([source, from_joints(joints, name="copy")])
    assert grouped(repeats.duplicates()) == [["copy", source.name]]


def test_a_mirrored_limb_meets_the_other_side(repeats):
    source = take("walk", 5)
    one_leg = without(legs_only(source), "left_knee", "left_ankle", "left_foot", name="leg")
    repeats.insert_many([one_leg.mirrored(), source])
    (group,) = repeats.duplicates()
    assert [(m.name, m.mirrored) for m in group] == [(source.name, False), ("leg", True)]


def test_a_held_pose_is_a_copy_only_where_it_is_all_of_both_clips(db):
    walk, other = take().body.joints, take(ACTIONS[1], 1).body.joints
    held = walk[[-1] * 45]
    db.insert(from_joints(np.concatenate([walk, held]), name="ends held"))
    db.insert(from_joints(np.concatenate([held, other]), name="starts held"))
    db.insert(from_joints(held, name="still", up="y"))
    db.insert(from_joints(held + np.array([1, 0, 2]), name="still, moved", up="y"))
    db.insert(from_joints(walk[[20] * 45], name="another pose", up="y"))
    assert grouped(db.duplicates()) == [["still", "still, moved"]]


def test_standing_trials_differ_by_their_sway(db):
    pose = take().body.joints[0]
    sways = np.random.default_rng(0).normal(0, 0.0002, (3, 120, 20, 3)).cumsum(axis=1)
    db.insert_many(
        from_joints(pose + sway, name=f"trial {n}", up="y") for n, sway in enumerate(sways)
    )
    db.insert(db.get("trial 1")[37:100].replace(name="cut"))
    (group,) = db.duplicates()
    assert [(m.name, m.first_start) for m in group] == [("trial 1", 0), ("cut", 37)]


@pytest.mark.parametrize("frames", [2, 3, 5, 9])
def test_very_short_clips(db, frames):
    clip = take()[30 : 30 + frames]
    db.insert_many([clip, clip.mirrored().replace(name="copy"), take("walk", 1)[30 : 30 + frames]])
    assert grouped(db.duplicates()) == [["copy", clip.name]]


def test_hundreds_of_copies_cost_a_few_verdicts_each(db, monkeypatch):
    source, random = take(), np.random.default_rng(0)
    retargeted = copies.other_rig(source, random)
    db.insert_many(source.replace(name=f"same {n}") for n in range(200))
    for kind, each in enumerate((source, retargeted)):
        db.insert_many(copies.moved(each, random).replace(name=f"{kind} {n}") for n in range(200))
    judged, judge = [], pipeline.judge
    monkeypatch.setattr(pipeline, "judge", lambda p, read: judged.append(p) or judge(p, read))
    assert [len(group) for group in db.duplicates()] == [600]
    assert len(judged) < 6 * 400


def test_deleted_clips_and_empty_stores(db):
    assert db.duplicates() == []
    db.insert_many(take(name=name) for name in "abc")
    db.delete("a")
    assert grouped(db.duplicates()) == [["b", "c"]]
    db.delete("c")
    assert db.duplicates() == []


def test_the_demo_has_no_copies(db):
    db.insert_many(library(performers=4, takes=2))
    assert db.duplicates() == []


def test_an_unknown_key_is_an_error(repeats):
    with pytest.raises(QueryError, match="no clip has the key 'spilt'"):
        repeats.duplicates(across="spilt")


def test_progress_rises_to_the_total(repeats):
    calls = []
    repeats.duplicates(progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert (calls[0], calls[-1]) == ((0, 15), (15, 15))
    assert len(set(calls)) > 3


def test_real_takes_are_found_on_every_rig_and_similar_walks_kept_apart(db, data):
    takes = {}
    for path in sorted((data / "twins").glob("*/*")):
        if path.suffix != ".asf":
            name = db.insert(read(path, name=f"{path.parent.name}/{path.stem}"))
            takes.setdefault(path.stem, []).append(name)
    with MotionDB.open(db.path, readonly=True) as reader:
        assert grouped(reader.duplicates()) == sorted(map(sorted, takes.values()))


def test_noisy_repeats_on_other_rigs_are_no_copies(db, data):
    repeats = [clip for clip in datasets.load("ui-prmd") if clip.name.startswith("m10")]
    random = np.random.default_rng(0)
    for clip in repeats:
        db.insert(copies.noisy(copies.other_rig(clip, random), random), name=clip.name)
    assert db.duplicates() == []


def test_real_repeats_of_an_exercise_are_no_copies(db, data):
    db.insert_many(m for m in datasets.load("ui-prmd") if m.meta["subject"] in ("s01", "s02"))
    assert len(db) > 100
    assert db.duplicates() == []


def test_one_number_in_two_spellings_is_no_leak(db):
    walk = take("walk", 5)
    db.insert_many(walk.replace(name=repr(fold), meta={"fold": fold}) for fold in (1, 1.0, "1"))
    assert len(db.duplicates()) == 1
    assert db.duplicates(across="fold") == []


def test_the_same_legs_under_other_arms_are_no_copy(db):
    walk, wave = take().body.joints, take("walk_and_wave").body.joints
    mixed, frames = walk.copy(), np.arange(len(walk)) % len(wave)
    mixed[:, 9:12] = wave[frames, 9:12] - wave[frames, 8:9] + walk[:, 8:9]
    db.insert_many([from_joints(walk, name="walk"), from_joints(mixed, name="waving")])
    assert db.duplicates() == []


def test_a_long_take_is_held_once_however_many_cuts_it_has(db):
    moves = [take(action, n, fps=120.0).body.joints for n in range(8) for action in ACTIONS]
    long = from_joints(np.concatenate(moves), fps=120.0, name="long")
    starts = range(500, len(long) - 500, 3000)
    db.insert_many([long, *(long[s : s + 400].mirrored().replace(name=str(s)) for s in starts)])
    db.duplicates()  # compiles
    tracemalloc.start()
    (group,) = db.duplicates()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [member.first_start for member in group] == [0, *starts]
    assert peak < 4 * long.positions.nbytes + 20e6


def test_a_lack_of_memory_is_named(db, monkeypatch):
    db.insert_many([take(), take().mirrored().replace(name="copy")])
    monkeypatch.setattr(pipeline, "judge", lambda *_: np.empty(1 << 60, np.uint8))
    with pytest.raises(QueryError, match="not enough memory to compare 2 clips"):
        db.duplicates()
