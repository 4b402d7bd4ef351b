import pytest

from motiondb import MotionDB, catalog, layout
from motiondb.demo import ACTIONS, perform
from motiondb.errors import DamagedError
from motiondb.index import held
from motiondb.search import probe
from motiondb.store import row_key
from tests.clips import library
from tests.database.support import damage


@pytest.mark.parametrize("options", [{}, {"part": "right_arm", "mirror": True}, {"k": 600}])
def test_descriptors_by_key_and_in_memory_give_the_same_hits(stocked, monkeypatch, options):
    queries = [perform(action, performer=40) for action in ACTIONS]
    with MotionDB.open(stocked.path, readonly=True) as db:
        db.search(queries[0], **options)
        assert held.DESCRIPTORS not in db._snapshots._loaded.columns
        expected = [db.search(query, **options) for query in queries]
        assert held.DESCRIPTORS in db._snapshots._loaded.columns
    monkeypatch.setattr(held, "DESCRIPTOR_BYTES", 0)
    monkeypatch.setattr(probe, "_CHUNK", 100)
    with MotionDB.open(stocked.path, readonly=True) as db:
        assert [db.search(query, **options) for query in queries] == expected
        assert db.search_many(queries, **options) == expected
        assert held.DESCRIPTORS not in db._snapshots._loaded.columns


def test_held_records_follow_every_change(db):
    db.insert_many(library(performers=2))
    query = db.get("walk_p1_t1").replace(name=None)
    with MotionDB.open(db.path, readonly=True) as reader:
        for change in (
            {"rename": "renamed"},
            {"label": "stroll"},
            {"meta": {"age": 3}},
            {"meta": {"age": None}},
        ):
            before = [reader.search(query) for _ in range(2)][-1]
            assert before[0].name.encode() in b"".join(
                filter(None, reader._snapshots._loaded.columns[held.RECORDS])
            )
            db.update(before[0].name, **change)
            stored, hit = db.get(change.get("rename", before[0].name)), reader.search(query)[0]
            assert (hit.name, hit.label, hit.meta) == (stored.name, stored.label, stored.meta)
            assert hit != before[0]
        db.delete("renamed")
        db.insert(query, name="in its row")
        assert reader.search(query)[0].name == "in its row"


def test_the_query_after_a_change_never_loads_the_tables(db):
    db.insert_many(library(performers=2))
    for action in ACTIONS[:3]:
        db.search(db.get(db.insert(perform(action, performer=40))))
        assert not {held.DESCRIPTORS, held.RECORDS} & db._snapshots._loaded.columns.keys()


def test_a_table_that_outgrows_its_limit_is_let_go(db, monkeypatch):
    db.insert_many(library(performers=2))
    query = perform("walk", performer=40)
    for _ in range(2):
        db.search(query)
    assert {held.DESCRIPTORS, held.RECORDS} <= db._snapshots._loaded.columns.keys()
    monkeypatch.setattr(held, "DESCRIPTOR_BYTES", 0)
    monkeypatch.setattr(held, "RECORD_BYTES", 0)
    db.insert(query)
    assert db.search(query)[0].name == query.name
    assert not {held.DESCRIPTORS, held.RECORDS} & db._snapshots._loaded.columns.keys()


@pytest.mark.parametrize("table", [layout.RECORDS, layout.DESCRIPTORS])
def test_damage_fails_only_the_queries_that_need_the_clip(tmp_path, table):
    path, query = tmp_path / "lab.mdb", perform("walk", performer=40)
    with MotionDB.open(path) as db:
        db.insert_many(library(performers=2))
        expected = db.search(query, where={"label": "walk"})
        with db._store.read() as txn:
            stored = txn.get(table, row_key(catalog.row_of(txn, "squat_p1_t1")))
    damage(path, stored)
    with MotionDB.open(path, readonly=True) as db:
        assert [db.search(query, where={"label": "walk"}) for _ in range(4)] == [expected] * 4
        with pytest.raises(DamagedError):
            db.search(query, where={"label": "squat"})
