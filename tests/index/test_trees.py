"""The trees against brute force, on feature points made up to be awkward."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb import MotionDB
from motiondb.body.canonical import JOINTS, PARTS
from motiondb.body.selection import select
from motiondb.catalog import row_of
from motiondb.demo import ACTIONS, perform
from motiondb.features.frame import body_track
from motiondb.features.points import COMPONENTS, PART_WIDTH, feature_points
from motiondb.index import forest, grouping, tolerance
from motiondb.index.entry import POINTS
from motiondb.index.tree import AXIS, CUT, HIGH, LOW
from motiondb.search.candidates import walk_trees
from tests.clips import legs_only

DELTA = np.full(PART_WIDTH, 60, np.int32)


def blobs(rng, count, centres):
    return (rng.choice(centres, count) + rng.normal(0, 300, (count, PART_WIDTH))).astype(np.int16)


def plant(db, points):
    def change(txn):
        rows = np.arange(len(points))
        POINTS[0].write(txn, rows, points)
        forest.StoredTree(txn, 0, grouping.plant(points, DELTA, 0.5)).fill(rows, points)

    db._store.write(change)


def add(db, rows, points):
    def change(txn):
        POINTS[0].write(txn, rows, points)
        forest.StoredTree(txn, 0).add(rows, points)

    db._store.write(change)


def check_against_brute_force(db, stored, rng):
    rows, points = np.array(list(stored)), np.array(list(stored.values()), np.int32)
    with db._store.read() as txn:
        tree = forest.load(txn, 0)
        groups = {leaf: forest.members(txn, 0, leaf).tolist() for leaf in tree.leaves.tolist()}
    assert sum(map(len, groups.values())) == tree.copies <= 8 * len(stored)
    assert set().union(*groups.values()) == set(stored)
    # Queries at the very corners of stored points' regions, and far outside every group.
    corners = points[rng.integers(len(rows), size=60)] + DELTA * rng.choice([-1, 1], (60, 24))
    queries = np.vstack([corners, rng.integers(-30_000, 30_000, (5, 24))]).astype(np.int16)
    leaves, which = tree.route(queries, 0 * DELTA)
    assert which.tolist() == list(range(len(queries))), "a query follows exactly one path"
    for query, leaf in zip(queries, leaves.tolist(), strict=True):
        assert set(rows[(np.abs(points - query) <= DELTA).all(axis=1)]) <= set(groups[leaf])
    return tree


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.lists(st.sampled_from(["add", "drift", "remove"]), max_size=8))
def test_no_false_dismissal_after_any_changes(tmp_path_factory, seed, steps):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("trees") / "t.mdb"
    centres = rng.normal(0, 3000, (6, PART_WIDTH))
    stored = dict(enumerate(first := blobs(rng, rng.integers(1, 80), centres)))
    with MotionDB.open(path) as db:
        plant(db, first)
    for step in steps:
        with MotionDB.open(path) as db:
            if step == "remove" and len(stored) > 1:
                rows = rng.choice(list(stored), rng.integers(1, len(stored)), replace=False)
                gone = np.array([stored.pop(row) for row in rows])
                db._store.write(lambda txn: forest.StoredTree(txn, 0).remove(rows, gone))  # noqa: B023
            else:
                centres = rng.normal(0, 3000, centres.shape) if step == "drift" else centres
                rows = np.setdiff1d(rng.integers(0, 200_000, rng.integers(1, 150)), list(stored))
                add(db, rows, points := blobs(rng, len(rows), centres))
                stored.update(zip(rows.tolist(), points, strict=True))
            check_against_brute_force(db, stored, rng)


def test_groups_split_as_the_tree_grows(db):
    rng = np.random.default_rng(0)
    points = blobs(rng, 400, rng.normal(0, 3000, (12, PART_WIDTH)))
    plant(db, points[:2])
    for row in range(2, 400):
        add(db, np.array([row]), points[row : row + 1])
    assert len(check_against_brute_force(db, dict(enumerate(points)), rng).leaves) >= 12


def test_cuts_are_undone_when_clips_crowd_on_them(db):
    rng = np.random.default_rng(1)
    corners = rng.choice([-100, 100], (600, PART_WIDTH)) * 30
    plant(db, points := corners.astype(np.int16))
    before = check_against_brute_force(db, dict(enumerate(points)), rng)
    on_every_cut = np.zeros(PART_WIDTH, np.int16)
    for axis, cut in before.regions[before.regions[:, AXIS] >= 0][:, [AXIS, CUT]]:
        on_every_cut[axis] = cut
    crowd = np.tile(on_every_cut, (3000, 1))
    assert len(before.route(crowd[:1], before.extension)[0]) > 16
    add(db, np.arange(600, 3600), crowd)
    after = check_against_brute_force(db, dict(enumerate([*points, *crowd])), rng)
    assert len(after.leaves) < len(before.leaves)


def test_levels_run_from_the_trunk_outwards(stocked):
    with stocked._snapshots.latest() as snapshot:
        regions = snapshot.tree(PARTS.index("right_arm")).regions
    cuts = regions[regions[:, AXIS] >= 0]
    assert len(set(cuts[:, AXIS] // COMPONENTS)) > 1
    for region in cuts:
        for below in regions[region[[LOW, HIGH]], AXIS]:
            assert below < 0 or below // COMPONENTS >= region[AXIS] // COMPONENTS


def test_tolerance_is_epsilon_times_the_deviation_of_the_largest_differences():
    points = np.array([[0], [100], [40], [1000], [1300], [5], [505], [9000]], np.int16)
    sets = tolerance.labelled_sets(np.array([0, 0, 0, 1, 1, 2, 2, -1]))
    assert tolerance.estimate(points, sets, 0.5) == np.ceil(0.5 * np.std([100, 300, 500]))


@pytest.mark.parametrize("seed", range(3))
def test_a_store_keeps_the_promise_through_inserts_deletes_and_reopenings(tmp_path, seed):
    rng, stored = np.random.default_rng(seed), {}
    for _ in range(4):
        with MotionDB.open(tmp_path / "t.mdb") as db:
            for _ in range(40):
                action, take = rng.choice(ACTIONS), int(rng.integers(1000))
                motion = perform(action, performer=int(rng.integers(3)), take=take)
                if stored and rng.random() < 0.25:
                    db.delete(name := rng.choice(list(stored)))
                    del stored[name]
                elif motion.name not in stored:
                    motion = legs_only(motion) if rng.random() < 0.1 else motion
                    stored[db.insert(motion)] = motion
            assert all(tree.copies <= 8 for tree in db.info().trees.values())
            with db._snapshots.latest() as snapshot:
                for name, motion in stored.items():
                    joint = rng.choice([*motion.parts, *JOINTS[12:]])
                    (part,) = (selection := select(joint)).parts
                    delta = snapshot.tree(PARTS.index(part)).tolerance
                    query = feature_points(body_track(motion.body))
                    query = query + delta * rng.choice([-1, 1], (5, 24))
                    query.reshape(20, -1)[~selection.mask] = rng.integers(-9000, 9000)
                    ((_, alive),) = walk_trees(
                        snapshot, query.astype(np.int16), selection, snapshot.having(())
                    )
                    assert row_of(snapshot.txn, name) in alive.rows()
