import pytest

from motiondb import MotionDB, layout
from motiondb.demo import perform
from motiondb.errors import BusyError, QueryError, StoreError
from motiondb.formats import write
from motiondb.index.writer import load_projection
from motiondb.ingest import importing
from motiondb.ingest.merging import DIFFERS
from tests.cli.running import refusal, run
from tests.database.support import CLIPS, contents, damage_motion, whole
from tests.store.support import child, hear


def test_a_backup_is_a_store_with_the_same_answers(lab, path, tmp_path):
    assert "Copied" in run("backup", path, tmp_path / "copy.mdb").stdout
    assert "already exists" in refusal("backup", path, tmp_path / "copy.mdb")
    with MotionDB.open(tmp_path / "copy.mdb") as copy:
        assert (contents(copy), copy.search(CLIPS[1])) == (contents(lab), lab.search(CLIPS[1]))
        assert copy.check().ok


def test_compaction_bounds_the_size_and_leaves_no_trace_of_a_subject(lab, path):
    size = lab.compact().after
    secret = {"label": "Zebediah's limp", "meta": {"subject": "Zebediah", "Zebediah's age": 71}}
    takes = [
        perform("run", take=n, fps=15).replace(name=f"Zebediah {n}", **secret) for n in range(4)
    ]
    lab.insert(perform("run", take=9, fps=15).replace(name="unlabelled", label=None))
    for turn in range(20):
        lab.insert_many(takes)
        if turn == 19:
            lab.train(dynemes=8)
            lab.label(suspects=False)
            assert lab.clip("unlabelled").predicted == secret["label"]
        lab.delete(*(take.name for take in takes))
    with lab._store.read() as txn:
        model = txn.get(layout.MODEL, b"codebook")
    assert "model was stale" in run("compact", path).stderr
    data = (path / "data.mdb").read_bytes()
    assert len(data) < 1.2 * size
    assert not any(each in data for each in (b"Zebediah", takes[0].positions[3].tobytes(), model))
    assert lab.check().ok
    assert lab.classify(CLIPS[0]).label == "walk"


def test_after_compaction_the_index_is_fitted_on_what_is_left(lab, db):
    def fitted(store):
        with store._snapshots.latest() as snapshot:
            projection = load_projection(snapshot.txn)["body"]
            return projection.tolist(), snapshot.tree(1).tolerance.tolist()

    db.insert_many(CLIPS[:-1])
    lab.delete(CLIPS[-1].name)
    assert fitted(lab) != fitted(db)
    lab.compact()
    assert fitted(lab) == fitted(db)
    with lab._store.read() as txn:
        assert txn.count(layout.JOURNAL) == 1


def test_compaction_keeps_a_current_model_and_when_refused_a_stale_one(lab, path):
    lab.train(dynemes=8)
    assert not lab.compact().model_dropped
    lab.delete(CLIPS[0].name)
    lab._store.timeout = 0.05
    with child(path, "s = open_store(readonly=True); say('open'); input()") as other:
        assert hear(other) == "open"
        with pytest.raises(BusyError, match="another process"):
            lab.compact()
    assert lab.compact().model_dropped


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

    for name in "_BATCH_CLIPS", "_TASK_ITEMS", "_AHEAD_TASKS":
        monkeypatch.setattr(importing, name, 1)
    monkeypatch.setattr(importing.os, "cpu_count", lambda: 2)
    with pytest.raises(KeyboardInterrupt):
        db.merge(path, progress=interrupt)
    assert 0 < (kept := len(db)) < 12
    assert len(db.merge(path).skipped) == kept
    assert contents(db) == sorted(map(whole, CLIPS))
