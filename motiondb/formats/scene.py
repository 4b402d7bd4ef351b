"""What FBX and glTF share: finding the people in a scene graph, and recording each take."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import JOINTS, PARTS
from motiondb.body.coordinates import spelt_unit
from motiondb.body.names import kinds_of, words
from motiondb.body.skeleton import Skeleton
from motiondb.errors import FormatError, NotMotionError
from motiondb.formats.files import damaged
from motiondb.formats.keyframes import CUBIC, ROTATION, sample
from motiondb.formats.kinematics import POSITION, ZYX, forward
from motiondb.formats.recording import FEWEST_JOINTS, ONE_POSE, TIP, Recording, Takes, together
from motiondb.limits import MAX_FRAMES_PER_KEY, MAX_POINTS, check_depth, check_keys, check_size
from motiondb.motion import Motion

_CONTROLS = frozenset(("ik", "fk", "ctrl", "control", "pole", "target", "effector", "mch", "org"))
_STILL = 1e-4  # of the body's size; less than this is rounding
_MOST_RIGS = 64


class Node(NamedTuple):
    name: str
    parent: int
    """Node 0 is the world, and has none."""
    transform: Sequence[float]
    """At rest: translation, rotation and scale."""
    kind: str
    """`bone`, `empty`, `object` (such as a mesh or camera), or `helper` (made by a reader)."""


Curve = tuple[int, int, int, bytes, bytes]
"""A node, a property and an interpolation from `keyframes`, then times and values as float32."""


class Animation(NamedTuple):
    curves: Sequence[Curve]
    start: float
    stop: float
    fps: float


@dataclass
class _Rig:
    points: tuple[str, ...]
    nodes: np.ndarray
    """The joints' nodes and all their ancestors, parents first."""
    joints: np.ndarray
    """(points, 2): each joint's node, and its parent joint."""
    parts: int = 0
    """How many parts of a body it has."""
    size: float = 0
    """The longest side of the box around its rest pose."""
    tilted: bool = False
    """Whether its rest pose stands along another axis than the file states as up."""


