"""The model's life in a store."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from motiondb import MotionDB, catalog, layout
from motiondb.demo import perform
from motiondb.errors import ModelError, StoreError
from motiondb.ingest.changes import derive_anew
from motiondb.labels import stored
from motiondb.labels.checking import disagreements
from motiondb.labels.trained import Trained
from tests.clips import from_joints
from tests.labels.conftest import CLASSES, clips

WALK, JUMP = perform("walk", performer=7), perform("jump", performer=7)


def look(db, at):
    with db._store.read() as txn:
        return at(txn)


def stale(db):
    assert look(db, disagreements) == []
    return look(db, stored.Status.load).stale


@pytest.fixture
def fits(monkeypatch):
    """A list that grows with each fit."""
    calls, fit = [], Trained.fit
    monkeypatch.setattr(Trained, "fit", lambda *given: calls.append(given) or fit(*given))
    return calls


def test_reopening_reindexing_and_renaming_change_no_answer(trained, fits):
    before = trained.classify(WALK)
    trained.reindex()
    trained.update("squat_p1_t1", rename="other", meta={"age": 30})
    trained.insert(JUMP.replace(label=None))
    trained.delete(JUMP.name)
    trained.close()
    with MotionDB.open(trained.path) as again:
        assert again.classify(WALK) == before
        assert not stale(again)
    assert not fits


def test_a_deleted_or_relabelled_clip_leaves_the_examples_at_once(trained, fits):
    nearest = trained.classify(WALK).examples[0].name
    trained.delete(nearest)
    assert stale(trained)
    assert nearest not in [each.name for each in trained.classify(WALK).examples]
    for clip in trained.clips(where={"label": "walk"}):
        trained.update(clip.name, label="stroll")
    assert stale(trained)
    assert trained.classify(WALK).label == trained.classify(WALK).label == "stroll"
    assert not stale(trained)
    assert len(fits) == 2


def test_a_reader_refits_in_memory_once(trained, fits):
    with MotionDB.open(trained.path, readonly=True) as reader:
        assert reader.classify(JUMP).label != "jump"
        trained.insert_many(clips(["jump"]))
        assert reader.classify(JUMP).label == reader.classify(JUMP).label == "jump"
        assert len(fits) == 1
        with pytest.raises(StoreError, match="read-only"):
            reader.train()
    assert stale(trained)


def test_a_large_store_is_learnt_whole_and_its_refit_is_left_to_train(db):
    random, originals = np.random.default_rng(0), clips(performers=range(5))
    for take in range(70):
        db.insert_many(
            from_joints(
                (joints := each.body.joints[::6]) + random.normal(0, 0.004, joints.shape),
                fps=each.fps / 6,
                name=f"{each.name} {take}",
                label=each.label,
                meta=each.meta,
            )
            for each in originals
        )
    assert db.train().clips == 2100
    assert tuple(db.classify(perform(action, performer=7)).label for action in CLASSES) == CLASSES
    db.delete("walk_p1_t1 0")
    for call in db.classify, db.annotate:
        with pytest.raises(ModelError, match=r"stale.*2,099 clips.*run `motiondb train`"):
            call(WALK)


def test_only_a_stale_model_is_dropped_and_its_options_outlive_it(trained):
    trained.train("svm", part="legs")
    assert not trained._store.write(stored.drop_if_stale)
    trained.delete("walk_p1_t1")
    for drop in stored.drop_if_stale, derive_anew:
        trained._store.write(drop)
        assert look(trained, lambda txn: txn.count(layout.MODEL)) == 0
        assert trained.classify(WALK).parts == ["left_leg", "right_leg"]
        assert not stale(trained)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("moment", [1, 4])
def test_training_lets_others_write_and_notices(trained, labelled, moment):
    def change():
        if labelled:
            trained.delete("stand_up_p4_t1")  # the next clip takes its row
        trained.insert(JUMP if labelled else JUMP.replace(label=None))

    calls = []

    def progress(done, total):
        calls.append((done, total))
        if len(calls) == moment:
            other = threading.Thread(target=change, daemon=True)
            other.start()
            other.join(20)
            assert not other.is_alive()

    assert trained.train(progress=progress).stale == stale(trained) == labelled
    assert (trained.classify(JUMP).label == "jump") == labelled
    assert calls == sorted(calls)
    assert calls[-1][0] == calls[-1][1]


@pytest.mark.parametrize("key", [b"status", b"model"])
def test_a_missing_piece_is_found_and_repaired(trained, key):
    trained._store.write(lambda txn: txn.delete(layout.MODEL, key))
    (found,) = trained.check().problems
    assert "a piece of the model is missing" in found
    assert trained.check(repair=True).ok
    assert trained.classify(WALK).label == "walk"


def test_a_model_that_missed_a_change_is_found(trained):
    status = look(trained, stored.Status.load)
    trained.update("walk_p1_t1", label="run")
    trained._store.write(status.save)
    (found,) = look(trained, disagreements)
    assert "not marked stale" in found


def test_an_unlabelled_clip_with_no_body_is_left_out_of_the_proposals(tmp_path):
    """An earlier release may have stored one."""
    with MotionDB.open(path := tmp_path / "old.mdb") as db:
        db.insert(perform("jump").replace(label=None))
        db.insert_many([perform(x, performer=n) for x in ("squat", "run") for n in range(2)])
        db.train()
    with catalog.open_store(path) as store, store.read() as txn:
        old = catalog.record(txn, 0)
    bodiless = replace(old, clip=replace(old.clip, parts=[]))
    with catalog.open_store(path) as store:
        store.write(lambda txn: catalog.rewrite(txn, 0, old, bodiless))
    with MotionDB.open(path) as db:
        found = db.label(suspects=False)
    assert (found, found.lacking) == ([], 1)
