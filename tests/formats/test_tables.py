"""TRC files, the makers' tables, plain CSV and arrays."""

import gzip
import io

import numpy as np
import pytest

from motiondb import Motion, read
from motiondb.body.layouts import layouts
from motiondb.demo import perform
from motiondb.errors import NotMotionError
from motiondb.formats import parse
from motiondb.motion import Event
from tests.formats.inputs import MARKERS, refusal, walking_markers

WALK = walking_markers(30)
WALK[3, 1] = WALK[4, -1] = np.nan
TIMES = [f"{frame / 60:.3f}" for frame in range(30)]


def rows(*leading, delimiter=",", gap="", positions=WALK):
    return "".join(
        delimiter.join([*map(str, first), *(gap if np.isnan(v) else str(v) for v in pose.ravel())])
        + "\n"
        for *first, pose in zip(*leading, positions, strict=True)
    )


def headings(pattern="{}_{}", axes="xyz", delimiter=",", names=MARKERS):
    return delimiter.join(pattern.format(name, axis) for name in names for axis in axes)


def trc(frames=30, markers=10, names=MARKERS, **options):
    return (
        "PathFileType\t4\t(X/Y/Z)\ta.trc\n"
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\n"
        f"60.00\t60.00\t{frames}\t{markers}\tmm\n"
        "Frame#\tTime\t" + "\t\t\t".join(names) + "\n"
        "\t\t" + headings("{1}{0}", "XYZ", "\t", range(1, 11)) + "\n\n"
    ) + rows(range(11, 41), TIMES, delimiter="\t", **options)


NEXUS = (
    "Trajectories\n60\n,," + ",,,".join(MARKERS) + ",,\n"
    "Frame,Sub Frame" + ",X,Y,Z" * 10 + "\n," + ",mm" * 30 + "\n" + rows(range(11, 41), [0] * 30)
)
QUALISYS = "NO_OF_FRAMES\t30\nFREQUENCY\t60\nDATA_INCLUDED\t3D\nMARKER_NAMES\t"
QUALISYS += "\t".join(MARKERS) + "\n"
PLAIN = f"frame,time,{headings()}\n" + rows(range(11, 41), TIMES)
TABLES = {
    "a.trc": trc(),
    "nexus.csv": NEXUS,
    "qualisys.tsv": QUALISYS + rows(range(11, 41), TIMES, delimiter="\t", gap="0.000"),
    "plain.csv": PLAIN,
}


def assert_walk(motion, *, first_frame=11):
    assert tuple(point.upper() for point in motion.points) == MARKERS
    assert (motion.fps, motion.first_frame) == (60, first_frame)
    np.testing.assert_array_equal(motion.positions, WALK)


def semicolons(text):
    return text.replace("\t", ";").replace(",", ";").replace(".", ",")


def quoted(text):
    lines = semicolons(text).splitlines()
    return "".join('"' + line.replace(";", '","') + '"\n' for line in lines)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    "change",
    [
        str,
        str.lower,
        str.upper,
        str.rstrip,
        semicolons,
        quoted,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\t", ",").replace("\n", "\n,,,\n\n"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", "),
        lambda text: "Gait lab, visit 2\n2024-03-01\n\n" + text,
    ],
)
def test_variants_give_the_clean_result(save, name, change):
    assert_walk(read(save(name, change(TABLES[name]))))


@pytest.mark.parametrize("name", TABLES)
def test_a_cut_off_table_is_refused(save, name):
    text = TABLES[name]
    assert "cut off" in refusal(save(name, text[:-40]))
    assert "cut off" in refusal(save(name, text[: text.index("\n11") + 1]))


@pytest.mark.parametrize("name", TABLES)
def test_one_cell_that_is_no_number_is_a_gap_and_many_are_refused(save, name):
    text = TABLES[name].replace(str(WALK[7, 2, 0]), "12 mm", 1)
    line = text[: text.index("12 mm")].count("\n") + 1
    recording, expected = parse(save(name, text)), WALK.copy()
    expected[7, 2] = np.nan
    np.testing.assert_array_equal(recording.positions, expected)
    assert recording.warnings[0].startswith(f"line {line}, column 9: '12 mm' is not")
    for value in WALK[8:12, 2, 0]:
        text = text.replace(str(value), "12 mm", 1)
    assert "'12 mm' is not" in refusal(save(name, text))


