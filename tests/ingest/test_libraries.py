"""Files with takes, labels from paths, and trials that are cut again."""

import numpy as np
import pytest

from motiondb import MotionDBError, read
from motiondb.demo import perform
from motiondb.formats import write
from motiondb.ingest import files
from tests.clips import from_joints
from tests.ingest.scenes import write_takes

TAKES = ["lib/hero/Jog_Fast", "lib/hero/Rig|Walk_Slow", "lib/hero/copy", "lib/walk/mixamo.com"]


@pytest.fixture
def lib(tmp_path):
    walk = perform("walk")
    takes = {"Jog_Fast": perform("run"), "Rig|Walk_Slow": walk, "T-Pose": walk[:1], "copy": walk}
    write_takes(tmp_path / "lib/hero.glb", takes)
    write_takes(tmp_path / "lib/walk.glb", {"mixamo.com": walk})
    write_takes(tmp_path / "lib/mesh.glb", {})
    return tmp_path / "lib"


def test_every_take_that_moves_becomes_a_clip(db, lib):
    report = db.insert_many(lib.glob("*.glb"))
    assert (sorted(report.added), report.failed) == ([name[4:] for name in TAKES], [])
    assert sorted(report.ignored) == [f"{lib / 'hero.glb'}/T-Pose", str(lib / "mesh.glb")]
    jog = read(lib / "hero.glb", take="jog_fast")
    assert np.array_equal(db.get("hero/Jog_Fast").positions, jog.positions)


def test_adding_again_reads_only_a_file_that_lacks_a_take(db, lib, monkeypatch):
    db.insert_many(lib)
    opened, real = [], files.read_takes
    monkeypatch.setattr(files, "read_takes", lambda x, **o: opened.append(x.name) or real(x, **o))
    assert [name for name, _ in db.insert_many(lib).skipped] == TAKES
    assert opened == ["mesh.glb"]
    for name in TAKES:
        db.delete(name)
        assert db.insert_many(lib).added == [name]


def test_one_take_may_be_chosen(db, lib):
    with pytest.raises(MotionDBError, match=r"'Jog_Fast'.*take="):
        db.insert(lib / "hero.glb")
    assert db.insert(lib / "hero.glb", take="walk_slow") == "hero/Rig|Walk_Slow"
    assert db.insert_many(lib / "hero.glb", take="copy").added == ["hero/copy"]
    assert db.insert_many(lib).added == [TAKES[0], TAKES[3]]


def test_a_bad_take_fails_alone_and_every_time(db, tmp_path):
    file = write_takes(tmp_path / "a.glb", {"bad": perform("run"), "good": perform("walk")})
    file.write_bytes(file.read_bytes().replace(b'"output": 1}', b'"output": 0}', 1))
    for added in ["a/good"], []:
        report = db.insert_many(file)
        assert (report.added, len(report.failed)) == (added, 1)


def test_of_two_files_with_one_name_neither_replaces_a_take(db, lib):
    other = write_takes(lib / "other/walk.glb", {"mixamo.com": perform("squat")})
    db.insert(lib / "walk.glb")
    assert not db.insert_many([other, lib / "walk.glb"], replace=True).added


def test_a_sheet_names_files_or_takes(db, lib):
    write_takes(lib / "pack.glb", {"walk": perform("walk"), "copy": perform("run")})
    rows = (
        "walk.glb,stroll, hero.glb,any,x hero.glb/Jog_Fast,run, pack/walk,walk, copy,tie, lib,no,"
    )
    (sheet := lib / "s.csv").write_text("file,label,site\n" + rows.replace(" ", "\n"))
    report = db.insert_many(lib, sheet=sheet)
    assert [clip.label for clip in db.clips()] == ["run", "any", "any", None, "walk", "stroll"]
    assert db.names(where={"site": "x"}) == TAKES[:3]
    tie, folder, left = report.unmatched
    assert ("fits 2" in tie, "'lib' matches no" in folder, "pack/copy" in left) == (1, 1, 1)


