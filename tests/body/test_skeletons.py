import numpy as np
import pytest

from motiondb import Motion, MotionDBError
from motiondb.body.canonical import JOINTS, PARTS
from tests.body.figures import FPS, LIMB_JOINTS, MIXAMO, Walker, turn

WALKER = Walker()

# fmt: off
RIGS = {
    "mixamo": MIXAMO,
    "thigh called Leg, below a dummy root": """Root=pelvis 0 -93 0, Hips<Root=pelvis 0 8 0
        Spine1<Hips=spine, Chest<Spine1=spine 0 8 0, Neck1<Chest=neck 0 8 0, Head<Neck1=head
        HeadEnd<Head=head 0 16 0, Jaw<Head=head 0 0 3, {Left}Eye<Head=head 3 4 8
        {Left}Shoulder<Chest=neck 2 0 4, {Left}Arm<{Left}Shoulder=shoulder
        {Left}ForeArm<{Left}Arm=elbow, {Left}Hand<{Left}ForeArm=wrist
        {Left}Leg<Hips=hip, {Left}Shin<{Left}Leg=knee, {Left}Foot<{Left}Shin=ankle
        {Left}ToeBase<{Left}Foot=foot""",
    "upper arm called Shoulder": """Hips=pelvis, Chest<Hips=spine, Neck<Chest=neck 0 6 0
        Head<Neck=head, {Left}Collar<Chest=neck 3 0 0, {Left}Shoulder<{Left}Collar=shoulder
        {Left}Elbow<{Left}Shoulder=elbow, {Left}Wrist<{Left}Elbow=wrist
        {Left}Wrist_end<{Left}Wrist=wrist 0 -19 0, {Left}Hip<Hips=hip, {Left}Knee<{Left}Hip=knee
        {Left}Ankle<{Left}Knee=ankle, {Left}Toe<{Left}Ankle=foot""",
    "unreal": """root=pelvis 0 -93 0, pelvis<root=pelvis 0 2 0, spine_01<pelvis=pelvis 0 12 0
        spine_02<spine_01=spine, spine_03<spine_02=spine 0 12 0, neck_01<spine_03=neck 0 7 0
        head<neck_01=head, clavicle_{l}<spine_03=neck 3 2 0, upperarm_{l}<clavicle_{l}=shoulder
        upperarm_twist_01_{l}<upperarm_{l}=shoulder 0 -14 0, lowerarm_{l}<upperarm_{l}=elbow
        lowerarm_twist_01_{l}<lowerarm_{l}=elbow 0 -14 0, hand_{l}<lowerarm_{l}=wrist
        index_01_{l}<hand_{l}=hand 0 0 2, middle_01_{l}<hand_{l}=hand
        ring_01_{l}<hand_{l}=hand 0 0 -2
        thumb_01_{l}<hand_{l}=wrist 0 -3 3, weapon_{l}<hand_{l}=wrist 0 0 80
        thigh_{l}<pelvis=hip, thigh_twist_01_{l}<thigh_{l}=hip 0 -22 0, calf_{l}<thigh_{l}=knee
        calf_twist_01_{l}<calf_{l}=knee 0 -20 0, foot_{l}<calf_{l}=ankle, ball_{l}<foot_{l}=foot
        ik_foot_root<root=pelvis 0 -93 0, ik_foot_{l}<ik_foot_root=ankle
        ik_hand_root<root=pelvis 0 -93 0, ik_hand_{l}<ik_hand_root=wrist""",
    "rigify": """root=pelvis 0 -93 0, DEF-spine<root=pelvis 0 -5 -2
        DEF-spine.001<DEF-spine=pelvis 0 11 0
        DEF-spine.002<DEF-spine.001=spine, DEF-spine.003<DEF-spine.002=spine 0 12 0
        DEF-spine.004<DEF-spine.003=neck 0 6 0, DEF-spine.006<DEF-spine.004=head
        top<DEF-spine.006=head 0 19 0, DEF-breast.{L}<DEF-spine.003=spine 10 12 5
        DEF-shoulder.{L}<DEF-spine.003=neck 2 1 5, DEF-upper_arm.{L}<DEF-shoulder.{L}=shoulder
        DEF-upper_arm.{L}.001<DEF-upper_arm.{L}=shoulder 0 -14.5 0
        DEF-forearm.{L}<DEF-upper_arm.{L}.001=elbow
        DEF-forearm.{L}.001<DEF-forearm.{L}=elbow 0 -13 0
        DEF-hand.{L}<DEF-forearm.{L}.001=wrist, tip.{L}<DEF-hand.{L}=hand
        DEF-thigh.{L}<DEF-spine=hip, DEF-thigh.{L}.001<DEF-thigh.{L}=hip 0 -21.5 0
        DEF-shin.{L}<DEF-thigh.{L}.001=knee, DEF-shin.{L}.001<DEF-shin.{L}=knee 0 -21 0
        DEF-foot.{L}<DEF-shin.{L}.001=ankle, DEF-toe.{L}<DEF-foot.{L}=foot
        heel.02.{L}<DEF-foot.{L}=ankle 0 -7 -4
        ORG-thigh.{L}<DEF-spine=hip, ORG-shin.{L}<ORG-thigh.{L}=knee
        ORG-foot.{L}<ORG-shin.{L}=ankle
        ORG-toe.{L}<ORG-foot.{L}=foot""",
    "biped, its thighs on the spine and clavicles on the neck": """Bip01=pelvis
        Bip01 Footsteps<Bip01=pelvis 0 -93 0, Bip01 Pelvis<Bip01=pelvis
        Bip01 Spine<Bip01 Pelvis=pelvis 0 11 0, Bip01 Spine1<Bip01 Spine=spine
        Bip01 Neck<Bip01 Spine1=neck 0 4 0, Bip01 Head<Bip01 Neck=head
        Bip01 HeadNub<Bip01 Head=head 0 20 0, Bip01 {L} Clavicle<Bip01 Neck=neck 3 2 0
        Bip01 {L} UpperArm<Bip01 {L} Clavicle=shoulder, Bip01 {L} Forearm<Bip01 {L} UpperArm=elbow
        Bip01 {L} Hand<Bip01 {L} Forearm=wrist, Bip01 {L} Finger2<Bip01 {L} Hand=hand
        Bip01 {L} Finger0<Bip01 {L} Hand=wrist 0 -3 3, Bip01 {L} Thigh<Bip01 Spine=hip
        Bip01 {L} Calf<Bip01 {L} Thigh=knee, Bip01 {L} Foot<Bip01 {L} Calf=ankle
        Bip01 {L} Toe0<Bip01 {L} Foot=foot""",
    "vrm with braids, a skirt and a tail": """J_Bip_C_Hips=pelvis 0 4 0
        J_Bip_C_Spine<J_Bip_C_Hips=spine
        J_Bip_C_Neck<J_Bip_C_Spine=neck 0 6 0, J_Bip_C_Head<J_Bip_C_Neck=head
        J_Sec_{L}_Hair1<J_Bip_C_Head=head 9 12 -6, J_Sec_{L}_Hair2<J_Sec_{L}_Hair1=head 14 -10 -12
        J_Sec_{L}_Hair3<J_Sec_{L}_Hair2=head 15 -33 -16
        J_Sec_{L}_Hair4<J_Sec_{L}_Hair3=head 13 -56 -15
        J_Sec_{L}_Skirt1<J_Bip_C_Hips=pelvis 14 2 0
        J_Sec_{L}_Skirt2<J_Sec_{L}_Skirt1=pelvis 20 -16 0
        J_Sec_{L}_Skirt3<J_Sec_{L}_Skirt2=pelvis 23 -34 0, Tail1<J_Bip_C_Hips=pelvis 0 0 -10
        Tail2<Tail1=pelvis 0 -10 -50, Tail3<Tail2=pelvis 0 10 -90, Tail4<Tail3=pelvis 0 50 -100
        J_Bip_{L}_Shoulder<J_Bip_C_Spine=neck 2 0 0, J_Bip_{L}_UpperArm<J_Bip_{L}_Shoulder=shoulder
        J_Bip_{L}_LowerArm<J_Bip_{L}_UpperArm=elbow, J_Bip_{L}_Hand<J_Bip_{L}_LowerArm=wrist
        J_Bip_{L}_Middle1<J_Bip_{L}_Hand=hand, J_Bip_{L}_UpperLeg<J_Bip_C_Hips=hip
        J_Bip_{L}_LowerLeg<J_Bip_{L}_UpperLeg=knee, J_Bip_{L}_Foot<J_Bip_{L}_LowerLeg=ankle
        J_Bip_{L}_ToeBase<J_Bip_{L}_Foot=foot""",
    "daz genesis": """hip=pelvis 0 10 0, pelvis<hip=pelvis 0 12 -1, abdomenLower<hip=pelvis 0 13 0
        chestLower<abdomenLower=spine, neckLower<chestLower=neck 0 6 0, head<neckLower=head
        {l}Eye<head=head 3 6 8, {l}Collar<chestLower=neck 4 0 0, {l}ShldrBend<{l}Collar=shoulder
        {l}ShldrTwist<{l}ShldrBend=shoulder 0 -12 0, {l}ForearmBend<{l}ShldrTwist=elbow
        {l}ForearmTwist<{l}ForearmBend=elbow 0 -12 0, {l}Hand<{l}ForearmTwist=wrist
        {l}Mid1<{l}Hand=hand, {l}ThighBend<pelvis=hip, {l}ThighTwist<{l}ThighBend=hip 0 -18 0
        {l}Shin<{l}ThighTwist=knee, {l}Foot<{l}Shin=ankle, {l}Toe<{l}Foot=foot
        {l}Metatarsals<{l}Foot=ankle 0 -2 1""",
    "rooted at the chest": """TORSO=spine, NECK<TORSO=neck, HEAD<NECK=head
        T{L}S<TORSO=spine, {Left}_Shoulder<T{L}S=shoulder, {Left}_Elbow<{Left}_Shoulder=elbow
        {Left}_Hand<{Left}_Elbow=wrist, T{L}H<TORSO=spine, {Left}_Hip<T{L}H=hip
        {Left}_Knee<{Left}_Hip=knee, {Left}_Foot<{Left}_Knee=ankle""",
    "asf": """root=pelvis 0 10 0, {l}hipjoint<root=pelvis 0 10 0, {l}femur<{l}hipjoint=hip
        {l}tibia<{l}femur=knee, {l}foot<{l}tibia=ankle, {l}toes<{l}foot=foot
        upperback<root=spine, lowerneck<upperback=neck 0 -4 0, head<lowerneck=head
        {l}clavicle<upperback=neck 0 -4 0, {l}humerus<{l}clavicle=shoulder
        {l}radius<{l}humerus=elbow
        {l}wrist<{l}radius=elbow 0 -17.333 0, {l}hand<{l}wrist=wrist
        {l}fingers<{l}hand=wrist 0 -4 0
        {l}thumb<{l}wrist=wrist, {l}thumb_end<{l}thumb=wrist 0 -3 3""",
    "asf as bvh, without the wrist's length": """Hips=pelvis 0 10 0, {L}HipJoint<Hips=pelvis 0 10 0
        {Left}UpLeg<{L}HipJoint=hip, {Left}Leg<{Left}UpLeg=knee, {Left}Foot<{Left}Leg=ankle
        {Left}ToeBase<{Left}Foot=foot, Spine<Hips=spine, Neck<Spine=neck 0 -4 0, Head<Neck=head
        {Left}Shoulder<Neck=neck 0 -4 0, {Left}Arm<{Left}Shoulder=shoulder
        {Left}ForeArm<{Left}Arm=elbow, {Left}Hand<{Left}ForeArm=elbow 0 -17.333 0
        {Left}FingerBase<{Left}Hand=elbow 0 -17.333 0
        {Left}HandIndex1<{Left}FingerBase=elbow 0 -21 0
        {L}Thumb<{Left}Hand=elbow 0 -17.333 0, {L}Thumb_end<{L}Thumb=elbow 0 -20 3""",
}
# fmt: on
LEGS = """Hips=pelvis 0 6 0, {Left}UpLeg<Hips=hip, {Left}Leg<{Left}UpLeg=knee
{Left}Foot<{Left}Leg=ankle, {Left}Toe<{Left}Foot=foot"""
UPPER = MIXAMO[: MIXAMO.index("{Left}UpLeg")]
EXTREMITIES = ["left_foot", "right_foot", "left_hand", "right_hand", "head"]


