import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motiondb import MotionDB
from motiondb.body.selection import select
from motiondb.demo import ACTIONS, perform
from motiondb.index import held
from motiondb.query import probe, ranking, shortlist
from motiondb.query.probe import Probe
from tests.clips import library, names


def measured(db, query, **options):
    return next(stage.kept for stage in db.explain(query, **options).stages if stage.name == "dtw")


def test_fewer_joints_and_more_clips_allow_longer_shortlists():
    body, limb, joint = (
        shortlist.limits(select(part), 1000) for part in ("body", "left_leg", "left_foot")
    )
    assert body < limb < joint
    assert shortlist.limits(select("body"), 10**6) > body


def test_the_shortlist_grows_where_the_sketches_mislead(stocked, monkeypatch):
    query = perform("squat", performer=40)
    expected, usual = stocked.search(query, plan="exact"), measured(stocked, query)
    scan = Probe.scan

    def misled(*args):
        """The best clips turn up here and there, well past the shortest shortlist."""
        rows = scan(*args)
        best = np.zeros(rows.shape[1], bool)
        best[: 12 * 25 : 12] = best[300:400:10] = True
        rows[:, best], rows[:, ~best] = (
            rows[:, : best.sum()][:, ::-1].copy(),
            rows[:, best.sum() :].copy(),
        )
        return rows

    monkeypatch.setattr(Probe, "scan", misled)
    assert usual < 300 < 400 < measured(stocked, query)
    assert names(stocked.search(query)) == names(expected)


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


def test_another_handle_scans_a_new_clip_and_not_a_deleted_one(db):
    db.insert_many(library(performers=6, takes=5))
    new = perform("squat", performer=40)
    unnamed = new.replace(name=None)
    with MotionDB.open(db.path, readonly=True) as reader:
        before = [reader.search(unnamed) for _ in range(2)][-1]
        assert measured(reader, unnamed) < len(db)
        db.insert(new)
        assert (reader.search(unnamed)[0].name, reader.search(unnamed)[0].distance) == (new.name, 0)
        db.delete(new.name)
        assert reader.search(unnamed) == before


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
            db.reindex()
            before = [reader.search(query) for _ in range(2)][-1]
            assert held.RECORDS in reader._snapshots._loaded.columns
            db.update(before[0].name, **change)
            stored, hit = db.get(change.get("rename", before[0].name)), reader.search(query)[0]
            assert (hit.name, hit.label, hit.meta) == (stored.name, stored.label, stored.meta)
            assert hit != before[0]
        db.delete("renamed")
        db.insert(query, name="in its row")
        assert reader.search(query)[0].name == "in its row"


@given(st.lists(st.sampled_from([0, 1e-40, 0.5, np.inf]) | st.floats(0, 9, width=32)))
def test_ascending_is_a_stable_sort(values):
    distances = np.array(values, np.float32)
    assert np.array_equal(ranking.ascending(distances), distances.argsort(kind="stable"))
