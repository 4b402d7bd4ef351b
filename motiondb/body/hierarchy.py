"""The landmarks of a skeleton, from its shape. Names only settle close choices.

A limb is two long bones in a row, either of which twist joints may divide. Arms and legs are the
two best pairs of similar limbs; legs stand closer together for their length. The rest follows from
those: hands and feet beyond them, the spine between them, the head above.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from motiondb.body.landmarks import SIDES, Assignment, sided
from motiondb.body.names import kinds_of, side_of, words
from motiondb.body.skeleton import Skeleton, lengths, unit_vectors
from motiondb.body.source import Source
from motiondb.errors import MotionError

LEG, ARM = ("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist")

_POSES = 9
_IN_LINE = 0.996  # the cosine of 5°
_MOST_TWISTS = 3
_MOST_BONES, _MOST_LIMBS = 16, 48
_SMALLEST = 0.25  # of the largest limb; fingers fall below it
_LEG_WIDTH = 0.42  # hips are about 0.2 of a leg apart, shoulders 0.65 of an arm
_TWISTS = frozenset(("twist", "roll"))
_FINGERS = frozenset(("finger", "thumb", "index", "ring", "pinky", "little"))
_CONTROLS = frozenset(("control", "ctrl", "ik", "pole", "target"))
_ASIDE = frozenset(("thumb", "lthumb", "rthumb", "heel", "weapon", "prop", "attach", "ik"))


class Tree:
    """A skeleton's shape, measured on a few poses. A joint with no bone merges with its parent."""

    Step = Callable[[int], Sequence[int]]

    def __init__(
        self, points: tuple[str, ...], parents: tuple[int, ...], positions: np.ndarray
    ) -> None:
        last = len(positions) - 1
        frames = sorted({last * (i + 1) // _POSES for i in range(_POSES)})
        self.poses = positions[frames].astype(np.float64)
        above = [joint if parent < 0 else parent for joint, parent in enumerate(parents)]
        sizes = lengths(self.poses - self.poses[:, above])
        longest, shortest = np.fmax.reduce(sizes), np.fmin.reduce(sizes)
        self.bone: list[float] = np.where(longest > 0, (longest + shortest) / 2, 0).tolist()
        """Each joint's distance from its parent."""
        self.rigid: list[bool] = (shortest > 0.5 * longest).tolist()
        negligible = 1e-4 * max(
            (b for b, r in zip(self.bone, self.rigid, strict=True) if r), default=0
        )
        lost = np.isnan(longest).tolist()

        self.joints: list[int] = []
        self.parent: dict[int, int] = {}
        self.children: dict[int, list[int]] = {}
        self.names: dict[int, tuple[str, ...]] = {}
        self.depth: list[int] = []
        """Each joint's depth in the original hierarchy."""
        merged: list[int] = []
        for joint, parent in enumerate(parents):
            self.depth.append(self.depth[parent] + 1 if parent >= 0 else 0)
            parent = merged[parent] if parent >= 0 else -1
            if parent >= 0 and self.bone[joint] <= negligible and not lost[joint]:
                merged.append(parent)
                self.names[parent] = (*self.names[parent][:7], points[joint])
                continue
            merged.append(joint)
            self.joints.append(joint)
            self.parent[joint], self.children[joint] = parent, []
            self.names[joint] = (points[joint],)
            if parent >= 0:
                self.children[parent].append(joint)

        self.reach = dict.fromkeys((-1, *self.joints), 0.0)
        """The length of the longest chain beyond each joint."""
        for joint in reversed(self.joints):
            parent = self.parent[joint]
            self.reach[parent] = max(self.reach[parent], self.reach[joint] + self.bone[joint])

        above = [max(self.parent.get(joint, joint), 0) for joint in range(len(parents))]
        bones = unit_vectors(self.poses - self.poses[:, above])
        self._straight = (np.fmin.reduce((bones * bones[:, above]).sum(-1)) > _IN_LINE).tolist()
        self._spans: dict[tuple[Sequence[int], Sequence[int]], float] = {}

    def up(self, joint: int) -> list[int]:
        return [self.parent[joint]] if self.parent[joint] >= 0 else []

    def in_line(self, a: int, b: int, c: int) -> bool:
        """Whether the chain runs straight on through b, between a and c, in every pose."""
        return bool(self._straight[max(a, b, c)])

    def fork(self, a: int, b: int) -> int:
        """The nearest joint from which both descend, or -1."""
        while a != b and min(a, b) >= 0:
            a, b = (self.parent[a], b) if a > b else (a, self.parent[b])
        return min(a, b)

    def path(self, a: int, b: int) -> list[int]:
        """The joints from a to b; to the root if b is -1."""
        down: list[int] = []
        up: list[int] = []
        while a != b:
            if a > b:
                up.append(a)
                a = self.parent[a]
            else:
                down.append(b)
                b = self.parent[b]
        return up + [a] * (a >= 0) + down[::-1]

    def outside(self, roots: Sequence[int]) -> list[int]:
        """The joints that descend from none of `roots`."""
        inside = set(roots)
        for joint in self.joints:
            if self.parent[joint] in inside:
                inside.add(joint)
        return [joint for joint in self.joints if joint not in inside]

    def span(self, a: tuple[int, ...], b: tuple[int, ...]) -> float:
        """The greatest distance between the middles of two sets of joints."""
        if (a, b) not in self._spans:
            self._spans[a, b] = float(np.fmax.reduce(lengths(self._middle(a) - self._middle(b))))
        return self._spans[a, b]

    def directions(self, origin: int, joints: list[int]) -> np.ndarray:
        """(poses, joints, 3) unit vectors."""
        return unit_vectors(self.poses[:, joints] - self.poses[:, origin, None])

    def along(self, a: tuple[int, ...], b: tuple[int, ...]) -> tuple[list[float], list[float]]:
        """How far each joint lies along the line from a (0) to b (1), and how far off it."""
        origin = self._middle(a)[:, None]
        axis = self._middle(b)[:, None] - origin
        size = lengths(axis)[..., None] + 1e-30
        places, axis = (self.poses - origin) / size, axis / size
        height = (places * axis).sum(-1)
        aside = lengths(places - height[..., None] * axis)
        middle = (np.isfinite(height[:, a[0]]).sum() - 1) // 2  # NaN sorts last
        return np.sort(height, axis=0)[middle].tolist(), np.sort(aside, axis=0)[middle].tolist()

    def _middle(self, joints: tuple[int, ...]) -> np.ndarray:
        return (self.poses[:, joints[0]] + self.poses[:, joints[-1]]) / 2


class Limb(NamedTuple):
    joints: tuple[int, int, int]
    upper: float
    lower: float
    score: float
    side: str
    leg_votes: int
    """How many of its names suit a leg, minus how many suit an arm."""


class Pair(NamedTuple):
    limbs: tuple[Limb, Limb]
    width: float
    score: float

    @property
    def length(self) -> float:
        return sum(limb.upper + limb.lower for limb in self.limbs) / 2

    @property
    def leg_score(self) -> float:
        """Above 0 for legs."""
        votes = sum(limb.leg_votes for limb in self.limbs)
        return _LEG_WIDTH - self.width / self.length + 0.1 * votes


def assign(source: Source) -> tuple[Assignment, bool]:
    """The skeleton's landmarks, and whether names told left from right; if not, that is a guess."""
    assert source.skeleton
    tree = Tree(source.points, source.skeleton.parents, source.positions)
    candidates = _distinct_pairs(tree)
    if not source.accepted:
        _check_one_biped(tree, source.skeleton, candidates)
    legs, arms = _legs_and_arms(tree, candidates)
    found: dict[str, tuple[int, ...]] = {}
    pairs, named = _by_side(tree, legs, arms)
    twists = _twisting_wrists(tree, arms) if arms else {}
    for kinds, tip, limbs in zip((LEG, ARM), ("toe", "hand"), pairs, strict=True):
        for side, limb in zip(SIDES, limbs, strict=False):
            found |= {sided(side, kind): (j,) for kind, j in zip(kinds, limb.joints, strict=True)}
            end = limb.joints[2]
            base = twists.get(end, end)
            found[sided(side, tip)] = _tips(tree, limb, base, single=tip == "toe")
            if end in twists:
                found[sided(side, "forearm_twist")] = found.pop(sided(side, "wrist"))
                found[sided(side, "hand_base")] = (base,) * (base != end)
    if arms:
        found |= _trunk(tree, legs, arms)
    return Assignment.of(found, frozenset(found)), named


def _distinct_pairs(tree: Tree) -> list[Pair]:
    """The likeliest pairs of limbs that share no bones, best first."""
    pairs = [pair for two in combinations(_limbs(tree), 2) if (pair := _pair(tree, *two))]
    distinct: list[Pair] = []
    for pair in sorted(pairs, key=lambda pair: -pair.score):
        if distinct and (pair.score < 0.25 * distinct[0].score or len(distinct) == 6):
            break
        if not any(_overlap(tree, pair, other) for other in distinct):
            distinct.append(pair)
    return distinct


def _check_one_biped(tree: Tree, skeleton: Skeleton, pairs: list[Pair]) -> None:
    """Refuse a rig that stands on several pairs of limbs, unless it is a person on all fours."""
    like = [pair for pair in pairs if pair.score > 0.4 * pairs[0].score]
    if len(like) < 2:
        return
    joints = [[limb.joints for limb in pair.limbs] for pair in like]
    limbs = tree.poses[:, joints]
    standing, upright = _stance(limbs, like[0].length)
    if upright:
        standing = 0
    else:
        on_all_fours, upright = _stance(skeleton.rest_pose()[None, joints], like[0].length)
        short, long = sorted(pair.length for pair in like[:2])
        human = short < 0.85 * long and tree.span(*map(_roots, like[:2])) < 0.8 * long
        if bool(on_all_fours) != upright:  # offsets that all run along one axis show both
            standing = max(standing, on_all_fours) if on_all_fours else 0
        elif human and standing == 1:
            standing = 0
    # A crab's legs point away from each other, in every pair.
    directions = unit_vectors(limbs[:, :, :, 2] - limbs[:, :, :, 0])
    if len(like) > 2 and directions.prod(axis=2).sum(axis=-1).mean(axis=0).max() < 0.2:
        standing = len(like) - 1
    if standing:
        raise MotionError(
            f"the skeleton stands on {2 + 2 * standing} legs, so it is no person's; "
            "only human bodies can be searched"
        )
    if len(pairs) >= 4 and any(_apart(tree, pairs[0], other) for other in pairs[1:]):
        raise MotionError("the skeleton holds two bodies; export each to a file of its own")


def _stance(limbs: np.ndarray, length: float) -> tuple[int, bool]:
    """How many pairs reach the ground beside the first, and whether the trunk is upright.

    `limbs` is (poses, pairs, 2 sides, 3 joints, 3). A trunk is upright if it runs on in line with
    a pair of limbs.
    """
    roots, ends = limbs[:, :, :, 0].mean(axis=2), limbs[:, :, :, 2].mean(axis=2)
    down, trunks = unit_vectors(ends - roots), unit_vectors(roots - roots[:, :1])
    in_line = np.maximum(-(trunks * down[:, :1]).sum(-1), (trunks * down).sum(-1)).mean(axis=0)
    parallel = (down * down[:, :1]).sum(-1).mean(axis=0) > 0.5
    level = np.abs(((ends - ends[:, :1]) * down[:, :1]).sum(-1)).mean(axis=0) < 0.45 * length
    return int((parallel & level)[1:].sum()), bool(in_line.max() > 0.75)


def _legs_and_arms(tree: Tree, pairs: list[Pair]) -> tuple[Pair | None, Pair | None]:
    if not pairs:
        return None, None
    best, *others = pairs
    # The second pair is of the other kind, on the same trunk, and not at the same end of it.
    for other in others:
        legs, arms = sorted((best, other), key=lambda pair: -pair.leg_score)
        trunk = tree.span(_roots(legs), _roots(arms))
        if legs.leg_score > arms.leg_score + 0.05 and 0.25 < trunk / legs.length < 2.5:
            return legs, arms
    return (best, None) if best.leg_score > 0 else (None, best)


def _limbs(tree: Tree) -> list[Limb]:
    """The likeliest limbs, best first."""
    limbs = []
    best = 0.0
    for middle in sorted(tree.joints, key=lambda j: -min(tree.bone[j], tree.reach[j])):
        if tree.reach[middle] <= _SMALLEST * best or _has_word(tree.names[middle][:1], _FINGERS):
            continue
        lowers = _bones(tree, middle, tree.children.__getitem__)
        for (root, upper, upper_odds), (end, lower, lower_odds) in product(
            _bones(tree, middle, tree.up), lowers
        ):
            if not 0.5 < lower / upper < 1.6:
                continue
            score = math.sqrt(upper * lower) * upper_odds * lower_odds
            if any(0.85 < tree.bone[child] / lower < 1.2 for child in tree.children[end]):
                score *= 0.6  # a tail or a braid goes on in bones of one length
            if lower > 1.2 * upper:
                score *= (1.2 * upper / lower) ** 2
            if _has_word(tree.names[end][:1], _ASIDE):
                score *= 0.5
            if _has_word(tree.names[middle][:1], _CONTROLS):
                score *= 0.3
            best = max(best, score)
            side, leg, arm = _votes((tree.names[root], tree.names[middle], tree.names[end]))
            score *= 1.15 ** max(leg, arm)
            limbs.append(Limb((root, middle, end), upper, lower, score, side, leg - arm))
    limbs = [limb for limb in limbs if limb.score > _SMALLEST * best]
    return sorted(limbs, key=lambda limb: -limb.score)[:_MOST_LIMBS]


def _bones(tree: Tree, start: int, onward: Tree.Step) -> list[tuple[int, float, float]]:
    """Where a bone from `start` may end, its length, and how likely it is to be a single bone."""
    bones = []
    paths: list[tuple[int, int, list[float], bool]] = [(start, j, [], True) for j in onward(start)]
    for before, end, earlier, named_twists in paths:  # grows as it goes
        child = max(before, end)
        if not tree.rigid[child]:
            continue
        pieces = [*earlier, tree.bone[child]]
        even = min(pieces) > 0.55 * max(pieces) and tree.children[end]
        odds = 1.0 if named_twists else 0.88 if even else 0.74
        bones.append((end, sum(pieces), odds))
        if len(bones) == _MOST_BONES:
            break
        for joint in onward(end) if len(pieces) <= _MOST_TWISTS else ():
            if tree.in_line(before, end, joint):
                twist = named_twists and _has_word(tree.names[end], _TWISTS)
                paths.append((end, joint, pieces, twist))
    return bones


@lru_cache(maxsize=4096)
def _votes(names: tuple[tuple[str, ...], ...]) -> tuple[str, int, int]:
    """The side that a limb's names give, and how many of them suit a leg, and an arm."""
    sides = {side_of(own[-1]) for own in names} - {""}
    leg, arm = (
        sum(any(k in kinds_of(name) for name in own) for k, own in zip(kinds, names, strict=True))
        for kinds in (LEG, ARM)
    )
    return sides.pop() if len(sides) == 1 else "", leg, arm


@lru_cache(maxsize=4096)
def _has_word(names: tuple[str, ...], wanted: frozenset[str]) -> bool:
    return any(word in wanted for name in names for word in words(name))


def _pair(tree: Tree, one: Limb, other: Limb) -> Pair | None:
    likeness = min(one.upper / other.upper, other.upper / one.upper)
    likeness *= min(one.lower / other.lower, other.lower / one.lower)
    a, b = one.joints[0], other.joints[0]
    if (
        likeness < 0.6
        or (one.side and one.side == other.side)
        or one.leg_votes * other.leg_votes < 0
    ):
        return None
    fork = tree.fork(a, b)
    if fork in (a, b, -1):
        return None
    width = tree.span((a,), (b,))
    if not 0.05 < width / (one.upper + one.lower) < 1.4:
        return None
    score = math.sqrt(one.score * other.score) * likeness**2
    if tree.depth[a] != tree.depth[b]:
        score *= 0.6
    return Pair((one, other) if a < b else (other, one), width, score)


def _roots(pair: Pair) -> tuple[int, ...]:
    return tuple(limb.joints[0] for limb in pair.limbs)


def _overlap(tree: Tree, one: Pair, other: Pair) -> bool:
    """Whether two pairs share bones, or lie in one place as a rig's control and skin bones do."""
    for a in one.limbs:
        for b in other.limbs:
            if tree.fork(a.joints[1], b.joints[1]) in (a.joints[1], b.joints[1]):
                return True
            if tree.span(a.joints[1:2], b.joints[1:2]) < 0.05 * a.upper:
                return True
    return False


def _apart(tree: Tree, one: Pair, other: Pair) -> bool:
    """Whether two pairs are of one kind, but too far apart to be on one body."""
    alike = abs(one.leg_score - other.leg_score) < 0.1 and other.score > 0.6 * one.score
    return alike and tree.span(_roots(one), _roots(other)) > 0.4 * one.length


def _by_side(
    tree: Tree, legs: Pair | None, arms: Pair | None
) -> tuple[list[tuple[Limb, ...]], bool]:
    """Each pair as left and right. A pair that names do not settle follows the other."""
    pairs: list[tuple[Limb, ...]] = [pair.limbs if pair else () for pair in (legs, arms)]
    named = [{limb.side for limb in pair} == set(SIDES) for pair in pairs]
    for i, pair in enumerate(pairs):
        if named[i] and pair[0].side == "right":
            pairs[i] = pair[::-1]
    if legs and arms and not all(named):
        hips, shoulders = (
            tree.poses[:, a.joints[0]] - tree.poses[:, b.joints[0]] for a, b in pairs
        )
        if np.nansum(hips * shoulders) < 0:
            follower = 0 if named[1] else 1
            pairs[follower] = pairs[follower][::-1]
    return pairs, any(named)


def _twisting_wrists(tree: Tree, arms: Pair) -> dict[int, int]:
    """For forearms that end early, each one's last joint and the joint where its hand bends.

    ASF rigs give the last third of a forearm a bone of its own, which only twists. Conversions to
    BVH keep that bone's joints but not its length.
    """
    if sum(limb.lower for limb in arms.limbs) > 0.79 * sum(limb.upper for limb in arms.limbs):
        return {}
    found = {}
    for limb in arms.limbs:
        _, elbow, twist = limb.joints
        ends = [
            joint
            for joint in tree.children[twist]
            if abs(tree.bone[joint] / limb.lower - 0.5) < 0.02 and tree.in_line(elbow, twist, joint)
        ]
        if ends or len(tree.names[twist]) > 2:
            found[twist] = max(ends, key=tree.reach.__getitem__, default=twist)
    return found


def _tips(tree: Tree, limb: Limb, base: int, *, single: bool) -> tuple[int, ...]:
    """The knuckles, or the ball of the foot: what lies a little beyond `base`."""
    starts = tree.children[base]
    starts = [j for j in starts if not _has_word(tree.names[j], _ASIDE)] or starts
    unnamed = len(starts) == len(tree.children[base])
    # A cartoon's foot may be longer than its shin.
    longest = 2 if single and any("toe" in kinds_of(tree.names[j][0]) for j in starts) else 0.9
    starts = [j for j in starts if tree.bone[j] < longest * limb.lower and tree.rigid[j]]
    if single and starts:
        starts = [max(starts, key=lambda j: tree.bone[j] + tree.reach[j])]
    tips = []
    for joint in starts[:8]:
        distance = tree.bone[joint]
        while distance < 0.12 * limb.lower and tree.children[joint]:
            joint = max(tree.children[joint], key=lambda j: tree.bone[j] + tree.reach[j])
            distance += tree.bone[joint]
        tips.append(joint)
    if unnamed and len(tips) > 1:
        # The thumb is the one that points away from the rest, or of two, from the forearm.
        directions = tree.directions(base, tips)
        forearm = tree.directions(limb.joints[1], [base])
        ahead = directions.mean(axis=1, keepdims=True) if len(tips) > 2 else forearm
        tips.pop(int(np.argmin(np.nansum(directions * ahead, axis=(0, 2)))))
    return tuple(tips)


def _trunk(tree: Tree, legs: Pair | None, arms: Pair) -> dict[str, tuple[int, ...]]:
    chest = tree.fork(*_roots(arms))
    found: dict[str, tuple[int, ...]] = {}
    if legs:
        base = _roots(legs)
        back = tree.path(tree.fork(*base), chest)
    else:
        back = tree.path(chest, -1)
        spans = {joint: tree.span((joint,), _roots(arms)) / arms.length for joint in back}
        lowest = max((j for j in back if spans[j] < 1.3), key=spans.__getitem__, default=chest)
        base = (lowest,)
        if spans[lowest] > 0.55:
            found["pelvis"] = base
    height, aside = tree.along(base, _roots(arms))
    if spine := [joint for joint in back if 0.2 < height[joint] < 0.8]:
        found["spine"] = (min(spine, key=lambda joint: abs(height[joint] - 0.5)),)
    limbs = [limb for pair in (legs, arms) if pair for limb in pair.limbs]
    off_limbs = tree.outside([limb.joints[0] for limb in limbs])
    if above := [joint for joint in off_limbs if 1.05 < height[joint] < 2 and aside[joint] < 0.8]:
        found |= _head(tree, chest, above, height, aside)
    return found


def _head(
    tree: Tree, chest: int, above: list[int], height: list[float], aside: list[float]
) -> dict[str, tuple[int, ...]]:
    """The head is where the neck forks into eyes and jaw, or else its last joint but the tip."""
    named = [j for j in above if any("head" in kinds_of(name) for name in tree.names[j][:2])]
    top = max(above, key=lambda joint: height[joint] - aside[joint] / 4)
    neck = [joint for joint in tree.path(tree.fork(chest, top), top)[1:] if joint in above]
    forks = [joint for joint in neck if len(tree.children[joint]) > 1]
    has_tip = len(tree.names[top]) == 1  # a tip of no length has merged with its joint
    head = (named or forks or neck[-2:] * has_tip or [top])[0]
    # Eyes and ears come in pairs of equal length. The top of the head does not.
    children = tree.children[head][:_MOST_BONES]
    crowns = [
        joint
        for joint in children
        if height[joint] > height[head]
        and sum(math.isclose(tree.bone[joint], tree.bone[j], rel_tol=0.05) for j in children) == 1
    ]
    return {"head": (head,), "head_top": tuple(sorted(crowns, key=height.__getitem__)[-1:])}
