import pytest

from motiondb import Motion, MotionDB
from motiondb.errors import QueryError, StoreError
from motiondb.formats import write
from motiondb.ingest.report import DIFFERS
from tests.cli.running import run
from tests.database.support import CLIPS, bulky, contents, damage_motion, slow_machine, whole


def test_merge_skips_reports_prefixes_and_replaces(db, path):
    before = (path / "data.mdb").read_bytes()
    same, relabelled, rival = (clip.name for clip in CLIPS[:3])
    db.insert_many([CLIPS[0], CLIPS[1].replace(label="limp"), CLIPS[9].replace(name=rival)])
    report = db.merge(path)
    assert report.skipped == [(same, "already stored"), (relabelled, DIFFERS)]
    assert ([each.name for each in report.failed], len(report.added)) == ([rival], 9)
    assert "--prefix" in run("merge", db.path, path, status=1).stderr
    assert db.merge(path, prefix="b/").added == [f"b/{relabelled}", f"b/{rival}"]
    assert db.merge(path, prefix="b/").added == []
    db.delete(f"b/{relabelled}", f"b/{rival}")
    assert db.merge(path, replace=True).added == [relabelled, rival]
    assert contents(db) == sorted(map(whole, CLIPS))
    assert db.check().ok
    assert (path / "data.mdb").read_bytes() == before


def test_stating_the_up_axis_that_a_clip_has_makes_no_other_clip(db, tmp_path):
    def stating(up):
        return Motion(CLIPS[0].positions, points=CLIPS[0].points, fps=30, name="a", up=up)

    db.insert(stating(None))
    assert db.insert_many(stating("y")).skipped == [("a", "already stored")]
    assert [each.name for each in db.insert_many(stating("z")).failed] == ["a"]
    with MotionDB.open(tmp_path / "other.mdb") as other:
        other.insert(stating("y"))
        assert other.merge(db.path).skipped == [("a", "already stored")]


def test_a_merged_clip_remembers_its_file(db, lab, tmp_path):
    write(CLIPS[0], tmp_path / "take.bvh")
    lab.insert(tmp_path / "take.bvh")
    db.merge(lab, prefix="lab/")
    assert db.insert(tmp_path / "take.bvh") == "lab/take"
    assert "lab/take" in lab.merge(db).added
    assert lab.check().ok


def test_merge_refuses_itself_and_a_mistyped_source(lab, path, tmp_path):
    with pytest.raises(QueryError, match="into itself"):
        lab.merge(path / ".." / path.name, prefix="again/")
    with pytest.raises(StoreError, match="no such store"):
        lab.merge(tmp_path / "typo.mdb")
    assert [each.name for each in tmp_path.iterdir()] == ["lab.mdb"]


def test_merge_passes_over_a_damaged_clip(db, path):
    damage_motion(path, CLIPS[5])
    report = db.merge(path)
    assert ([each.name for each in report.failed], len(db)) == ([CLIPS[5].name], 11)


def test_merge_writes_as_it_reads_and_goes_on_where_it_stopped(db, path, monkeypatch):
    def interrupt(*_):
        if len(db):
            raise KeyboardInterrupt

    with MotionDB.open(path) as source:
        large = bulky(CLIPS[0])
        source.insert_many(large.replace(name=str(n)) for n in range(9))
        expected = contents(source)
    slow_machine(monkeypatch)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    with pytest.raises(KeyboardInterrupt):
        db.merge(path, progress=interrupt)
    monkeypatch.undo()
    assert 0 < (kept := len(db)) < len(expected)
    assert len(db.merge(path).skipped) == kept
    assert contents(db) == expected
