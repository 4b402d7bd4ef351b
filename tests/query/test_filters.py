import datetime

import numpy as np
import pytest

from motiondb import MotionDB, MotionDBError
from motiondb.demo import perform
from tests.clips import names

META = {
    "a": {"age": "9", "id": "007", "day": "2024-03-01", "tags": ["fast", "shod"], "ok": True},
    "b": {"age": "10", "id": "7", "day": datetime.date(2024, 11, 2), "tags": ["slow"], "ok": False},
    "c": {"age": 41.0, "id": "x", "ok": "TRUE"},
    "d": {"age": "unknown"},
    "e": {},
}


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    with MotionDB.open(tmp_path_factory.mktemp("filters") / "f.mdb") as db:
        for name, meta in META.items():
            motion = perform("walk")[: 15 if name == "e" else 45]
            db.insert(motion.replace(name=name, label="walk" if name < "c" else None, meta=meta))
        yield db


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, "abcde"),
        ({"label": "walk"}, "ab"),
        ({"label": "run"}, ""),
        ({"duration": {"lt": 1}}, "e"),
        ({"age": {"gt": 9}}, "bc"),
        ({"age": {"ge": "9", "le": np.int64(10)}}, "ab"),
        ({"age": 10}, "b"),
        ({"age": "41"}, "c"),
        ({"age": {"ne": 10}}, "acd"),
        ({"id": "007"}, "a"),
        ({"id": {"ne": "7"}}, "ac"),
        ({"id": {"in": ["7", "x"]}}, "bc"),
        ({"id": {"in": []}}, ""),
        ({"id": ["x"]}, "c"),
        ({"day": {"lt": "2024-10-01"}}, "a"),
        ({"day": {"ge": datetime.date(2024, 10, 1)}}, "b"),
        ({"tags": "shod"}, "a"),
        ({"tags": {"ne": "shod"}}, "b"),
        ({"ok": True}, "ac"),
        ({"ok": "false"}, "b"),
        ({"label": "walk", "age": {"lt": 10}}, "a"),
    ],
)
def test_where(people, where, expected):
    assert "".join(clip.name for clip in people.clips(where=where)) == expected
    assert "".join(sorted(names(people.search(perform("walk"), where=where)))) == expected


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"Age": 3}, "no clip has the key 'Age'.*age"),
        ({"age": {"above": 3}}, "unknown test 'above'"),
        ({"age": None}, "cannot be compared"),
        ({"duration": {"lt": "1,5"}}, "holds numbers"),
        ({"age": {"lt": "9,5"}}, "holds numbers"),
        ({"day": {"lt": 2024}}, "holds text"),
        ({"day": {"lt": "1/10/2024"}}, "2024-12-31"),
        ("age>3", "give a dict"),
    ],
)
def test_a_filter_that_makes_no_sense_is_refused(people, where, cause):
    with pytest.raises(MotionDBError, match=cause):
        people.search(perform("walk"), where=where)


def test_a_rare_filter_still_fills_k(stocked):
    where = {"label": "squat", "subject": {"in": ["synthetic-1", "synthetic-2"]}}
    assert len(stocked.clips(where=where)) == 10 < 0.02 * len(stocked)
    for k in 4, 10, 50:
        hits = stocked.search(perform("run"), where=where, k=k)
        assert [hit.label for hit in hits] == ["squat"] * min(k, 10)


def test_a_key_goes_with_its_last_clip(db):
    db.insert_many([perform("walk").replace(meta={"site": "x"}), perform("run")])
    assert len(db.clips(where={"site": "x"})) == 1
    db.delete("walk_p1_t1")
    with pytest.raises(MotionDBError, match="no clip has the key 'site'"):
        db.clips(where={"site": "x"})


