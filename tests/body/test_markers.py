import dataclasses
import json

import numpy as np
import pytest

from motiondb import Motion, MotionDBError
from motiondb.body import names as tables
from motiondb.body.canonical import JOINTS, PARTS
from motiondb.body.landmarks import LANDMARKS
from motiondb.body.layouts import layouts
from motiondb.body.people import people
from tests.body.figures import FPS, LIMB_JOINTS, PLUG_IN_GAIT, Walker, marker_set, without

WALKER = Walker()
NAMES, POSITIONS = WALKER.points(PLUG_IN_GAIT)
LEG_JOINTS = [joint for joint in LIMB_JOINTS if JOINTS.index(joint) >= 12]

# fmt: off
WHOLE = {
    "vicon waist": """{L}FWT=asis, {L}BWT=psis, {L}KNE=knee, {L}SHN=shank, {L}ANK=ankle, {L}HEE=heel
        {L}TOE=toe, {L}MT5=mt5, C7=c7, CLAV=notch, {L}SHO=acromion, {L}ELB=elbow, {L}WRA=radius
        {L}WRB=ulna""",
    "helen hayes": """{L}.ASIS=asis, V.Sacral=sacrum, {L}.Thigh=thigh, {L}.Knee=knee
        {L}.Shank=shank
        {L}.Ankle=ankle, {L}.Heel=heel, {L}.Toe=toe, {L}.Shoulder=acromion, {L}.Elbow=elbow
        {L}.Wrist=wrist, Top.Head=head 0 20 0""",
    "cast": """{L}_IAS=asis, {L}_IPS=psis, {L}_FLE=knee, {L}_FME=inner_knee, {L}_FAL=ankle
        {L}_TAM=inner_ankle, {L}_FCC=heel, {L}_FM1=mt1, {L}_FM5=mt5, CV7=c7, SJN=notch
        {L}_SAE=acromion, {L}_HLE=elbow, {L}_HME=inner_elbow, {L}_RSP=radius, {L}_USP=ulna""",
    "xsens": """p{Left}ASI=asis, pSacrum=sacrum, p{Left}KneeLatEpicondyle=knee
        p{Left}KneeMedEpicondyle=inner_knee, p{Left}LatMalleolus=ankle, p{Left}HeelFoot=heel
        p{Left}Toe=toe, p{Left}Acromion=acromion, p{Left}ArmLatEpicondyle=elbow
        p{Left}RadialStyloid=radius, p{Left}UlnarStyloid=ulna, pIJ=notch, pC7SpinalProcess=c7""",
    "optitrack": """Skeleton_Waist{L}Front=asis, Skeleton_Waist{L}Back=psis
        Skeleton_{L}KneeOut=knee
        Skeleton_{L}AnkleOut=ankle, Skeleton_{L}ToeIn=mt1, Skeleton_{L}ToeOut=mt5
        Skeleton_{L}ShoulderTop=acromion, Skeleton_{L}ElbowOut=elbow, Skeleton_{L}WristIn=radius
        Skeleton_{L}WristOut=ulna, Skeleton_BackTop=c7, Skeleton_Chest=notch""",
    "qualisys sports": """Q_Waist{L}Front=asis, Q_WaistBack=sacrum, Q_{L}KneeOut=knee
        Q_{L}AnkleOut=ankle, Q_{L}HeelBack=heel, Q_{L}Forefoot2=toe, Q_{L}ShoulderTop=acromion
        Q_{L}ElbowOut=elbow, Q_{L}ElbowIn=inner_elbow, Q_{L}WristIn=radius, Q_{L}WristOut=ulna
        Q_SpineThoracic2=c7, Q_Head{L}=temple""",
    "opencap": """{L}Hip=hip, {L}Knee=knee 0 0 0, {L}Ankle=ankle 0 0 0, {L}Shoulder=shoulder
        {l}.ASIS_study=asis, {l}.PSIS_study=psis, {l}_knee_study=knee, {l}_mknee_study=inner_knee
        {l}_ankle_study=ankle, {l}_mankle_study=inner_ankle, {l}_toe_study=toe, {l}_calc_study=heel
        {l}_shoulder_study=acromion, C7_study=c7, {l}_lelbow_study=elbow
        {l}_melbow_study=inner_elbow, {l}_lwrist_study=radius, {l}_mwrist_study=ulna""",
    "pose2sim": """Hip=pelvis, {L}Hip=hip, {L}Knee=knee 0 0 0, {L}Ankle=ankle 0 0 0, {L}BigToe=mt1
        {L}SmallToe=mt5, {L}Heel=heel, Neck=neck, Head=head, Nose=head 0 3 10, {L}Shoulder=shoulder
        {L}Elbow=elbow 0 0 0, {L}Wrist=wrist 0 0 0""",
}
LOWER = {
    "davis": """{l} asis=asis, sacrum=sacrum, {l} bar 1=thigh, {l} knee 1=knee, {l} bar 2=shank
        {l} mall=ankle, {l} met=mt5""",
    "no heel": "{L}ASI=asis, SACR=sacrum, {L}KNE=knee, {L}ANK=ankle, {L}TOE=toe",
    "no ankle": "{L}ASI=asis, SACR=sacrum, {L}KNE=knee, {L}HEE=heel, {L}TOE=toe",
    "trochanters": "{L}TRO=pelvis 18 0 0, {L}KNE=knee, {L}ANK=ankle, {L}MT5=mt5",
    "opensim clusters": """{L}.ASIS=asis, V.Sacral=sacrum, {L}.Thigh.Upper=hip 7 -16 3
        {L}.Thigh.Front=hip 4 -27 7, {L}.Thigh.Rear=hip 8 -28 -2, {L}.Shank.Upper=knee 5 -12 2
        {L}.Shank.Front=knee 2 -23 5, {L}.Shank.Rear=knee 6 -23 -2, {L}.Heel=heel
        {L}.Toe.Tip=toe""",
}
# fmt: on


