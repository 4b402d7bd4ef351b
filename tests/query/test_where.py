import pytest

from motiondb.demo import perform
from motiondb.errors import QueryError
from motiondb.query.where import parse_where
from tests.cli.running import listed, stock


@pytest.mark.parametrize(
    ("typed", "where"),
    [
        (["subject=007"], {"subject": {"eq": "007"}}),
        ([" subject == 's 1' "], {"subject": {"eq": "s 1"}}),
        (["age>=40", "age < 60"], {"age": {"ge": "40", "lt": "60"}}),
        (["subject!=s1", "subject<>s2"], {"subject": {"ne": ["s1", "s2"]}}),
        (["label in a, b"], {"label": {"in": ["a", "b"]}}),
        (["label IN ('a,b', \"c=d\")"], {"label": {"in": ["a,b", "c=d"]}}),
        (["label not in [a,b]"], {"label": {"ne": ["a", "b"]}}),
        (["label=run in place"], {"label": {"eq": "run in place"}}),
        (
            ["label in run in place,sit and stand"],
            {"label": {"in": ["run in place", "sit and stand"]}},
        ),
        (["time in s>=2"], {"time in s": {"ge": "2"}}),
        (["name=O'Brien"], {"name": {"eq": "O'Brien"}}),
        (
            ['{"age": {"gt": 4}, "id": [1]}', "age<9"],
            {"age": {"gt": 4, "lt": "9"}, "id": {"in": [1]}},
        ),
        ([], None),
    ],
)
def test_what_people_type(typed, where):
    assert parse_where(typed) == where


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        (["age"], "quotes"),
        (["age=>40"], ">="),
        (["age="], "value"),
        (["=4"], "key"),
        (["subject!=s1,s2"], "not in a,b"),
        (["subject!=s1 and age>4"], "own --where"),
        (["label in a,b and age>4"], "own --where"),
        (["age=4 or label in a"], "own --where"),
        (["label=a", "label=b"], "in a,b"),
        (["{'a': 1}"], "JSON"),
    ],
)
def test_what_could_be_misread_is_refused(typed, remedy):
    with pytest.raises(QueryError, match=remedy):
        parse_where(typed)


def test_text_stays_text_and_numbers_compare_as_numbers(tmp_path):
    walk = perform("walk")
    metas = {"a": {"id": "007", "age": 9}, "b": {"id": "7", "age": "40"}}
    motions = [walk.replace(name=name, meta=meta) for name, meta in metas.items()]
    store = stock(tmp_path / "lab.mdb", motions)
    for test, name in ("id=007", "a"), ("id=7", "b"), ("age=9", "a"), ("age>10", "b"):
        assert listed(store, "--where", test) == [name]
