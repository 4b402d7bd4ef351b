"""`find` by words."""

from itertools import pairwise

import pytest

from motiondb.demo import perform
from motiondb.errors import QueryError
from tests.find.takes import covers, places, take_of


@pytest.fixture
def moves(db):
    """A take of unlabelled moves is stored. These are their frames."""
    take, ranges = take_of("squat", "kick_left", "wave_right", "kick_right", "jump")
    db.insert(take)
    return ranges


def test_words_find_their_moves_inside_a_take(db, moves):
    for text, move in ("squat", 0), ("left kick", 1), ("waving", 2), ("right kick", 3):
        hit = db.find(text=text)[0]
        assert covers(hit, moves[move], 0.4), text
        assert hit.why.startswith("moves like")
    first, second = sorted(db.find(text="kick", k=2), key=lambda hit: hit.start)
    assert covers(first, moves[1], 0.4)
    assert covers(second, moves[3], 0.4)
    assert db.find(text="cartwheel", min_score=0.5) == []


def test_ranges_do_not_overlap_and_the_first_are_the_same_for_every_k(db, moves):
    db.insert_many(take_of("walk", "squat", name=f"other{n}", performer=n)[0] for n in range(3))
    where = {"label": {"ne": "rest"}}
    db.update(["take", "other0", "other2"], label="session")
    every, three = (db.find(text="squat", k=k, where=where) for k in (None, 3))
    assert three == every[:3]
    for hits in three, every:
        assert {hit.name for hit in hits} == {"take", "other0", "other2"}
    for a, b in pairwise(sorted(places(every))):
        assert a[0] != b[0] or a[2] <= b[1]


def test_other_words_choose_the_takes(db, moves):
    db.insert(take_of("jump", "squat", name="session_two", performer=1)[0])
    assert {hit.name for hit in db.find(text="squat session")} == {"session_two"}
    hit = db.find(text="kick session")[0]
    assert (hit.name, hit.why.endswith("lacks 'session'")) == ("take", True)
    assert hit.score < 0.5


def test_a_named_clip_gives_its_likely_ranges_or_else_itself(db, moves):
    db.update("take", label="kicks")
    db.insert(odd := perform("walk").replace(name="odd", label="kick"))
    hits = db.find(text="kick", min_score=0.9)
    assert [(hit.start, hit.stop) for hit in hits if hit.name == "odd"] == [(0, len(odd))]
    inside = [hit for hit in hits if hit.name == "take"]
    assert all(any(covers(hit, moves[move], 0.4) for hit in inside) for move in (1, 3))


def test_a_part_is_refused(db, moves):
    with pytest.raises(QueryError, match="whole body"):
        db.find(text="kick", part="legs")
