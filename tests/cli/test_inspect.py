import json

import numpy as np

from motiondb import Motion, read
from motiondb.body.canonical import JOINTS, PARTS
from motiondb.demo import perform
from motiondb.formats import write
from motiondb.motion import Event
from tests.cli.running import records, refusal, run


def joints():
    return perform("walk").body.joints.copy()


def test_gaps_events_and_joints_are_shown(tmp_path):
    positions = joints()
    positions[10:13, JOINTS.index("left_knee")] = np.nan
    events = [Event(7, "Foot Strike", "left")]
    write(Motion(positions, points=JOINTS, fps=30, events=events), tmp_path / "walk.c3d")
    (facts,) = records("inspect", tmp_path / "walk.c3d")
    assert (facts["format"], facts["frames"], facts["fps"]) == ("C3D", len(positions), 30)
    assert facts["events"] == [{"frame": 7, "label": "Foot Strike", "side": "left"}]
    assert (facts["rig"]["gaps"], facts["rig"]["parts"]) == ({"left_knee": 3}, list(PARTS))
    text = " ".join(run("inspect", tmp_path / "walk.c3d").stdout.split())
    assert all(
        each in text for each in ("left_knee 3", "7 Foot Strike left", "left_foot left_foot")
    )


def test_a_draft_filled_in_maps_unknown_markers(tmp_path):
    file, draft = tmp_path / "odd.trc", tmp_path / "lab.toml"
    write(Motion(joints(), points=[f"M{n}" for n in range(len(JOINTS))], fps=30), file)
    assert "no body" in run("inspect", file, "--draft", draft).stdout
    text = draft.read_text("utf-8")
    for number, joint in enumerate(JOINTS):
        text = text.replace(f'{joint} = ""', f'{joint} = "M{number}"')
    draft.write_text(text, "utf-8")
    assert read(file, mapping=draft).parts == PARTS
    assert "exists" in run("inspect", file, "--draft", draft, status=1).stderr
    assert draft.read_text("utf-8") == text


def test_two_people_are_listed(tmp_path):
    points = [f"{who}:{joint}" for who in ("Ann", "Bo") for joint in JOINTS]
    both = np.concatenate([joints(), joints() + 2], axis=1)
    write(Motion(both, points=points, fps=30), tmp_path / "pair.trc")
    result = run("inspect", tmp_path / "pair.trc", "--json", status=1)
    assert json.loads(result.stdout)[0]["people"] == ["Ann", "Bo"]
    assert "--person" in result.stderr
    (facts,) = records("inspect", tmp_path / "pair.trc", "--person", "Bo")
    assert facts["rig"]["joints"]["left_knee"] == ["Bo:left_knee"]


def test_a_missing_file_takes_one_line(tmp_path):
    assert "no such file" in refusal("inspect", tmp_path / "absent.c3d")


def test_units_may_be_a_number(tmp_path):
    write(perform("walk"), file := tmp_path / "walk.bvh")
    assert records("inspect", file, "--units", 0.01) == records("inspect", file, "--units", "cm")
