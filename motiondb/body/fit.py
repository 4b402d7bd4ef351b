"""A source becomes a canonical body: name the points, fill the gaps, find the joints, orient."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from motiondb.body import gaps, hierarchy, names, plausibility, up_axis
from motiondb.body.canonical import Body
from motiondb.body.coordinates import CoordinateSystem, conversion
from motiondb.body.landmarks import LANDMARKS, TRUNK, Assignment
from motiondb.body.layouts import layouts
from motiondb.body.mapping import overlay
from motiondb.body.people import people, person_groups
from motiondb.body.plan import Plan, columns, pivot, plan
from motiondb.body.posture import Posture
from motiondb.body.rest import rest_frames
from motiondb.body.skeleton import lengths
from motiondb.body.source import Source
from motiondb.errors import MotionError
from motiondb.numeric.jit import exact_kernel
from motiondb.wording import some

_REMEDY = "give a mapping file, which `motiondb inspect` drafts"
_UNCLEAR = "the up axis is unclear: the pose fits {0} and {1}; state it with --up (up=)"
_ALTERNATE = "the frames alternate between two or more people"
_NOTHING = Assignment((), frozenset())


class Fit(NamedTuple):
    """A body and how it was found, or why none was."""

    body: Body | None
    coordinates: CoordinateSystem | None
    plan: Plan | None
    assignment: Assignment
    sides_guessed: bool = False
    """Whether a skeleton's left was told from its right by shape alone."""
    rest_frames: int = 0
    outliers: int = 0
    up_from_hint: bool = False
    """Whether the up axis would have been unclear, or another, without the source's hints."""
    problem: str = ""
    """Why there is no body or, for a stored clip that has one, why it fails today's checks."""


class _Attempt(NamedTuple):
    plan: Plan
    points: np.ndarray
    joints: np.ndarray
    """(frames in view, 21, 3), in the source's coordinates: what the plan's program gives."""
    seen: gaps.Visibility
    posture: Posture


def fit(source: Source) -> Fit:
    if not source.accepted or source.coordinates:
        fitted = _fit(source)
        if source.suspect and fitted.body:
            return fitted._replace(problem=f"in its take, {source.suspect}")
        return fitted
    if (checked := _fit(source._replace(accepted=False))).body:
        return checked
    return _fit(source)._replace(problem=checked.problem)


def why_suspect(source: Source, fitted: Fit) -> str:
    """What speaks against the body of a stored clip, which an older release may have let in."""
    if fitted.problem or not source.coordinates:
        return fitted.problem
    # A cut has its take's axis, and may well be too short to pass by itself.
    alone, up = _fit(source._replace(accepted=False, coordinates=None)), source.coordinates.up
    if alone.coordinates and alone.coordinates.up != up:
        return f"it has its take's up axis, {up}, but the pose shows {alone.coordinates.up}"
    return alone.problem if alone.problem.startswith(_ALTERNATE) else ""


def _fit(source: Source) -> Fit:
    assignment, system, up_from_hint = _NOTHING, source.coordinates, False
    try:
        found, sides_guessed = _assign(source)
        swapped, left_handed = (system.swapped, system.left_handed) if system else (False, False)
        assignment = _with_mapping(source, found.swapped() if swapped else found)
        attempt = _attempt(source, assignment, left_handed)
        depth_camera = names.from_depth_camera(source.points)
        if not system and sides_guessed and attempt.posture.facing < 0:
            swapped, assignment = True, _with_mapping(source, found.swapped())
            attempt = _attempt(source, assignment, left_handed)
        if not system and attempt.posture.is_mirrored(depth_camera=depth_camera):
            left_handed = True
            attempt = _attempt(source, assignment, left_handed)
        posture, joints = attempt.posture, attempt.joints
        if not posture.stature > 1e-12:
            raise MotionError("the body has no size: its joints lie in one place; check the export")
        first, last = rest_frames(joints, source.fps, posture.metre)
        joints = joints[first : len(joints) - last]
        if not source.accepted:
            _check(source, attempt, joints, by_hand=bool(assignment.pooled or source.mapping))
        if not system:
            if not (up := source.up):
                choice, up_from_hint = _choose_up(source, assignment, attempt, joints, depth_camera)
                if not (choice.clear or source.accepted):
                    raise MotionError(_UNCLEAR.format(*choice))
                up = choice.up
            scale = source.scale or posture.scale
            system = CoordinateSystem(scale, up, left_handed, swapped)
    except MotionError as error:
        return Fit(None, None, None, assignment, problem=str(error))
    chosen, seen = attempt.plan, attempt.seen
    joints = _converted(joints, *conversion(system))
    body = Body(joints, chosen.parts, source.fps, seen.start + first)
    rest = first + last
    return Fit(body, system, chosen, assignment, sides_guessed, rest, seen.outliers, up_from_hint)