def numbered(index):
    return f"bone{index}"


@pytest.mark.parametrize("rename", [None, numbered])
@pytest.mark.parametrize("rig", RIGS)
def test_every_rig_gives_the_walker_with_or_without_its_names(rig, rename):
    motion = WALKER.rigged(RIGS[rig], rename=rename)
    assert (motion.parts, motion.units, motion.up) == (PARTS, "m", "+y")
    assert WALKER.error(motion.body) < 0.001
    assert WALKER.error(motion.body, EXTREMITIES) < 0.1
    assert not motion.rig.left_handed


@pytest.mark.parametrize("rig", RIGS)
def test_a_rigs_joints_map_by_name_without_their_hierarchy(rig):
    assert WALKER.error(WALKER.motion(RIGS[rig]).body) < 0.001


@pytest.mark.parametrize("rig", RIGS)
def test_one_pose_of_straight_limbs_is_enough(rig):
    still = Walker(1, vigour=0)
    assert still.error(still.rigged(RIGS[rig]).body) < 0.001


def test_noise_does_not_make_asf_bones_end_where_they_begin():
    walk = WALKER.rigged(RIGS["asf"])
    noise = np.random.default_rng(0).normal(0, 1e-3 * walk.positions.std(), walk.positions.shape)
    plain, noisy = (
        Motion(walk.positions + n, points=walk.points, fps=walk.fps) for n in (0, noise)
    )
    assert noisy.landmark_points == plain.landmark_points


