import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from motiondb.body.canonical import PARTS
from motiondb.body.selection import select
from motiondb.features.descriptor import LAYOUT, describe_ranges
from motiondb.features.frame import body_track
from tests.features.bodies import (
    REST,
    body_of,
    described,
    descriptor_of,
    distance,
    joints_of,
    swinging,
)

seeds = st.integers(0, 10_000)


def bytes_of(descriptor, part):
    return descriptor.view(LAYOUT)["channels"][0, :-1][select(part).mask.repeat(3)].tobytes()


@settings(max_examples=25)
@given(seeds, st.floats(-180, 180), st.floats(0.5, 2))
def test_moving_turning_and_scaling_change_nothing(seed, degrees, scale):
    joints = joints_of(swinging(seed))
    moved = scale * joints @ Rotation.from_euler("y", degrees, True).as_matrix() + (3, -1, 7)
    assert distance(descriptor_of(body_of(joints)), descriptor_of(body_of(moved))) < 0.01


@settings(max_examples=25)
@given(seeds, st.sampled_from([25, 60, 100, 240]))
def test_the_frame_rate_changes_little(seed, fps):
    assert distance(described(swinging(seed)), described(swinging(seed, fps=fps), fps=fps)) < 0.04


@pytest.mark.parametrize("limb", PARTS[1:])
def test_a_part_does_not_depend_on_another_limb(limb):
    bones = swinging(0)
    changed = np.where(select(limb).mask[:, None], swinging(1), bones)
    others = [part for part in PARTS if part != limb]
    whole, moved, lacking = described(bones), described(changed), described(bones, parts=others)

    assert bytes_of(whole, limb) != bytes_of(moved, limb)
    assert not any(bytes_of(lacking, limb))
    assert bytes_of(whole, others) == bytes_of(moved, others) == bytes_of(lacking, others)


def test_legs_alone_are_those_of_the_whole_body():
    legs = described(swinging(0), parts=PARTS[3:])
    assert bytes_of(legs, "legs") == bytes_of(described(swinging(0)), "legs")


def test_arms_alone_find_the_whole_body_that_they_came_from():
    arms = described(swinging(0), parts=PARTS[1:3])
    own, *others = (distance(arms, described(swinging(seed)), "arms") for seed in range(10))
    assert own < 0.5 * min(others)


def test_travel_belongs_to_the_torso():
    bones = swinging(0)
    travelling = bones.copy()
    travelling[:, 0, 2] += np.linspace(0, 3, len(bones))
    here, there = described(bones), described(travelling)
    assert distance(here, there, "torso") > 0.3
    assert distance(here, there, ["arms", "legs"]) < 0.01


def test_idle_ends_count_for_little():
    bones = swinging(0)
    padded = np.pad(bones, ((60, 90), (0, 0), (0, 0)), "edge")
    assert distance(described(bones), described(padded)) < 0.25 * distance(
        described(bones), described(swinging(1))
    )


def test_a_range_is_described_like_the_clip_cut_from_it():
    joints = joints_of(swinging(0, seconds=10))
    ranges = np.array([[0, 40], [100, 101], [150, 301]])
    body = body_of(joints)
    windows = describe_ranges(body_track(body), body.fps, ranges)
    for window, (start, stop) in zip(windows, ranges, strict=True):
        assert distance(window, descriptor_of(body_of(joints[start:stop]))) < 0.01


@pytest.mark.parametrize("frames", [1, 2])
def test_a_pose_is_nearest_to_the_poses_most_like_it(frames):
    pose = swinging(0)[:1] - REST
    query = described((REST + pose).repeat(frames, axis=0))
    gaps = [distance(query, described(REST + share * pose)) for share in (1, 0.8, 0.4, 0)]
    assert gaps[0] < 0.05
    assert gaps == sorted(set(gaps))


def test_long_clips_are_averaged_not_aliased():
    # One frame a step would show these 97 swings as a single slow one.
    many, single = (described(swinging(0, seconds=96, hertz=n / 96)) for n in (97, 1))
    channels = many.view(LAYOUT)["channels"][0, 18:24]
    assert np.abs(channels["steps"]).max() < 4
    assert channels["speed"].min() > 10
    assert distance(many, described(swinging(0, seconds=96, hertz=1))) < distance(many, single) / 2