def test_one_garbage_time_or_frame_number_loses_nothing(save):
    for text in (PLAIN.replace("\n15,", "\n###,"), PLAIN.replace(",0.000,", ",8.7e31,")):
        assert_walk(read(save("a.csv", text)))


def test_a_trc_file_with_fewer_rows_than_stated_gives_both_numbers(save):
    assert parse(save("a.trc", trc())).warnings == ()
    (warning,) = parse(save("a.trc", trc(frames=200))).warnings
    assert warning == "the header states 200 frames but the file holds 30"


@pytest.mark.parametrize(
    ("step", "fps"), [(0.01, 100), (1 / 30, 30), (0.017, 60), (1 / 59.94, 60), (0, 60), (17, 60)]
)
def test_exact_times_outrank_the_stated_rate_and_rounded_ones_do_not(save, step, fps):
    times = [f"{frame * step:.5f}" for frame in range(30)]
    text = trc().partition("\n\n")[0] + "\n" + rows(range(30), times, delimiter="\t")
    recording = parse(save("a.trc", text))
    assert (recording.fps, len(recording.warnings)) == (fps, fps != 60)


@pytest.mark.parametrize(
    ("header", "index"),
    [
        (",".join(map(str, range(30))), []),
        ("," + ",".join(map(str, range(30))), [range(30)]),
        ("Unnamed: 0,frame," + ",".join(map(str, range(30))), [range(30)] * 2),
        (",".join(f'"V{n}"' for n in range(1, 31)), []),
    ],
)
def test_headings_that_count_the_columns_are_no_frame(save, header, index):
    path = save("a.csv", f"{header}\n{rows(*index)}")
    assert_walk(read(path, points=MARKERS, fps=60), first_frame=0)
    assert "30 unnamed columns" in refusal(path, kind=NotMotionError, fps=60)


def test_quaternions_beside_the_positions_are_no_points(save):
    both = np.concatenate([WALK, np.full((30, 10, 4), 0.5)], axis=2)
    header = headings(axes=[*"xyz", "qw", "qx", "qy", "qz"])
    assert_walk(read(save("a.csv", f"time,{header}\n{rows(TIMES, positions=both)}")), first_frame=0)


@pytest.mark.parametrize(
    ("header", "seen", "unseen"),
    [
        (headings(axes=[*"xyz", "visibility"]), 0.9, 0.4),
        (headings("{}.{}", [*"XYZ", "Confidence"]), 45, 5),
        (headings("{}{}", [*"XYZ", "TrackingState"]), "Tracked", "NotTracked"),
        (headings("{1}{0}", "xyzv", names=range(10)), 1, 0),
        (headings("{0}", "xyzl") + "\n" + headings("{1}", [*"xyz", "likelihood"]), 0.4, 0.1),
    ],
)
def test_a_point_of_low_confidence_is_a_gap(save, header, seen, unseen):
    def positions(confidence):
        cells = np.concatenate([WALK.astype(str), confidence.astype(str)], axis=2).reshape(30, -1)
        path = save("a.csv", "\n".join([header, *map(",".join, cells)]))
        return read(path, points=MARKERS, fps=60).positions

    hidden = np.zeros((30, 10, 1), bool)
    hidden[10:20, 4] = True
    expected = np.where(hidden, np.nan, WALK)
    np.testing.assert_array_equal(positions(np.where(hidden, unseen, seen)), expected)
    np.testing.assert_array_equal(positions(hidden * 0), WALK)  # the column was never filled


@pytest.mark.parametrize(
    ("heading", "ids"),
    [
        ("body_idx", ["1", "2"]),
        ("TrackingId", ["72057594037928001", "72057594037928002"]),
        ("Person", ["Ann", "Bo"]),
        ("note", ["1", "2"]),
    ],
)
def test_people_in_alternate_rows_never_merge(save, heading, ids):
    both = np.stack([WALK, WALK[::-1] + 900], axis=1).reshape(60, -1, 3)
    body = rows(np.repeat(TIMES, 2), ids * 30, positions=both)
    path = save("a.csv", f"time,{heading},{headings()}\n{body}")
    assert f"2 people; choose one of {ids[0]!r}, {ids[1]!r}" in refusal(path)
    assert_walk(read(path, person=ids[0]), first_frame=0)
    np.testing.assert_array_equal(read(path, person=ids[1]).positions, both[1::2])


