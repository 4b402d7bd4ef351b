"""How to compute the joints from a set of points. It is cached by their names and coverage."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from motiondb.body.anatomy import Figure, figure
from motiondb.body.canonical import JOINTS
from motiondb.body.formula import Program, compile_program, mean, point
from motiondb.body.gaps import MISSING
from motiondb.body.landmarks import (
    CLUSTERS,
    LANDMARKS,
    PELVIS_MARKERS,
    SIDES,
    TRUNK,
    Assignment,
    Landmark,
)
from motiondb.body.skeleton import unit_vectors

_HINGES = (("knee", "thigh", "shank"), ("elbow", "upper_arm", "forearm"))
_TIPS = {"spine", "head", "left_hand", "right_hand", "left_foot", "right_foot"}
_MOST_DONORS = 24


class Columns(NamedTuple):
    """The points that a mapping may use. A column is a place in this list."""

    points: np.ndarray
    on_trunk: np.ndarray
    """For each column, 1 if it is on the trunk. Only those tell whether the person is in view."""
    lone_pelvis: int | None
    """The pelvis's column, if there are no hips to find it from."""


class Plan(NamedTuple):
    program: Program
    """Gives the canonical joints, then a direction out of the front of the body."""
    parts: tuple[str, ...]
    donors: np.ndarray
    pivots: tuple[tuple[int, list[int], list[int]], ...]
    """Each joint that lies between two clusters, and their columns."""
    landmarks: dict[str, list[int]]
    """The points that stand for each landmark."""
    joints: dict[str, list[int]]
    """The points that each joint is found from."""
    guessed: frozenset[str]
    """The joints that have no point of their own."""
    trusted: np.ndarray
    """(20,) float32: 1 for a joint that is evidence of the posture, and else NaN."""
    has_feet: bool


@lru_cache(maxsize=256)
def columns(assignment: Assignment) -> Columns:
    marks = {index: LANDMARKS[name] for name, indices in assignment.points for index in indices}
    on_trunk = [mark.segments[0] in TRUNK and mark.kind != "hip" for mark in marks.values()]
    if sum(on_trunk) < 3:
        roots = ("hip", "hip_model", "trochanter", "shoulder", "acromion")
        on_trunk = [mark.segments[0] in TRUNK or mark.kind in roots for mark in marks.values()]
    kinds = [mark.kind for mark in marks.values()]
    pelvis = kinds.index("pelvis") if "pelvis" in kinds and "hip" not in kinds else None
    return Columns(np.array(list(marks), np.intp), np.array(on_trunk, np.intp), pelvis)


@lru_cache(maxsize=512)
def plan(assignment: Assignment, coverage: bytes, left_handed: bool) -> Plan | None:
    """The plan for points with this `coverage`, one byte a column. None if they make no part."""
    points = columns(assignment).points.tolist()
    column = {index: place for place, index in enumerate(points)}
    chosen: dict[str, list[int]] = {}
    for name, indices in assignment.points:
        if seen := [column[index] for index in indices if coverage[column[index]] != MISSING]:
            pooled = name in assignment.pooled
            chosen[name] = seen if pooled else [max(seen, key=coverage.__getitem__)]
    marks = {column: LANDMARKS[name] for name, found in chosen.items() for column in found}
    vectors = {name: mean([point(c) for c in found]) for name, found in chosen.items()}
    body = figure(vectors, left_handed=left_handed)
    if not body.parts or not {"pelvis", "neck"} & body.joints.keys():
        return None
    results = [*map(body.joints.get, JOINTS), body.front]
    used = {column for vector in results if vector for column in vector.columns()}
    unmarked = {
        f"{side}_{joint}": (chosen[f"{side}_{upper}"], chosen[f"{side}_{lower}"])
        for side in SIDES
        for joint, upper, lower in _HINGES
        if f"{side}_{joint}" in body.joints
        and not any(name.startswith(f"{side}_{joint}") for name in chosen)
    }
    pivots = tuple(
        (JOINTS.index(joint), upper, lower)
        for joint, (upper, lower) in unmarked.items()
        if min(len(upper), len(lower)) >= 3
    )
    real = body.joints.keys() - (body.guessed & _TIPS)
    return Plan(
        compile_program(results),
        body.parts,
        _donors(marks, used),
        pivots,
        {name: [points[c] for c in found] for name, found in chosen.items()},
        {joint: sorted(points[c] for c in own) for joint, own in _own_columns(body, marks).items()},
        body.guessed.union(unmarked),
        np.array([1 if joint in real else np.nan for joint in JOINTS], np.float32),
        bool(real & {"left_foot", "right_foot"}),
    )