@pytest.mark.parametrize(
    ("values", "condition", "expected"),
    [
        ([2**60, 2**60 + 1, str(2**60 + 2)], 2**60 + 1, [1]),
        ([2**60, 2**60 + 1, str(2**60 + 2)], str(2**60), [0]),
        ([2**60, 2**60 + 1, str(2**60 + 2)], {"gt": 2**60}, [1, 2]),
        ([2**70, 2**70 + 1], {"lt": 2**70 + 1}, [0]),
        (["2024-03-01", "2024-02-29"], {"ge": datetime.datetime(2024, 3, 1)}, [0]),
        (["2024-03-01", "2024-03-02"], datetime.datetime(2024, 3, 1), [0]),
        (["2024-03-01T09:00:00", "2024-03-01 11:00"], {"gt": "2024-03-01 10:00"}, [1]),
        (["2024-03-01T09:00:00", "2024-03-02", "?"], {"le": "2024-03-01"}, [0]),
        (["2024-03-31", "2024-04-01"], {"le": "2024-03"}, [0]),
        (["2024-03-01T09:00:00", "2024-03-01_b", "2024-03-02"], datetime.date(2024, 3, 1), [0]),
        (["2024-03-01_a", "2024-03-01_b", "2024-03-01"], "2024-03-01_b", [1]),
    ],
)
def test_long_numbers_and_times_compare_as_what_they_are(db, values, condition, expected):
    walk = perform("walk")
    db.insert_many(walk.replace(name=str(n), meta={"x": x}) for n, x in enumerate(values))
    assert [int(clip.name) for clip in db.clips(where={"x": condition})] == expected


def test_times_that_both_state_a_zone_compare_as_instants_and_others_as_written(db):
    walk, times = perform("walk"), {"west": "2024-03-01T23:30-08:00", "local": "2024-03-01T23:30"}
    db.insert_many(walk.replace(name=name, meta={"at": at}) for name, at in times.items())
    assert names(db.clips(where={"at": {"gt": "2024-03-02T01:00+00:00"}})) == ["west"]
    assert len(db.clips(where={"at": {"lt": "2024-03-02T01:00"}})) == 2


def test_a_sheet_replaces_a_key_that_has_capitals(db, tmp_path):
    db.insert(perform("walk"), name="a", meta={"Site": "Oslo"})
    (tmp_path / "sheet.csv").write_text("file,Site\na,Bergen\n")
    db.update_many(tmp_path / "sheet.csv")
    assert names(db.clips(where={"Site": "Bergen"})) == ["a"]
    assert "site" not in db.clip("a").meta


@pytest.fixture
def shelf(db):
    notes = {"lib/walk01": "why?", "lib/walk02": "whys", "[old]/run": "a[1]", "o/run": "a1"}
    for number, (name, note) in enumerate(notes.items(), 9):
        db.insert(perform("walk")[:20], name=name, meta={"note": note, "take": number})
    return db


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"note": "wh*"}, "lib/walk01 lib/walk02"),
        ({"note": "WH*"}, ""),
        ({"note": "why?"}, "lib/walk01"),
        ({"note": "a[1]"}, "[old]/run"),
        ({"note": "a[0-5]"}, "o/run"),
        ({"note": {"eq": "*", "ne": ["a*", "*[?]"]}}, "lib/walk02"),
        ({"take": "1?"}, "[old]/run lib/walk02 o/run"),
        ({"name": "*run"}, "[old]/run o/run"),
        ({"name": "[old]/r*", "take": 11}, "[old]/run"),
        ({"name": "[old]/run"}, "[old]/run"),
        ({"name": ["o/run", "lib/*2", "absent"]}, "lib/walk02 o/run"),
        ({"name": {"ne": "lib/*"}}, "[old]/run o/run"),
        ({"note": {"exists": False}}, ""),
        ({"note": {"exists": True}, "label": {"exists": False}, "take": 9}, ""),
        ({"colour": {"exists": False}, "take": 9}, "lib/walk01"),
    ],
)
def test_wildcards_names_and_absent_keys(shelf, where, expected):
    assert [clip.name for clip in shelf.clips(where=where)] == expected.split()


def test_wildcards_follow_changes_to_the_store(shelf):
    def passing(**where):
        return [clip.name for clip in shelf.clips(where=where)]

    assert passing(name={"ne": "*run"}, note="why?") == ["lib/walk01"]
    shelf.delete("lib/walk01")
    assert passing(note="why?") == passing(name={"ne": "*run"}) == ["lib/walk02"]
    assert len(passing(colour={"exists": False})) == 3
    shelf.update("o/run", rename="o/jog")
    assert passing(name={"ne": "*run"}) == ["lib/walk02", "o/jog"]


def test_metadata_called_name_keeps_its_key(shelf):
    shelf.update("o/run", meta={"name": "lib/x"})
    assert [clip.name for clip in shelf.clips(where={"name": "lib/*"})] == ["o/run"]
    assert len(shelf.clips(where={"clip.name": "lib/*"})) == 2