@pytest.mark.parametrize(
    "text",
    [
        trc(frames=652, markers=66),
        trc(markers=4, names=(*MARKERS, "NoColumns")),
        trc(gap="0.0"),
        trc(gap="NaN").replace("\t", " "),
        trc().replace("\t\t\t\n", "\n"),
        trc().replace("60.00\t60.00", "  60.00\t\t 60.00\t"),
        trc().replace("\t\t\t".join(MARKERS), "\t".join(MARKERS)),
    ],
    ids=["counts", "more names", "zeros", "spaces", "short rows", "doubled tabs", "squeezed names"],
)
def test_the_rows_of_a_trc_file_decide(save, text):
    assert_walk(read(save("a.trc", text)))


@pytest.mark.parametrize("stray", [np.full((30, 1, 3), np.nan), WALK[:, :1] + 1])
def test_a_stray_column_shifts_nothing(save, stray):
    positions = np.concatenate([WALK[:, :5], stray, WALK[:, 5:]], axis=1)
    motion = read(
        save("a.trc", trc(names=(*MARKERS[:5], "*60", *MARKERS[5:]), positions=positions))
    )
    np.testing.assert_array_equal(np.delete(motion.positions, motion.points.index("*60"), 1), WALK)


def test_gaps_between_spaces_cannot_be_placed(save):
    assert "line 10 has 29 of 32 cells" in refusal(save("a.trc", trc().replace("\t", " ")))


def test_a_trc_header_past_the_limit_or_absent(save):
    assert "pass the limit" in refusal(save("a.trc", trc(frames=10**9)))
    assert "no TRC file" in refusal(save("a.trc", PLAIN))


def test_nexus_sections_around_the_trajectories(save):
    events = "Events\n60\nSubject,Context,Name,Time (s),Description\nAnn,Left,Foot Strike,0.25,\n\n"
    outputs = (
        "Model Outputs\n60\n,,LKneeAngles,,\nFrame,Sub Frame,X,Y,Z\n,,deg,deg,deg\n1,0,5,6,7\n"
    )
    path = save("a.csv", f"{events}{outputs}\n{NEXUS}\nGlobal Angles\n60\n1,2,3\n")
    assert_walk(read(path))
    assert read(path).events == (Event(5, "Foot Strike", "left"),)
    assert parse(path).format == "Vicon Nexus table"
    assert "'lost' is not" in refusal(save("c.csv", NEXUS.replace("\n20,", "\nlost\n20,")))
    assert "no Trajectories" in refusal(save("b.csv", outputs), kind=NotMotionError)


@pytest.mark.parametrize("units", [",m?,mm,mm\n", ",mm,mm,deg\n"])
def test_a_damaged_unit_drops_no_marker(save, units):
    path = save("a.csv", NEXUS.replace(",mm,mm,mm\n", units))
    assert "a unit of point 'RTOE'" in refusal(path)


def test_a_name_covers_the_three_columns_that_it_opens(save):
    text = NEXUS.replace(",X,Y,Z", ",Z,Y,X")
    np.testing.assert_array_equal(read(save("a.csv", text)).positions, WALK[..., ::-1])
    assert read(save("a.csv", text)).points == MARKERS


def motive(kinds, space="Global"):
    """`kinds` gives each kind's names and positions."""
    columns = [(kind, name) for kind, (names, _) in kinds.items() for name in names]
    types, names = (headings("{0}", names=row) for row in zip(*columns, strict=True))
    positions = np.concatenate([positions for _, positions in kinds.values()], axis=1)
    return (
        "Format Version,1.23,Capture Frame Rate,120.000000,Export Frame Rate,60.000000,"
        f"Length Units,Millimeters,Coordinate Space,{space}\n\n"
        f",Type,{types}\n,Name,{names}\n,ID{',1,1,1' * len(columns)}\n"
        f",{',Position' * 3 * len(columns)}\nFrame,Time (Seconds){',X,Y,Z' * len(columns)}\n"
    ) + rows(range(30), TIMES, positions=positions)


