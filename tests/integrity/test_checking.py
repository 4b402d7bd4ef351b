import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motiondb import Motion, MotionDB, catalog, layout
from motiondb.body.canonical import JOINTS
from motiondb.demo import perform
from motiondb.errors import DamagedError, StoreError
from motiondb.formats import parse, write
from motiondb.index import fields, forest
from motiondb.index.entry import CODES, LISTS, POINTS, Entry
from motiondb.index.tree import AXIS
from motiondb.integrity import checking
from motiondb.motion import codec
from motiondb.store import pack, row_key, unpack
from tests.cli.running import records, run
from tests.database.support import CLIPS, contents, damage, damage_motion, outdate, tamper, whole


def copy_over(table, suffix=b""):
    return lambda txn: txn.put(table, row_key(0) + suffix, txn.get(table, row_key(9) + suffix))


def in_column(column, row, value):
    return lambda txn: column.write(txn, np.array([row]), np.full((1, column.width), value))


def in_members(edit):
    def change(txn):
        key, data = next(txn.items(layout.MEMBERS))
        txn.put(layout.MEMBERS, key, edit(data))

    return change


def in_tree(edit):
    def change(txn):
        tree = forest.load(txn, 1)
        edit(tree)
        txn.put(layout.STATE, b"tree 1", pack(vars(tree)))

    return change


FAULTS = {
    "list of names": lambda txn: txn.delete(layout.NAMES, b"walk_p1_t1"),
    "imported files": lambda txn: txn.put(layout.SOURCES, b"x", row_key(0)),
    "used and vacant": lambda txn: txn.put(layout.VACANT, row_key(2), b""),
    "wrong 'label'": lambda txn: fields.write(txn, {0: {"label": "run"}}),
    "vacant row 40": lambda txn: fields.write(txn, {40: {"age": 3}}),
    "wrong descriptor": copy_over(layout.DESCRIPTORS),
    "features cannot be read": lambda txn: txn.delete(layout.DESCRIPTORS, row_key(3)),
    "track": copy_over(layout.TRACKS, row_key(0)),
    "wrong feature points": in_column(POINTS[2], 0, 9000),
    "wrong embedding": in_column(CODES["body"], 0, 99),
    "wrong inverted lists": in_column(LISTS["body"], 0, 999),
    "centres are missing": lambda txn: txn.delete(layout.STATE, b"centres body"),
    "features, but no clip": in_column(CODES["body"], 50, 1),
    "wrong groups": in_members(lambda data: data[2:]),
    "miscounts": in_members(lambda data: data + data[:2]),
    "in no tree": lambda txn: txn.put(layout.MEMBERS, b"\0\0\0\xff\0\0\0", b"\0\0"),
    "malformed": in_tree(lambda tree: tree.regions.__setitem__((0, AXIS), 999)),
    "less far": in_tree(lambda tree: tree.tolerance.fill(1 << 20)),
    "model": lambda txn: txn.put(layout.MODEL, b"#\0\0\0\0", b"x"),
    "index is missing": lambda txn: txn.clear(layout.STATE),
}


@pytest.mark.parametrize("said", FAULTS)
def test_each_disagreement_is_found_and_mended(lab, said):
    tamper(lab.path, FAULTS[said])
    found = lab.check()
    assert not found
    assert said in "\n".join(found.problems)
    repaired = lab.check(repair=True)
    assert (repaired.ok, repaired.mended, repaired.damaged) == (True, found.problems, [])
    assert contents(lab) == sorted(map(whole, CLIPS))
    assert lab.search(CLIPS[0])[0].distance == 0


def test_a_sound_store_keeps_its_model_and_its_bytes(lab, path):
    lab.train(dynemes=8)
    before = (path / "data.mdb").read_bytes()
    found = lab.check(repair=True)
    assert (found.ok, found.clips, found.mended, found.model_dropped) == (True, 12, [], False)
    assert (path / "data.mdb").read_bytes() == before