class Scene:
    def __init__(self, format: str, nodes: Sequence[Node], metres: float, up: str) -> None:
        """`metres` are in one unit. Like `up`, they are as the file states."""
        self.format, self.nodes, self.metres, self.up = format, nodes, metres, up
        self._transforms = np.array([node.transform for node in nodes], np.float64)
        self._parents = np.array([node.parent for node in nodes], np.int64)
        self._order = _depth_first(nodes)

    def takes(self, animations: Iterable[tuple[str, Callable[[], Animation]]]) -> Takes:
        """Each animation under a name of its own. None is loaded until it is asked for."""
        takes: Takes = {}
        for number, (given, load) in enumerate(animations, 1):
            name = " ".join(_printable(given).replace("/", "_").split()) or str(number)
            while name in takes:
                name += f".{number}"
            takes[name] = partial(self.record, load)
        if not takes:
            raise NotMotionError("the scene has no animation; export it with its takes")
        if not self._rigs:
            raise NotMotionError("nothing in the scene is a body; export a character with its rig")
        return takes

    def record(self, load: Callable[[], Animation]) -> Recording:
        """The people who move in an animation, on every frame; or everyone, if it has one frame."""
        curves, start, stop, fps = load()
        if not curves or not stop >= start:
            raise NotMotionError(ONE_POSE)
        if not math.isfinite(span := (stop - start) * fps):
            raise damaged("its times are not finite")
        frames = int(span + 0.05) + 1
        check_size(frames, sum(len(rig.points) for rig in self._rigs))
        table, keys = _packed(curves)
        if frames > MAX_FRAMES_PER_KEY * table[:, 3].max():
            raise FormatError(
                f"its {frames:,} frames pass the limit of {MAX_FRAMES_PER_KEY:,} for each key; "
                "shorten its time range, or export it with a key on every frame"
            )
        times = start + np.arange(frames) / fps
        people: dict[str, Recording] = {}
        for rig in self._rigs:
            own = self._recording(rig, times, fps, table, keys)
            # A control rig, or the rig of a piece of clothing, is in the same place as the body's.
            doubled = any(_apart(own, other) < 0.02 * rig.size for other in people.values())
            moves = np.abs(own.positions - own.positions[0]).max() > _STILL * rig.size
            if (moves or frames == 1) and not doubled:
                above = self._parents[rig.joints[0, 0]]  # such as the armature
                owner = _printable(self.nodes[above].name) if above > 0 else rig.points[0]
                name = rig.points[0].rpartition(":")[0] or owner
                people[name if name and name not in people else str(len(people) + 1)] = own
        if not people:
            raise NotMotionError(ONE_POSE)
        return together(people)

    def _recording(
        self, rig: _Rig, times: np.ndarray, fps: float, table: np.ndarray, keys: np.ndarray
    ) -> Recording:
        table = table[np.bincount(rig.nodes, minlength=len(self.nodes))[table[:, 0]] > 0]
        axes, channels = sample(
            times, table, keys, self._transforms, self._parents, rig.nodes, rig.joints
        )
        rest, channels = channels[0, :, :3], channels[1:]
        spread = channels.max(axis=0) - channels.min(axis=0)
        if not np.isfinite(spread.sum() + rest.sum() + axes.sum()):
            raise damaged("a key or a node's transform is not a finite number")

        # Only the root, and bones that slide or stretch, get position channels.
        longest = np.abs(channels[0, 1:, :3]).max(initial=0)
        slides = spread[:, :3].max(axis=1) > _STILL / 10 * longest
        slides[0] = True
        parents = tuple(rig.joints[:, 1].tolist())
        tips = np.array([name.endswith(TIP) for name in rig.points])
        tips[list({*parents} - {-1})] = False
        kept = np.stack([slides, ~tips | spread[:, 3:].any(axis=1)], axis=1)
        skeleton = Skeleton(
            parents,
            np.where(slides[:, None], rest, channels[0, :, :3]),
            tuple(POSITION * slide + ZYX * turn for slide, turn in kept.tolist()),
            channels.reshape(len(times), -1).compress(kept.repeat(3), axis=1),
            axes,
        )
        # Many exporters scale the model whatever the unit, so that it is 2 cm or 180 m tall.
        credible = 0.5 < rig.size * self.metres < 2.5
        return Recording(
            self.format,
            forward(skeleton),
            rig.points,
            fps,
            units=spelt_unit(self.metres) if credible else None,
            skeleton=skeleton,
            up=None if rig.tilted else self.up,
            up_hint=self.up,
        )

    @cached_property
    def _rigs(self) -> list[_Rig]:
        """The first choice of nodes that holds whole bodies, or else that which holds the most."""
        best, rigs = -1, []
        for trees in self._choices():
            found = [self._rig(tree) for tree in trees[:_MOST_RIGS]]
            if (most := max((rig.parts for rig in found), default=-1)) > best:
                best, rigs = most, [rig for rig in found if rig.parts == most]
            if best == len(PARTS):
                break
        # Shape alone takes any two like chains, such as tentacles, for a pair of limbs.
        if best == len(PARTS) or (best > 0 and any(map(kinds_of, rigs[0].points))):
            return rigs
        if best == 0 and sum(node.kind == "bone" for node in self.nodes) >= FEWEST_JOINTS:
            return [max(rigs, key=lambda rig: len(rig.points))]  # a mapping may yet find a body
        return []

    def _choices(self) -> Iterator[list[list[int]]]:
        """Ways to pick the joints, best first. Each is a list of trees, as lists of nodes.

        The joints are the bones without a rig's controls, or all bones, or all nodes. The trees
        that they form are each a person, or are together one.
        """
        nodes, order = self.nodes, self._order
        bones, empties = ({i for i in order[1:] if nodes[i].kind == k} for k in ("bone", "empty"))
        for index in order[1:]:
            if index in empties and nodes[index].parent in bones:
                bones.add(index)  # such as the tip of a toe, which moves no skin
        plain = {index for index in bones if _CONTROLS.isdisjoint(words(nodes[index].name[:200]))}
        for chosen in (plain, bones, bones | empties, set(order[1:])):
            needed = self._with_ancestors(chosen)
            tops: dict[int, int] = {}
            trees: dict[int, list[int]] = {}
            for index in order:
                if index in needed and (index in chosen or nodes[index].parent in tops):
                    tops[index] = tops.get(nodes[index].parent, index)
                    trees.setdefault(tops[index], []).append(index)
            for option in (trees.values(), [[i for i in order if i in needed]] * (len(trees) > 1)):
                joints = ([i for i in tree if nodes[i].kind != "helper"] for tree in option)
                yield [tree for tree in joints if FEWEST_JOINTS <= len(tree) <= MAX_POINTS]

    def _with_ancestors(self, indices: Iterable[int]) -> set[int]:
        found = {0}
        for index in indices:
            while index not in found:
                found.add(index)
                index = self.nodes[index].parent
        return found

    def _rig(self, tree: list[int]) -> _Rig:
        """The rig with these nodes as joints, judged by its rest pose."""
        needed, joint_of = self._with_ancestors(tree), {node: n for n, node in enumerate(tree)}
        nearest = {-1: -1}  # the joint at or above each node
        for index in filter(needed.__contains__, self._order):
            nearest[index] = joint_of.get(index, nearest[self.nodes[index].parent])
        rig = _Rig(
            tuple(_printable(self.nodes[index].name) or f"node{index}" for index in tree),
            np.array([*nearest][1:], np.int64),
            np.array([(index, nearest[self.nodes[index].parent]) for index in tree], np.int64),
        )
        no_curves = np.empty((0, 5), np.int64), np.empty(0, np.float32)
        rest = self._recording(rig, np.zeros(1), 1, *no_curves)
        pose = Motion(rest.positions, points=rig.points, fps=1, skeleton=rest.skeleton, up=self.up)
        # The root is left out, as it may stay behind at the origin.
        rig.parts, rig.size = len(pose.parts), float(np.ptp(rest.positions[0, 1:], axis=0).max())
        if rig.parts:
            at = dict(zip(JOINTS, pose.body.joints[0], strict=True))
            rise = at["neck"] - (at["left_ankle"] + at["right_ankle"]) / 2
            axis = np.abs(rise).argmax()
            # Some exporters save the frame on show in place of the rest pose, which is symmetric.
            uneven = np.abs([at[f"left_{j}"] - at[f"right_{j}"] for j in ("wrist", "ankle")])
            symmetric = uneven[:, axis].max() < 0.005 * abs(rise[axis])
            rig.tilted = symmetric and rise[1] < abs(rise[axis])
        return rig