def test_motives_bones_and_model_never_mix_with_its_markers(save):
    skin = [f"Ann:{name}" for name in MARKERS]
    bones = [f"Ann:{side}{bone}" for side in "LR" for bone in ("Thigh", "Shin", "Foot", "Toe")]
    rig = {"Bone": (bones, WALK[:, [0, 4, 5, 6, 1, 7, 8, 9]])}
    motion = read(
        save("a.csv", motive(rig | {"Bone Marker": (skin, WALK + 30), "Marker": (skin, WALK)}))
    )
    assert (motion.points, motion.fps, motion.units) == (tuple(skin), 60, "mm")
    np.testing.assert_array_equal(motion.positions, WALK)

    stray = {"Marker": (["Unlabeled 1021"], WALK[:, :1])}
    assert read(save("b.csv", motive(rig | stray))).rig.joints["left_knee"] == ["Ann:LShin"]
    assert "global coordinates" in refusal(save("c.csv", motive(rig, "Local")))


def test_qualisys_with_and_without_a_column_header(save):
    bare = save("a.tsv", QUALISYS + rows(delimiter="\t", gap="NULL"))
    assert_walk(read(bare), first_frame=1)
    header = "EVENT\tRHS\t14\t0.2\nFrame\tTime\t" + headings("{} {}", "XYZ", "\t") + "\n"
    motion = read(save("b.tsv", QUALISYS + header + rows(range(11, 41), TIMES, delimiter="\t")))
    assert_walk(motion)
    assert motion.events == (Event(3, "RHS", "right"),)
    bodies = save("c.tsv", "NO_OF_FRAMES\t1\nDATA_INCLUDED\t6D\nBODY_NAMES\tBat\n1\t2\t3\n")
    assert "no 3-D markers" in refusal(bodies, kind=NotMotionError)


@pytest.mark.parametrize(
    "pattern",
    ["{}.{}", "{}{}", "{} {} (mm)", "{}[{}]", "{1}_{0}", "{}_pos_{}", "{}.{}position", "{}_{}_mm"],
)
def test_spellings_of_headings(save, pattern):
    assert_walk(read(save("a.csv", f"Time (s),{headings(pattern)}\n" + rows(TIMES))), first_frame=0)


def test_headings_over_several_rows(save):
    axes, names = headings("{1}", "XYZ"), headings("{0}")
    for header in (
        f"time,{names}\n,{axes}\n",
        f"time,{headings()}\ns{',mm' * 30}\n",
        f",{'Marker,' * 30}\nName,{names}\n,{'A1,' * 30}\n"
        f",{'Position,' * 30}\nTime (Seconds),{axes}\n",
    ):
        assert_walk(read(save("a.csv", header + rows(TIMES))), first_frame=0)


def test_other_columns_are_passed_over(save):
    header = f"who,time_ms,force_x,force_y,force_z,{headings(axes='zyx')}\n"
    times = [round(frame * 1000 / 60) for frame in range(30)]
    text = header + rows(["Ann"] * 30, times, *[[9] * 30] * 3, positions=WALK[..., ::-1])
    assert_walk(read(save("a.csv", text)), first_frame=0)


@pytest.mark.parametrize("column", ["frame", "time"])
def test_dropped_rows_become_gaps(save, column):
    lines = rows(range(30) if column == "frame" else TIMES).splitlines(keepends=True)
    path = save("a.csv", f"{column},{headings()}\n" + "".join(lines[:10] + lines[13:]))
    motion = read(path, fps=60 if column == "frame" else None)
    expected = WALK.copy()
    expected[10:13] = np.nan
    np.testing.assert_array_equal(motion.positions, expected)
    assert motion.fps == 60


def test_a_table_without_a_rate_asks_for_it(save):
    for text in (f"{headings()}\n{rows()}", f"time,{headings()}\n" + rows(range(0, 60, 2))):
        assert "--fps (fps=)" in refusal(save("a.csv", text))
        assert_walk(read(save("a.csv", text), fps=60), first_frame=0)


def test_shifted_or_restarting_rows_are_refused(save):
    assert "line 2 has 63 cells" in refusal(save("a.csv", PLAIN.replace(".", ",")))
    assert "line 32 has a frame or time" in refusal(save("a.csv", PLAIN + PLAIN.partition("\n")[2]))
    assert "line 32, column 1: 'Mean'" in refusal(save("a.csv", PLAIN + "Mean" + ",1" * 31 + "\n"))


