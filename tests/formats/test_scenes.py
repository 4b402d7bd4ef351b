"""FBX and glTF."""

import base64
import copy
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motiondb import Motion, read
from motiondb.demo import perform
from motiondb.errors import NotMotionError
from motiondb.formats import dependencies, parse, read_takes, write
from motiondb.formats.kinematics import local_transforms
from tests.formats.inputs import place, refusal
from tools import check_scenes
from tools.scene_samples import fbx, gltf

WALK = perform("walk")[20:50]
METRES = WALK.positions / 100
ARMATURE = len(WALK.points)


def key(document, node, path, times, values, **fields):
    """Animate a node's property, in place of any earlier curve."""
    animation = document["animations"][0]
    sampler = {"input": times, "output": values, **fields}
    target = {"node": node, "path": path}
    animation["channels"] = [c for c in animation["channels"] if c["target"] != target]
    animation["channels"].append({"sampler": len(animation["samplers"]), "target": target})
    animation["samplers"].append(sampler)


def copy_rig(document, *, rename=str, shift=0, animated=True):
    first, nodes = len(document["nodes"]), copy.deepcopy(document["nodes"][: ARMATURE + 1])
    for node in nodes:
        node.update(
            name=rename(node["name"]), children=[first + n for n in node.get("children", [])]
        )
    nodes[-1]["translation"] = [shift, 0, 0]
    document["nodes"] += nodes
    document["skins"].append({"joints": list(range(first, first + ARMATURE))})
    channels = document["animations"][0]["channels"]
    for channel in copy.deepcopy(channels) * animated:
        channel["target"]["node"] += first
        channels.append(channel)
    return first


@pytest.mark.parametrize("fps", [12.5, 29.97, 120])
def test_a_rig_comes_back_from_glb(tmp_path, fps):
    walk = Motion(WALK.positions, points=WALK.points, fps=fps, skeleton=WALK.skeleton, name="w")
    write(walk, tmp_path / "a.glb")
    back = read(tmp_path / "a.glb")
    assert (back.name, back.points, back.fps, back.units) == ("a/w", WALK.points, fps, "m")
    np.testing.assert_allclose(back.positions, METRES, atol=1e-5)


def test_takes_are_listed_chosen_and_passed_over(save):
    def edit(document, add):
        (walk,) = document["animations"]
        pose = {
            "channels": walk["channels"][:1],
            "samplers": [{"input": add([0, 1]), "output": add([[0, 1, 0]] * 2)}],
        }
        names = ("Armature|Walk", "a/b", "a/b", None)
        document["animations"] = [pose | {"name": "T"}, *(walk | {"name": name} for name in names)]

    path = save("lib.gltf", gltf(WALK, edit))
    pose, *takes = read_takes(path, name="x/lib")
    assert isinstance(pose.motion, NotMotionError)
    assert [t.motion.name for t in takes] == [
        "x/lib/" + n for n in ("Armature|Walk", "a_b", "a_b.4", "5")
    ]
    assert "5 takes; choose one of 'T', 'Armature|Walk'" in refusal(path)
    assert read(path, take="walk").name == "lib/Armature|Walk"
    assert "no take 'run'" in refusal(path, take="run")
    assert "one pose" in refusal(path, take="T", kind=NotMotionError)
    still = save("a.gltf", gltf(WALK, lambda document, _: document.pop("animations")))
    assert "no animation" in refusal(still, kind=NotMotionError)


@pytest.mark.parametrize(
    ("interpolation", "values", "at_a_third"),
    [
        ("STEP", [0, 9], 0),
        ("LINEAR", [0, 9], 3),
        ("CUBICSPLINE", [5, 0, 3, -6, 9, 5], 9 * 7 / 27 + 0.9 * (3 * 4 / 27 + 6 * 2 / 27)),
    ],
)
def test_the_three_interpolations(save, interpolation, values, at_a_third):
    def edit(document, add):
        keys = add([0, 0.9]), add(np.outer(values, [1, 0, 0]))
        key(document, 0, "translation", *keys, interpolation=interpolation)

    motion = read(save("a.gltf", gltf(WALK, edit)))
    np.testing.assert_allclose(
        motion.positions[[0, 9, 27, 29], 0, 0], [0, at_a_third, 9, 9], atol=1e-5
    )