def _own_columns(body: Figure, marks: dict[int, Landmark]) -> dict[str, set[int]]:
    """For each joint, the columns that chiefly place it: on its segment, or else next to that."""
    own = {}
    for joint in filter(body.joints.__contains__, JOINTS):
        used = body.joints[joint].columns()
        segment, *inner = LANDMARKS[joint].segments
        places = ("left_girdle", "right_girdle") if joint == "neck" else (segment,)
        on = {c for c in used if marks[c].segments[0] in places and marks[c].kind not in CLUSTERS}
        near = {
            c for c in used if segment in marks[c].segments[:2] or marks[c].segments[0] in inner[:1]
        }
        own[joint] = on or near or used
    return own


def _donors(marks: dict[int, Landmark], used: set[int]) -> np.ndarray:
    """The table that `gaps.fill` takes. A limb's donors are on that limb or the trunk."""
    table = np.full((len(used), 2 + _MOST_DONORS), -1, np.int64)
    for row, column in enumerate(column for column in marks if column in used):
        own = marks[column]
        on_limb = own.segments[0] not in TRUNK
        segments = own.segments if on_limb else dict.fromkeys((*own.segments, *TRUNK))
        donors = [
            [
                other
                for other, mark in marks.items()
                if mark.segments[0] == segment
                and other != column
                and not (on_limb and mark.kind == "hip" and mark.side != own.side)
            ]
            for segment in segments
        ]
        # With two of its markers hidden, the pelvis still turns with the thorax.
        rigid = 2 if own.kind in PELVIS_MARKERS else 1
        entries = [
            column,
            sum(map(len, donors[:rigid])),
            *(other for group in donors for other in group),
        ]
        entries = entries[: table.shape[1] - 1]
        table[row, : len(entries)] = entries
    return table


def pivot(upper: np.ndarray, lower: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The functional joint centre, (frames, 3), between two clusters, (frames, 3 or more, 3).

    With each cluster's axes R and centre c, it minimises Σ |(R₁u + c₁) − (R₂v + c₂)|² over u and v.
    That leaves the place along a hinge's axis open, and every place if the joint never bends, so a
    small pull towards `guess` is added.
    """
    (r1, c1), (r2, c2) = _pose(upper), _pose(lower)
    pull = 0.02
    coupling = np.einsum("tij,tik->jk", r1, r2) / len(guess)
    normal = np.block([[(1 + pull) * np.eye(3), -coupling], [-coupling.T, (1 + pull) * np.eye(3)]])
    target = [
        np.einsum("tij,ti->j", axes, other - own + pull * (guess - own)) / len(guess)
        for axes, own, other in ((r1, c1, c2), (r2, c2, c1))
    ]
    u, v = np.linalg.solve(normal, np.concatenate(target)).reshape(2, 3)
    return (r1 @ u + c1 + r2 @ v + c2) / 2


def _pose(cluster: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axes as columns, (frames, 3, 3), and the centre, (frames, 3)."""
    cluster = cluster.astype(np.float64)
    x = unit_vectors(cluster[:, 1] - cluster[:, 0])
    z = unit_vectors(np.cross(x, cluster[:, 2] - cluster[:, 0]))
    return np.stack([x, np.cross(z, x), z], axis=-1), cluster.mean(axis=1)
