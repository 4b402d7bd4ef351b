import csv
import datetime
import io
import subprocess
import sys

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from motiondb.errors import FormatError
from motiondb.formats.cells import to_cell
from motiondb.formats.sheet import Row, match, read_sheet

SHEET = "file,label,subject,height\ns1/walk.c3d,walk,007,1.75\ns2/hop.c3d,,012,1.6\n"


@pytest.mark.parametrize(
    "content",
    [
        SHEET,
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        SHEET.replace(",", ";").replace("1.", "1,"),
        SHEET.replace(",", "\t").replace("\n", "\n\t\t\n\n"),
        "Study of gait\nName:,Ann\n\n" + SHEET,
        SHEET.replace("file,label,subject,height", "File Name, LABEL, Subject ,Height"),
        SHEET.replace("file", "Datei"),
    ],
)
def test_variants_give_the_clean_rows(save, content):
    assert [(row.file, row.label, row.meta) for row in read_sheet(save("a.csv", content))] == [
        ("s1/walk.c3d", "walk", {"subject": "007", "height": "1.75"}),
        ("s2/hop.c3d", None, {"subject": "012", "height": "1.6"}),
    ]


def column(save, cells, delimiter=","):
    lines = [
        f"file{delimiter}value",
        *(f'{n}.bvh{delimiter}"{cell}"' for n, cell in enumerate(cells)),
    ]
    return [row.meta["value"] for row in read_sheet(save("a.csv", "\n".join(lines)))]


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        (["1,5", "1,234", "n/a", "<2"], ["1.5", "1.234", "n/a", "<2"]),
        (["1,234.5", "2,000"], ["1234.5", "2000"]),
        (["1.234,5", "2.000", "1 300"], ["1234.5", "2000", "1300"]),
        (["1.234", "1.10", "007"], ["1.234", "1.10", "007"]),
        (["123 456", "1,2,3", "A1,5"], ["123 456", "1,2,3", "A1,5"]),
        (["01/02/2024", "25/02/2024"], ["2024-02-01", "2024-02-25"]),
        (["1/2/2024 3:05 PM", "2/25/2024"], ["2024-01-02T15:05", "2024-02-25"]),
        (["1.2.2024", "5 March 2024", "Mar 6, 2024"], ["2024-02-01", "2024-03-05", "2024-03-06"]),
    ],
)
def test_numbers_and_dates_are_respelt_to_compare_rightly(save, typed, kept):
    assert column(save, typed) == kept


def test_semicolons_imply_decimal_commas(save):
    assert column(save, ["1,234"], ";") == ["1.234"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("1,234", "thousands"), ("01/02/2024", "day or the month"), ("25/02/55", "century")],
)
def test_ambiguous_values_are_refused(save, cell, cause):
    with pytest.raises(FormatError, match=f"a.csv: line 2, column 'value': .*{cell}.*{cause}"):
        column(save, [cell])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("file,label\n", "no rows"),
        ("age,height\n1,2\n", "column of files"),
        ("file,age,Age\na,1,2\n", "2 columns are headed 'age'"),
        ("file,height\na,1,75\n", "line 2 has more cells"),
        ('file,note\na,"open\nb,x\n', "line 2: .*quotes"),
        (b"PK\3\4\0\0", "binary"),
    ],
)
def test_broken_sheets(save, content, cause):
    with pytest.raises(FormatError, match=cause):
        read_sheet(save("a.csv", content))


def test_the_stores_own_listing_gives_back_only_labels_and_metadata(save):
    listing = (
        "name,label,frames,fps,first_frame,duration,parts,predicted,confidence,"
        "file,Subject,meta.fps,meta.name\n"
        "'=walk,hop,128,29.97,607,1.067,\"left_leg, right_leg\",run,0.9,old.c3d,007,50,'@Ann\n"
    )
    (row,) = read_sheet(save("a.csv", listing))
    assert (row.file, row.label) == ("=walk", "hop")
    assert row.meta == {"file": "old.c3d", "Subject": "007", "fps": 50, "name": "@Ann"}


