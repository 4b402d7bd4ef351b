import csv

import numpy as np
import pytest

from motiondb import Motion, read
from motiondb.body.canonical import JOINTS
from motiondb.formats import write
from tests.body.figures import turn
from tools import bench_bodies


def test_each_listed_file_gives_its_parts_upright_and_facing_forward(data):
    with (data / "formats" / "files.tsv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["parts"]]
    assert rows
    for row in rows:
        rig = read(data / "formats" / row["file"]).rig
        assert set(rig.parts) >= set(row["parts"].split()), row["file"]
        assert (rig.up, rig.left_handed) == (row["up"].lower(), False), row["file"]


@pytest.mark.parametrize(
    ("name", "units", "up"),
    [("utd-mhad", "m", "+y"), ("utkinect", "m", "+y"), ("ui-prmd", "mm", "+z")],
)
def test_every_clip_of_a_set_gets_the_same_coordinates(data, name, units, up):
    clips = np.load(data / "arrays" / f"{name}.npz")
    options = {"points": clips["points"], "fps": clips["fps"]}
    for positions in np.split(clips["positions"], clips["starts"][1:-1]):
        motion = Motion(positions, **options)
        assert (motion.units, motion.up, motion.rig.left_handed) == (units, up, False)


@pytest.mark.parametrize(
    ("kind", "degrees"), [("bvh-motionbuilder", 1), ("c3d", 7), ("bvh-daz", 13)]
)
def test_twins_point_their_bones_the_same_way(data, kind, degrees):
    def bones(path):
        joints = read(path).body.joints[-100:]
        left = (joints[:, 12] - joints[:, 16]) * [1, 0, 1]
        left /= np.linalg.norm(left, axis=1, keepdims=True)
        axes = np.stack(
            [left, np.broadcast_to([0, 1, 0], left.shape), np.cross(left, [0, 1, 0])], -1
        )
        vectors = np.diff(joints.reshape(-1, 5, 4, 3), axis=2).reshape(-1, 15, 3) @ axes
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    for twin in sorted((data / "twins" / kind).iterdir())[:2]:
        cosines = (bones(twin) * bones(data / "twins" / "amc" / f"{twin.stem}.amc")).sum(axis=-1)
        assert np.degrees(np.arccos(cosines.clip(-1, 1))).mean() < degrees


def clips_of(data, name, step=1):
    clips = np.load(data / "arrays" / f"{name}.npz")
    options = {"points": clips["points"].tolist(), "fps": clips["fps"]}
    return np.split(clips["positions"], clips["starts"][1:-1])[::step], options


@pytest.mark.parametrize("name", ["n-ucla", "cmu", "bandai-1"])
def test_noisy_and_acrobatic_clips_need_no_option(data, name):
    clips, options = clips_of(data, name)
    motions = [Motion(positions, **options) for positions in clips]
    others = [motion.rig.problem for motion in motions if motion.up != "+y"]
    # In three clips of n-ucla the camera tracked a second person, whose rows are in between.
    assert ["alternate" in str(problem) for problem in others] == [True] * 3 * (name == "n-ucla")


@pytest.mark.parametrize("name", ["utd-mhad", "utkinect"])
def test_every_mirrored_kinect_clip_is_detected(data, name):
    clips, options = clips_of(data, name)
    assert all(Motion(positions * [-1, 1, 1], **options).rig.left_handed for positions in clips)


def test_exercises_keep_their_legs_with_the_front_of_the_pelvis_hidden(data):
    clips, options = clips_of(data, "ui-prmd", 10)
    for positions in clips:
        positions[:, [options["points"].index(name) for name in ("LASI", "RASI")]] = np.nan
        rig = Motion(positions, **options).rig
        assert (rig.up, rig.left_handed, rig.parts[-2:]) == ("+z", False, ["left_leg", "right_leg"])


def test_cuts_of_lying_and_bending_are_upright(data, tmp_path):
    folders = (data / "hdm05" / name for name in ("lieDownFloor", "depositFloorR"))
    for path in (path for folder in folders for path in sorted(folder.glob("*.amc"))[::4]):
        take = read(path)
        for cut in (take[-60:], take[len(take) // 2 :][:60]):
            write(cut, tmp_path / "cut.bvh")
            assert read(tmp_path / "cut.bvh").up == "+y"
            bare = Motion(cut.positions, points=cut.points, fps=cut.fps)
            assert bare.up == "+y" or "up=" in bare.rig.problem


def test_bending_is_upright_with_the_origin_at_the_pelvis(data):
    for take in map(read, sorted((data / "hdm05" / "depositFloorR").glob("*.amc"))):
        moved = take.positions - take.positions[0, 0]
        assert Motion(moved, points=take.points, fps=take.fps).up == "+y", take.name


def test_lying_with_the_feet_at_the_origin_is_not_taken_for_standing(data):
    outcomes = set()
    for take in map(read, sorted((data / "hdm05" / "lieDownFloor").glob("HDM_bk_*.amc"))):
        for joints in bench_bodies.windows(take.body.joints, take.fps, 1, 1 / 3):
            outcomes.add(Motion(joints, points=JOINTS, fps=take.fps).up)
    assert outcomes == {"+y", None}


def test_lying_is_not_taken_for_standing_with_no_floor(data):
    """The network learnt from the performer bk, but not from tr."""
    paths = sorted((data / "hdm05" / "lieDownFloor").glob("HDM_[bt][kr]_*.amc"))
    outcomes = []
    for take in map(read, paths):
        for stop in range(len(take), len(take) - 241, -60):
            joints = take.body.joints[stop - 240 : stop]
            x, _, z = joints[-1, 2] - joints[-1, 14]
            along_z = (joints - joints[:, :1]) @ turn(1, np.arctan2(x, z))
            outcomes.append(Motion(along_z, points=JOINTS, fps=take.fps).up)
    assert set(outcomes) == {"+y", None}


def test_no_table_of_rotations_or_velocities_is_a_body(data):
    rigged = [*bench_bodies.clips("bandai")[::4], *bench_bodies.clips("formats")]
    for clip in (clip for clip in rigged if clip.skeleton and clip.duration > 0.5):
        for table in bench_bodies.rotation_tables(clip):
            assert not Motion(table, points=clip.points, fps=clip.fps, up="y").parts, clip.name
