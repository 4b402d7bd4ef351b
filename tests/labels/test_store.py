"""The model's life in a store."""

import threading

import pytest

from motiondb import MotionDB, catalog, layout
from motiondb.demo import perform
from motiondb.errors import ModelError, StoreError
from motiondb.ingest.changes import derive_anew
from motiondb.labels import stored, training
from motiondb.labels.checking import disagreements
from motiondb.store import row_key
from tests.clips import legs_only
from tests.labels.conftest import clips

WALK, JUMP = perform("walk", performer=7), perform("jump", performer=7)


def look(db, at):
    with db._store.read() as txn:
        return at(txn)


def histogram(txn, name):
    return txn.get(layout.MODEL, stored.HISTOGRAM + row_key(catalog.row_of(txn, name)))


def stale(db):
    assert look(db, disagreements) == []
    return look(db, stored.Status.load).stale


@pytest.fixture
def fits(monkeypatch):
    """A list that grows with each fit."""
    calls, fit = [], training.fit
    monkeypatch.setattr(training, "fit", lambda *given: calls.append(given) or fit(*given))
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


def test_a_new_clip_gets_the_histogram_that_training_gives(trained):
    trained.insert(trained.get("walk_p1_t1").replace(name="twin", label=None))
    trained.insert(legs_only(JUMP).replace(label=None))
    own, twin = (
        look(trained, lambda txn, name=name: histogram(txn, name))
        for name in ("walk_p1_t1", "twin")
    )
    assert list(twin) == pytest.approx(list(own), abs=1)
    assert len(twin) == 91
    assert not stale(trained)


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


def test_a_long_refit_is_left_to_train(trained, monkeypatch):
    monkeypatch.setattr(training, "QUICK_CLIPS", 10)
    trained.delete("walk_p1_t1")
    for call in trained.classify, trained.annotate:
        with pytest.raises(ModelError, match=r"stale.*run `motiondb train`"):
            call(WALK)
    trained.train()
    assert trained.classify(WALK).label == "walk"


def test_a_large_store_refits_on_its_dynemes_and_remembers_their_traces(trained, monkeypatch):
    monkeypatch.setattr(training, "QUICK_CLIPS", 24)
    trained.insert_many(each.replace(label=None) for each in clips(["jump"]))
    codebook = look(trained, lambda txn: txn.get(layout.MODEL, b"codebook"))
    trained.delete("walk_p1_t1")
    assert trained.classify(WALK).label == "walk"
    assert not stale(trained)
    assert look(trained, lambda txn: txn.get(layout.MODEL, b"codebook")) == codebook
    assert trained._store.write(stored.drop_if_stale)
    assert trained.classify(WALK).label == "walk"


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


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        (b"#" + row_key(0), None, "has no histogram"),
        (b"#" + row_key(0), bytes(91), "is not that of its motion"),
        (b"#" + row_key(99), bytes(91), "row 99 has a histogram"),
        (b"codebook", None, "a piece of the model is missing"),
    ],
)
def test_disagreements_are_found(trained, key, value, message):
    trained._store.write(
        lambda txn: txn.put(layout.MODEL, key, value) if value else txn.delete(layout.MODEL, key)
    )
    (found,) = look(trained, disagreements)
    assert message in found


def test_a_model_that_missed_a_change_is_found(trained):
    status = look(trained, stored.Status.load)
    trained.update("walk_p1_t1", label="run")
    trained._store.write(status.save)
    (found,) = look(trained, disagreements)
    assert "not marked stale" in found
