import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from motiondb.cli.table import Column, lay_out
from motiondb.cli.text import inert, printable
from motiondb.demo import perform
from tests.cli.running import records, run, stock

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
    assert r"run\x1b[2J\x9b1m\u202e" in printed
    assert not set(printed) & set("\x1b\x9b\u202e")


def test_json_keeps_text_as_it_is(store):
    first, second = records("list", store)
    assert (first["name"], first["meta"], second["label"]) == ("=1+1", META, f"run{ESCAPE}")


@given(st.text("=+-@ \t\r\n\x1b1.ea"))
def test_no_cell_starts_a_formula(text):
    cell = inert(text)
    assert "\r" not in cell
    if cell.lstrip().startswith(tuple("=+-@")):
        float(cell)


@given(
    st.lists(st.text("ab/ 歩é\x1b", min_size=1, max_size=90).map("<{}>".format), min_size=1),
    st.lists(st.text("xy歩", max_size=60), max_size=6),
    st.integers(40, 120),
)
def test_a_table_fits_the_terminal_and_keeps_whole_names(names, extras, width):
    columns = [
        Column.of("name", names, "", extra=False),
        Column.of("score", [0.5] * len(names), ".3f", extra=False),
        *(Column.of(f"key{n}", [v] * len(names), "", extra=True) for n, v in enumerate(extras)),
    ]
    lines, hidden = lay_out(columns, width)
    whole = [printable(name) for name in names]
    assert all(any(line.startswith(name) for line in lines) for name in whole)
    assert all(cell_len(line) <= width or line in whole for line in lines)
    assert "".join(lines).count("key") + len(hidden) == len(extras)
    assert len(lay_out(columns, None)[0]) == 1 + len(names)
