"""docs/api.md names all that is public."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import motiondb
from motiondb import Motion, MotionDB, errors
from motiondb.catalog import Clip
from motiondb.index.summary import Summary, TreeSummary
from motiondb.ingest.report import Problem, Report
from motiondb.integrity.erasure import Compaction
from motiondb.labels import results as labels
from motiondb.query.results import Explanation, Hit, Stage

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text("utf-8")
LINES = PAGE.splitlines()


def public(kind):
    return [name for name in dir(kind) if not name.startswith("_")]


def line_with(pattern):
    found = [line for line in LINES if re.search(pattern, line)]
    assert found, f"docs/api.md has no {pattern}"
    return " ".join(found)


def absent(names, text):
    return [name for name in names if not re.search(rf"\b{name}\b", text)]


def arguments(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


@pytest.mark.parametrize(("kind", "called"), [(MotionDB, "db"), (Motion, "motion")])
def test_every_method_and_attribute_is_listed_with_its_arguments(kind, called):
    for name in public(kind):
        line = line_with(rf"^\| ([^|]*, )?`({called}|{kind.__name__})\.{name}[(`]")
        if callable(member := getattr(kind, name)):
            assert not absent(arguments(member), line), name


@pytest.mark.parametrize("name", ["Motion", "read", "compare"])
def test_the_functions_are_listed_with_their_arguments(name):
    listed = re.search(rf"^(\| `)?{name}\(.*?\)(`|$)", PAGE, re.MULTILINE | re.DOTALL)
    assert not absent(arguments(getattr(motiondb, name)), listed[0])


def test_every_exported_name_and_error_is_listed():
    assert not absent([*motiondb.__all__, *public(errors)], PAGE)


@pytest.mark.parametrize(
    "result",
    [
        *(Clip, Summary, TreeSummary, Report, Problem, Compaction, Hit, Explanation, Stage),
        *(labels.Training, labels.Classification, labels.Guess, labels.Neighbour),
        *(labels.Prediction, labels.Range, labels.Evaluation),
    ],
)
def test_every_field_of_a_result_is_listed(result):
    fields = getattr(result, "_fields", None) or [x.name for x in dataclasses.fields(result)]
    assert not absent(fields, line_with(rf"^\| `{result.__name__}` "))
