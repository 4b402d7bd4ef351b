import csv
import io
import json

import pytest
from click.testing import CliRunner

from motiondb.cli.explore import duplicates
from tests.duplicates.takes import take


@pytest.fixture
def run(db):
    source = take(name="[red]x", meta={"split": "train"})
    copy = source[10:50].mirrored().replace(name="=1+1", meta={"split": "test"})
    db.insert_many([source, copy, take("walk", 1)])
    return lambda *options: CliRunner().invoke(duplicates, [str(db.path), *options])


def test_table(run):
    result = run("--across", "split")
    _, first, copy = (line.split() for line in result.stdout.splitlines())
    assert first == ["0", "[red]x", "-", "-", "first", "train"]
    assert copy == ["0", "=1+1", "0:40", "10:50", "mirrored", "test"]
    assert "2 clips in 1 group leak across split: test, train." in result.stderr


def test_json_has_the_groups(run):
    (group,) = json.loads(run("--json", "--across", "split").stdout)
    assert group["values"] == ["test", "train"]
    assert [member["first_start"] for member in group["members"]] == [0, 10]


def test_csv_has_a_row_for_each_member(run):
    rows = list(csv.DictReader(io.StringIO(run("--csv").stdout)))
    assert [(row["name"], row["split"]) for row in rows] == [("[red]x", "train"), ("'=1+1", "test")]


def test_nothing_found(run):
    assert json.loads(run("--json", "--where", "split=test").stdout) == []
    assert run("--csv", "--where", "split=test").stdout.startswith("group,name,")
    assert "No clip is a copy." in run("--where", "split=test").stderr
