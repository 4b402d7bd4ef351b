import numpy as np
import pytest

from motiondb import Motion, MotionDBError
from motiondb.body.canonical import JOINTS, MIRROR, PARENTS, PARTS
from motiondb.body.skeleton import Skeleton
from motiondb.formats.kinematics import forward
from motiondb.motion.codec import decode, encode
from tests.body.figures import CANONICAL, FPS, MIXAMO, Walker, bent, turn
from tools import datasets, variations

WALKER = Walker()
NAMES, POSITIONS = WALKER.points(CANONICAL)
RANDOM = np.random.default_rng(0)


def coco():
    face = "nose=head 0 3 10, {left}_eye=head 3 7 8, {left}_ear=head 7 5 0, "
    limbs = (f"{{left}}_{j}={j}" for j in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle"))
    return WALKER.points(face + ",".join(limbs))[1]


def angles(seed):
    rng = np.random.default_rng(seed)
    mean, swing, phase = rng.normal(0, 20, (3, 20, 3))
    return mean + swing * np.sin(np.arange(120)[:, None, None] / 10 + phase)


def animal(pairs, out=0):
    """A level back with a pair of legs at each of its joints."""
    parents, offsets = list(range(-1, pairs - 1)), [(0, 0, 70)] * pairs
    for joint in range(pairs):
        for side in (1, -1):
            parents += [joint, len(parents), len(parents) + 1]
            offsets += [
                (12 * side, 0, 0),
                (out * side, -35, 8 + out * (joint - 1)),
                (out * side, -33, -8),
            ]
    values = 10 * np.sin(np.arange(60)[:, None] / 5 + np.arange(len(parents)))
    rig = Skeleton(
        tuple(parents), np.array(offsets, float), (("Xrotation",),) * len(parents), values
    )
    return Motion(forward(rig), points=[f"b{i}" for i in range(len(parents))], fps=30, skeleton=rig)


@pytest.mark.parametrize("seed", range(10))
def test_angles_are_no_body(seed):
    with pytest.raises(MotionDBError, match=r"no body: its bones change.*angles"):
        _ = Motion(angles(seed), points=NAMES, fps=FPS).body


def test_a_wrong_layout_is_refused_and_the_right_one_named():
    assert Motion(coco(), points="coco17", fps=FPS).parts == PARTS
    assert "the layout coco17 fits" in Motion(coco(), points="h36m17", fps=FPS).rig.problem


@pytest.mark.parametrize("size", [1, 1000])
def test_2d_points_with_a_confidence_are_refused(size):
    picture = (coco() * [0.2, -0.4, 0] + [0.3, 0.9, 0]) * size
    picture[..., 2] = RANDOM.uniform(0.8, 1, picture.shape[:2])
    assert "confidence" in Motion(picture, points="coco17", fps=FPS).rig.problem


def test_image_landmarks_are_refused_unless_the_user_insists():
    picture = (POSITIONS - POSITIONS[:, :1]) * [0.3, -0.45, -0.6] + [0.5, 0.5, 0]
    assert "world landmarks" in Motion(picture, points=NAMES, fps=FPS).rig.problem
    assert Motion(picture, points=NAMES, fps=FPS, up="-y").parts == PARTS


def test_a_badly_tracked_frame_that_is_held_does_not_refuse_the_clip(data):
    random = np.random.default_rng(0)
    for clip in datasets.load("n-ucla"):
        if clip.name in ("a01_s04_e05_v01", "a12_s05_e04_v02"):
            for _ in range(5):
                assert len(variations.rough_cut(clip, random).parts) == 5


def test_noise_and_cartoon_proportions_go_in():
    noisy = POSITIONS + RANDOM.normal(0, 0.04, POSITIONS.shape)
    cartoon = POSITIONS.copy()
    for joint, parent in enumerate(PARENTS[1:], 1):
        stretch = 0.4 if NAMES[joint].endswith(("knee", "ankle")) else 1.3
        cartoon[:, joint] = cartoon[:, parent] + stretch * (
            POSITIONS[:, joint] - POSITIONS[:, parent]
        )
    for positions in (noisy, cartoon):
        assert Motion(positions, points=NAMES, fps=FPS).parts == PARTS


@pytest.mark.parametrize(("pairs", "out"), [(2, 0), (3, 0), (4, 0), (3, 80)])
def test_an_animal_is_refused(pairs, out):
    assert f"stands on {2 * pairs} legs" in animal(pairs, out).rig.problem


def test_a_person_on_all_fours_is_no_animal():
    walker = Walker(30, vigour=0)
    for joint in walker.places:
        if not joint.endswith(("hip", "knee", "ankle", "foot")):
            root = "neck" if joint.endswith(("shoulder", "elbow", "wrist", "hand")) else joint
            offset = Walker(30, vigour=0).at(root) - [0, 0.93, 0]
            walker.places[joint] = walker.places[joint] + offset @ turn(0, 1.7).T - offset
    assert walker.rigged(MIXAMO).parts == PARTS


@pytest.mark.parametrize(
    ("bodies", "apart", "frames", "fps"),
    [
        (2, 0.6, 1, FPS),
        (2, 3, 1, FPS),
        (2, 3, 1, 8),
        (3, 1, 1, FPS),
        (6, 1, 1, FPS),
        (2, 1, 2, FPS),
    ],
)
def test_bodies_in_alternate_frames_are_refused(bodies, apart, frames, fps):
    turns = POSITIONS.reshape(-1, frames, 20, 3)
    rows = np.stack([turns + np.array([apart * i, 0, 0]) for i in range(bodies)], axis=1)
    assert "alternate" in Motion(rows.reshape(-1, 20, 3), points=NAMES, fps=fps).rig.problem


@pytest.mark.parametrize("fps", [4, 8, 15])
def test_someone_who_hops_from_side_to_side_is_one_body_at_a_low_rate(fps):
    hops = 0.6 * np.sin(np.arange(len(POSITIONS)) / fps * 5)[:, None, None] * [1, 0, 0]
    assert Motion(POSITIONS[0] + hops, points=NAMES, fps=fps, up="y").parts == PARTS


def noisy_pair(second_noise, first_alone=0):
    """Two people on one spot, in alternate rows after the first's own frames."""
    random = np.random.default_rng(1)
    first = POSITIONS + random.normal(0, 0.02, POSITIONS.shape)
    second = POSITIONS[::-1] + random.normal(0, second_noise, POSITIONS.shape) + [0.5, 0, 0]
    both = np.stack([first, second], axis=1)[first_alone:].reshape(-1, 20, 3)
    return Motion(np.concatenate([first[:first_alone], both]), points=NAMES, fps=FPS)


@pytest.mark.parametrize("noise", [0.025, 0.05])
@pytest.mark.parametrize("first_alone", [0, 112])
def test_noisy_bodies_in_alternate_frames_are_refused_however_briefly(noise, first_alone):
    pair = noisy_pair(noise, first_alone)
    assert f"people from frame {first_alone};" in pair.rig.problem


def test_hands_that_shake_from_frame_to_frame_are_one_body():
    shaking = POSITIONS.copy()
    shaking[::2, [name.endswith(("elbow", "wrist", "hand")) for name in NAMES], 1] += 0.1
    assert Motion(shaking, points=NAMES, fps=15).parts == PARTS


def test_angles_that_never_change_are_seldom_a_body_even_if_both_sides_are_alike():
    poses = (angles(seed)[:1] for seed in range(100))
    tables = (np.repeat(pose + pose[:, MIRROR] * [-1, 1, 1] + [0, 1, 2], 30, 0) for pose in poses)
    assert sum(bool(Motion(t, points=JOINTS, fps=FPS, up="y").parts) for t in tables) < 20


def test_a_body_that_is_folded_up_goes_in():
    standing = Walker(30, vigour=0).motion(CANONICAL).body.joints
    curled = bent(standing, [(12, -2.5), (13, 2.6), (16, -2.5), (17, 2.6), (5, -2.5), (9, -2.5)])
    assert Motion(curled, points=JOINTS, fps=FPS, up="y").parts == PARTS


@pytest.mark.parametrize("motion", [Motion(angles(0), points=NAMES, fps=FPS), animal(2)])
def test_a_clip_that_was_stored_keeps_its_body(motion):
    stored = decode(encode(motion))
    assert not motion.parts
    assert stored.parts
    assert stored[5:20].parts == stored.mirrored().parts == stored.parts
