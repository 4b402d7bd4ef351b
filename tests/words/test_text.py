"""Words that match names, labels and metadata."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb import MotionDB
from motiondb.demo import perform
from motiondb.errors import QueryError
from tests.clips import legs_only, names

CLIPS = [
    ("trials/s1_take2", "walk", None, {"style": "Elderly", "group": "A"}),
    ("trials/s2_take01", "walk", None, {"style": "youthful", "group": "B", "barefoot": True}),
    ("SwordSlashL", "wave_left", None, {"tags": ["melee", "Épée"], "barefoot": False}),
    ("high_five", "wave_right", None, {"left_leg_length": 0.91, "style": "elderly"}),
    ("odd", "squat", "RoundhouseKicks", {"actor": "mcdonald"}),
    ("plain", "kick_left", None, {}),
    ("doubted", "kick_left", "jump", {}),
]


def clip(name, action, label=None, meta=None):
    return perform(action).replace(name=name, label=label, meta=meta)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with MotionDB.open(tmp_path_factory.mktemp("text") / "text.mdb") as db:
        db.insert_many(clip(*each) for each in CLIPS)
        yield db


@pytest.mark.parametrize(
    ("text", "found", "why"),
    [
        ("slashing", "SwordSlashL", "name matches 'slashing'"),
        ("swordslashl", "SwordSlashL", "name matches 'swordslashl'"),
        ("left SWORD", "SwordSlashL", "name matches 'left', 'SWORD'"),
        ("epee", "SwordSlashL", "tags matches 'epee'"),
        ("McDonald", "odd", "actor matches 'McDonald'"),
        ("barefoot", "trials/s2_take01", "barefoot matches 'barefoot'"),
        ("s1", "trials/s1_take2", "name matches 's1'"),
        ("take1", "trials/s2_take01", "name matches 'take1'"),
        (
            "trials/s2_take01",
            "trials/s2_take01",
            "name matches 'trials/s2_take01'",
        ),
        ("group a", "trials/s1_take2", "group matches 'a'"),
        ("elderly trial", "trials/s1_take2", "style matches 'elderly'; name matches 'trial'"),
    ],
)
def test_a_word_is_found_however_it_is_written(store, text, found, why):
    for ask in store.search, store.find:
        assert [(hit.name, hit.why) for hit in ask(text=text)] == [(found, why)]


def test_other_words_narrow_an_action(store):
    first, second = store.search(text="elderly walk")
    assert (first.name, second.name) == ("trials/s1_take2", "high_five")
    assert first.score > 0.5 > second.score
    assert first.why == "style matches 'elderly'; moves like 'walk'"
    assert store.search(text="barefoot walk")[0].name == "trials/s2_take01"


def test_text_comes_before_movement_and_another_label_counts_against_it(store):
    hits = store.search(text="kick", k=3)
    assert names(hits) == ["odd", "plain", "doubted"]
    assert hits[0].why == "label matches 'kick'"
    assert hits[1].score > 0.5 > hits[2].score


def test_a_key_does_not_swallow_a_side(store):
    assert store.search(text="left wave")[0].name == "SwordSlashL"
    assert store.search(text="right wave")[0].name == "high_five"


@pytest.mark.parametrize(("word", "unknown"), [("high", []), ("lfet", ["lfet"])])
def test_a_word_that_no_kick_has_lowers_the_kicks_but_does_not_hide_them(store, word, unknown):
    hits = store.search(text=f"{word} kick")
    assert hits[0].name == "odd"
    assert hits[0].score < 0.5
    assert hits[0].why.endswith(f"lacks '{word}'")
    assert [*hits.unknown] == unknown


@pytest.mark.parametrize(("text", "nearest"), [("kcik", "kick"), ("youthfl", "youthful")])
def test_words_that_match_nothing_get_the_nearest_known_ones(store, text, nearest):
    for ask in store.search, store.find:
        with pytest.raises(QueryError, match=f"nothing matches '{text}'.* are {nearest}"):
            ask(text=text)


@pytest.mark.parametrize("text", ["", " ?! ", 7, ["kick"], "kick " * 1000])
def test_text_that_is_no_words_or_too_long_is_refused(store, text):
    with pytest.raises(QueryError, match=r"^text "):
        store.search(text=text)


def test_a_query_is_a_motion_or_words(store):
    for ask in store.search, store.find:
        for arguments in {}, {"query": perform("walk"), "text": "walk"}:
            with pytest.raises(QueryError, match="either"):
                ask(**arguments)


@settings(max_examples=60)
@given(
    st.lists(
        st.text("aBlSß1٣²-_ 歩\u0301", max_size=5)
        | st.sampled_from(["left", "kick", "s1", "the", "odd"])
    )
)
def test_any_text_gives_explained_hits_or_a_query_error(store, words):
    try:
        hits = store.search(text=" ".join(words))
    except QueryError:
        return
    assert hits
    assert all(hit.why and 0 <= hit.score <= 1 for hit in hits)


def test_filters_apply(store):
    assert names(store.search(text="walk", where={"group": "B"})) == ["trials/s2_take01"]
    assert store.search(text="walk", where={"group": "C"}) == []


def test_hits_pickle_and_show(store):
    hits = store.search(text="kick")
    assert pickle.loads(pickle.dumps(hits)) == hits
    assert list(hits.to_pandas()["why"]) == [hit.why for hit in hits]
    assert "label matches" in hits._repr_html_()


def test_a_clip_that_lacks_a_part_is_left_out_only_when_that_is_asked_for(db):
    assert db.search(text="walk") == []
    db.insert(legs_only(perform("walk"), "legs"))
    assert names(db.search(text="walk")) == ["legs"]
    hits = db.search(text="walk", part="arms")
    assert (hits, hits.lacking) == ([], 1)


def test_every_change_is_seen_as_by_a_store_just_opened(db):
    db.insert_many(clip(f"c{n}", "walk")[n % 9 : 20 + n // 9] for n in range(260))
    changes = [
        lambda: db.update("c255", label="kick"),
        lambda: db.update("c3", rename="kick3"),
        lambda: db.update("c7", meta={"note": "kicked"}),
        lambda: db.delete("c255"),
        lambda: db.insert(clip("new", "kick_left")),
    ]
    before = db.search(text="kick")
    for change in changes:
        change()
        with MotionDB.open(db.path, readonly=True) as fresh:
            after = db.search(text="kick")
            assert after == fresh.search(text="kick") != before
        before = after


@pytest.mark.parametrize("text", ["pushup", "push up", "Push-Ups", "PushUp", "pushups"])
def test_a_compound_matches_as_one_word_or_two(tmp_path, text):
    spellings = ["pushups", "push up", "Push_Up_02"]
    with MotionDB.open(tmp_path / "a.mdb") as db:
        db.insert_many(clip(name, "squat") for name in [*spellings, "up and away"])
        hits = db.search(text=text, min_score=0.5)
    assert sorted(names(hits)) == sorted(spellings)
    assert not hits.unknown
    assert all("lacks" not in hit.why for hit in hits)


def test_the_named_action_on_the_other_side_comes_before_other_actions(tmp_path):
    with MotionDB.open(tmp_path / "a.mdb") as db:
        db.insert_many([clip("1", "walk"), clip("2", "jump"), clip("attack kick", "kick_right")])
        first = db.search(text="left kick")[0]
    assert first.name == "attack kick"
    assert 0.05 < first.score < 0.5
    assert first.why == "name matches 'kick'; hardly moves like 'kick (left)'"
