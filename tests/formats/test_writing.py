import csv

import ezc3d
import numpy as np
import pandas
import pytest

from motiondb import Motion, read
from motiondb.demo import perform
from motiondb.errors import FormatError
from motiondb.formats import markers, parse, text, write
from motiondb.motion import Event
from tests.formats.inputs import MARKERS, walking_markers

EVENTS = (Event(12, "Foot Strike", "left"), Event(20, "Start", ""), Event(33, "Foot Off", "right"))


def trial(positions=None, **options):
    if positions is None:
        positions = walking_markers()
        positions[15:18, 4] = positions[-1, -1] = np.nan
    given = {"points": MARKERS, "fps": 59.94, "first_frame": 301, "events": EVENTS, "units": "mm"}
    return Motion(positions, **given | options)


@pytest.mark.parametrize("suffix", [".c3d", ".trc", ".csv"])
@pytest.mark.parametrize("frames", [slice(None), slice(10, 40)])
def test_markers_read_back(tmp_path, suffix, frames):
    motion, path = trial()[frames], tmp_path / f"out{suffix}"
    write(motion, path)
    back = read(path)
    np.testing.assert_array_equal(back.positions, motion.positions.astype(back.positions.dtype))
    assert (back.points, back.fps, back.first_frame) == (MARKERS, 59.94, motion.first_frame)
    assert back.units == "mm"
    assert back.events == (motion.events if suffix == ".c3d" else ())


@pytest.mark.parametrize("suffix", [".bvh", ".c3d", ".trc", ".csv", ".npy"])
def test_a_rig_reads_back_sliced_or_mirrored(tmp_path, suffix):
    take = perform("kick_left", fps=100 / 3)
    for motion in (take, take[5:25], take.mirrored()):
        write(motion, tmp_path / f"out{suffix}")
        given = {"points": motion.points, "fps": motion.fps} if suffix == ".npy" else {}
        back = read(tmp_path / f"out{suffix}", **given)
        np.testing.assert_array_equal(back.positions.astype(np.float32), motion.positions)
        assert (back.points, back.fps) == (motion.points, pytest.approx(motion.fps, rel=1e-6))


def test_a_joint_at_the_origin_does_not_become_a_gap(save, tmp_path):
    rig = "ROOT base\n{ CHANNELS 1 Xposition End Site\n{ OFFSET 0 1 0 } }"
    motion = read(save("a.bvh", f"HIERARCHY {rig} MOTION Frames: 2 Frame Time: 0.1\n0\n1\n"))
    for name in ("a.c3d", "a.trc", "a.csv"):
        write(motion, tmp_path / name)
        np.testing.assert_allclose(read(tmp_path / name).positions, motion.positions, atol=1e-20)


def test_ezc3d_reads_our_c3d(tmp_path):
    motion = trial(fps=100)
    write(motion, tmp_path / "out.c3d")
    c3d = ezc3d.c3d(str(tmp_path / "out.c3d"))
    np.testing.assert_array_equal(c3d["data"]["points"][:3].T, motion.positions.astype(np.float32))
    assert c3d["header"]["points"]["first_frame"] == 300
    assert c3d["parameters"]["EVENT"]["CONTEXTS"]["value"] == ["Left", "General", "Right"]
    np.testing.assert_allclose(c3d["parameters"]["EVENT"]["TIMES"]["value"][:, 0], [0, 3.12])


@pytest.mark.parametrize(
    ("frames", "points", "first"), [(70_000, 2, 1), (40_000, 2, 1), (300, 300, 100_000)]
)
def test_c3d_past_its_8_and_16_bit_counts(tmp_path, frames, points, first):
    positions = (np.arange(frames)[:, None, None] + np.arange(points * 3).reshape(-1, 3)) * 10.0
    events = [Event(frame, f"E{frame}", "left") for frame in range(frames - 290, frames)]
    motion = trial(
        positions, points=[f"P{n}" for n in range(points)], events=events, first_frame=first
    )
    write(motion, tmp_path / "out.c3d")
    back = read(tmp_path / "out.c3d")
    np.testing.assert_array_equal(back.positions, positions)
    assert (back.points, back.events, back.first_frame) == (motion.points, motion.events, first)


def test_point_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ("=1+1", "@SUM(A1)", "-a", "a,b;c", "'=x", "Müller", *MARKERS[6:])
    for name, delimiter in (("out.csv", ","), ("out.trc", "\t")):
        write(trial(points=names), tmp_path / name)
        assert read(tmp_path / name).points == names
        lines = (tmp_path / name).read_text("utf-8").splitlines()
        header = next(csv.reader(lines[3 if name == "out.trc" else 0 :], delimiter=delimiter))
        assert not [cell for cell in header if cell.startswith(tuple("=+-@"))]


def test_a_failed_write_leaves_what_was_there(save, monkeypatch):
    def fill_disk(*args):
        yield "1,2,3"
        raise OSError(28, "No space left on device")

    path = save("out.csv", "earlier")
    monkeypatch.setattr(text, "rows", fill_disk)
    with pytest.raises(FormatError, match=r"out\.csv: No space left"):
        write(trial(), path)
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [
        ("out.csv", "earlier")
    ]


