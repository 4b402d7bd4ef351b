"""The inputs are written by ezc3d or byte by byte, never by our own writer."""

import struct

import ezc3d
import numpy as np
import pytest

from motiondb import read
from motiondb.errors import NotMotionError
from motiondb.formats import parse
from motiondb.motion import Event
from motiondb.motion.codec import decode, encode
from tests.body.figures import PLUG_IN_GAIT, Walker
from tests.formats.inputs import MARKERS, refusal, walking_markers

WALK = walking_markers()


@pytest.fixture
def trial(tmp_path):
    def trial(
        positions=WALK, labels=MARKERS, *, first=1, events=(), name="trial.c3d", plate=None, **point
    ):
        c3d = ezc3d.c3d()
        c3d["parameters"]["POINT"]["RATE"]["value"] = [100]
        c3d["parameters"]["POINT"]["LABELS"]["value"] = list(labels)
        c3d["header"]["points"]["first_frame"] = first - 1
        c3d["data"]["points"] = positions.T
        for key, value in point.items():
            c3d.add_parameter("POINT", key, value)
        if plate is not None:
            c3d["parameters"]["FORCE_PLATFORM"]["USED"]["value"] = [1]
            c3d["parameters"]["FORCE_PLATFORM"]["CORNERS"]["value"] = plate.T[..., None]
        for seconds, context, label, subject in events:
            c3d.add_event([0, seconds], context, label, subject=subject)
        c3d.write(str(tmp_path / name))
        return tmp_path / name

    return trial


def patch(path, offset, content):
    data = bytearray(path.read_bytes())
    data[offset : offset + len(content)] = content
    path.write_bytes(data)


def data_start(path):
    return (struct.unpack_from("<H", path.read_bytes(), 16)[0] - 1) * 512


def test_an_event_falls_on_its_sample_whatever_the_first_frame(trial):
    events = [(3.5, "Left", "Foot Strike", ""), (3.2, "", "RTO", ""), (9.0, "Left", "Late", "")]
    motion = read(trial(first=301, events=events))
    assert (motion.first_frame, motion.fps) == (301, 100)
    assert motion.events == (Event(20, "RTO", "right"), Event(50, "Foot Strike", "left"))
    np.testing.assert_array_equal(motion.positions, WALK.astype(np.float32))


def test_events_in_the_header(trial):
    path = trial()
    patch(path, 298, struct.pack("<3Hf", 12345, 1, 0, 0.25))
    patch(path, 396, b"LHS ")
    assert read(path).events == (Event(25, "LHS", "left"),)


def test_zeros_and_negative_residuals_are_gaps(trial):
    positions = WALK.copy()
    positions[5, 2] = 0
    path = trial(positions)
    patch(path, data_start(path) + 16 + 12, struct.pack("<f", -1))
    gaps = np.isnan(read(path).positions)
    assert np.argwhere(gaps.any(axis=2)).tolist() == [[0, 1], [5, 2]]
    assert gaps.sum() == 6


def test_model_outputs_are_no_markers(trial):
    positions = np.concatenate([np.full((60, 3, 3), 12.0), WALK], axis=1)
    path = trial(
        positions, ["Flexion", "LKneeMoment", "Push", *MARKERS], ANGLES=["Flexion"], FORCES=["Push"]
    )
    motion = read(path)
    assert motion.points == MARKERS
    np.testing.assert_array_equal(motion.positions, WALK.astype(np.float32))


def test_over_255_points(trial):
    labels = [f"P{n}" for n in range(290)]
    motion = read(trial(np.tile(WALK, (1, 29, 1)) + np.arange(290)[:, None], labels))
    assert motion.points == tuple(labels)
    np.testing.assert_allclose(motion.positions[:, -1], WALK[:, -1] + 289, atol=1e-3)


def test_the_empty_copy_of_a_label_is_dropped_and_a_label_without_data_stays(trial):
    nothing = np.full((60, 1, 3), np.nan)
    path = trial(np.concatenate([nothing, WALK, nothing], axis=1), ["RKNX", *MARKERS, "C7"])
    path.write_bytes(path.read_bytes().replace(b"RKNX", b"RKNE"))
    motion = read(path)
    assert motion.points == (*MARKERS, "C7")
    assert np.isnan(motion.positions).any(axis=(0, 2)).tolist() == [False] * 10 + [True]


