import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb import MotionDB, layout
from motiondb.demo import perform
from motiondb.errors import DamagedError
from motiondb.index import fingerprints, tracks, windows
from motiondb.index.coarse import COARSE, FREE_LIST_KEY, ByChannel
from motiondb.index.free_list import FreeList
from motiondb.ingest.changes import derive_anew
from motiondb.store import row_key
from tests.clips import names
from tests.find.takes import disagreements, nameless, places, take_of


@pytest.fixture(scope="module")
def long_take():
    return take_of(*["walk", "squat", "jump", "kick_left", "wave_right", "run"] * 5)[0]


def sequence_end(db):
    with db._store.read() as txn:
        return FreeList(txn, FREE_LIST_KEY).starts[-1]


@settings(max_examples=8)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2000)), min_size=5, max_size=14))
def test_a_reader_that_follows_changes_agrees_with_a_new_one(tmp_path_factory, long_take, changes):
    path = tmp_path_factory.mktemp("churn") / "churn.mdb"
    queries = perform("squat", performer=2), long_take[100:400]
    with MotionDB.open(path) as db, MotionDB.open(path, readonly=True) as reader:
        db.insert_many(long_take[n : n + 9].replace(name=f"short{n}") for n in range(60))
        for number, frames in changes:
            if frames % 3 == 0 and str(number) in db:
                db.delete(str(number))
            else:
                db.insert(long_take[: frames + 2], name=str(number), replace=True)
            with MotionDB.open(path, readonly=True) as new:
                assert all(reader.find(query) == new.find(query) for query in queries)
        assert disagreements(db) == []


def test_a_change_does_not_make_readers_load_the_sequence_again(db, long_take, monkeypatch):
    db.insert_many(long_take[n : n + 200].replace(name=str(n)) for n in range(20))
    query = nameless(long_take[1500:1560])
    assert db.find(query)[0].distance > 0
    monkeypatch.delattr(ByChannel, "load")
    db.insert(long_take, name="new")
    assert places(db.find(query, k=1)) == [("new", 1500, 1560)]
    db.delete("new")
    assert "new" not in names(db.find(query))


def test_space_is_reused_and_nothing_of_a_deleted_clip_stays(db, long_take):
    db.insert_many(long_take[n : n + 6].replace(name=f"short{n}") for n in range(100))
    random, fixed = np.random.default_rng(0), sequence_end(db)
    for number, frames in zip(
        random.integers(6, size=40), random.integers(30, 600, 40), strict=True
    ):
        db.insert(long_take[:frames], name=str(number), replace=True)
    assert sequence_end(db) - fixed < 1.5 * 6 * 600 / 30 * 5
    db.delete(*db)
    with db._store.read() as txn:
        assert (txn.count(layout.TRACKS), txn.count(layout.COLUMNS)) == (0, 0)


def test_hits_survive_rebuilding(db, long_take):
    db.insert_many(long_take[n : n + 500].replace(name=str(n)) for n in range(0, 1500, 300))
    db.delete("300")
    query = perform("jump", performer=3)
    before = db.find(query)
    db.reindex()
    assert db.find(query) == before
    db._store.write(derive_anew)
    assert sorted(places(db.find(query))) == sorted(places(before))
    assert disagreements(db) == []


def test_a_two_second_clip_adds_under_2500_bytes(db, long_take):
    db.insert_many(long_take[n : n + 60].replace(name=str(n)) for n in range(500))
    with db._store.read() as txn:
        columns = b"tape", b"extents", b"fingerprints"
        keys = [key for key in txn.keys(layout.COLUMNS) if key.startswith(columns)]
        assert (txn.size(layout.TRACKS) + 8192 * len(keys)) / len(db) < 2500


@given(st.lists(st.integers(1, 400), min_size=1, max_size=8), st.integers(0, 9))
def test_windows_cover_each_take_and_share_no_slot(lengths, place):
    extents = np.zeros(len(lengths), tracks.EXTENT)
    extents["samples"] = lengths
    sizes = tracks.coarse_lengths(extents)
    extents["place"] = place + sizes.cumsum() - sizes
    assert (np.diff(windows.slots(extents)) > 0).all()
    edges = windows.counts(extents["samples"]).cumsum()[:-1]
    for length, starts in zip(
        lengths, np.split(windows.starts(extents["samples"]), edges), strict=True
    ):
        assert bool(len(starts)) == (length > windows.SHORT)
        if len(starts):
            assert (starts[0], starts[-1] + windows.LENGTH) == (0, length)
            assert np.diff(starts).max() <= windows.HOP


_ROW = np.array([0])
_FAULTS = {
    "track of 'take' is missing": lambda txn: txn.delete(layout.TRACKS, row_key(0) + row_key(1)),
    "belongs to no clip": lambda txn: txn.put(layout.TRACKS, row_key(9) + row_key(0), b"x"),
    "not of its frames": lambda txn: tracks.EXTENTS.write(txn, _ROW, None),
    "sequence disagrees": lambda txn: COARSE.write(txn, _ROW + 5, None),
    "not blank": lambda txn: COARSE.write(txn, _ROW + 9000, np.ones((1, COARSE.width))),
    "codes disagree": lambda txn: windows.CODES["left_leg"].write(txn, _ROW + 5, None),
    "code belongs to no clip": lambda txn: windows.CODES["body"].write(txn, _ROW + 9000, _ROW + 1),
    "'fingerprints' has a stretch": lambda txn: txn.delete(
        layout.TRACKS, fingerprints.FREE_LIST_KEY
    ),
    "used twice": lambda txn: txn.delete(layout.TRACKS, FREE_LIST_KEY),
}


@pytest.mark.parametrize("fault", _FAULTS)
def test_each_kind_of_disagreement_is_listed(db, long_take, fault):
    db.insert(long_take)
    assert disagreements(db) == []
    db._store.write(_FAULTS[fault])
    assert any(fault in line for line in disagreements(db))


def test_check_finds_and_mends_a_wrong_fingerprint(db, long_take):
    db.insert(long_take)
    db._store.write(lambda txn: fingerprints.FINGERPRINTS.write(txn, _ROW + 5, None))
    assert db.check().problems == ["the index has the wrong fingerprints for 'take'"]
    assert db.check(repair=True).ok


@pytest.mark.parametrize("fault", ["track of 'take' is missing", "used twice"])
def test_a_missing_piece_is_an_error_not_a_wrong_hit(db, long_take, fault):
    db.insert(long_take)
    db._store.write(_FAULTS[fault])
    with pytest.raises(DamagedError, match="check --repair"):
        db.find(long_take[210:270])
