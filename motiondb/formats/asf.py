"""Acclaim skeleton files, which AMC takes need."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from motiondb.body.skeleton import Skeleton
from motiondb.errors import FormatError
from motiondb.formats import text
from motiondb.formats.kinematics import CHANNELS, rotation
from motiondb.formats.recording import TIP, check_depth, check_size

_DOFS = dict(zip(("tx", "ty", "tz", "rx", "ry", "rz"), CHANNELS, strict=True))


@dataclass(frozen=True, eq=False)
class Rig:
    """A point at the start of each bone and at each tip. The skeleton has no frames yet."""

    points: tuple[str, ...]
    skeleton: Skeleton
    dofs: tuple[tuple[str, ...], ...]
    """For each point, its channels in the order of an AMC line."""
    scale: float | None
    """What the file's lengths, in inches, were multiplied by, if it says."""
    radians: bool


@dataclass
class _Bone:
    line: int
    fields: dict[str, list[str]] = field(default_factory=dict)

    def numbers(self, key: str, count: int, *, optional: bool = False) -> np.ndarray:
        if optional and key not in self.fields:
            return np.zeros(count)
        values = [text.number(word) for word in self.fields.get(key, [])[:count]]
        if len(values) < count or None in values:
            raise _damaged(f"the block at line {self.line} lacks {count} number(s) for `{key}`")
        return np.array(values)

    def dofs(self, key: str) -> tuple[str, ...]:
        words = [word.lower() for word in self.fields.get(key, [])]
        if len(set(words)) < len(words) or not set(words) <= set(_DOFS):
            raise FormatError(
                f"the block at line {self.line} has {key} {text.quote(' '.join(words))}; "
                f"export with only {' '.join(_DOFS)}, each at most once"
            )
        return tuple(_DOFS[word] for word in words)

    def axes(self, key: str, radians: bool) -> np.ndarray:
        angles = self.numbers(key, 3, optional=True)
        order = "".join(self.fields.get("axis", [])[3 if key == "axis" else 0 :]).upper() or "XYZ"
        if sorted(order) != ["X", "Y", "Z"]:
            raise _damaged(f"the block at line {self.line} has axis order {text.quote(order)}")
        matrix = np.eye(3)
        for axis in map("XYZ".index, order):
            matrix = rotation(axis, angles[axis] * (180 / np.pi if radians else 1)) @ matrix
        return matrix


def _damaged(cause: str) -> FormatError:
    return FormatError(f"{cause}; the file is cut off or damaged, so copy or export it again")


@lru_cache(maxsize=32)
def parse(data: bytes) -> Rig:
    """Cached by content, so an edited skeleton is never mistaken for its earlier self."""
    units, root, bones, children = _sections(data)
    radians = "".join(units.fields.get("angle", [])).lower().startswith("rad")
    scale = float(units.numbers("length", 1)[0]) if "length" in units.fields else None
    if scale is not None and scale <= 0:
        raise _damaged("the unit of length is not positive")

    points: list[str] = []
    parents, offsets, dofs, axes = [], [], [], []
    pending = [("root", -1, root.numbers("position", 3, optional=True), 1)]
    while pending:
        key, parent, offset, depth = pending.pop()
        check_depth(depth)
        if parent < 0:
            name, reach = "root", np.zeros(3)
            dofs.append(root.dofs("order"))
            axes.append(root.axes("orientation", radians))
        elif bone := bones.pop(key, None):
            name, direction = bone.fields["name"][0], bone.numbers("direction", 3)
            reach = direction * bone.numbers("length", 1) / (np.linalg.norm(direction) or 1)
            dofs.append(bone.dofs("dof"))
            axes.append(bone.axes("axis", radians))
        else:
            raise _damaged(f"the hierarchy has bone {text.quote(key)} twice, or no data for it")
        joint = len(points)
        points.append(name)
        parents.append(parent)
        offsets.append(offset)
        if key in children:
            pending += [(child, joint, reach, depth + 1) for child in reversed(children[key])]
        else:
            points.append(name + TIP)
            parents.append(joint)
            offsets.append(reach)
            dofs.append(())
            axes.append(np.eye(3))
    if bones:
        raise _damaged(f"bone {text.quote(next(iter(bones)))} is not in the hierarchy")

    rest, frames = np.array(offsets) / (scale or 1), np.array(axes)
    rest.flags.writeable = frames.flags.writeable = False
    skeleton = Skeleton(tuple(parents), rest, tuple(map(_channels, dofs)), np.empty((0, 0)), frames)
    return Rig(tuple(points), skeleton, tuple(dofs), scale, radians)


def _channels(dofs: tuple[str, ...]) -> tuple[str, ...]:
    """ASF lists first the rotation that is applied first; BVH lists it last."""
    turns = tuple(name for name in reversed(dofs) if name.endswith("rotation"))
    return turns if len(turns) == len(dofs) else CHANNELS[:3] + turns


def _sections(data: bytes) -> tuple[_Bone, _Bone, dict[str, _Bone], dict[str, list[str]]]:
    """The units, the root, the bones by name in lower case, and each bone's children."""
    blocks = {":units": _Bone(1), ":root": _Bone(1)}
    bones: list[_Bone] = []
    children: dict[str, list[str]] = {}
    section = ""
    for number, line in enumerate(data.splitlines(), 1):
        words = re.sub(r"#.*", "", text.decode(line)).split()
        if not words:
            continue
        key = words[0].lower()
        if key.startswith(":"):
            section = key
            blocks[section] = _Bone(number)
        elif section == ":bonedata" and key == "begin":
            bones.append(_Bone(number))
            check_size(1, len(bones))
        elif section == ":bonedata" and bones:
            bones[-1].fields[key] = words[1:]
        elif section == ":hierarchy" and len(words) > 1:
            children.setdefault(key, []).extend(word.lower() for word in words[1:])
        elif section in blocks:
            blocks[section].fields[key] = words[1:]
    if "root" not in children:
        raise FormatError(
            "no :hierarchy from the root, so it is cut off or no ASF file; copy it again, or "
            "name another with --skeleton (skeleton=)"
        )
    for bone in bones:
        if not bone.fields.get("name"):
            raise _damaged(f"the bone at line {bone.line} has no name")
    named = {bone.fields["name"][0].lower(): bone for bone in bones}
    return blocks[":units"], blocks[":root"], named, children