def test_asf_bones_named_for_their_far_ends():
    ends = """root=pelvis 0 10 0, {l}hipjoint=hip, {l}femur=knee, {l}tibia=ankle, {l}foot=foot
    thorax=neck, head=head 0 12 0, {l}clavicle=shoulder, {l}humerus=elbow
    {l}radius=elbow 0 -17 0, {l}wrist=wrist, {l}hand=hand, {l}fingers=hand 0 -3 0"""
    assert WALKER.error(WALKER.motion(ends).body) < 0.001
    for frames, points, value in (-1, slice(None), np.nan), (-1, slice(None), 0), (-1, -1, 1e4):
        names, positions = WALKER.points(ends)
        positions[frames, points, : 1 if value > 0 else 3] = value
        flawed = Motion(positions, points=names, fps=FPS)
        assert flawed.landmark_points == WALKER.motion(ends).landmark_points


@pytest.mark.parametrize("rename", [None, numbered])
@pytest.mark.parametrize(("rig", "parts"), [(LEGS, PARTS[3:]), (UPPER, PARTS[:3])])
def test_half_a_skeleton(rig, parts, rename):
    body = WALKER.rigged(rig, rename=rename).body
    assert body.parts == parts
    present = [joint for joint in LIMB_JOINTS if PARTS[JOINTS.index(joint) // 4] in parts]
    assert WALKER.error(body, present) < 0.001


def test_a_limb_without_a_fellow_is_found_by_name():
    rows = MIXAMO.replace("\n", ",").split(",")
    one_arm = [r.format(Left="Left") if "Arm" in r or "Hand" in r else r for r in rows]
    body = WALKER.rigged(",".join(one_arm)).body
    assert body.parts == ("torso", "left_arm", "left_leg", "right_leg")
    assert WALKER.error(body, ["left_elbow", "left_wrist", "right_knee"]) < 0.001


def test_the_hierarchy_overrules_misleading_names():
    names = WALKER.points(MIXAMO)[0]
    lies = {"LeftLeg": "LeftThigh", "LeftUpLeg": "LeftKnee", "RightArm": "RightHand2"}
    motion = WALKER.rigged(MIXAMO, rename=lambda i: lies.get(names[i], names[i]))
    assert WALKER.error(motion.body) < 0.001


@pytest.mark.parametrize("height", [13, 170, 1300])
def test_any_size_with_z_up(height):
    to_z_up = turn(0, np.pi / 2).T * height / 1.7
    motion = WALKER.rigged(MIXAMO, change=lambda positions: positions @ to_z_up)
    assert (motion.up, motion.units) == ("+z", {13: None, 170: "cm", 1300: "mm"}[height])
    joints, truth = motion.body.joints, WALKER.rigged(MIXAMO).body.joints
    np.testing.assert_allclose(joints * truth.std() / joints.std(), truth, atol=1e-4)


@pytest.mark.parametrize("lead_in", [1, 3])
def test_a_rest_pose_is_stored_but_left_out_of_the_body(lead_in):
    rest = Walker(1, vigour=0).points(MIXAMO)[1] - [2, 0, 0]

    def after_rest(walk):
        shares = np.linspace(0, 1, lead_in, endpoint=False)[:, None, None]
        return np.concatenate([rest + shares * (walk[:1] - rest), walk])

    motion = WALKER.rigged(MIXAMO, change=after_rest)
    assert (len(motion), motion.body.start) == (120 + lead_in, lead_in)
    np.testing.assert_array_equal(motion.body.joints, WALKER.rigged(MIXAMO).body.joints)


def test_a_fast_start_is_no_rest_pose():
    assert Walker(30, fps=8).rigged(MIXAMO).body.start == 0


def test_a_slice_keeps_guessed_sides_and_so_does_its_mirror_image():
    whole = WALKER.rigged(MIXAMO, rename=numbered)
    assert "No name tells left from right" in whole.rig.notes[0]
    np.testing.assert_array_equal(whole[40:41].body.joints, whole.body.joints[40:41])
    mirrored = whole[40:50].mirrored().body.joints
    np.testing.assert_allclose(mirrored, whole.mirrored().body.joints[40:50], atol=1e-6)


def test_two_nameless_bodies_in_one_skeleton_never_merge():
    one = WALKER.rigged(MIXAMO)
    parents = (
        *one.skeleton.parents,
        *(max(p + len(one.points), 0) * (p >= 0) for p in one.skeleton.parents),
    )
    skeleton = type(one.skeleton)(
        parents, np.zeros((len(parents), 3)), ((),) * len(parents), np.zeros((120, 0))
    )
    positions = np.concatenate([one.positions, one.positions + np.array([1, 0, 0])], axis=1)
    both = Motion(positions, points=map(numbered, range(len(parents))), fps=FPS, skeleton=skeleton)
    with pytest.raises(MotionDBError, match="two bodies"):
        _ = both.body


GLOVE = """palm=wrist, index1<palm=wrist 0 -8 1, index2<index1=wrist 1 -12 1
index3<index2=wrist 4 -15 1, ring1<palm=wrist 0 -8 -1, ring2<ring1=wrist 1 -12 -1
ring3<ring2=wrist 4 -15 -1"""


@pytest.mark.parametrize("rig", ["a=pelvis, b<a=spine, c<b=neck, d<c=head", GLOVE])
def test_a_chain_or_a_glove_is_no_body(rig):
    motion = WALKER.rigged(rig)
    assert motion.parts == ()
    assert "no pair of limbs" in motion.rig.problem
