"""A source becomes a canonical body: name the points, bridge the gaps, find the joints, orient."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motiondb.body import gaps, hierarchy, names, orient
from motiondb.body.canonical import Body
from motiondb.body.clusters import pivot
from motiondb.body.coordinates import AXES, CoordinateSystem, to_canonical
from motiondb.body.landmarks import LANDMARKS, SIDES, TRUNK, Assignment
from motiondb.body.mapping import overlay
from motiondb.body.people import people, performers
from motiondb.body.plan import Plan, columns, plan
from motiondb.body.skeleton import Skeleton
from motiondb.body.source import Source
from motiondb.errors import MotionError

_CROSSED = -0.7  # no trunk stays twisted by 135°
_REMEDY = "give a mapping file, which `motiondb inspect` drafts"
_NOTHING = Assignment((), frozenset())


class Fit(NamedTuple):
    """A body and how it was found, or why none was."""

    body: Body | None
    room: CoordinateSystem | None
    plan: Plan | None
    assignment: Assignment
    sides_guessed: bool = False
    """Whether a skeleton's left was told from its right by shape alone."""
    rest_frames: int = 0
    problem: str = ""


class _Attempt(NamedTuple):
    plan: Plan
    joints: np.ndarray
    """(frames in view, 20, 3), in the source's coordinates."""
    start: int
    bearing: orient.Bearing


def fit(source: Source) -> Fit:
    assignment = _NOTHING
    try:
        found, sides_guessed = _assign(source)
        room = source.room
        swapped = bool(room and room.swapped)
        left_handed = bool(room and room.left_handed)
        assignment = _with_mapping(source, found.swapped() if swapped else found)
        attempt = _attempt(source, assignment, left_handed)
        if not room and sides_guessed and attempt.bearing.facing < 0:
            swapped, assignment = True, _with_mapping(source, found.swapped())
            attempt = _attempt(source, assignment, left_handed)
        if not room and attempt.bearing.facing < orient.BACKWARDS:
            left_handed = True
            attempt = _attempt(source, assignment, left_handed)
        _check(attempt.bearing, by_hand=bool(assignment.pooled or source.mapping))
    except MotionError as error:
        return Fit(None, None, None, assignment, problem=str(error))

    rest = orient.rest_frames(attempt.joints, source.fps, attempt.bearing)
    joints = attempt.joints[rest:]
    if not room:
        up = source.up or orient.find_up(
            joints,
            source.fps,
            attempt.bearing,
            has_floor=names.has_floor(source.points),
            rest_up=lambda: _rest_up(source.skeleton, found),
        )
        room = CoordinateSystem(
            source.scale or orient.find_scale(attempt.bearing), up, left_handed, swapped
        )
    body = Body(to_canonical(joints, room), attempt.plan.parts, source.fps, attempt.start + rest)
    return Fit(body, room, attempt.plan, assignment, sides_guessed, rest)


def _assign(source: Source) -> tuple[Assignment, bool]:
    """The landmarks that names and hierarchy give, and whether their sides are only a guess."""
    groups = performers(source.points, source.positions)
    if len(groups) > 1:
        found = _some(list(people(source.points, source.positions)))
        raise MotionError(
            f"the points are those of {len(groups)} people ({found}); keep one, "
            "or choose with person= or --person"
        )
    named = groups[0].assignment if groups else _NOTHING
    if source.skeleton:
        shaped, sided = hierarchy.assign(source.points, source.skeleton.parents, source.positions)
        if shaped.points and not sided:
            return shaped, True
        return _completed(shaped, named), False
    if groups and (pair := groups[0].far_end_points):
        left, right = source.positions[-1, pair]
        if np.any(left != right):
            return names.assign(groups[0].terms, far_ends=True), False
    return named, False


def _completed(shaped: Assignment, named: Assignment) -> Assignment:
    """Add by name what shape alone cannot find: a limb without a fellow, a trunk without arms."""
    found = dict(shaped.points)
    limbs = {segment for name in found for segment in LANDMARKS[name].segments} - set(TRUNK)
    whole = "left_hip" in found and "left_shoulder" in found
    taken = {index for indices in found.values() for index in indices}
    extra = {
        name: indices
        for name, indices in named.points
        if not whole and taken.isdisjoint(indices) and limbs.isdisjoint(LANDMARKS[name].segments)
    }
    return Assignment.of(extra | found, shaped.pooled)