def body_of(names, positions):
    return Motion(positions, points=names, fps=FPS).body


@pytest.mark.parametrize("spell", [str, str.lower, str.upper, "Ann Lee:{}".format, "S01_{}".format])
@pytest.mark.parametrize("name", WHOLE)
def test_marker_sets_give_the_joint_centres_however_they_are_spelt(name, spell):
    names, positions = WALKER.points(marker_set(WHOLE[name]))
    body = body_of([spell(name) for name in names], positions)
    assert body.parts == PARTS
    assert WALKER.error(body) < 0.03


@pytest.mark.parametrize("name", LOWER)
def test_lower_body_sets(name):
    body = WALKER.motion(marker_set(LOWER[name])).body
    assert body.parts == ("left_leg", "right_leg")
    assert WALKER.error(body, LEG_JOINTS) < 0.025
    assert np.isfinite(body.joints[:, 0]).all()
    assert np.isnan(body.joints[:, 1:12]).all()


def test_plug_in_gait_in_any_units_and_axes():
    y_up = Motion(POSITIONS, points=NAMES, fps=FPS)
    z_up = Motion(POSITIONS[..., [2, 0, 1]] * 1000, points=NAMES, fps=FPS)
    assert (y_up.units, y_up.up, z_up.units, z_up.up) == ("m", "+y", "mm", "+z")
    assert WALKER.error(y_up.body, [joint for joint in JOINTS if joint != "head"]) < 0.02
    np.testing.assert_allclose(z_up.body.joints[..., 1], y_up.body.joints[..., 1], atol=1e-5)


@pytest.mark.parametrize("lost", ["LASI", "RASI", "LPSI", "RPSI"])
def test_any_three_pelvis_markers_are_enough(lost):
    three = body_of(*without(NAMES, POSITIONS, lost.__eq__))
    assert np.abs(three.joints - body_of(NAMES, POSITIONS).joints).max() < 0.01