def test_a_duration_column_does_not_take_the_reserved_key(save):
    assert read_sheet(save("a.csv", "file,Duration\na,3\n"))[0].meta == {"stated_duration": "3"}


def rows(*files):
    return [Row(line, file, f"label {line}", {}) for line, file in enumerate(files, 2)]


@pytest.mark.parametrize("file", ["walk.1", "WALK.1.C3D", r"s1\walk.1.c3d", "D:/old/lab/s1/walk.1"])
def test_a_row_finds_its_clip_however_it_is_spelt(file):
    assert list(match(rows(file), ["lab/s1/walk.1", "lab/s1/sidewalk.1"]).rows) == ["lab/s1/walk.1"]


def test_folders_and_suffixes_tell_namesakes_apart():
    clips = ["lab/s1/walk.c3d", "lab/s2/walk.c3d", "lab/s2/walk.trc", "lab/hop.c3d"]
    found = match(rows("s1/walk", "s2/walk.trc", "s3/walk", "hop.bvh"), clips)
    assert {clip: row.line for clip, row in found.rows.items()} == {clips[0]: 2, clips[2]: 3}
    assert found.problems == [
        "line 4: 's3/walk' matches no clip",
        "line 5: 'hop.bvh' matches no clip",
        f"{clips[1]}: no row in the sheet",
        f"{clips[3]}: no row in the sheet",
    ]


def test_ambiguous_rows_are_reported_and_never_joined():
    found = match(rows("walk", "a/hop", "b/hop"), ["s1/walk", "s2/walk", "hop"])
    assert found.rows == {}
    assert "line 2: 'walk' fits 2 clips" in found.problems[0]
    assert "hop: lines 3 and 4" in found.problems[1]


def test_it_imports_no_numpy():
    code = "import sys, motiondb.formats.sheet; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


TEXT = st.text("'\"[]=-+@ \t\n\r\x1b\x85.,/;e0123é", max_size=8) | st.sampled_from(
    ["1.2.2024", "01/02/2024", "2024-02-30", "2024-02-01 10:00", "1,234", "123 456", "true", "NaN"]
)
SCALAR = TEXT | st.booleans() | st.integers(-99, 10**18) | st.floats(-1e30, 1e30)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(SCALAR | st.lists(SCALAR, max_size=3), min_size=1, max_size=4))
@example([["left", "slow"], "1,5", "1.2.2024", 41, "41", True, "=1+1", "007", "", "[1]"])
def test_an_unedited_listing_gives_the_stored_values(tmp_path_factory, values):
    listing = io.StringIO()
    csv.writer(listing).writerows(
        [["name", "first_frame", "parts", "value"], *(["a", 0, "", to_cell(v)] for v in values)]
    )
    path = tmp_path_factory.getbasetemp() / "listing.csv"
    path.write_text(listing.getvalue(), encoding="utf-8", newline="")
    for row, value in zip(read_sheet(path), values, strict=True):
        assert repr(row.changes({"value": value})["value"]) == repr(value)
        # In another store, only text such as "41" or "true" changes, to the value that it spells.
        assert repr(row.meta["value"]) == repr(value) or to_cell(row.meta["value"]) == value


def test_cells_typed_into_a_listing_are_normalised_and_replace_the_stored_values(save):
    listing = "name;first_frame;parts;height;visit;code\na;0;;1,75;25/02/2024;'1,5\n"
    (row,) = read_sheet(save("a.csv", listing))
    assert row.changes({"height": 1.6}) == {"height": 1.75, "visit": "2024-02-25", "code": "1,5"}