def test_a_pelvis_at_the_origin_is_no_gap(save):
    text = f"{headings(names=['Pelvis', 'LKNE', 'RKNE'])}\n" + "0,0,0,0,0,0,1,2,3\n" * 2
    gaps = np.isnan(read(save("a.csv", text), fps=30).positions)
    assert gaps.any(axis=(0, 2)).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "text",
    [
        "file,label,subject\na.bvh,walk,007\n",
        "time,Fx,Fy,Fz,Mx,My,Mz,COPx,COPy,COPz\n0,1,2,3,4,5,6,7,8,9\n",
        "time,acc_x,acc_y,acc_z,gyro_x,gyro_y,gyro_z\n0,1,2,3,4,5,6\n",
        "1,2,3,4\n5,6,7,8\n",
    ],
)
def test_other_tables_are_no_motions(save, text):
    refusal(save("a.csv", text), kind=NotMotionError, points="smpl22", fps=30)


JOINTS = np.random.default_rng(0).normal(size=(5, 22, 3)).astype(np.float32)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    "array",
    [
        JOINTS,
        JOINTS[None],
        JOINTS.reshape(5, 66),
        JOINTS.swapaxes(1, 2),
        np.asfortranarray(JOINTS.astype(">f8")),
    ],
)
def test_arrays_with_a_layout(save, array):
    motion = read(save("a.npy", npy(array)), points="smpl22", fps=20)
    np.testing.assert_array_equal(motion.positions, JOINTS)


def test_unnamed_points_ask_for_a_layout(save):
    numbered = headings("{1}{0}", names=range(22)) + "\n"
    bare = rows(positions=JOINTS.astype(float))
    array, table = save("a.npy", npy(JOINTS)), save("a.csv", bare)
    for path in (array, table):
        assert "(smpl22) with --points (points=)" in refusal(path)
        assert "--fps (fps=)" in refusal(path, points="smpl22")
    assert "has 17" in refusal(array, points="coco17", fps=20)
    expected = read(array, points="smpl22", fps=20)
    for path in (table, save("b.csv", numbered + bare)):
        motion = read(path, points="smpl22", fps=20)
        assert motion.points == expected.points
        np.testing.assert_array_equal(motion.positions, JOINTS)


def test_arrays_that_are_no_positions(save):
    options = {"points": "smpl22", "fps": 20}
    features = save("a.npy", npy(np.zeros((170, 262))))
    assert "(170, 262) holds features" in refusal(features, kind=NotMotionError, **options)
    pickled = save("a.npy", npy(np.array([{"joints": 1}])))
    assert "never loaded" in refusal(pickled, kind=NotMotionError, **options)
    assert "cut off" in refusal(save("a.npy", npy(JOINTS)[:-8]), **options)
    assert "no valid .npy header" in refusal(save("a.npy", PLAIN), **options)
    huge = npy(JOINTS).replace(b"(5, 22, 3), }" + b" " * 9, b"(1000000000, 22, 3), }")
    assert "too short" in refusal(save("a.npy", huge), **options)


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("time", 1e3),
        ("t", 1e6),
        ("timestamp", 1e7),
        ("Time", 1e9),
        ("time_us", 1e6),
        ("t (µs)", 1e6),
    ],
)
def test_a_clock_in_fractions_of_a_second(save, heading, unit):
    times = [round((1000 + frame / 60) * unit) for frame in range(30)]
    assert_walk(read(save("a.csv", f"{heading},{headings()}\n" + rows(times))), first_frame=0)


def tall(header="frame,time,joint,x,y,z", line="{f},{t},{n},{x},{y},{z}", order=None):
    cells = [(f, p) for f in range(30) for p in range(10) if not np.isnan(WALK[f, p, 0])]
    lines = (
        line.format(
            f=f + 11, t=TIMES[f], n=MARKERS[p], p=p, **dict(zip("xyz", WALK[f, p], strict=True))
        )
        for f, p in sorted(cells, key=order)
    )
    return "\n".join([header, *lines, ""])