def test_integer_keys_take_the_short_way_round(save):
    def edit(document, add):
        turns = np.rint(
            Rotation.from_euler("y", [[0], [120]], degrees=True).as_quat() * [[1], [-1]] * 32767
        )
        key(document, ARMATURE, "rotation", add([0, 0.4]), add(turns, "<i2", normalized=True))

    motion = read(save("a.gltf", gltf(WALK, edit)))
    turn = Rotation.from_euler("y", 30, degrees=True).as_matrix()
    np.testing.assert_allclose(motion.positions[3], METRES[3] @ turn.T, atol=1e-3)


def test_sparse_and_interleaved_accessors(save):
    def edit(document, add):
        padded = add([[1, 0, 0, 7], [2, 0, 0, 7], [3, 0, 0, 7]], type="VEC3")
        document["bufferViews"][-1]["byteStride"] = 16
        where, what = (document["accessors"][n] for n in (add([1], "<u2"), add([[5, 0, 0]])))
        document["accessors"][padded]["sparse"] = {"count": 1, "indices": where, "values": what}
        key(document, 0, "translation", add([0, 0.1, 0.2]), padded)

    positions = read(save("a.gltf", gltf(WALK, edit))).positions
    np.testing.assert_allclose(positions[:7:3, 0, 0], [1, 5, 3], atol=1e-5)


@pytest.mark.parametrize("scale", [(0.01,) * 3, (100,) * 3, (1, 1.3, 0.8), (-1, 1, 1)])
def test_a_scaled_armature(save, scale):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("y", 70, degrees=True).as_matrix() * scale

    def edit(document, _):
        document["nodes"][ARMATURE]["matrix"] = matrix.T.ravel().tolist()

    motion = read(save("a.gltf", gltf(WALK, edit)))
    np.testing.assert_allclose(
        motion.positions, METRES @ matrix[:3, :3].T, atol=1e-4 * abs(scale[0])
    )
    assert len(motion.parts) == 5
    assert 1 < np.ptp(motion.body.joints[0, :, 1]) < 2.5  # metres


def test_a_z_up_body_in_a_y_up_file_is_found_out(save):
    def edit(document, _):
        document["nodes"][ARMATURE]["rotation"] = [0.5**0.5, 0, 0, 0.5**0.5]

    assert read(save("a.gltf", gltf(WALK, edit))).up == "+z"


def test_a_body_that_floats_on_its_back_keeps_the_files_up(save):
    def edit(document, add):
        key(document, ARMATURE, "rotation", add([0]), add([[-(0.5**0.5), 0, 0, 0.5**0.5]]))

    assert read(save("a.gltf", gltf(WALK, edit))).up == "+y"


def test_controls_props_and_idle_rigs_are_left_out(save):
    def edit(document, _):
        nodes = document["nodes"]
        copy_rig(document, rename=lambda name: "Coat" + name)
        copy_rig(document, rename=lambda name: "Statue" + name, shift=3, animated=False)
        controls = copy_rig(document, rename=lambda name: name + "_IK", shift=1, animated=False)
        nodes[0]["children"].append(controls + ARMATURE)
        nodes[WALK.points.index("LeftHand")]["children"].append(len(nodes))
        nodes.append({"name": "Sword", "mesh": 0, "translation": [0.2, 0, 0]})

    assert read(save("a.gltf", gltf(WALK, edit))).points == WALK.points


def test_two_characters_are_two_people(save):
    path = save("a.gltf", gltf(WALK, lambda d, _: copy_rig(d, rename="Bo:{}".format, shift=2)))
    assert list(parse(path).people) == ["Armature", "Bo"]
    assert "2 people" in refusal(path)
    motion = read(path, person="Bo")
    np.testing.assert_allclose(motion.positions - [2, 0, 0], METRES, atol=1e-5)
    assert motion.name == f"a/{WALK.name}"