def test_another_machines_rounding_is_no_fault(lab, monkeypatch):
    chance, differing = np.random.default_rng(0), []

    def rounded(data, decode=codec.decode):
        motion = decode(data)
        noise = 1 + 3e-7 * chance.normal(size=motion.positions.shape)
        other = Motion(
            motion.positions * noise, points=motion.points, fps=15, skeleton=motion.skeleton
        )
        differing.append((Entry.of(other).points != Entry.of(motion).points).any())
        return other

    monkeypatch.setattr(codec, "decode", rounded)
    assert lab.check().problems == []
    assert any(differing)


def test_a_damaged_motion_is_named_and_a_backup_brings_it_back(path, pattern):
    damage_motion(path, CLIPS[5])
    before = (path / "data.mdb").read_bytes()
    assert f"Damaged motion: {CLIPS[5].name}" in run("check", path, status=1).stdout
    assert (path / "data.mdb").read_bytes() == before
    assert f"Lost: {CLIPS[5].name}" in run("check", path, "--repair", status=3).stdout
    assert (path.with_name("lab.mdb.damaged-1") / "data.mdb").read_bytes() == before
    assert records("merge", path, pattern)[0]["added"] == [CLIPS[5].name]
    assert records("check", path)[0].items() >= {"ok": True, "clips": 12}.items()


def test_a_motion_outlives_its_record(path):
    damage(path, catalog.digest(codec.encode(CLIPS[4])))
    with MotionDB.open(path) as db:
        repaired = db.check(repair=True)
        assert (repaired.ok, repaired.recovered, repaired.damaged) == (True, [CLIPS[4].name], [])
        assert contents(db) == sorted(map(whole, CLIPS))


def test_a_motion_under_anothers_record_does_not_take_its_name(lab):
    tamper(lab.path, copy_over(layout.MOTIONS))
    repaired = lab.check(repair=True)
    assert repaired.damaged == [CLIPS[0].name]
    assert whole(lab.get(*repaired.recovered))[1:] == (None, {}, whole(CLIPS[9])[3])


def test_two_clips_of_one_name_are_both_kept(lab):
    def rename(txn):
        record = unpack(txn.get(layout.RECORDS, row_key(1)))
        record[0]["name"] = CLIPS[0].name
        txn.put(layout.RECORDS, row_key(1), pack(record))

    tamper(lab.path, rename)
    assert lab.check(repair=True).recovered == ["walk_p1_t1 (recovered 1)"]
    assert len(list(lab)) == 12


def test_a_store_too_damaged_to_open_can_be_checked_and_repaired(path):
    file = path / "data.mdb"
    with MotionDB.open(path) as db:
        db.compact()
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(DamagedError, match="check --repair"):
        MotionDB.open(path)
    assert "cut short" in run("check", path, status=1).stdout
    with MotionDB.open(path, allow_damaged=True) as db:
        repaired = db.check(repair=True)
        assert repaired.ok
        assert repaired.doubts
        assert set() < {each[3] for each in contents(db)} <= {whole(each)[3] for each in CLIPS}


