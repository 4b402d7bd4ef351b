import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from motiondb import MotionDB, MotionDBError, layout
from motiondb.demo import ACTIONS, perform
from motiondb.errors import ConflictError, NotFoundError, StoreError
from motiondb.index import forest, writer
from motiondb.index.columns import Column
from tests.clips import from_joints, library, names
from tests.database.support import bulky, outdate, tamper


def test_each_clip_is_searchable_at_once_from_the_first(db):
    for count, motion in enumerate(library(), 1):
        assert db.insert(motion) == motion.name
        hits = db.search(motion, k=100)
        assert (hits[0].name, len(hits), len(db)) == (motion.name, count, count)


def test_a_motion_comes_back_as_it_was_stored(db):
    motion = perform("walk").replace(name="wälk/1", meta={"age": np.int64(3), "id": "007"})
    db.insert(motion)
    back = db.get("wälk/1")
    assert np.array_equal(back.positions, motion.positions)
    assert np.array_equal(back.skeleton.values, motion.skeleton.values)
    assert (back.points, back.fps, back.label) == (motion.points, motion.fps, "walk")
    assert back.meta == {"age": 3, "id": "007"}
    assert list(db) == ["wälk/1"]
    assert ["wälk/1" in db, "walk" in db, "" in db, 3 in db] == [True, False, False, False]


def test_a_name_is_the_primary_key(db):
    walk, run = perform("walk").replace(name="a"), perform("run").replace(name="a")
    db.insert(walk)
    assert db.insert(walk.replace(label="other")) == db.insert(db.get("a")) == "a"
    with pytest.raises(ConflictError, match="replace"):
        db.insert(run)
    assert db.clip("a").label == "walk"
    db.insert(run, replace=True)
    assert [(hit.label, hit.distance) for hit in db.search(run)] == [("run", 0)]


def test_a_motion_without_a_name_is_named_after_its_content(db):
    nameless = from_joints(perform("walk").body.joints)
    assert db.insert(nameless) == db.insert(nameless) != db.insert(nameless[1:])
    assert db.insert(nameless, name="given", label="stroll") == "given"
    assert db.clip("given").label == "stroll"


def test_update_merges_removes_and_renames(db):
    db.insert_many([perform("walk").replace(name="a", meta={"x": 1, "y": 2}), perform("run")])
    assert len(db.clips(where={"x": 1})) == 1
    db.update("a", label="jump", meta={"x": True, "y": None, "z": "3"}, rename="b")
    (hit,) = db.search(perform("walk"), where={"label": "jump", "x": "true", "z": 3})
    assert (hit.name, hit.meta, "a" in db) == ("b", {"x": True, "z": "3"}, False)
    db.update("b", label=None)
    assert db.info().labels == {"run": 1}
    with pytest.raises(ConflictError):
        db.update("b", rename="run_p1_t1")
    with pytest.raises(MotionDBError, match="reserved"):
        db.update("b", meta={"duration": 3})


def test_delete_is_all_or_nothing(db):
    db.insert_many(motions := library())
    with pytest.raises(NotFoundError, match="did you mean 'walk_p1_t1'"):
        db.delete("run_p1_t1", "folder/walk_p1_t1.bvh")
    assert len(db) == len(motions)
    db.delete("run_p1_t1", "run_p1_t1")
    assert "run_p1_t1" not in names(db.search(perform("run"), k=100))
    db.delete(*db)
    assert db.search(motions[0]) == []
    db.insert(motions[1])
    assert names(db.search(motions[0])) == [motions[1].name]