def test_a_file_without_a_skin_and_vrms_names(save):
    def edit(document, _):
        del document["skins"]
        for number, node in enumerate(document["nodes"]):
            node["name"] = f"骨{number}"

    plain = read(save("a.gltf", gltf(WALK, edit)))
    np.testing.assert_allclose(plain.body.joints, WALK.body.joints, atol=1e-4)

    def humanoid(document, add):
        edit(document, add)
        bones = {name: {"node": n} for n, name in enumerate(WALK.points) if "_end" not in name}
        document["extensions"] = {"VRMC_vrm_animation": {"humanoid": {"humanBones": bones}}}

    named = read(save("a.vrma", gltf(WALK, humanoid)))
    assert named.points == tuple(name for name in WALK.points if "_end" not in name)


def test_a_buffer_is_read_only_from_the_files_folder(save):
    document = json.loads(gltf(WALK))
    data = base64.b64decode(document["buffers"][0]["uri"].partition(",")[2])
    beside, outside = save("in/my keys.bin", data), save("keys.bin", data)
    (beside.parent / "link.bin").symlink_to(outside)

    def naming(uri):
        return save("in/a.gltf", json.dumps(document | {"buffers": [{"uri": uri}]}))

    assert len(read(path := naming("my%20keys.bin"))) == len(WALK)
    assert dependencies(path) == [beside]
    for uri in ("../keys.bin", "%2e%2e/keys.bin", str(outside), outside.as_uri(), "link.bin"):
        assert "outside its folder" in refusal(naming(uri))
    assert "missing" in refusal(naming("other.bin"))


def test_absurd_claims_are_refused(save):
    def long(document, add):
        document["animations"][0]["channels"] = []
        key(document, 0, "translation", add([0, 1e5]), add(np.eye(3)[:2]))

    assert "for each key" in refusal(save("a.gltf", gltf(WALK, long)))
    many = gltf(WALK, lambda document, _: document["accessors"][0].update(count=10**12))
    assert "limit" in refusal(save("a.gltf", many))
    assert "nested" in refusal(save("a.gltf", "[" * 100_000))


def test_an_fbx_has_the_positions_of_its_rig(save):
    motion = read(save("a.fbx", fbx(WALK)))
    assert (motion.name, motion.points, motion.fps, motion.units) == (
        "a/walk",
        WALK.points,
        30,
        "cm",
    )
    np.testing.assert_allclose(motion.positions, WALK.positions, atol=0.01)


def test_pre_rotations_pivots_and_z_up(save):
    extras = {"Hips": {"PreRotation": (90, 0, 0)}, "LeftToe": {"RotationPivot": (0, 0, 4)}}
    motion = read(save("a.fbx", fbx(WALK, extras, up=2)))
    expected = (WALK.positions - WALK.positions[:, :1])[..., [0, 2, 1]] * [1, -1, 1]
    np.testing.assert_allclose(
        (motion.positions - motion.positions[:, :1])[:, :19], expected[:, :19], atol=0.01
    )
    to_pivot = np.linalg.norm(place(motion, "LeftToe") - place(motion, "LeftFoot"))
    offset = WALK.skeleton.offsets[WALK.points.index("LeftToe")]
    assert to_pivot == pytest.approx(np.linalg.norm(offset + np.array([0, 0, 4])), abs=0.01)
    assert motion.up == "+z"