def test_a_repair_that_is_stopped_half_way_asks_for_another(path, monkeypatch):
    damage_motion(path, CLIPS[5])
    with MotionDB.open(path) as db, monkeypatch.context() as patched:
        patched.setattr(checking, "derive_anew", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            db.check(repair=True)
    with pytest.raises(DamagedError, match="check --repair"):
        MotionDB.open(path)
    with MotionDB.open(path, allow_damaged=True) as db:
        assert db.check(repair=True).damaged == [CLIPS[5].name]


def test_check_creates_no_store_and_repair_needs_to_write(path, tmp_path):
    run("check", tmp_path / "typo.mdb", "--repair", status=1)
    assert not (tmp_path / "typo.mdb").exists()
    with MotionDB.open(path, readonly=True) as db, pytest.raises(StoreError, match="read-only"):
        db.check(repair=True)


@pytest.mark.parametrize("cause", ["up axis is unclear", "alternate between two"])
def test_a_stored_clip_that_would_now_be_refused_stays_and_is_named(path, db, cause):
    joints = CLIPS[0].body.joints
    if "axis" in cause:
        flawed = (joints - joints[:, :1]) @ Rotation.from_euler("x", np.pi / 4).as_matrix()
    else:
        flawed = joints + np.arange(len(joints))[:, None, None] % 2 * [1, 0, 0]
    encoded = codec.encode(Motion(flawed, points=JOINTS, fps=15))

    def as_an_older_release(txn):
        old = catalog.record(txn, 0)
        catalog.rewrite(txn, 0, old, catalog.Record(old.clip, catalog.digest(encoded)))
        catalog.add_motion(txn, 0, encoded)

    tamper(path, as_an_older_release)
    outdate(path)
    name = CLIPS[0].name
    with MotionDB.open(path, readonly=True) as old:
        assert (old.outdated, [*old.check().suspect]) == (True, [name])
    with MotionDB.open(path) as old:
        assert old.check().ok
        assert cause in old.check().suspect[name]
        assert cause in old.get(name).rig.notes[0]
        assert (old.get(name).rig.problem, old.search(old.get(name))[0].name) == (None, name)
        old.insert(old.get(name)[1:][:2], name="cut")
        assert old.check().suspect["cut"] == f"in its take, {old.check().suspect[name]}"
        for suffix in "bvh", "c3d", "csv", "npy", "trc":
            write(old.get(name)[1:], file := path.with_name(f"export.{suffix}"))
            assert parse(file, points=JOINTS).up is None
        old.delete("cut")
        old.insert(CLIPS[0], replace=True)
        assert old.check().suspect == {}


def test_a_stored_cut_is_suspect_if_its_pose_contradicts_the_axis_of_its_take(db):
    walk = perform("walk")
    cut = walk[5:]
    guessed = cut._source.coordinates._replace(up="-x")
    wrong = cut._derive(cut._source._replace(coordinates=guessed), (), 5)
    db.insert_many([cut.replace(name="right"), wrong.replace(name="wrong")])
    assert db.check().suspect == {"wrong": "it has its take's up axis, -x, but the pose shows +y"}


@pytest.mark.parametrize("count", [1, 12])
def test_clips_in_which_a_new_release_finds_no_body_stay(path, db, tmp_path, count):
    names = sorted(clip.name for clip in CLIPS[:count])
    positions = np.random.default_rng(0).normal(size=(len(CLIPS[0]), 3, 3))
    encoded = codec.encode(Motion(positions, points=["p", "q", "r"], fps=15))

    def as_an_older_release(txn):
        for row in range(count):
            old = catalog.record(txn, row)
            catalog.rewrite(txn, row, old, catalog.Record(old.clip, catalog.digest(encoded)))
            catalog.add_motion(txn, row, encoded)

    tamper(path, as_an_older_release)
    outdate(path)
    with MotionDB.open(path) as old:
        assert (old.check().problems, old.check().bodiless) == ([], names)
        assert [clip.name for clip in old.clips() if not clip.parts] == names
        assert np.array_equal(old.get(names[0]).positions, positions)
        assert len(old.search(CLIPS[0], k=20)) == 12 - count
        assert not {hit.name for hit in old.find(CLIPS[0], k=20)} & set(names)
        for suffix in "c3d", "trc", "csv", "npy":
            run("export", path, names[0], tmp_path / f"out.{suffix}")
        assert np.allclose(np.load(tmp_path / "out.npy"), positions)
        assert (len(db.merge(old).added), db.check().problems) == (12, [])
        old.compact()
        old.delete(names[0])
        assert old.check().ok


def test_an_error_in_progress_is_no_fault_of_the_store(lab):
    def cancel(done, total):
        raise RuntimeError("cancelled")

    with pytest.raises(RuntimeError, match="cancelled"):
        lab.check(repair=True, progress=cancel)
    assert lab.check().ok
