import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motiondb import MotionDB
from motiondb.body.selection import select
from motiondb.demo import ACTIONS, perform
from motiondb.index import descriptors
from motiondb.query import shortlist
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
    nearest_each = Probe.nearest_each

    def misled(probes, count):
        """The best clips turn up here and there, well past the shortest shortlist."""
        rows = nearest_each(probes, count)
        best = np.zeros(rows.shape[1], bool)
        best[: 12 * 25 : 12] = best[300:400:10] = True
        rows[:, best], rows[:, ~best] = (
            rows[:, : best.sum()][:, ::-1].copy(),
            rows[:, best.sum() :].copy(),
        )
        return rows

    monkeypatch.setattr(Probe, "nearest_each", misled)
    assert usual < 300 < 400 < measured(stocked, query)
    assert names(stocked.search(query)) == names(expected)


@pytest.mark.parametrize("options", [{}, {"part": "right_arm", "mirror": True}, {"k": 600}])
def test_descriptors_by_key_and_in_memory_give_the_same_hits(stocked, monkeypatch, options):
    queries = [perform(action, performer=40) for action in ACTIONS]
    with MotionDB.open(stocked.path, readonly=True) as db:
        db.search(queries[0], **options)
        assert descriptors.HELD not in db._snapshots._loaded.columns
        held = [db.search(query, **options) for query in queries]
        assert descriptors.HELD in db._snapshots._loaded.columns
    monkeypatch.setattr(descriptors, "MOST_BYTES", 0)
    with MotionDB.open(stocked.path, readonly=True) as db:
        assert [db.search(query, **options) for query in queries] == held
        assert db.search_many(queries, **options) == held
        assert descriptors.HELD not in db._snapshots._loaded.columns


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


@given(st.lists(st.sampled_from([0, 1e-40, 0.5, np.inf]) | st.floats(0, 9, width=32)))
def test_ascending_is_a_stable_sort(values):
    distances = np.array(values, np.float32)
    assert np.array_equal(shortlist.ascending(distances), distances.argsort(kind="stable"))