def test_a_workbook_keeps_its_cells_types(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this study"])
    sheet = book.create_sheet()
    sheet.append(["Session 1"])
    sheet.append(["File", "Label", "Subject", "Height", "Visit", "Healthy", "Score"])
    sheet.append(["a.c3d", "ходьба", 7, 1.234, datetime.datetime(2024, 2, 1), True, "#N/A"])
    sheet["C3"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    (row,) = read_sheet(tmp_path / "a.xlsx")
    assert (row.line, row.file, row.label) == (3, "a.c3d", "ходьба")
    assert row.meta == {
        "subject": "007",
        "height": "1.234",
        "visit": "2024-02-01",
        "healthy": "true",
    }
    assert match([row], ["walks/A.c3d.gz"]).rows
    (tmp_path / "a.xlsx").write_text("file,label")
    with pytest.raises(FormatError, match=r"not a valid \.xlsx"):
        read_sheet(tmp_path / "a.xlsx")


def values_and_warnings(path):
    warnings = []
    rows = read_sheet(path, warnings.append)
    return [(row.label, row.meta) for row in rows], [w.removeprefix(f"{path}: ") for w in warnings]


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?", "#WERT!", "#¡REF!", "#####"])
def test_a_failed_formula_is_no_value_and_is_named(save, error):
    path = save("a.csv", f"file,label,bmi\na,{error},#1\nb,hop,{error}\nc,#run,{error}\n")
    assert values_and_warnings(path) == (
        [(None, {"bmi": "#1"}), ("hop", {}), ("#run", {})],
        [
            f"line 2, column 'label': {error!r} is read as no value",
            f"line 3, column 'bmi': {error!r} is read as no value, with 1 more",
        ],
    )


@pytest.mark.parametrize(
    ("heading", "typed", "kept"),
    [
        ("Date of birth", ["25861", "unknown"], ["1970-10-20", "unknown"]),
        ("visit", ["45352", "45353,75"], ["2024-03-01", "2024-03-02T18:00:00"]),
        ("seen", ["25/02/2024", "45352"], ["2024-02-25", "2024-03-01"]),
        ("visit", ["10001", "45352"], ["10001", "45352"]),
        ("subject", ["45352", "45353"], ["45352", "45353"]),
        ("code", ["2024-03-01", "45352", "45353"], ["2024-03-01", "45352", "45353"]),
        ("candidate", ["45352"], ["45352"]),
        ("date", ["20240301", "45352"], ["20240301", "45352"]),
    ],
)
def test_serial_numbers_become_dates_only_where_dates_are_meant(save, heading, typed, kept):
    path = save("a.csv", f"file;{heading}\n" + "".join(f"a.bvh;{cell}\n" for cell in typed))
    values, warnings = values_and_warnings(path)
    assert [meta[heading.lower()] for _, meta in values] == kept
    assert len(warnings) == (typed != kept)


def test_a_listing_keeps_what_looks_like_a_serial_date_or_an_error(save):
    path = save("a.csv", f"name,first_frame,parts,date,note\na,0,,45352,{to_cell('#N/A')}\n")
    assert values_and_warnings(path) == ([(None, {"date": 45352, "note": "#N/A"})], [])


def test_a_workbooks_number_format_makes_a_date(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["file", "seen", "code", "bmi"])
    book.active.append(["a.c3d", 45352, 45352, "#DIV/0!"])
    book.active["B2"].number_format = "dd/mm/yy"
    book.save(tmp_path / "a.xlsx")
    assert values_and_warnings(tmp_path / "a.xlsx") == (
        [(None, {"seen": "2024-03-01", "code": "45352"})],
        ["line 2, column 'bmi': '#DIV/0!' is read as no value"],
    )


@pytest.mark.parametrize("other", ["SLOW WALK", "slow walk.", "slow\u00a0walk", "ｓlow walk"])
def test_a_value_spelt_in_two_ways_is_named(save, other):
    path = save("a.csv", f"file,label\na,{other}\nb,slow walk\nc,slow walk\nd,run\n")
    values, warnings = values_and_warnings(path)
    assert [label for label, _ in values] == [other, "slow walk", "slow walk", "run"]
    assert warnings == [f"line 2, column 'label': {other!r} is kept apart from 'slow walk'"]


def test_accents_and_digits_read_alike_however_they_are_encoded(save):
    path = save("a.csv", "file,label,height\na,saute\u0301,１．７５\nb,saut\u00e9,1.75\n")
    assert values_and_warnings(path)[0] == [("saut\u00e9", {"height": "1.75"})] * 2
