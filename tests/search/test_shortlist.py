import numpy as np

from motiondb import MotionDB
from motiondb.body.selection import select
from motiondb.demo import perform
from motiondb.search import shortlist
from motiondb.search.probe import Probe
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
