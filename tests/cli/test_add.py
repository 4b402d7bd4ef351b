import json

import numpy as np
import pytest

from motiondb import Motion
from motiondb.demo import perform
from motiondb.formats import write
from motiondb.motion import Event
from tests.cli.running import listed, records, refusal, run, stock
from tests.clips import legs_only


@pytest.fixture
def store(tmp_path):
    return tmp_path / "lab.mdb"


@pytest.fixture
def takes(tmp_path):
    """takes/walk/a.bvh and takes/squat/b.bvh, among files that hold no motion."""
    for action, stem in ("walk", "a"), ("squat", "b"):
        (tmp_path / "takes" / action).mkdir(parents=True)
        write(perform(action), tmp_path / "takes" / action / f"{stem}.bvh")
    (tmp_path / "takes" / "notes.txt").write_text("calibrated")
    (tmp_path / "takes" / "people.csv").write_text("file,subject\na.bvh,007\ngone.bvh,008\n")
    return tmp_path / "takes"


def test_a_folder_goes_in_once_with_its_labels(store, takes):
    said = run("add", store, takes, "--folder-labels", "--meta", "site=007").stdout
    assert "Added 2 clips" in said
    assert "Passed over 2 files" in said
    assert [(c["name"], c["label"], c["meta"]) for c in records("list", store)] == [
        ("takes/squat/b", "squat", {"site": "007"}),
        ("takes/walk/a", "walk", {"site": "007"}),
    ]
    (report,) = records("add", store, takes)
    assert (len(report["added"]), len(report["skipped"]), len(report["ignored"])) == (0, 2, 2)


def test_a_sheets_leftovers_are_reported(store, takes):
    problems = run("add", store, takes, "--sheet", takes / "people.csv").stderr
    assert "gone.bvh" in problems
    assert "takes/squat/b" in problems
    assert listed(store, "--where", "subject=007") == ["takes/walk/a"]


def test_a_bad_file_is_reported_and_the_rest_go_in(store, takes):
    (takes / "0_empty.bvh").touch()
    result = run("add", store, takes, "--json", status=1)
    assert "0_empty.bvh: the file is empty" in result.stderr
    assert len(json.loads(result.stdout)[0]["failed"]) == 1
    assert len(listed(store)) == 2


def test_a_name_is_replaced_only_on_request(store, takes):
    run("add", store, takes / "walk" / "a.bvh", "--name", "best", "--label", "walk")
    other = "add", store, takes / "squat" / "b.bvh", "--name", "best", "--label", "squat"
    assert "--replace" in refusal(*other)
    run(*other, "--replace")
    assert [(c["name"], c["label"]) for c in records("list", store)] == [("best", "squat")]
    assert "single file" in refusal("add", store, takes, "--name", "best", status=2)


def test_wildcards_are_expanded_where_no_shell_did(store, takes):
    run("add", store, takes / "*" / "*.bvh")
    assert listed(store) == ["a", "b"]


def test_cycles_keep_their_side(store, tmp_path):
    walk = perform("walk")
    strikes = [Event(frame, "Foot Strike", "left") for frame in (2, 30, 58)]
    trial = Motion(walk.positions, points=walk.points, fps=30, events=strikes)
    write(trial, tmp_path / "trial.c3d")
    run("add", store, tmp_path / "trial.c3d", "--cycles")
    assert listed(store, "--where", "side=left") == ["trial_left_1", "trial_left_2"]


def test_no_store_is_left_when_nothing_can_go_in(store, takes, tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "gait.pdf").write_text("%PDF")
    assert "no file in this folder" in refusal("add", store, tmp_path / "papers")
    assert "no such file" in refusal("add", store, tmp_path / "absent")
    assert "no such file" in refusal("add", store, takes, "--sheet", tmp_path / "absent.csv")
    assert "reserved" in refusal("add", store, takes, "--meta", "duration=3")
    assert "not both" in refusal("add", store, takes, "--cycles", "--repetitions", status=2)
    assert not store.exists()


def _cut_off(path):
    write(perform("walk"), path)
    path.write_bytes(path.read_bytes()[:700])


def _infinite(path):
    positions = np.ones((30, 22, 3))
    positions[3, 4, 0] = np.inf
    np.save(path, positions)


BAD_FILES = {
    "empty.bvh": (lambda path: path.touch(), "empty"),
    "cut.bvh": (_cut_off, "cut off"),
    "prose.c3d": (lambda path: path.write_text("Dear colleague,\n" * 99), "C3D"),
    "scene.blend": (lambda path: path.write_text("Kaydara"), "unknown format"),
    "pose.bvh": (lambda path: write(perform("walk")[:1], path), "one frame"),
    "infinite.npy": (_infinite, "every frame is a gap"),
}


@pytest.mark.parametrize("verb", ["add", "search"])
@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_gets_one_line_and_changes_nothing(store, tmp_path, verb, name):
    stock(store, [perform("walk")])
    before = (store / "data.mdb").read_bytes()
    make, cause = BAD_FILES[name]
    make(tmp_path / name)
    line = refusal(verb, store, tmp_path / name, "--points", "smpl22", "--fps", 30)
    assert cause in line.partition(name)[2]
    assert (store / "data.mdb").read_bytes() == before


@pytest.mark.parametrize(
    "words",
    [
        ["search", "--name", "a"],
        ["explain", "--name", "a"],
        ["list"],
        ["info"],
        ["update", "a", "--label", "b"],
        ["delete", "a"],
        ["export", "a"],
        ["reindex"],
        ["shell"],
    ],
)
def test_a_mistyped_store_is_not_created(store, words):
    assert "no such store" in refusal(words[0], store, *words[1:])
    assert not store.exists()


def test_add_says_how_many_clips_lack_which_parts(tmp_path):
    for action in "walk", "run":
        write(legs_only(perform(action)), tmp_path / f"{action}.trc")
    write(perform("squat"), tmp_path / "squat.bvh")
    said = run("add", tmp_path / "lab.mdb", *sorted(tmp_path.iterdir())).stdout
    assert "2 clips lack torso, left_arm, right_arm: run, walk." in said


@pytest.mark.parametrize("words", [[], ["--name", "short"]])
def test_add_gives_both_numbers_for_a_c3d_with_fewer_frames_than_it_states(tmp_path, words):
    walk, file = perform("walk"), tmp_path / "cut.c3d"
    write(walk, file)
    data = file.read_bytes()
    start = 512 * (int.from_bytes(data[16:18], "little") - 1)
    file.write_bytes(data[: start + 32 * 16 * len(walk.points)])
    said = run("add", tmp_path / "lab.mdb", file, *words).stderr
    (clip,) = records("list", tmp_path / "lab.mdb")
    assert clip["frames"] == 32
    assert all(f" {count}" in said for count in (len(walk), clip["frames"]))
