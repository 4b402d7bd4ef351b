import csv
import errno
import io
import json
import os

import click
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from motiondb import MotionDB
from motiondb.cli.table import lay_out
from motiondb.demo import perform
from motiondb.wording import printable
from tests.cli.running import records, refusal, run, stock

META = {"=key": "@SUM(A1)", "tilt": -3.5, "typed": "-3.5", "id": "007", "fps": "+x", "a": "1\n2"}
ESCAPE = "\x1b[2J\x9b1m\u202e"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    motions = [
        perform("walk").replace(name="=1+1", label="-walk", meta=META),
        perform("run").replace(name="[red]x", label=f"run{ESCAPE}", meta={ESCAPE[1:]: ESCAPE}),
    ]
    return stock(tmp_path_factory.mktemp("output") / "lab.mdb", motions)


def test_formulas_stay_text_and_numbers_stay_numbers(store):
    row, _ = csv.DictReader(io.StringIO(run("list", store, "--csv").stdout))
    keys = "name", "label", "'=key", "tilt", "typed", "id", "fps", "meta.fps", "a"
    cells = ["'=1+1", "'-walk", "'@SUM(A1)", "-3.5", "-3.5", "007", "30.0", "'+x", "1\n2"]
    assert [row[key] for key in keys] == cells


@pytest.mark.parametrize(
    "words",
    [["list"], ["list", "--csv"], ["info", "[red]x"], ["search", "--name", "[red]x"], ["info"]],
)
def test_markup_and_escape_codes_stay_text(store, words):
    printed = run(words[0], store, *words[1:]).stdout
    assert "[red]x" in printed or words == ["info"]
    assert r"run\x1b[2J\x9b1m\u202e" in printed.replace("u00", "x")
    assert not set(printed) & set("\x1b\x9b\u202e")


def test_json_keeps_text_as_it_is(store):
    first, second = records("list", store)
    assert (first["name"], first["meta"], second["label"]) == ("=1+1", META, f"run{ESCAPE}")


def test_an_unedited_listing_changes_nothing_as_a_sheet(tmp_path):
    meta = {"tags": ["a, b", 2], "dose": "1,5", "version": "1.2.2024", "age": 41, "text": "41"}
    meta |= {"aid": True, "Case": "x", "case": " y", "meta.k": "k", "name": "n", "none": [], **META}
    store = stock(
        tmp_path / "lab.mdb",
        [
            perform("walk").replace(name="=1+1", label="1,5", meta=meta),
            perform("run").replace(
                name="007", label=None, meta={"age": "41", "text": 41.5, ESCAPE[1:]: ESCAPE}
            ),
        ],
    )
    before = records("list", store)
    (tmp_path / "list.csv").write_bytes(run("list", store, "--csv").stdout_bytes)
    assert "2 clips" in run("update", store, "--sheet", tmp_path / "list.csv").stdout
    assert json.dumps(records("list", store), sort_keys=True) == json.dumps(before, sort_keys=True)


@pytest.mark.parametrize(
    "words",
    [["search", "--name", "=1+1"], ["find", "--name", "=1+1"], ["compare", "=1+1", "[red]x"]],
)
def test_a_page_is_written_although_nobody_reads_the_output(store, tmp_path, monkeypatch, words):
    def closed(*_, **__):
        raise BrokenPipeError

    monkeypatch.setattr(click, "echo", closed)
    run(words[0], store, *words[1:], "--html", tmp_path / "page.html", status=141)
    assert (tmp_path / "page.html").read_text().rstrip().endswith("</html>")


def test_a_failed_write_keeps_the_older_page_and_prints_no_result(store, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (page := tmp_path / "page.html").write_text("older")
    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in refusal("search", store, "--name", "=1+1", "--html", page)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [
        ("page.html", "older")
    ]


@given(
    st.lists(st.text("ab/ 歩é\x1b", min_size=1, max_size=90).map("<{}>".format), min_size=1),
    st.lists(st.text("xy歩", max_size=60), max_size=6),
    st.integers(40, 120),
)
def test_a_table_fits_the_terminal_and_keeps_whole_names(names, extras, width):
    main = {"name": names, "score": ["0.500"] * len(names)}
    extra = {f"key{n}": [value] * len(names) for n, value in enumerate(extras)}
    lines, hidden = lay_out(main, extra, width)
    whole = [printable(name) for name in names]
    assert all(any(line.startswith(name) for line in lines) for name in whole)
    assert all(cell_len(line) <= width or line in whole for line in lines)
    assert "".join(lines).count("key") + len(hidden) == len(extras)
    assert len(lay_out(main, extra, 1000)[0]) == 1 + len(names)


def test_the_users_keys_come_before_a_cycles_and_outlast_them(tmp_path):
    store = tmp_path / "a.mdb"
    with MotionDB.open(store) as db:
        db.insert_many([perform("walk")], cycles=True, meta={"treatment": "before surgery"})
    heading = run("list", store).stdout.splitlines()[0].split()
    assert heading.index("treatment") < min(map(heading.index, ("trial", "side", "cadence")))

    extra = {"treatment": ["before surgery"], "side": ["left"]}
    lines = ["name  treatment", "a     before surgery"]
    assert lay_out({"name": ["a"]}, extra, 22) == (lines, ["side"])


def test_on_a_narrow_terminal_it_is_the_name_that_gets_its_own_line():
    main = {"name": ["a/b"], "why": ["its label and its movement match"]}
    assert lay_out(main, {}, 36)[0][2:] == ["a/b", "    its label and its movement match"]


def test_embed_overwrites_its_own_vectors_but_no_recording(store, tmp_path):
    for _ in range(2):
        run("embed", store, tmp_path / "vectors.npz")
    np.savez(recording := tmp_path / "walk.npz", poses=np.zeros((9, 156)))
    assert "may be a recording" in refusal("embed", store, recording)
    with np.load(recording) as arrays:
        assert arrays.files == ["poses"]
