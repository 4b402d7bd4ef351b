"""Synthetic takes, and what any result of `find` must satisfy."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from motiondb.demo import perform
from motiondb.index import tracks
from tests.clips import from_joints, resampled
from tools.takes import joined, overlap


def take_of(*moves, name="take", performer=0, fps=30.0, pause=15, **given):
    """A take of actions, each a name or (name, speed), and the range of each."""
    clips = []
    for number, move in enumerate(moves):
        action, speed = (move, 1) if isinstance(move, str) else move
        joints = perform(action, performer=performer, take=number, fps=fps).body.joints
        clips.append(resampled(joints, round(len(joints) / speed)).astype(np.float32))
    joints, ranges = joined(clips, pause)
    return from_joints(joints, fps=fps, name=name, **given), ranges


def nameless(motion):
    """`motion` with nothing that tells where it was cut from."""
    return from_joints(motion.body.joints, fps=motion.fps, units="m", up="y")


def places(hits):
    return [(hit.name, hit.start, hit.stop) for hit in hits]


def covers(hit, move, share=0.6):
    return overlap((hit.start, hit.stop), move) >= share


def assert_sound(db, hits):
    by_take = defaultdict(list)
    for hit in hits:
        clip = db.clip(hit.name)
        assert 0 <= hit.start < hit.stop <= clip.frames
        assert 0 < hit.score <= 1
        assert hit.distance >= 0
        if len(hits.query) == 1:
            assert hit.stop - hit.start == 1
        elif 1 < hit.stop - hit.start < clip.frames:
            assert 0.499 < (hit.stop - hit.start) / clip.fps / hits.query.duration < 2.001
        by_take[hit.name].append((hit.start, hit.stop))
    for ranges in by_take.values():
        assert all(a[1] <= b[0] for a, b in pairwise(sorted(ranges)))
    assert all(a.score >= b.score for a, b in pairwise(hits))


def disagreements(db):
    with db._store.read() as txn:
        return list(tracks.disagreements(txn))