@pytest.mark.parametrize(("name", "cause"), [("a.fbx", "unknown format"), ("no/a.trc", "no such")])
def test_what_cannot_be_written(tmp_path, name, cause):
    with pytest.raises(FormatError, match=cause):
        write(trial(), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("label", "side"),
    [
        *(
            (label, "left")
            for label in ("LHS", "LHS2", "L_HS", "Left Foot Strike", "HeelStrikeLeft")
        ),
        *((label, "right") for label in ("eRHS", "hs_r", "right heel strike")),
        *((label, "") for label in ("Release", "Upright", "UPRIGHT", "Lift", "STRT")),
    ],
)
def test_an_events_side_comes_from_its_label(label, side):
    assert markers.event(0, label).side == side


@pytest.mark.parametrize("suffix", [".bvh", ".c3d", ".trc", ".csv", ".npy"])
def test_an_export_states_its_up_axis(tmp_path, suffix):
    write(walk := perform("walk")[:3], tmp_path / "walk.bvh")
    for up in ("+x", "+y", "+z", "-x", "-y", "-z"):
        write(read(tmp_path / "walk.bvh", up=up), tmp_path / f"out{suffix}")
        assert read(tmp_path / f"out{suffix}", points=walk.points, fps=30).up == up


@pytest.mark.parametrize("suffix", [".c3d", ".trc", ".csv", ".npy"])
def test_an_export_that_a_script_rotates_is_judged_anew(tmp_path, suffix):
    write(walk := perform("walk"), path := tmp_path / f"walk{suffix}")
    if suffix == ".c3d":
        file = ezc3d.c3d(str(path))
        file["data"]["points"] = file["data"]["points"][[2, 0, 1, 3]]
        file.write(str(path))
    elif suffix == ".npy":
        np.load(path, mmap_mode="r+")[:] = walk.positions[..., [2, 0, 1]]
    else:
        lines, (start, gap) = (
            path.read_text().splitlines(),
            (1, ",") if suffix == ".csv" else (6, "\t"),
        )
        rows = np.loadtxt(lines[start:], delimiter=gap)
        rows[:, 2:] = rows[:, 2:].reshape(-1, 3)[:, [2, 0, 1]].reshape(len(rows), -1)
        np.savetxt(path, rows, "%g", gap, header="\n".join(lines[:start]), comments="")
    assert parse(path, points=walk.points).up_hint == "+y"
    assert read(path, points=walk.points, fps=30).up == "+z"


@pytest.mark.parametrize("suffix", [".c3d", ".trc", ".csv"])
def test_gaps_and_placeholders_do_not_undo_the_stated_up_axis(tmp_path, suffix):
    walk = perform("walk")
    positions = walk.positions * 1000
    positions[:9, 3], positions[5:20, 7, 1] = 0, np.nan
    write(Motion(positions, points=walk.points, fps=30, up="-x"), tmp_path / f"a{suffix}")
    assert read(tmp_path / f"a{suffix}").up == "-x"


def test_other_programs_do_not_see_the_up_axis(tmp_path):
    motion = trial(up="-z")
    write(motion, tmp_path / "a.csv")
    write(motion, tmp_path / "a.npy")
    headings = pandas.read_csv(tmp_path / "a.csv").columns
    assert list(headings[:2]) == ["frame", "time (s)"]
    assert [h.split()[0] for h in headings[2:]] == [f"{n}_{a}" for n in MARKERS for a in "xyz"]
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), motion.positions)


@pytest.mark.parametrize("suffix", [".bvh", ".glb"])
@pytest.mark.parametrize(
    "lacking", [(), ("Arm", "Hand", "Shoulder"), ("Leg", "Foot", "Toe", "Hips")]
)
def test_points_leave_on_a_plain_rig(tmp_path, suffix, lacking):
    walk = perform("walk")
    kept = [n for n, name in enumerate(walk.points) if not any(word in name for word in lacking)]
    names = [walk.points[n] for n in kept]
    motion = Motion(walk.positions[:, kept][..., [2, 0, 1]], points=names, fps=walk.fps, up="z")
    write(motion, tmp_path / f"a{suffix}")
    back = read(tmp_path / f"a{suffix}")
    assert (back.parts, back.up, back.fps) == (motion.parts, "+y", motion.fps)
    limbs = [j for j in range(4, 20) if j % 4 < 3]
    np.testing.assert_allclose(back.body.joints[:, limbs], motion.body.joints[:, limbs], atol=0.02)
    if "LeftLeg" in back.points:  # a knee is a hinge
        first = sum(map(len, back.skeleton.channels[: back.points.index("LeftLeg")]))
        sideways, _, bend = np.abs(back.skeleton.values[:, first : first + 3]).max(axis=0)
        assert sideways < 5 and bend > 40
