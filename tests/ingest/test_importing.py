import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

from motiondb import Motion, MotionDBError, read
from motiondb.demo import perform
from motiondb.formats import write
from motiondb.ingest import files
from motiondb.motion import Event
from tests.clips import from_joints, library
from tests.database.support import CLIPS, bulky, slow_machine


@pytest.fixture
def lab(tmp_path):
    """lab/s1/walk01.bvh, lab/s2/walk01.bvh and lab/s2/run01.bvh, among other files."""
    folder = tmp_path / "lab"
    for name, action, performer in [
        ("s1/walk01", "walk", 0),
        ("s2/walk01", "walk", 1),
        ("s2/run01", "run", 1),
    ]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write(perform(action, performer=performer), folder / f"{name}.bvh")
    (folder / "notes.txt").write_text("calibrated on Monday")
    (folder / "s1/._walk01.bvh").write_bytes(b"\0\5\26\7")
    (folder / "meta.csv").write_text(
        "File,Label,ID\ns1/walk01.bvh,walk,007\nrun01,run,8\ngone,x,9\n"
    )
    return folder


NAMES = ["lab/s1/walk01", "lab/s2/run01", "lab/s2/walk01"]


def test_a_folder_is_named_from_its_own_name_down(db, lab):
    seen = []
    report = db.insert_many(lab, folder_labels=True, progress=lambda *count: seen.append(count))
    assert (report.added, report.failed, list(db)) == (NAMES, [], NAMES)
    assert sorted(report.ignored) == [str(lab / "meta.csv"), str(lab / "notes.txt")]
    assert db.info().labels == {"s1": 1, "s2": 2}
    assert seen[-1] == (5, 5)


def test_a_stored_file_is_skipped_however_it_is_reached(db, lab, monkeypatch):
    db.insert_many([lab])
    (lab / "s2/run01.bvh").touch()
    assert db.insert(lab / "s1/../s2/run01.bvh") == "lab/s2/run01"
    monkeypatch.chdir(lab / "s2")
    report = db.insert_many([".", "../s1/walk01.bvh"])
    assert (report.added, sorted(name for name, _ in report.skipped)) == ([], NAMES)
    db.delete("lab/s1/walk01")
    assert db.insert_many([lab]).added == ["lab/s1/walk01"]


def test_a_copy_of_a_file_is_another_clip(db, lab):
    shutil.copy(lab / "s2/run01.bvh", lab / "s1")
    assert len(db.insert_many(lab).added) == 4


def test_a_changed_file_replaces_its_clip_only_on_request(db, lab):
    db.insert_many(lab)
    write(perform("squat"), lab / "s2/run01.bvh")
    ((name, reason),) = db.insert_many(lab).failed
    assert (name, "--replace" in reason) == ("lab/s2/run01", True)
    assert db.insert_many(lab, replace=True).added == ["lab/s2/run01"]
    assert len(db.get("lab/s2/run01")) == len(perform("squat"))


def test_files_with_one_stem_never_overwrite_each_other(db, lab, monkeypatch):
    write(from_joints(perform("squat").body.joints), lab / "s1/walk01.trc")
    assert db.insert_many(lab / "s1").added == ["s1/walk01.bvh", "s1/walk01.trc"]
    db.delete(*db)
    slow_machine(monkeypatch)
    report = db.insert_many([lab / "s1/walk01.bvh", lab / "s2/walk01.bvh"], replace=True)
    assert (report.added, len(report.failed)) == (["walk01"], 1)


def test_notes_beside_a_recording_do_not_change_its_name(db, lab):
    (lab / "s1/walk01.txt").write_text("a man walks")
    assert db.insert_many(lab).added == NAMES


