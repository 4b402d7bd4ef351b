import tomllib
from pathlib import Path

import numpy as np
import pytest

from motiondb.body.canonical import JOINTS, PARENTS
from tools.embedding import everyday
from tools.embedding.everyday import ACTIONS, perform

FOLDER = Path(everyday.__file__).parent
LIMB_BONES = [5, 6, 7, 9, 10, 11, 13, 14, 15, 17, 18, 19]


def performances(action, count=12):
    rng = np.random.default_rng(0)
    return [perform(action, rng)[0] for _ in range(count)]


def joint(clip, name):
    return clip[:, JOINTS.index(name)]


@pytest.mark.parametrize("action", ACTIONS)
def test_every_variant_is_a_whole_body_that_moves_smoothly_on_the_floor(action):
    scripts = tomllib.loads((FOLDER / "everyday.toml").read_text(encoding="utf-8"))
    rng, seen = np.random.default_rng(1), set()
    for _ in range(24):
        clip, variant = perform(action, rng)
        seen.add(variant)
        assert clip.dtype == np.float32 and clip.shape[1:] == (20, 3)
        assert 12 <= len(clip) <= 450
        lowest = clip[..., 1].min(axis=1)
        assert -1e-6 <= lowest.min() < 0.08
        bones = np.linalg.norm(clip - clip[:, PARENTS], axis=2)[:, LIMB_BONES]
        assert np.abs(bones / np.median(bones, axis=0) - 1).max() < 0.001
        assert np.linalg.norm(np.diff(clip, axis=0), axis=2).max() < 0.6
        assert joint(clip, "left_hip")[0, 0] > joint(clip, "right_hip")[0, 0]
    assert seen == set(scripts["actions"][action])


def test_a_seed_fixes_the_performance_and_performers_differ():
    first, second = performances("throw", 2)
    assert np.array_equal(first, performances("throw", 1)[0])
    assert not np.allclose(first[:12], second[:12], atol=0.01)


@pytest.mark.parametrize(
    ("action", "direction", "slowest", "fastest"),
    [
        ("walk", [0, 0, 1], 0.4, 2.2),
        ("run", [0, 0, 1], 1.2, 7),
        ("walk backwards", [0, 0, -1], 0.3, 1.5),
        ("walk sideways", [-1, 0, 0], 0.2, 1),
        ("jog in place", [0, 0, 1], -0.1, 0.1),
    ],
)
def test_the_pelvis_travels_at_a_human_speed(action, direction, slowest, fastest):
    for clip in performances(action):
        assert slowest < (clip[-1, 0] - clip[0, 0]) @ direction * 30 / len(clip) < fastest


@pytest.mark.parametrize(
    ("action", "end"), [("wave", "wrist"), ("raise hand", "wrist"), ("kick", "ankle")]
)
def test_one_sided_actions_use_the_right_side(action, end):
    for clip in performances(action):
        left, right = (np.ptp(joint(clip, f"{side}_{end}")[:, 1]) for side in ("left", "right"))
        assert right > left + 0.15


@pytest.mark.parametrize("action", ["squat", "bow", "pick up"])
def test_standing_feet_do_not_slide(action):
    for clip in performances(action):
        assert np.ptp(joint(clip, "left_foot"), axis=0).max() < 0.01


def test_hands_meet_in_a_clap():
    for clip in performances("clap"):
        apart = np.linalg.norm(joint(clip, "left_hand") - joint(clip, "right_hand"), axis=1)
        assert apart.min() < 0.16


def test_both_feet_leave_the_floor_in_a_jump():
    for clip in performances("jump"):
        assert clip[..., 1].min(axis=1).max() > 0.07


def test_the_cmu_ranges_name_known_actions():
    ranges = tomllib.loads((FOLDER / "cmu.toml").read_text(encoding="utf-8"))
    assert ranges and set(ranges) <= set(ACTIONS)
    for listed in ranges.values():
        for _, start, stop, *side in listed:
            assert 0 <= start <= stop - 20
            assert side in ([], ["left"])
