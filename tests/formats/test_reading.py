"""What holds for several formats."""

import pytest

from motiondb import read
from motiondb.formats import dependencies


@pytest.mark.parametrize("garbage", ["nan", "-1.#IND", "8.7e31", "1e999"])
@pytest.mark.parametrize("kind", ["bvh", "amc"])
def test_a_garbage_channel_value_keeps_the_value_before(save, kind, garbage):
    bone = "begin\nname b\ndirection 0 1 0\nlength 1\nend"
    save("a.asf", f":root\norder TX TY TZ\n:bonedata\n{bone}\n:hierarchy\nroot b\n")
    rig = "HIERARCHY ROOT a\n{ CHANNELS 1 Xposition } MOTION Frames: 3 Frame Time: 0.1\n"
    text = {"bvh": rig + "4\n%s\n6\n", "amc": "1\nroot 4 0 0\n2\nroot %s 0 0\n3\nroot 6 0 0\n"}
    warnings = []
    motion = read(save(f"a.{kind}", text[kind] % garbage), warn=warnings.append)
    assert motion.positions[:, 0, 0].tolist() == [4, 4, 6]
    assert f"'{garbage}' is not a usable number" in warnings[0]


def test_a_read_depends_on_its_skeleton_and_mapping_files(save):
    take, skeleton, other, mapping = (
        save(name, "x") for name in ("a_1.amc", "a.asf", "b.asf", "m.toml")
    )
    assert dependencies(take) == [skeleton]
    assert dependencies(take, skeleton=other, mapping=str(mapping), fps=60) == [other, mapping]
    assert dependencies(save("a.bvh", "x"), skeleton=other, mapping={"head": "H"}) == []
    assert dependencies(save("far/away/c.amc", "x"), mapping="absent.toml") == []