def _depth_first(nodes: Sequence[Node]) -> list[int]:
    """The nodes that descend from the world."""
    children: dict[int, list[int]] = {}
    for index, node in enumerate(nodes[1:], 1):
        children.setdefault(node.parent, []).append(index)
    order, pending = [], [(0, 0)]
    while pending:
        index, depth = pending.pop()
        check_depth(depth)
        order.append(index)
        pending += [(child, depth + 1) for child in reversed(children.get(index, []))]
    return order


def _packed(curves: Sequence[Curve]) -> tuple[np.ndarray, np.ndarray]:
    """The curves as `keyframes.sample` takes them, which reads them unchecked."""
    *fields, clocks, numbers = zip(*curves, strict=True)
    table = np.array([*fields, [*map(len, clocks)], [*map(len, numbers)]], np.int64).T.copy()
    _, properties, kinds, times, values = table.T.copy()
    widths = np.where(properties == ROTATION, 4, 3) * np.where(kinds == CUBIC, 3, 1)
    if not times.all() or (values != times * widths).any():
        raise damaged("a curve has another number of values than of times")
    ends = np.cumsum(times + values)
    check_keys(ends[-1])
    table[:, 3], table[:, 4] = times // 4, (ends - times - values) // 4
    keys = bytearray().join(chain.from_iterable(zip(clocks, numbers, strict=True)))
    return table, np.frombuffer(keys, np.float32)


def _printable(name: str) -> str:
    name = name[:120]
    return name if name.isprintable() else "".join(c if c.isprintable() else " " for c in name)


def _apart(one: Recording, other: Recording) -> float:
    """The median distance from a joint of `one` to the nearest of `other`, halfway through."""
    a, b = (each.positions[len(each.positions) // 2] for each in (one, other))
    return float(np.median(np.linalg.norm(a[:: len(a) // 64 + 1, None] - b, axis=2).min(axis=1)))