def test_a_change_that_fails_half_way_leaves_nothing(db, monkeypatch):
    db.insert_many(library())
    before = db.search(perform("walk", take=3), k=100)
    with monkeypatch.context() as patch:
        patch.setattr(forest.StoredTree, "_save", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            db.insert(perform("walk", take=3))
    assert db.search(perform("walk", take=3), k=100) == before


def test_a_one_frame_clip_is_refused(db):
    with pytest.raises(MotionDBError, match="one frame"):
        db.insert(perform("walk")[0])
    assert len(db) == 0


def test_reopening_rebuilds_nothing_and_changes_no_hit(tmp_path, monkeypatch):
    with MotionDB.open(tmp_path / "a.mdb") as db:
        db.insert_many(library())
        before = [db.search(perform("run"), plan=plan) for plan in ("auto", "tree")]
    monkeypatch.delattr(writer.IndexWriter, "rebuild")
    with MotionDB.open(tmp_path / "a.mdb") as db:
        assert [db.search(perform("run"), plan=plan) for plan in ("auto", "tree")] == before


def test_another_handle_sees_each_change_without_reloading(db, monkeypatch):
    monkeypatch.setattr(writer, "SMALL", 0)
    db.insert_many(library(performers=25))
    with MotionDB.open(db.path, readonly=True) as reader:
        where = {"subject": {"ne": "synthetic-1"}}
        reader.search(perform("walk"), where=where)
        monkeypatch.delattr(Column, "load")
        for action in ACTIONS:
            new = perform(action, performer=77)
            db.insert(new)
            assert reader.search(new.replace(name=None), where=where)[0].name == new.name
            db.delete(new.name)
            assert new.name not in names(reader.search(new, where=where))


def test_a_query_under_way_keeps_its_commit(db):
    db.insert_many(library())
    with db._snapshots.latest() as snapshot, MotionDB.open(db.path) as other:
        before = snapshot.field("label").codes.copy()
        with ThreadPoolExecutor(1) as thread:
            thread.submit(other.update, "walk_p1_t1", label="new").result()
            assert len(thread.submit(db.clips, where={"label": "new"}).result()) == 1
        assert np.array_equal(snapshot.field("label").codes, before)


def test_reindex_takes_the_papers_parameters_and_remembers_them(db):
    db.insert_many(library(performers=4, takes=3))

    def survivors():
        return sum(len(db.search(db.get(name), plan="tree", k=999)) for name in list(db)[::6])

    by_label = survivors()
    db.reindex(similar=["label", "subject"])
    by_subject = survivors()
    db.reindex(epsilon=0.2, heterogeneity=0.5)
    assert by_label > by_subject > survivors()
    assert list(db.info().settings.similar) == ["label", "subject"]
    for bad in {"epsilon": 0}, {"heterogeneity": 7}, {"similar": "sujet"}:
        with pytest.raises(MotionDBError, match=r"epsilon|heterogeneity|sujet"):
            db.reindex(**bad)


def test_without_labels_the_trees_prune_by_near_neighbours(db):
    db.insert_many(motion.replace(label=None) for motion in library(performers=4, takes=3))
    assert 0 < len(db.search(db.get("walk_p1_t1"), plan="tree", k=999)) < len(db) / 4


def test_derived_data_of_another_release_is_made_again(tmp_path):
    with MotionDB.open(tmp_path / "a.mdb") as db:
        db.insert_many(library())
        before = db.search(perform("run", take=1))
    outdate(tmp_path / "a.mdb")
    tamper(tmp_path / "a.mdb", lambda txn: txn.clear(layout.DESCRIPTORS))
    with MotionDB.open(tmp_path / "a.mdb", readonly=True) as db:
        assert len(db.get("run_p1_t1")) > 1
        with pytest.raises(StoreError, match="reindex"):
            db.search(perform("run"))
    seen = []
    with MotionDB.open(tmp_path / "a.mdb", progress=lambda *count: seen.append(count)) as db:
        assert db.search(perform("run", take=1)) == before
        assert (seen[0], seen[-1]) == ((0, len(db)), (len(db), len(db)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda db, walk: db.insert(walk, lable="x"), "no option 'lable'"),
        (lambda db, walk: db.insert(walk, meta=5), "give a dict"),
        (lambda db, walk: db.insert_many([walk], name="x"), "no option 'name'"),
        (lambda db, walk: db.insert_many([walk], progress=True), "give a function"),
    ],
)
def test_a_mistaken_option_is_refused(db, call, cause):
    with pytest.raises(MotionDBError, match=cause):
        call(db, perform("walk"))
    assert not len(db)


def test_a_name_that_is_not_unicode_names_no_other_clip(db):
    db.insert(perform("walk"), name="a?")
    with pytest.raises(NotFoundError):
        db.delete("a\udcff")


@pytest.mark.parametrize(
    ("misuse", "remedy"),
    [
        (lambda db: MotionDB(db.path), r"MotionDB\.open"),
        (lambda db: db.insert(perform("walk"), fps=60), "fps is for files"),
        (lambda db: db.insert(np.zeros((9, 20, 3))), r"Motion\(array"),
        (lambda db: db.backup(None), "no path"),
        (lambda db: db.search("walk_p1_t1"), r"db\.get"),
        (lambda db: db.clips(where=np.ones((3, 3), bool)), "give a dict"),
        (lambda db: db.clips(where={"label": {"in": "walk,run"}}), "takes a list"),
    ],
)
def test_a_likely_misuse_gets_one_line_with_the_remedy(db, misuse, remedy):
    db.insert(perform("walk"))
    with pytest.raises(MotionDBError, match=remedy) as error:
        misuse(db)
    assert "\n" not in str(error.value)


def test_a_number_names_the_clip_that_was_stored_under_it(db):
    assert db.insert(perform("walk"), name=np.int64(7)) == "7"
    assert 7 in db
    assert db.get(np.int64(7)).name == "7"


def test_renewal_holds_only_some_of_the_motions_in_memory(db, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    large = bulky(perform("walk", fps=15))
    db.insert_many(large.replace(name=str(n)) for n in range(50))
    outdate(db.path)
    tracemalloc.start()
    try:
        MotionDB.open(db.path).close()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert not db.outdated
    assert peak < 0.7 * 50 * large.positions.nbytes