@pytest.mark.parametrize("empty", [0.0, np.nan])
@pytest.mark.parametrize("first", [True, False])
def test_a_label_twice_with_one_copy_empty(first, empty):
    blank = np.full((120, 2, 3), empty)
    names = ["RKNE", "RANK", *NAMES] if first else [*NAMES, "RKNE", "RANK"]
    positions = np.concatenate([blank, POSITIONS] if first else [POSITIONS, blank], axis=1)
    np.testing.assert_array_equal(
        body_of(names, positions).joints, body_of(NAMES, POSITIONS).joints
    )


def test_labels_with_no_data_give_no_part():
    positions = POSITIONS.copy()
    positions[:, : NAMES.index("LASI")] = np.nan
    assert body_of(NAMES, positions).parts == ("left_leg", "right_leg")


def test_angles_props_and_many_strays_are_neither_markers_nor_people():
    outputs = [
        f"{s}{j}{q}" for s in "LR" for j in ("Hip", "Knee", "Ankle") for q in ("Angles", "Force")
    ]
    extra = [*outputs, "Racket:Head", "Racket:RFIN", *(f"*{i}" for i in range(260))]
    noise = np.random.default_rng(0).normal(size=(120, len(extra), 3))
    names, positions = [*extra, *NAMES], np.concatenate([noise, POSITIONS], axis=1)
    np.testing.assert_array_equal(
        body_of(names, positions).joints, body_of(NAMES, POSITIONS).joints
    )
    ((name, indices),) = people(names, positions).items()
    assert (name, set(names) - {names[i] for i in indices}) == ("", {"Racket:Head", "Racket:RFIN"})


@pytest.mark.parametrize(
    ("one", "other", "called"),
    [
        ("Ann:{}", "Bo:{}", ["Ann", "Bo"]),
        ("P1_{}", "P10_{}", ["P1", "P10"]),
        ("{}", "Bo:{}", ["1", "Bo"]),
        ("{}", "{}_2", ["1", "2"]),
        ("{}", "{}", ["1", "2"]),
    ],
)
def test_two_people_never_merge(one, other, called):
    names = [pattern.format(name) for pattern in (one, other) for name in NAMES]
    positions = np.concatenate([POSITIONS, POSITIONS + np.array([0.3, 0, 0])], axis=1)
    count = len(NAMES)
    halves = [list(range(count)), list(range(count, 2 * count))]
    assert people(names, positions) == dict(zip(called, halves, strict=True))
    motion = Motion(positions, points=names, fps=FPS)
    with pytest.raises(MotionDBError, match="2 people"):
        _ = motion.body
    assert (motion.parts, motion.rig.people) == ((), called)


def test_a_second_subject_without_data_is_nobody():
    names = [f"{who}:{name}" for who in ("Ann", "Bo") for name in NAMES]
    positions = np.concatenate([np.zeros_like(POSITIONS), POSITIONS], axis=1)
    assert list(people(names, positions)) == ["Bo"]
    assert WALKER.error(body_of(names, positions)) < 0.02


def test_two_people_with_unknown_markers_are_listed():
    names = [f"{who}:M{i}" for who in ("Ann", "Bo") for i in range(12)]
    assert list(people(names, POSITIONS[:, :24])) == ["Ann", "Bo"]


@pytest.mark.parametrize("layout", sorted(set(layouts()) - {"pig39"}))
def test_every_layout_of_joints_names_a_whole_body(layout):
    def place(name):
        side, kinds = tables.side_of(name), tables.kinds_of(name)
        order = ("ankle", "knee", "hip", "wrist", "elbow", "shoulder", "pelvis", "neck", "spine")
        if "foot" in name.lower() or "toe" in name.lower() or "heel" in name.lower():
            return f"{side}_foot"
        if any(word in name.lower() for word in ("hand", "thumb", "index", "pinky")):
            return f"{side}_hand"
        kind = next((kind for kind in order if kind in kinds), "")
        return f"{side}_{kind}".strip("_") if kind else "head"

    positions = np.stack([WALKER.at(place(name)) for name in layouts()[layout]], axis=1)
    body = body_of(layout, positions)
    assert body.parts == PARTS
    assert WALKER.error(body) < 0.001