def test_a_row_for_each_point(save):
    assert_walk(read(save("a.csv", tall())))
    assert_walk(read(save("a.csv", tall(order=lambda cell: cell[::-1]))))
    other = tall(
        "name;Joint ID;Frame;Marker;pos_x (mm);pos_y (mm);pos_z (mm)", "Ann;{p};{f};{n};{x};{y};{z}"
    )
    assert_walk(read(save("a.csv", "Trial 1\n\n" + other), fps=60))
    numbered = save("a.txt", tall("t landmark x y z", "{t} {p} {x} {y} {z}"))
    assert "--points" in refusal(numbered)
    assert_walk(read(numbered, points=MARKERS), first_frame=0)
    assert "line 300 repeats a point" in refusal(save("a.csv", tall() + "11,0,LASI,1,2,3\n"))


@pytest.mark.parametrize("frame", [0, 12])
def test_a_name_in_another_case_or_misspelt_is_no_extra_point(save, frame):
    def with_name(name):
        row = f"\n{frame + 11},{TIMES[frame]},"
        return parse(save("a.csv", tall().replace(row + "LKNE", row + name)))

    cased, misspelt, expected = with_name("lkne"), with_name("LKEN"), WALK.copy()
    assert (cased.points, cased.warnings) == (MARKERS, ())
    np.testing.assert_array_equal(cased.positions, WALK)
    expected[frame, MARKERS.index("LKNE")] = np.nan
    assert sorted(misspelt.points) == sorted(MARKERS)
    np.testing.assert_array_equal(
        misspelt.positions[:, [*map(misspelt.points.index, MARKERS)]], expected
    )
    (warning,) = misspelt.warnings
    assert "'LKEN' looks like a misspelling" in warning


def test_a_point_seen_once_beside_all_the_others_is_kept(save):
    recording = parse(save("a.csv", tall() + f"40,{TIMES[-1]},Ball,1,2,3\n"))
    assert (recording.points, recording.warnings) == ((*MARKERS, "Ball"), ())


def test_a_row_for_each_point_of_two_people(save):
    line = "{f},{t},{n},{x},{y},{z},72057594037931101,0.9\n"
    line += "{f},{t},{n},1,{p},{f},72057594037931102,0.{p}"
    path = save("a.csv", tall("frame,time,joint,x,y,z,body_id,confidence", line))
    assert "2 people" in refusal(path)
    assert_walk(read(path, person="72057594037931101"))
    seen = np.isfinite(read(path, person="72057594037931102").positions[0, :, 0])
    assert seen.tolist() == [False] * 3 + [True] * 7


@pytest.mark.parametrize("name", ["a.txt", "a.CSV.gz"])
@pytest.mark.parametrize("shape", ["index", "confidence", "plain"])
def test_rows_with_a_clock_and_no_headings(save, name, shape):
    index = np.broadcast_to(np.arange(22.0)[:, None], (5, 22, 1))
    parts = {"index": [index, JOINTS], "confidence": [JOINTS, index * 0 + 1], "plain": [JOINTS]}
    text = rows(range(0, 250, 50), positions=np.dstack(parts[shape]).astype(float), delimiter=" ")
    text = "# Subject 4, second trial\n" * (shape == "plain") + text
    path = save(name, gzip.compress(text.encode()) if name.endswith("gz") else text)
    motion = read(path, points="smpl22")
    np.testing.assert_array_equal(motion.positions, JOINTS)
    assert (motion.fps, motion.name) == (20, "a")


def test_notes_and_archives_are_no_motions(save):
    for name, content in (
        ("a.txt", ""),
        ("README.txt", "A person walks, then turns.#a/DET person/NOUN#0.0#0.0\n"),
        ("train.txt", "000001\n000002\n"),
        ("a.tar.gz", gzip.compress(b"files")),
    ):
        refusal(save(name, content), kind=NotMotionError)


def test_gzip_that_is_cut_off_or_expands_without_end(save):
    assert "not valid gzip" in refusal(save("a.csv.gz", gzip.compress(PLAIN.encode())[:-20]))
    assert "expands past" in refusal(save("a.csv.gz", gzip.compress(bytes(1 << 23)) * 1000))