def test_cut_labels_take_their_full_names_from_the_descriptions(trial):
    full = ["L.ASIS", "R.ASIS", "L.PSIS", "R.PSIS"] + [
        f"{side}.{joint}" for side in "LR" for joint in ("Knee", "Ankle", "Toe")
    ]
    for descriptions, expected in ((full, full), (["Left side of the pelvis"] * 10, MARKERS)):
        path = trial(DESCRIPTIONS=descriptions, UNITS=["mm"])
        c3d = ezc3d.c3d(str(path))
        c3d["parameters"]["POINT"]["DESCRIPTIONS"]["value"] = descriptions
        c3d.write(str(path))
        assert read(path).points == tuple(expected)


def test_two_people_never_merge_and_a_prop_is_no_person(trial):
    other = walking_markers(performer=1)
    labels = [f"{who}:{marker}" for who in ("Ann", "Bo") for marker in MARKERS] + ["Bat:Tip"]
    events = [(0.1, "Left", "Foot Strike", "Ann"), (0.2, "Left", "Foot Strike", "Bo")]
    path = trial(np.concatenate([WALK, other, WALK[:, :1] + 99], axis=1), labels, events=events)
    recording = parse(path)
    assert (recording.format, list(recording.people)) == ("C3D", ["Ann", "Bo"])
    assert "2 people; choose one of 'Ann', 'Bo' with --person (person=)" in refusal(path)
    assert "no person 'Cy'" in refusal(path, person="Cy")
    chosen = read(path, person="bo")
    np.testing.assert_array_equal(chosen.positions, other.astype(np.float32))
    assert [event.frame for event in chosen.events] == [20]

    alone = trial(np.concatenate([WALK, WALK[:, :1] + 99], axis=1), [*labels[:10], "Bat:Tip"])
    assert len(read(alone).points) == 11
    assert "no person 'Bo'" in refusal(alone, person="Bo")


def test_a_wrong_up_axis_or_unit_in_the_file_is_not_believed(trial):
    motion = read(trial(WALK / 1000, Y_SCREEN=["-Z"], UNITS=["mm"]))
    assert (motion.up, motion.units) == ("+y", "m")


def test_where_header_and_parameters_disagree_the_size_decides(trial):
    path = trial()
    used = path.read_bytes().index(b"USED") + 8
    for place in (used, 2):
        path = trial()
        patch(path, place, struct.pack("<H", 11))
        np.testing.assert_array_equal(read(path).positions, WALK.astype(np.float32))
    patch(path, used, struct.pack("<H", 7))
    assert "11 points and its parameters 7" in refusal(path)


def test_samples_that_open_with_zero_bytes_do_not_shift(trial):
    positions = WALK.copy()
    positions[0, 0] = 0
    np.testing.assert_array_equal(read(trial(positions)).positions[1:], WALK[1:].astype(np.float32))


def test_scrambled_markers_are_refused_and_noisy_ones_are_not(trial):
    rng = np.random.default_rng(0)
    rolled = np.stack([np.roll(pose, frame, axis=0) for frame, pose in enumerate(WALK)])
    shuffled = np.stack([rng.permutation(pose) for pose in WALK])
    for scrambled in (rolled, shuffled):
        assert "scrambled" in refusal(trial(scrambled))
    noisy = WALK + rng.normal(0, 35, WALK.shape)
    noisy[20:25] = shuffled[20:25]
    shank = np.linalg.norm(noisy[:20, 4] - noisy[:20, 5], axis=1)
    assert np.ptp(shank) > 0.25 * shank.mean()
    assert len(read(trial(noisy))) == 60


def test_cut_off_and_foreign_files(trial, save):
    path = trial()
    data, start = path.read_bytes(), data_start(path)
    assert "60 frames but the file ends in frame 31" in refusal(save("a.c3d", data[: start + 4850]))
    stopped, warnings = save("stopped.c3d", data[: start + 30 * 160]), []
    assert len(read(stopped, warn=warnings.append)) == 30
    assert warnings == [f"{stopped}: the header states 60 frames but the file holds 30"]
    for size in (300, 700, start):
        assert "cut off" in refusal(save("a.c3d", data[:size]))
    assert "does not begin as a C3D" in refusal(save("a.c3d", "HIERARCHY\n" * 200))


def test_a_claim_of_a_billion_frames_is_refused(trial):
    assert "pass the limit" in refusal(trial(LONG_FRAMES=[1e9]))