def test_a_joint_that_ignores_its_parents_scale(save):
    extras = {"LeftUpLeg": {"Lcl Scaling": (2, 2, 2)}, "LeftLeg": {"InheritType": 2}}
    motion = read(save("a.fbx", fbx(WALK, extras)))
    thigh, shank = (
        np.linalg.norm(place(motion, a) - place(motion, b))
        / np.linalg.norm(place(WALK, a) - place(WALK, b))
        for a, b in (("LeftUpLeg", "LeftLeg"), ("LeftLeg", "LeftFoot"))
    )
    assert (thigh, shank, motion.points) == (pytest.approx(2), pytest.approx(1), WALK.points)


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="it needs POSIX signals")
def test_a_crash_of_the_fbx_reader_fails_one_file(save):
    psutil = pytest.importorskip("psutil")
    path = save("a.fbx", fbx(WALK))
    read(path)
    workers = [p for p in psutil.Process().children() if "fbx_worker" in " ".join(p.cmdline())]

    def send(number):
        for worker in workers:
            os.kill(worker.pid, number)

    send(signal.SIGSTOP)
    threading.Timer(0.2, send, [signal.SIGKILL]).start()
    assert "crashed" in refusal(path)
    time.sleep(0.1)
    assert "not valid FBX" in refusal(save("b.fbx", "no scene"))
    with ThreadPoolExecutor(3) as threads:
        assert {len(motion) for motion in threads.map(read, [path] * 9)} == {len(WALK)}


@pytest.mark.skipif(not check_scenes.library(), reason="assimp is not installed")
def test_assimp_agrees(save):
    path = save("a.fbx", fbx(WALK, {"LeftArm": {"PreRotation": (10, 20, 30)}}))
    motion = read(path)
    assert check_scenes.compared(path, {"walk": motion}) < 1
    for each in (motion, motion.mirrored(), Motion(WALK.positions, points=WALK.points, fps=30)):
        assert max(check_scenes.exported(each, suffix) for suffix in (".glb", ".bvh")) < 1


def with_twist_bones(document, _):
    """As Unreal and Character Creator have them: beside each limb's next joint, and halfway."""
    nodes = document["nodes"]
    for side in ("Left", "Right"):
        for bone, end in (
            ("UpLeg", "Leg"),
            ("Leg", "Foot"),
            ("Arm", "ForeArm"),
            ("ForeArm", "Hand"),
        ):
            owner, offset = (nodes[WALK.points.index(side + name)] for name in (bone, end))
            half = [value / 2 for value in offset["translation"]]
            owner["children"].insert(0, len(nodes))
            document["skins"][0]["joints"] += [len(nodes), len(nodes) + 1]
            nodes.append({"name": f"{side}{bone}Twist01", "children": [len(nodes) + 1]})
            nodes.append({"name": f"{side}{bone}Twist02", "translation": half})


def with_loose_limbs(document, add):
    """As Blender exports only Rigify's deforming bones: the limbs hang from no other bone."""
    turns = []
    for joint, (_, turn) in enumerate(local_transforms(WALK.skeleton)):
        turns.append(turns[WALK.skeleton.parents[joint]] @ turn if joint else turn)
    nodes = document["nodes"]
    for name in ("LeftUpLeg", "RightUpLeg", "LeftArm", "RightArm"):
        joint = WALK.points.index(name)
        nodes[WALK.skeleton.parents[joint]]["children"].remove(joint)
        nodes[ARMATURE]["children"].append(joint)
        nodes[joint]["translation"] = (WALK.skeleton.rest_pose()[joint] / 100).tolist()
        key(document, joint, "translation", 0, add(METRES[:, joint]))
        key(document, joint, "rotation", 0, add(Rotation.from_matrix(turns[joint]).as_quat()))


def with_rigid_parts(document, _):
    del document["skins"]
    for node in document["nodes"]:
        node["mesh"] = 0


@pytest.mark.parametrize("edit", [with_twist_bones, with_loose_limbs, with_rigid_parts])
def test_other_ways_to_rig_give_the_same_body(save, edit):
    motion = read(save("a.gltf", gltf(WALK, edit)))
    np.testing.assert_allclose(motion.body.joints, WALK.body.joints, atol=0.03)


def test_an_exported_pose_reads_back(tmp_path):
    write(WALK[7], path := tmp_path / "pose.glb")
    pose = read(path)
    assert len(pose) == 1
    np.testing.assert_allclose(pose.body.joints, WALK[7].body.joints, atol=1e-3)
    (take,) = read_takes(path)
    assert isinstance(take.motion, NotMotionError)
