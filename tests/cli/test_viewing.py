import csv
import json
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from motiondb import MotionDB
from motiondb.cli import main
from motiondb.demo import perform
from motiondb.formats import write
from tests.view.samples import data_of, frames_of


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(perform("squat", performer=1), "after.bvh")
    with MotionDB.open("lab.mdb") as db:
        db.insert(perform("squat").replace(name="[red]x"))
        db.insert(perform("kick_left").replace(name="kick"))


def run(line, *, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_compare_takes_a_stored_clip_and_a_file():
    text = run("compare lab.mdb [red]x after.bvh --part legs --html page.html").stdout
    assert text.startswith("A  [red]x: ")
    assert "left_knee_flexion" in text
    assert "elbow" not in text
    assert len(data_of(Path("page.html").read_text())["figures"]) == 2


def test_json_and_csv_hold_the_same_summary():
    rows = json.loads(run("compare lab.mdb kick after.bvh --json").stdout)
    lines = list(csv.DictReader(run("compare lab.mdb kick after.bvh --csv").stdout.splitlines()))
    assert {row["kind"] for row in rows} == {"duration", "part", "joint", "angle"}
    assert [line["name"] for line in lines] == [row["name"] for row in rows]
    assert float(lines[-1]["max_degrees"]) == pytest.approx(rows[-1]["max_degrees"])


def test_mirror_alone_compares_a_trial_with_itself():
    rows = json.loads(run("compare lab.mdb kick --mirror --json").stdout)
    ranges = {row["name"]: (row["a"], row["b"]) for row in rows}
    assert ranges["left_hip_flexion"] == pytest.approx(ranges["right_hip_flexion"][::-1], abs=0.1)
    assert ranges["left_hip_flexion"][0] > 2 * ranges["left_hip_flexion"][1]


def test_two_files_need_no_store_and_give_curves():
    text = run(
        "compare after.bvh after.bvh --frames-a 10:40 --frames-b 10:40 --curves --csv"
    ).stdout
    rows = list(csv.DictReader(text.splitlines()))
    assert [float(row["frame_b"]) for row in rows] == list(range(30))


@pytest.mark.parametrize(
    "what", ["lab.mdb kick", "lab.mdb --name kick", "lab.mdb after.bvh", "after.bvh"]
)
def test_show_takes_a_stored_clip_or_a_file(what):
    run(f"show {what} --frames 5:25 --html page.html")
    assert len(frames_of(data_of(Path("page.html").read_text())["figures"][0])) == 20


def test_show_writes_a_temporary_page_by_default(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    run("show after.bvh")
    (page,) = tmp_path.glob("motiondb-*/*.html")
    assert "<h1>after</h1>" in page.read_text()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("compare lab.mdb kick nothing", 1, "no such file, and no clip is named 'nothing'"),
        ("compare lost.bvh after.bvh", 1, "lost.bvh is neither a store nor a file"),
        ("compare lab.mdb kick", 2, "give two motions"),
        ("compare lab.mdb kick kick --fps 30", 2, "--fps is for files"),
        ("compare lab.mdb kick kick --part tail", 1, "unknown part 'tail'"),
        ("show lab.mdb", 2, "give a store and one of its clips"),
        ("show lost.bvh", 1, "lost.bvh"),
    ],
)
def test_mistakes_are_named(line, status, message):
    assert message in run(line, status=status).stderr