@pytest.mark.parametrize(
    ("pattern", "labels"),
    [
        ("{label}", ["Jog_Fast", "Walk_Slow", "copy", "walk"]),
        ("{label}_{style}", ["Jog", "Walk", None, None]),
        ("{label}.GLB", ["hero", "hero", "hero", "walk"]),
        ("lib/{label}", ["hero", "hero", "hero", "walk"]),
        ("*.glb/{label}", ["Jog_Fast", "Walk_Slow", "copy", "mixamo.com"]),
        ("{label}.fbx", [None] * 4),
    ],
)
def test_a_file_of_several_takes_counts_as_their_folder(db, lib, pattern, labels):
    report = db.insert_many(lib, pattern=pattern)
    assert [clip.label for clip in db.clips()] == labels
    assert len(report.unmatched) == labels.count(None)


def test_a_pattern_gives_values_and_what_it_does_not_fit_is_stored(db, tmp_path, monkeypatch):
    (folder := tmp_path / "007").mkdir()
    for name in "walk_slow_01_b", "odd":
        write(perform("walk"), folder / f"{name}.bvh")
    monkeypatch.chdir(folder)
    given = [*sorted(x.name for x in folder.iterdir()), perform("run").replace(name="8/run_a_1")]
    report = db.insert_many(given, pattern=r"{subject}\{label}_{style}_*", label="other")
    assert [(clip.label, clip.meta) for clip in db.clips()] == [
        ("run", {"subject": "8", "style": "a"}),
        ("other", {}),
        ("walk", {"subject": "007", "style": "slow"}),
    ]
    assert [line.partition(":")[0] for line in report.unmatched] == ["odd"]
    db.insert_many(given[0], pattern="{subject}/**/{label}", replace=True)
    assert db.clip("odd").label == "odd"


@pytest.mark.parametrize("pattern", ["walk_*", "{a}{b}", "{a", "{}", "{duration}", "", 5])
def test_a_bad_pattern_stops_the_import_before_it_begins(db, pattern):
    with pytest.raises(MotionDBError, match=r"pattern|key"):
        db.insert_many(perform("walk"), pattern=pattern)
    assert len(db) == 0


def trial(start, stop):
    walk = perform("walk").body.joints
    return from_joints(np.concatenate([walk, walk])[start:stop], name="t")


def test_another_cut_is_refused_whole_or_replaces_the_old_one_whole(db):
    before = db.insert_many(trial(0, None), cycles=True, meta={"age": 40}).added
    start = db.clip("t_left_1").meta["start"]
    db.insert(perform("run"), name="t_other")
    report = db.insert_many(trial(9, 110), cycles=True)
    assert (report.added, [name for name, _ in report.failed]) == ([], ["t"])
    report = db.insert_many(trial(9, 110), cycles=True, replace=True)
    assert report.removed
    assert sorted(report.added + report.removed) == sorted(before)
    assert list(db) == sorted([*report.added, "t_other"])
    meta = db.clip("t_left_1").meta
    assert (meta["age"], meta["start"] != start, "stated_start" in meta) == (40, True, False)
    assert db.check().ok


def test_two_trials_of_one_name_do_not_replace_each_other(db):
    report = db.insert_many(iter([trial(0, None), trial(9, 110)]), cycles=True, replace=True)
    assert (list(db), len(report.failed), report.removed) == (sorted(report.added), 1, [])
    with pytest.raises(MotionDBError, match="choose one"):
        db.insert_many(trial(0, None), cycles=True, repetitions=True)


def test_a_pattern_gives_values_as_they_are_typed(db):
    decomposed = perform("walk").replace(name="Zoe\u0308/se\u0301ance_walk")
    db.insert_many(decomposed, pattern="{subject}/séance_{Label}")
    (clip,) = db.clips(where={"subject": "Zoë"})
    assert clip.label == "walk"
    assert "Label" not in clip.meta


def test_a_new_cut_keeps_each_cycles_values_and_gives_new_cycles_the_shared_ones(db):
    whole = trial(0, None)
    db.insert_many(whole[45:], cycles=True, label="walk", meta={"subject": "s1"})
    db.update("t_left_1", label="stumble", meta={"note": "tripped"})
    marked, before = db.clip("t_left_1").first_frame, len(db)
    assert not db.insert_many(whole, cycles=True, replace=True).failed
    assert len(db) > before
    assert {clip.meta.get("subject") for clip in db.clips()} == {"s1"}
    (stumble,) = (clip for clip in db.clips() if clip.label == "stumble" or "note" in clip.meta)
    assert (stumble.label, stumble.meta["note"]) == ("stumble", "tripped")
    assert stumble.name != "t_left_1"
    assert abs(stumble.first_frame - marked) <= 2