@pytest.mark.parametrize("frames", [17, 22, 40])
@pytest.mark.parametrize("axes", [(1, 2, 0), (2, 0, 1), (0, 2, 1), (1, 0, 2)])
def test_arrays_with_their_axes_in_another_order(save, axes, frames):
    joints = perform("walk").positions[:frames, :22]
    path = save("a.npy", npy(joints.transpose(axes)))
    np.testing.assert_array_equal(read(path, points="smpl22", fps=20).positions, joints)


@pytest.mark.parametrize("count", [2, 6])
def test_people_who_take_turns_in_an_array_are_told_apart_at_the_given_rate(save, count):
    people = [perform("walk").positions[:, :22] + np.array([150 * n, 0, 0]) for n in range(count)]
    path = save("a.npy", npy(np.stack(people, axis=1).reshape(-1, 22, 3)))
    assert f"{count} people" in refusal(path, points="smpl22", fps=20)
    last = read(path, points="smpl22", fps=20, person=str(count))
    assert last.fps == 20
    np.testing.assert_array_equal(last.positions, people[-1])


def test_an_array_with_confidences(save):
    scored = np.dstack([JOINTS, np.full((5, 22, 1), 0.9, JOINTS.dtype)])
    scored[2, 3, 3] = 0.1
    expected = JOINTS.copy()
    expected[2, 3] = np.nan
    options = {"points": "smpl22", "fps": 20}
    np.testing.assert_array_equal(read(save("a.npy", npy(scored)), **options).positions, expected)
    quaternions = save("a.npy", npy(scored / np.linalg.norm(scored, axis=2, keepdims=True)))
    assert "rotations" in refusal(quaternions, kind=NotMotionError, **options)


def test_an_array_of_people_padded_with_zeros(save):
    packed, options = np.zeros((3, 300, 22, 2), JOINTS.dtype), {"points": "smpl22", "fps": 30}
    packed[:, :5, :, 0] = JOINTS.transpose(2, 0, 1)
    np.testing.assert_array_equal(read(save("a.npy", npy(packed)), **options).positions, JOINTS)
    packed[:, :5, :, 1] = packed[:, :5, :, 0] + 1
    path = save("a.npy", npy(packed))
    assert "2 people" in refusal(path, **options)
    np.testing.assert_array_equal(read(path, person="2", **options).positions, JOINTS + 1)


@pytest.mark.parametrize(("width", "layout", "fps"), [(263, "smpl22", 20), (251, "kit21", 12.5)])
def test_features_of_a_root_that_steps_and_turns(save, width, layout, fps):
    features = np.zeros((3, width))
    features[:, :7] = np.pi / 4, 0, 1, 0.9, 0.1, 0.8, 0  # a quarter turn to the right, and a step
    motion = read(save("a.npy", npy(features)))
    assert (motion.points, motion.fps) == (layouts()[layout], fps)
    np.testing.assert_allclose(
        motion.positions[:, 0], [[0, 0.9, 0], [-1, 0.9, 0], [-1, 0.9, -1]], atol=1e-6
    )
    np.testing.assert_allclose(motion.positions[1, 1], [-1, 0.8, 0.1], atol=1e-6)
    features[:, -4:] = -2.4
    assert "normalised" in refusal(save("a.npy", npy(features)))


def test_plug_in_gaits_markers_have_a_layout(data):
    packed = np.load(data / "arrays/ui-prmd.npz")
    assert Motion(packed["positions"][:50], points="pig39", fps=25).points == tuple(
        packed["points"]
    )


@pytest.mark.parametrize("extra", [None, "index", "confidence"])
def test_a_row_for_each_point_needs_no_headings(tmp_path, extra):
    walk = perform("walk")[:20]
    cells, expected = walk.positions.reshape(-1, 3), walk.positions.copy()
    if extra == "index":
        cells = np.column_stack([np.arange(len(cells)) % len(walk.points), cells])
    elif extra == "confidence":
        cells = np.column_stack([cells, np.arange(len(cells)) != len(walk.points) + 4])
        expected[1, 4] = np.nan
    np.savetxt(path := tmp_path / "skeleton.txt", cells, "%.9g")
    found = read(path, points=walk.points, fps=30)
    np.testing.assert_allclose(found.positions, expected, atol=1e-4)
    np.savetxt(path, cells[:-1], "%.9g")
    assert "no whole frames" in refusal(path, points=walk.points, fps=30, kind=NotMotionError)
