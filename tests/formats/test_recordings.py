"""On real recordings."""

import csv

import numpy as np

from motiondb import Motion, MotionDB, MotionDBError, read
from motiondb.errors import NotMotionError
from motiondb.formats import read_takes, write
from motiondb.formats.sheet import match, read_sheet


def test_each_file_gives_its_frames_and_parts_or_its_cause_and_remedy(data):
    with (data / "formats/files.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    faults = {}
    for row in rows:
        try:
            motion = read(data / "formats" / row["file"])
        except MotionDBError as error:
            if row["parts"] or "; " not in str(error):
                faults[row["file"]] = str(error)
            continue
        fps = motion.fps if row["fps"] == "not in file" else float(row["fps"])
        if len(motion) != int(row["frames"]) or abs(motion.fps - fps) > 0.01:
            faults[row["file"]] = repr(motion)
        elif lacking := set(row["parts"].split()) - set(motion.parts):
            faults[row["file"]] = lacking
    assert rows
    assert faults == {}


def test_one_walk_in_several_encodings(data):
    names = ("btk__pc_real.c3d", "btk__pc_int.c3d", "btk__DEC_INT.C3D", "btk__sgi_int.c3d")
    real, *others = (read(data / "formats/c3d" / name) for name in names)
    for other in others:
        np.testing.assert_allclose(other.positions, real.positions, atol=0.3)


def test_one_trial_as_c3d_and_as_trc(data):
    c3d, trc = (read(data / f"formats/{kind}/btk__Gait.{kind}") for kind in ("c3d", "trc"))
    assert c3d.points == trc.points
    assert np.nanmax(np.abs(c3d.positions - trc.positions)) < 10  # mm; they were smoothed apart


def test_an_amc_take_matches_its_conversion_by_others_and_our_own(data, tmp_path):
    amc, bvh = read(data / "twins/amc/02_01.amc"), read(data / "twins/bvh-motionbuilder/02_01.bvh")
    legs = slice(amc.points.index("lowerback"))
    np.testing.assert_allclose(amc.positions[:, legs] * 0.45, bvh.positions[1:, legs], atol=0.01)
    write(amc, tmp_path / "out.bvh")
    np.testing.assert_allclose(read(tmp_path / "out.bvh").positions, amc.positions, atol=1e-4)


def test_a_sheet_joins_its_folder(data):
    takes = sorted((data / "hdm05").glob("*/*.amc"))
    found = match(read_sheet(data / "hdm05/labels.csv"), takes)
    assert found.problems == []
    assert [found.rows[str(take)].label for take in takes] == [take.parent.name for take in takes]


def test_each_scene_gives_its_takes_upright_and_facing_forward(data):
    with (data / "formats/scenes.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for row in rows:
        try:
            takes = list(read_takes(data / "formats" / row["file"]))
        except NotMotionError:
            assert not row["parts"], row["file"]
            continue
        motions = [take.motion for take in takes if not isinstance(take.motion, NotMotionError)]
        assert len(takes) == int(row["takes"]), row["file"]
        assert len(motions) >= 0.9 * len(takes) if row["parts"] else not motions, row["file"]
        for motion in motions:
            assert (len(motion.parts), motion.up, motion.rig.left_handed) == (5, "+y", False)
            assert (
                not {"left_foot", "left_elbow"} & set(motion.rig.estimated) or "91_" in motion.name
            )
    assert len(rows) == 15


def test_an_fbx_finds_its_own_take_among_cmus(data, tmp_path):
    packed = dict(np.load(data / "arrays/cmu.npz"))
    clips = np.split(packed["positions"], packed["starts"][1:-1])
    with MotionDB.open(tmp_path / "store", create=True) as db:
        db.insert_many(
            Motion(clip, points=packed["points"], fps=30, name=str(name), up="y")
            for clip, name in zip(clips, packed["name"], strict=True)
            if name.startswith("13")
        )
        assert db.search(data / "formats/fbx/motionbuilder__135_02.fbx", k=1)[0].name == "135_02"


def test_humanml3ds_features_give_its_positions(data):
    motion = read(data / "formats/npy/humanml3d_vecs__012314.npy")
    twin = np.load(data / "formats/npy/humanml3d_joints__012314.npy")
    np.testing.assert_allclose(motion.positions, twin, atol=1e-4)
    assert (motion.fps, len(motion.parts)) == (20, 5)