def _assign(source: Source) -> tuple[Assignment, bool]:
    """The landmarks that names and hierarchy give, and whether their sides are only a guess."""
    groups = person_groups(source.points, source.positions)
    if len(groups) > 1 and not source.accepted:
        found = some(list(people(source.points, source.positions)))
        raise MotionError(
            f"the points are those of {len(groups)} people ({found}); keep one, "
            "or choose with person= or --person"
        )
    groups = sorted(groups, key=lambda group: -len(group.terms))
    named = groups[0].assignment if groups else _NOTHING
    if source.skeleton:
        shaped, sided = hierarchy.assign(source)
        if shaped.points and not sided:
            return shaped, True
        return _completed(shaped, named), False
    if groups and (pair := groups[0].far_end_points) and _lie_apart(source.positions, pair):
        return names.assign(groups[0].terms, far_ends=True), False
    return named, False


def _lie_apart(positions: np.ndarray, pair: list[int]) -> bool:
    """Whether two points are further apart than noise explains, in most frames that show both."""
    shown = np.flatnonzero((np.abs(positions[:, pair]).sum(axis=2) > 0).all(axis=1))
    poses = positions[shown[:: len(shown) // 16 + 1]]
    spans = lengths(poses - poses[:, pair[:1]])
    return bool(2 * np.sum(spans[:, pair[1]] > 0.05 * np.nanmedian(spans, axis=1)) > len(poses))


def _completed(shaped: Assignment, named: Assignment) -> Assignment:
    """Add by name what shape alone cannot find: an unpaired limb, or a trunk without arms."""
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
        raise MotionError(f"no body among the points ({some(source.points)}): {what}; {_REMEDY}")
    indices, on_trunk, lone_pelvis = columns(assignment)
    centred = lone_pelvis is not None and not source.positions[:, indices[lone_pelvis]].any()
    zeros = not (source.skeleton or centred)
    points, seen = gaps.find(source.positions, indices, on_trunk, source.fps, zeros=zeros)
    chosen = plan(assignment, seen.coverage, left_handed)
    if chosen is None:
        raise MotionError(_why_no_part(source, assignment, seen))
    points = points[seen.start : seen.stop]
    if seen.has_gaps:
        gaps.fill(points, chosen.donors, source.fps)
    joints = chosen.program.run(points)
    for joint, upper, lower in chosen.pivots:
        joints[:, joint] = pivot(points[:, upper], points[:, lower], joints[:, joint])
    return _Attempt(chosen, points, joints, seen, Posture.of(joints, chosen.has_feet))


def _why_no_part(source: Source, assignment: Assignment, seen: gaps.Visibility) -> str:
    if seen.start == seen.stop:
        return "nobody is in view: every frame is a gap; choose other frames or another trial"
    if plan(assignment, bytes([gaps.WHOLE]) * len(seen.coverage), False):
        indices = columns(assignment).points
        lost = [source.points[i] for i, c in zip(indices, seen.coverage, strict=True) if not c]
        return (
            f"no part of the body is whole: {some(lost)} "
            "lack data in most frames; fill their gaps, or choose the frames that have them"
        )
    found = [name for name, _ in assignment.points]
    if len(found) == len(source.points) and len({LANDMARKS[name].side for name in found}) == 1:
        return (
            f"its points ({some(found)}) lie on one side, so nothing tells which way the body "
            "faces; export both hips or both shoulders with the limb"
        )
    return (
        f"no body among the points: the known landmarks ({some(found)}) "
        f"make no whole limb with both hips or both shoulders; {_REMEDY}"
    )


def _check(source: Source, attempt: _Attempt, joints: np.ndarray, *, by_hand: bool) -> None:
    """Raise MotionError unless `joints` are those of one person, in three dimensions."""
    posture = attempt.posture
    if not source.skeleton:  # which is rigid by construction, and judged by its hierarchy
        if cause := plausibility.why_not_3d(
            attempt.points, joints, posture, attempt.seen.thickness, up_given=bool(source.up)
        ):
            raise MotionError(cause)
        if cause := plausibility.why_no_body(posture):
            remedy = "if the numbers are angles or other features, export positions; else check "
            remedy += "the names, the layout or the mapping"
            if layout := _fitting_layout(source):
                remedy = f"the layout {layout} fits, so give that with --points (points=)"
            raise MotionError(f"this is no body: {cause}; {remedy}")
    if (first := attempt.seen.alternate_from) is not None:
        raise MotionError(
            f"{_ALTERNATE} from frame {first}; keep the rows of one, at the same frame rate, "
            "or give a table a column headed `person`"
        )
    if others := plausibility.swapped_sides(posture, by_hand=by_hand):
        raise MotionError(
            f"left and right are swapped between the hips and the {others}; "
            f"correct the names, or {_REMEDY}"
        )


def _fitting_layout(source: Source) -> str | None:
    for name, points in layouts().items():
        if len(points) == len(source.points):
            other = source._replace(points=points)
            with suppress(MotionError):
                if not plausibility.why_no_body(_attempt(other, _assign(other)[0], False).posture):
                    return name
    return None


def _choose_up(
    source: Source, assignment: Assignment, attempt: _Attempt, joints: np.ndarray, camera: bool
) -> tuple[up_axis.Choice, bool]:
    """The up axis, and whether it is owed to the source's hints."""

    def judge(frames: np.ndarray) -> up_axis.AxisScores:
        return up_axis.AxisScores.of(
            frames, source.fps, attempt.posture, attempt.plan.trusted, camera
        )

    if source.skeleton:
        rig = up_axis.rest_up(source.skeleton, assignment)
        usual = None if rig else "+y"
    else:
        rig, usual = names.usual_up(source.points), None
    scores, priors = judge(joints), (source.floor_normal or rig, source.up_hint or usual)
    choice = scores.choose(*priors)
    if not choice.clear:
        # A take of many postures blurs into none, but it is enough that one of them is clear.
        choices = [judge(each).choose(*priors) for each in up_axis.windows(joints, source.fps)]
        choice = choice._replace(clear={each.up for each in choices if each.clear} == {choice.up})
    if source.floor_normal not in (None, choice.up):
        choice = choice._replace(rival=str(source.floor_normal), clear=False)
    if priors == (rig, usual):
        return choice, False
    unaided = scores.choose(rig, usual)
    return choice, not (unaided.clear and unaided.up == choice.up)


@exact_kernel
def _converted(joints: np.ndarray, axes: tuple[int, ...], factors: tuple[float, ...]) -> np.ndarray:
    """The twenty joints in canonical coordinates."""
    converted = np.empty((len(joints), 20, 3), np.float32)
    for t in range(len(joints)):
        for j in range(20):
            for k in range(3):
                converted[t, j, k] = joints[t, j, axes[k]] * np.float32(factors[k])
    return converted