def test_theias_segment_poses_give_the_joints(tmp_path):
    names = [f"{side}_{bone}" for side in "lr" for bone in ("thigh", "shank", "foot", "toes")]
    joints = WALK[:, [0, 4, 5, 6, 1, 7, 8, 9]].copy()
    joints[7, 2] = np.nan
    poses = np.tile(np.eye(4)[..., None, None], (1, 1, 8, 60))
    poses[:3, 3] = joints.T
    c3d = ezc3d.c3d()
    c3d["parameters"]["POINT"]["RATE"]["value"] = [100]
    c3d.add_parameter("ROTATION", "RATE", [100])
    c3d.add_parameter("ROTATION", "LABELS", [f"{name}_4X4" for name in names])
    c3d["data"]["points"], c3d["data"]["rotations"] = np.zeros((4, 0, 60)), poses
    path = tmp_path / "pose_filt_0.c3d"
    c3d.write(str(path))
    motion = read(path)
    assert (motion.points, motion.parts) == (tuple(names), ("left_leg", "right_leg"))
    np.testing.assert_array_equal(motion.positions, joints.astype(np.float32))
    path.write_bytes(path.read_bytes()[:-2000])
    assert "cut off" in refusal(path)


def test_a_file_of_analog_channels_is_no_motion(tmp_path):
    c3d = ezc3d.c3d()
    c3d["parameters"]["POINT"]["RATE"]["value"] = [100]
    c3d["parameters"]["ANALOG"]["RATE"]["value"] = [100]
    c3d["parameters"]["ANALOG"]["LABELS"]["value"] = ["EMG"]
    c3d["data"]["points"], c3d["data"]["analogs"] = np.zeros((4, 0, 9)), np.ones((1, 1, 9))
    c3d.write(str(tmp_path / "emg.c3d"))
    assert "no markers" in refusal(tmp_path / "emg.c3d", kind=NotMotionError)


def encoded(processor, positions=WALK, *, integers=False, frames=None, last=None):
    """The bytes of a file with one analog channel. `frames` is POINT:FRAMES, int or float."""
    order = ">" if processor == "mips" else "<"

    def words(*values):
        return struct.pack(f"{order}{len(values)}H", *(value % 65536 for value in values))

    def floats(values):
        if processor != "dec":
            return np.asarray(values, f"{order}f4").tobytes()
        return (np.asarray(values, "<f4") * 4).reshape(-1, 1).view("<u2")[:, ::-1].tobytes()

    def record(group, name, body):
        return struct.pack("2b", len(name), group) + name + words(len(body) + 3) + body + b"\0"

    count, points = positions.shape[:2]
    frames, scale = frames or count, 0.1 if integers else -1
    section = (
        bytes([1, 0x50, 1, {"intel": 84, "dec": 85, "mips": 86}[processor]])
        + record(
            1,
            b"FRAMES",
            b"\4\0" + floats(frames) if type(frames) is float else b"\2\0" + words(frames),
        )
        + record(1, b"LABELS", bytes([255, 2, 4, points]) + "".join(MARKERS[:points]).encode())
        + record(-1, b"POINT", b"")
    )
    header = (
        b"\2\x50"
        + words(points, 1, 1, last or count, 0)
        + floats(scale)
        + words(3, 1)
        + floats(100)
    )
    samples = np.pad(
        np.pad(positions, [(0, 0), (0, 0), (0, 1)]).reshape(count, -1), [(0, 0), (0, 1)]
    )
    data = (samples * 10).round().astype(f"{order}i2").tobytes() if integers else floats(samples)
    return header.ljust(512, b"\0") + section.ljust(512, b"\0") + data + bytes(-len(data) % 512)


@pytest.mark.parametrize("processor", ["intel", "dec", "mips"])
@pytest.mark.parametrize("integers", [False, True])
def test_each_byte_order_and_sample_type(save, processor, integers):
    motion = read(save("a.c3d", encoded(processor, integers=integers)))
    assert (motion.points, motion.fps) == (MARKERS, 100)
    np.testing.assert_allclose(motion.positions, WALK, atol=1e-3)


@pytest.mark.parametrize(
    "counts", [{"last": 40}, {"last": 900}, {"frames": 60.0, "last": 40}, {"frames": 20}]
)
def test_point_frames_is_the_count_unless_only_the_header_fits(save, counts):
    recording = parse(save("a.c3d", encoded("mips", **counts)))
    assert (len(recording.positions), recording.warnings) == (60, ())


