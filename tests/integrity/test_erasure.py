import tempfile

import click
import pytest

from motiondb import MotionDB, layout
from motiondb.cli.prompt import history
from motiondb.demo import perform
from motiondb.errors import BusyError
from tests.cli.running import refusal, run
from tests.database.support import CLIPS, contents, outdate, tamper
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
    model = tamper(path, lambda txn: txn.get(layout.MODEL, b"model")[:1000])
    assert "model was stale" in run("compact", path).stderr
    data = (path / "data.mdb").read_bytes()
    assert len(data) < 1.2 * size
    assert not any(each in data for each in (b"Zebediah", takes[0].positions[3].tobytes(), model))
    assert lab.check().ok
    assert lab.classify(CLIPS[0]).label == "walk"


def test_after_compaction_the_index_is_fitted_on_what_is_left(lab, db):
    def fitted(store):
        return tamper(store.path, lambda txn: dict(txn.items(layout.STATE)) | {b"state": None})

    db.insert_many(CLIPS[:-1])
    lab.delete(CLIPS[-1].name)
    assert fitted(lab) != fitted(db)
    lab.compact()
    assert fitted(lab) == fitted(db)
    assert tamper(lab.path, lambda txn: txn.count(layout.JOURNAL)) == 1


def test_compaction_keeps_a_current_model_and_when_refused_a_stale_one(lab, path):
    lab.train(dynemes=8)
    assert not lab.compact().model_dropped
    lab.delete(CLIPS[0].name)
    with child(path, "s = open_store(readonly=True); say('open'); input()") as other:
        assert hear(other) == "open"
        with pytest.raises(BusyError, match="another process"):
            lab.compact()
    assert lab.compact().model_dropped


@pytest.mark.parametrize("outdated", [False, True])
def test_a_backup_holds_no_label_of_a_deleted_clip(lab, path, tmp_path, outdated):
    takes = [perform("run", take=n, fps=15).replace(label="Zebediah") for n in range(4)]
    names = lab.insert_many(takes).added
    lab.insert(perform("run", take=9, fps=15).replace(label=None))
    lab.train(dynemes=8)
    lab.label(suspects=False)
    lab.delete(*names)
    if outdated:
        outdate(path)
    before = (path / "data.mdb").read_bytes()
    lab.backup(tmp_path / "copy.mdb")
    assert b"Zebediah" in before == (path / "data.mdb").read_bytes()
    assert not any(b"Zebediah" in file.read_bytes() for file in (tmp_path / "copy.mdb").iterdir())
    with MotionDB.open(tmp_path / "copy.mdb") as copy:
        assert (contents(copy), copy.check().problems) == (contents(lab), [])


def test_compaction_erases_the_shells_history_and_the_pages_of_show(
    lab, path, tmp_path, monkeypatch
):
    def copies():
        return [x for x in user.rglob("*") if x.is_file() and name.encode() in x.read_bytes()]

    (user := tmp_path / "user").mkdir()
    monkeypatch.setattr(click, "get_app_dir", lambda name: user / name)
    monkeypatch.setattr(tempfile, "tempdir", str(user))
    name = CLIPS[0].name
    history(lab.path).append_string(f"show {name}")
    history(tmp_path / "other.mdb").append_string("list")
    run("show", path, name)
    assert len(copies()) == 2
    lab.delete(name)
    lab.compact()
    assert copies() == []
    assert list(history(tmp_path / "other.mdb").load_history_strings()) == ["list"]