@pytest.mark.parametrize(
    ("alias", "layout"),
    [("SMPL-22", "smpl22"), ("Human3.6M", "h36m17"), ("Kinect v2", "kinect2"), ("NTU", "kinect2")],
)
def test_layout_aliases(alias, layout):
    names = layouts()[layout]
    assert Motion(np.ones((1, len(names), 3)), points=alias, fps=30).points == names


def test_the_tables_name_real_landmarks_and_no_marker_twice():
    kinds = {landmark.kind for landmark in LANDMARKS.values()}
    assert set(tables.table("joints")["names"]) <= kinds
    meaning = {}
    for marker_table in tables.table("markers").values():
        for kind, labels in marker_table.items():
            assert kind in kinds
            for label in labels.split():
                assert meaning.setdefault((label, kind in LANDMARKS), kind) == kind, label


def test_the_summary_is_plain_data():
    positions = POSITIONS.copy()
    positions[50:55, NAMES.index("LKNE")] = 0
    rig = json.loads(json.dumps(dataclasses.asdict(Motion(positions, points=NAMES, fps=FPS).rig)))
    assert rig["joints"]["left_wrist"] == ["LWRA", "LWRB"]
    assert rig["joints"]["left_knee"] == ["LKNE"]
    assert (rig["gaps"], rig["frames"], rig["problem"]) == ({"LKNE": 5}, [0, 120], None)


@pytest.mark.parametrize("subject", ["S1", "S2", "T1", "T10", "C7"])
def test_a_subject_may_be_called_like_a_vertebra(subject):
    names, positions = WALKER.points(PLUG_IN_GAIT)
    motion = Motion(positions, points=[f"{subject}_{name}" for name in names], fps=FPS)
    np.testing.assert_array_equal(motion.body.joints, WALKER.motion(PLUG_IN_GAIT).body.joints)


PELVIS = "{L}ASI=asis, {L}PSI=psis, "


def test_arms_named_for_their_bony_landmarks():
    arms = """C7=c7, {L}.AC=acromion, {L}.Epi.Lat=elbow, {L}.Epi.Med=inner_elbow
    {L}.Wrist.Rad=radius, {L}.Wrist.Uln=ulna"""
    body = Walker().motion(marker_set(PELVIS + arms)).body
    assert body.parts == PARTS[:3]
    assert Walker().error(body, ["left_elbow", "right_wrist"]) < 0.01


def test_markers_numbered_on_each_segment_are_one_person():
    segments = {
        "Shoulder": "shoulder",
        "UArm": "elbow",
        "Hand": "wrist",
        "Shin": "knee",
        "Foot": "ankle",
    }
    table = ",".join(
        f"{{L}}{label}{number}={joint} 0 0 {18 * number}"
        for label, joint in segments.items()
        for number in (1, 2)
    )
    assert len(Walker().motion(table + ",Hip1=pelvis").rig.people) <= 1


def test_legs_that_have_only_clusters():
    legs = """{L}TH1=hip 8 -20 3, {L}TH2=hip 8 -28 4, {L}TH3=hip 8 -25 -4
    {L}TB1=knee 6 -17 3, {L}TB2=knee 6 -26 3, {L}TB3=knee 6 -22 -3
    {L}CAL=heel, {L}TOE=toe, {L}MT5=mt5"""
    body = Walker().motion(marker_set(PELVIS + legs)).body
    assert body.parts == PARTS[3:]
    assert Walker().error(body, ["left_knee", "right_ankle"]) < 0.04


@pytest.mark.parametrize("off", [0, 25])
def test_suffixed_labels_make_no_second_person(off):
    legs = "{L}KneL=knee, {L}KneM=inner_knee, {L}AnkL=ankle, {L}HEE=heel, {L}TOE=toe"
    for number in (1, 2):
        legs += "".join(
            f",{{L}}{label}{number}={joint} 0 0 {off * number}"
            for label, joint in (("HJC", "hip"), ("KJC", "knee"), ("AJC", "ankle"))
        )
    motion = Walker().motion(marker_set(PELVIS + legs))
    assert (len(motion.rig.people), motion.parts) == (1, PARTS[3:])
    assert Walker().error(motion.body, ["left_knee", "right_ankle"]) < 0.02