def _with_mapping(source: Source, assignment: Assignment) -> Assignment:
    return overlay(assignment, source.mapping, source.points) if source.mapping else assignment


def _attempt(source: Source, assignment: Assignment, left_handed: bool) -> _Attempt:
    if not assignment.points:
        what = "the skeleton has no pair of limbs" if source.skeleton else "no name is a known one"
        raise MotionError(f"no body among the points ({_some(source.points)}): {what}; {_REMEDY}")
    indices, on_trunk, lone_pelvis = columns(assignment)
    points = source.positions.take(indices, axis=1).astype(np.float32, copy=False)
    centred = lone_pelvis is not None and not points[:, lone_pelvis].any()
    seen = gaps.survey(
        points, on_trunk, source.fps, zeros_are_gaps=not (source.skeleton or centred)
    )
    chosen = plan(assignment, seen.coverage, left_handed)
    if chosen is None:
        raise MotionError(_why_no_part(source, assignment, seen))
    points = points[seen.start : seen.stop]
    if seen.has_gaps:
        gaps.bridge(points, chosen.donors, source.fps)
    joints, averages = chosen.program.run(points)
    for joint, upper, lower in chosen.pivots:
        joints[:, joint] = pivot(points[:, upper], points[:, lower], joints[:, joint])
    return _Attempt(chosen, joints, seen.start, orient.Bearing.of(averages))


def _why_no_part(source: Source, assignment: Assignment, seen: gaps.Survey) -> str:
    if seen.start == seen.stop:
        return "nobody is in view: every frame is a gap; choose other frames or another trial"
    if plan(assignment, bytes([gaps.WHOLE]) * len(seen.coverage), False):
        indices = columns(assignment).points
        lost = [source.points[i] for i, c in zip(indices, seen.coverage, strict=True) if not c]
        return (
            f"no part of the body is whole: {_some(lost)} "
            "lack data in most frames; fill their gaps, or choose the frames that have them"
        )
    found = [name for name, _ in assignment.points]
    if len(found) == len(source.points) and len({LANDMARKS[name].side for name in found}) == 1:
        return (
            f"its points ({_some(found)}) lie on one side, so nothing tells which way the body "
            "faces; export both hips or both shoulders with the limb"
        )
    return (
        f"no body among the points: the known landmarks ({_some(found)}) "
        f"make no whole limb with both hips or both shoulders; {_REMEDY}"
    )


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:6]) + (", ..." if len(items) > 6 else "")


def _check(bearing: orient.Bearing, *, by_hand: bool) -> None:
    """Crossed knees are a slip in markers or a mapping made `by_hand`, but noise in a camera."""
    if not bearing.stature > 1e-12:
        raise MotionError("the body has no size: its joints all lie in one place; check the export")
    if bearing.untwisted < _CROSSED or (by_hand and bearing.uncrossed < 0):
        others = "shoulders" if bearing.untwisted < _CROSSED else "knees"
        raise MotionError(
            f"left and right are swapped between the hips and the {others}; "
            f"correct the names, or {_REMEDY}"
        )


def _rest_up(skeleton: Skeleton | None, assignment: Assignment) -> str | None:
    """The axis from a skeleton's ankles to its shoulders at rest, if it stands along one."""
    found = dict(assignment.points)
    wanted = [f"{side}_{kind}" for kind in ("ankle", "hip", "shoulder") for side in SIDES]
    if not skeleton or not all(name in found for name in wanted):
        return None
    places = skeleton.offsets.copy()
    for joint, parent in enumerate(skeleton.parents):
        places[joint] += places[parent] if parent >= 0 else 0
    chain = places[[found[name][0] for name in wanted]]
    rises = chain[2:] - chain[:4]
    rise = np.mean(rises / (np.linalg.norm(rises, axis=1, keepdims=True) + 1e-30), axis=0)
    along = np.concatenate([rise, -rise])
    return AXES[along.argmax()] if along.max() > 0.9 else None