@pytest.mark.parametrize("counts", [{}, {"frames": 65535, "last": 65535}, {"frames": 70_016.0}])
def test_counts_that_wrap_stop_or_become_floats_past_16_bits(save, counts):
    positions = np.ones((70_016, 3, 3))  # these fill whole blocks, so no padding follows
    assert len(read(save("a.c3d", encoded("intel", positions, **counts)))) == 70_016


@pytest.mark.parametrize("place", [0, 10])
@pytest.mark.parametrize("stray", ["still", "passing", "brief"])
def test_of_two_trajectories_with_one_label_the_one_on_the_body_keeps_it(trial, place, stray):
    knee = WALK[:, MARKERS.index("LKNE")]
    other = {"still": knee[:1].repeat(60, 0), "passing": knee[::-1], "brief": knee + 30}[stray]
    other = np.where(np.arange(60)[:, None] < (9 if stray == "brief" else 60), other, np.nan)
    path = trial(np.insert(WALK, place, other, 1), np.insert(MARKERS, place, "LKNX").tolist())
    path.write_bytes(path.read_bytes().replace(b"LKNX", b"LKNE"))
    assert read(path).points == (*MARKERS[:place], f"*{place + 1}", *MARKERS[place:])


def test_ezc3d_agrees_on_real_files(data):
    for name in ("btk__DEC_INT.C3D", "ezc3d__Qualisys.c3d", "zoo__HC002D06.c3d", "ezc3d__BTS.c3d"):
        ours, theirs = (
            parse(data / "formats/c3d" / name),
            ezc3d.c3d(str(data / "formats/c3d" / name)),
        )
        group = theirs["parameters"]["POINT"]
        labels = group["LABELS"]["value"] + group.get("LABELS2", {"value": []})["value"]
        expected = theirs["data"]["points"][:3].T[:, [labels.index(n) for n in ours.points]]
        expected[(expected == 0).all(axis=2)] = np.nan
        np.testing.assert_allclose(ours.positions, expected, atol=1e-2)


def test_a_stray_beside_a_person_who_stands_still_loses_its_label(trial):
    standing = np.insert(WALK[:1].repeat(60, 0), 0, WALK[0, 4] + 900, 1)
    path = trial(standing, ["LKNX", *MARKERS])
    path.write_bytes(path.read_bytes().replace(b"LKNX", b"LKNE"))
    assert read(path).points == ("*1", *MARKERS)


@pytest.mark.parametrize(
    ("stated", "hint"), [("+Y", "+y"), ("+Z", "+z"), ("-Z", "+z"), ("?", "+z")]
)
def test_the_stated_up_axis_or_else_the_usual_one_is_a_hint(trial, stated, hint):
    recording = parse(trial(Y_SCREEN=[stated]))
    assert (recording.up, recording.up_hint) == (None, hint)


PLATE = np.array([[0, 0, 0], [600, 0, 1], [600, 400, 2], [0, 400, 1]], float)


@pytest.mark.parametrize(
    ("plate", "normal"),
    [(PLATE, "+z"), (PLATE[:, [0, 2, 1]], "+y"), (PLATE[:, ::-1], None), (0 * PLATE, None)],
)
def test_a_level_force_plate_outranks_the_stated_axis(trial, plate, normal):
    recording = parse(trial(plate=plate, Y_SCREEN=["+Z"]))
    assert (recording.floor_normal, recording.up_hint) == (normal, normal or "+z")


def test_a_force_plate_settles_a_static_trial_of_the_legs_and_the_axis_is_stored(trial):
    names, standing = Walker(vigour=0).points(PLUG_IN_GAIT)
    legs = [i for i, y in enumerate(standing[0, :, 1]) if y < 1.1 and names[i][1] not in "WFE"]
    sway = np.random.default_rng(0).normal(0, 0.3, (len(standing), len(legs), 3))
    static = standing[:, legs][..., [2, 0, 1]] * 1000 + [300, 500, 0] + sway
    labels = [names[i] for i in legs]
    assert "up axis is unclear" in read(trial(static, labels)).rig.problem
    assert decode(encode(read(trial(static, labels, plate=PLATE))))._source.up == "+z"


@pytest.mark.parametrize("garbage", [np.inf, 8.7e31])
def test_one_garbage_sample_does_not_refuse_the_trial(trial, garbage):
    path = trial()
    patch(path, data_start(path) + 160 * 30 + 16 * 6, struct.pack("<f", garbage))
    motion = read(path)
    assert motion.parts == read(trial(name="clean.c3d")).parts != ()
    assert np.argwhere(np.isnan(motion.positions).any(axis=2)).tolist() == [[30, 6]]