def test_what_fails_is_reported_and_the_rest_goes_in(db, lab):
    (lab / "empty.bvh").touch()
    (lab / "s1/cut.bvh").write_bytes((lab / "s1/walk01.bvh").read_bytes()[:-500])
    (lab / "void").mkdir()
    cloud = Motion(np.ones((5, 2, 3)), points=["p", "q"], fps=30, name="cloud")
    extra = [lab / "absent.bvh", lab / "notes.txt", lab / "void", cloud, 5]
    report = db.insert_many([lab, *extra])
    assert report.added == NAMES
    assert len(report.failed) == 7
    assert all(reason and "\n" not in reason for _, reason in report.failed)


def test_a_sheet_is_joined_at_import_or_later(db, lab):
    report = db.insert_many(lab, sheet=lab / "meta.csv")
    assert report.updated == NAMES[:2]
    assert [("gone" in line, "s2/walk01" in line) for line in report.unmatched] == [(1, 0), (0, 1)]
    assert [clip.label for clip in db.clips(where={"id": "007"})] == ["walk"]
    (lab / "meta.csv").write_text("file;age\nS2\\Walk01.BVH;41\n")
    assert db.update_many(lab / "meta.csv").updated == ["lab/s2/walk01"]
    assert [clip.name for clip in db.clips(where={"age": {"gt": 5}})] == ["lab/s2/walk01"]


def test_a_bad_sheet_stops_the_import_before_it_begins(db, lab):
    with pytest.raises(MotionDBError, match="no such file"):
        db.insert_many(lab, sheet=lab / "absent.csv")
    assert len(db) == 0


def test_cycles_keep_their_side_and_take_their_trials_row(db, tmp_path):
    strikes = [
        Event(frame, "Foot Strike", side)
        for frame, side in [(2, "left"), (15, "right"), (30, "left")]
    ]
    trial = from_joints(perform("walk").body.joints, name="t1", events=strikes)
    (tmp_path / "s.csv").write_text("file,side,group\nt1.c3d,right,stroke\n")
    assert db.insert_many(trial, cycles=True, sheet=tmp_path / "s.csv").added[0] == "t1_left_1"
    meta = db.clip("t1_left_1").meta
    assert (meta["side"], meta["group"], meta["start"], meta["stop"]) == ("left", "stroke", 2, 30)
    assert meta["stated_side"] == "right"
    (tmp_path / "s.csv").write_text("name,side,group\nt1_left_1,right,control\n")
    db.update_many(tmp_path / "s.csv")
    assert db.clip("t1_left_1").meta == meta | {"group": "control"}


def test_an_interrupted_import_goes_on_where_it_stopped(db, lab, monkeypatch):
    def interrupt(*_):
        if len(db) == 2:
            raise KeyboardInterrupt

    slow_machine(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        db.insert_many(lab, progress=interrupt)
    opened = []
    real = files.read_takes
    monkeypatch.setattr(files, "read_takes", lambda x, **o: opened.append(x) or real(x, **o))
    assert db.insert_many(lab).added == NAMES[2:]
    assert sorted(path.name for path in opened) == ["meta.csv", "notes.txt", "walk01.bvh"]


def test_an_endless_source_is_not_read_ahead_without_bound(db, monkeypatch):
    large, leads = bulky(perform("walk")), []
    monkeypatch.setattr(os, "cpu_count", lambda: 2)

    def source():
        for n in range(120_000_000 // large.positions.nbytes):
            leads.append(n - len(db))
            yield large.replace(name=str(n))

    assert len(db.insert_many(source()).added) == len(leads)
    assert max(leads) * large.positions.nbytes < 75e6


def test_any_executor_can_do_the_reading(db, lab):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        report = db.insert_many([lab, *library(performers=1)], executor=pool)
    assert (report.added[:3], report.failed) == (NAMES, [])
    assert db.search(lab / "s2/run01.bvh")[0].name == "lab/s2/run01"


def test_replacing_a_folder_keeps_what_its_unchanged_files_were_given(db, lab):
    db.insert_many(lab)
    db.update("lab/s1/walk01", label="limp", meta={"age": 40})
    write(perform("squat"), lab / "s2/run01.bvh")
    assert db.insert_many(lab, replace=True).added == ["lab/s2/run01"]
    db.insert_many(lab, replace=True, meta={"site": "x"})
    clip = db.clip("lab/s1/walk01")
    assert (clip.label, clip.meta) == ("limp", {"age": 40, "site": "x"})


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("given", [list, iter])
def test_of_two_files_with_one_name_neither_replaces_the_stored_clip(db, lab, order, given):
    files = [lab / "s1/walk01.bvh", lab / "s2/walk01.bvh"]
    db.insert(files[0], label="limp")
    report = db.insert_many(given(files[::order]), replace=True)
    assert (report.added, len(report.skipped), len(report.failed)) == ([], 1, 1)
    assert np.array_equal(db.get("walk01").positions, read(files[0]).positions)
    assert db.clip("walk01").label == "limp"


def test_replacing_the_frames_keeps_what_is_not_given_again(db, lab):
    file = lab / "s1/walk01.bvh"
    db.insert(file, label="limp", meta={"age": 40, "site": "x"})
    db.insert(file, fps=99, replace=True)
    write(perform("squat"), file)
    db.insert_many(file, replace=True, meta={"site": "y"})
    db.insert(read(lab / "s2/run01.bvh", name="walk01"), replace=True)
    (clip,) = db.clips(where={"label": "limp", "age": 40, "site": "y"})
    assert clip.frames == len(read(lab / "s2/run01.bvh"))


def test_a_corrected_mapping_file_is_other_content(db, lab):
    file, mapping = lab / "s1/walk01.bvh", lab / "rig.toml"
    mapping.write_text('head = "Neck"')
    assert db.insert_many(file, mapping=mapping).added == ["walk01"]
    assert db.insert_many(file, mapping=mapping).skipped
    mapping.write_text('head = "Head"')
    assert "--replace" in db.insert_many(file, mapping=mapping).failed[0].reason
    assert db.insert_many(file, mapping=mapping, replace=True).added == ["walk01"]


def test_a_corrected_skeleton_file_is_other_content(db, data, tmp_path):
    take = shutil.copyfile(data / "twins/amc/02_04.amc", tmp_path / "02_04.amc")
    shutil.copyfile(data / "twins/amc/12.asf", tmp_path / "02.asf")
    assert db.insert_many(take).added
    shutil.copyfile(data / "twins/amc/02.asf", tmp_path / "02.asf")
    assert "--replace" in db.insert_many(take).failed[0].reason


def test_a_trials_metadata_is_not_overwritten_by_its_cycles(db):
    strikes = [Event(2, "Foot Strike", "left"), Event(30, "Foot Strike", "left")]
    trial = from_joints(perform("walk").body.joints, events=strikes, name="t")
    name, *_ = db.insert_many(trial, cycles=True, meta={"side": "right"}).added
    assert db.clip(name).meta.items() >= {"side": "left", "stated_side": "right"}.items()


def test_a_failed_formula_in_a_sheet_is_reported(db, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("file,age,bmi\nwalk,30,#DIV/0!\n")
    walk = CLIPS[0].replace(name="walk")
    for report in db.insert_many(walk, sheet=sheet), db.update_many(sheet):
        ((name, reason),) = report.warnings
        assert (name, "bmi" in reason, report.updated) == (str(sheet), True, ["walk"])


def test_insert_warns_of_what_insert_many_reports(db, tmp_path):
    write(perform("walk"), path := tmp_path / "walk.trc")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-5]))
    with pytest.warns(UserWarning, match="header states") as caught:
        db.insert(path)
    assert caught[0].filename == __file__
    lines = []
    db.insert(path, name="again", warn=lines.append)
    db.insert(perform("walk"), name="other", warn=lines.append)
    assert (["header states" in line for line in lines], len(db)) == ([True], 3)
