"""One motion against a group: each angle's mean and standard deviation over the subjects."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from motiondb.body.selection import PartSpec, Selection, select
from motiondb.comparison.bands import Band, GroupComparison, Spread
from motiondb.comparison.pair import (
    angle_at,
    body_of,
    gait_measures,
    in_body,
    measured_joints,
    selected_angles,
)
from motiondb.errors import MotionError, QueryError
from motiondb.features.alignment import align
from motiondb.features.goniometry import Measured
from motiondb.formats.sources import Source, as_motion
from motiondb.motion import Motion
from motiondb.segment.cycles import gait_cycles
from motiondb.segment.phases import Cycle, as_cycle
from motiondb.segment.pieces import trial_of

_SHARES = np.linspace(0, 1, 101)
_MOST_POINTS = 2000
_TRUNK = {"pelvis", "neck"}

_Values = dict[str, np.ndarray]
"""A clip's curve for each angle, and its value for each gait measure."""


class _Reference(NamedTuple):
    """The motion that the group is lined up with."""

    motion: Motion
    cycle: Cycle | None
    selection: Selection
    frames: np.ndarray
    """(n,): the frames of its body at which all curves are sampled."""
    angles: dict[str, Measured]


def compare_with_group(
    a: Source,
    group: Iterable[Motion],
    *,
    part: PartSpec = None,
    mirror: bool = False,
    by: str | None = None,
) -> GroupComparison:
    """`group` is read once, a clip at a time. `by` is the metadata key that names a subject."""
    a = as_motion(a)
    selection = _selection(a, part)
    reference = _reference(a, selection)
    sums: dict[tuple[str, ...], dict[str, list]] = defaultdict(dict)
    first: list[_Values] = []  # the clips' own values, for as long as all are of one subject
    clips: list[str] = []
    left_out: list[str] = []
    for member in group:
        if _is_same(member, a):
            continue
        found = list(_lined_up(member, reference, mirror))
        (clips if found else left_out).append(member.name or "")
        for values in found:
            totals = sums[_subject(member, by or "subject", required=by is not None)]
            for name, value in values.items():
                total, count = totals.get(name, (0, 0))
                totals[name] = [total + value, count + 1]
            if len(sums) == 1:
                first.append(values)

    subjects = [{name: t / n for name, (t, n) in totals.items()} for totals in sums.values()]
    samples = subjects if len(subjects) > 1 else first
    own = _sampled(reference.angles, reference.frames)
    bands = {
        name: Band.of(curve, others, reference.angles[name].noise)
        for name, curve in own.items()
        if len(others := _column(samples, name)) > 1
    }
    if not bands:
        raise QueryError(_why_no_band(reference, clips, left_out))
    measures = (
        gait_measures(reference.motion, reference.cycle, selection) if reference.cycle else {}
    )
    return GroupComparison(
        a=reference.motion,
        cut_from=None if reference.motion is a else a,
        cycle=reference.cycle,
        mirrored=mirror,
        frames=reference.frames + reference.motion.body.start,
        clips=clips,
        left_out=left_out,
        subjects=len(subjects),
        unnamed=sum(subject[0] != "subject" for subject in sums),
        angles=dict(sorted(bands.items(), key=lambda x: (x[1].noisy, not x[1].clear, -x[1].rms))),
        gait={
            name: Spread(value, float(others.mean()), float(others.std(ddof=1)))
            for name, value in measures.items()
            if len(others := _column(samples, name)) > 1
        },
    )


def _selection(a: Motion, part: PartSpec) -> Selection:
    parts = body_of(a, "the motion").parts
    selection = select(parts if part is None else part)
    selection.require(parts, a.name or "the motion")
    return selection


def _reference(a: Motion, selection: Selection) -> _Reference:
    """`a` itself or, for a recording that is mostly a walk, its most typical cycle."""
    cycle = as_cycle(a)
    if not cycle and (cycles := _cycles(a)):
        covered = np.zeros(len(a), bool)
        for each in cycles:
            covered[each.first_frame - a.first_frame :][: len(each)] = True
        if covered.sum() > 0.4 * len(a.body.joints):
            a = _typical(cycles, selection)
            cycle = as_cycle(a)
    body = a.body
    if cycle:
        frames = in_body(cycle.frames_at(_SHARES, cycle.side), body)
    else:
        frames = np.linspace(0, len(body.joints) - 1, min(len(body.joints), _MOST_POINTS))
    angles = selected_angles(body, measured_joints(a), selection)
    return _Reference(a, cycle, selection, frames, angles)


def _cycles(motion: Motion) -> list[Motion]:
    with suppress(MotionError):
        return gait_cycles(motion)
    return []


def _typical(cycles: list[Motion], selection: Selection) -> Motion:
    """The one of median duration; of the selected leg if only one is, or else the left."""
    legs = [part for part in selection.parts if part.endswith("leg")]
    side = "right" if legs == ["right_leg"] else "left"
    chosen = sorted([each for each in cycles if each.meta["side"] == side] or cycles, key=len)
    return chosen[(len(chosen) - 1) // 2]


def _is_same(member: Motion, a: Motion) -> bool:
    return member.name == a.name and np.array_equal(member.positions, a.positions, equal_nan=True)


def _subject(member: Motion, key: str, *, required: bool) -> tuple[str, ...]:
    """A clip that names no subject counts with the others from its trial."""
    meta = member.meta
    value = meta.get(key, next((v for k, v in meta.items() if k.lower() == key.lower()), None))
    if value is not None:
        return "subject", str(value)
    if required:
        raise QueryError(f"{member.name} has no {key!r}; set it, or filter that clip out")
    return "trial", trial_of(meta) or member.name or ""


def _lined_up(member: Motion, reference: _Reference, mirror: bool) -> Iterator[_Values]:
    """The member's values at the reference's frames. A walking trial gives each cycle's."""
    wanted = reference.selection.parts
    if not member.parts:
        return
    if not reference.cycle:
        member = member.mirrored() if mirror else member
        if shared := [part for part in wanted if part in member.parts]:
            selection = reference.selection if len(shared) == len(wanted) else select(shared)
            path = align(reference.motion.body, member.body, selection)
            if values := _sampled(_angles(member, reference), np.interp(reference.frames, *path.T)):
                yield values
        return
    whole = as_cycle(member)
    for clip, cycle in [(member, whole)] if whole else ((x, as_cycle(x)) for x in _cycles(member)):
        if cycle:
            clip, cycle = (clip.mirrored(), cycle.mirrored()) if mirror else (clip, cycle)
            frames = in_body(cycle.frames_at(_SHARES, reference.cycle.side), clip.body)
            if values := _sampled(_angles(clip, reference), frames):
                measures = gait_measures(clip, cycle, reference.selection)
                yield values | {name: np.array(value) for name, value in measures.items()}


def _angles(clip: Motion, reference: _Reference) -> dict[str, Measured]:
    """Those that are measured as the reference's are: without a trunk, a shoulder's are not."""
    theirs = measured_joints(reference.motion)
    known = measured_joints(clip) & theirs
    alike = (known >= _TRUNK) == (theirs >= _TRUNK)
    angles = selected_angles(clip.body, known, reference.selection)
    return {name: each for name, each in angles.items() if alike or "shoulder" not in name}


def _sampled(angles: dict[str, Measured], frames: np.ndarray) -> _Values:
    return {name: angle_at(each.degrees, frames) for name, each in angles.items()}


def _column(samples: list[_Values], name: str) -> np.ndarray:
    return np.array([values[name] for values in samples if name in values])


def _why_no_band(reference: _Reference, clips: list[str], left_out: list[str]) -> str:
    if not reference.angles:
        return "the chosen joints have no angle; choose a whole limb"
    if not clips and not left_out:
        return "no other clip passes the filter; `list --where` shows what does"
    if left_out:
        lack = "a gait cycle or " if reference.cycle else ""
        return (
            f"{len(left_out)} of the group's {len(clips) + len(left_out)} clips, such as "
            f"{left_out[0]}, lack {lack}the chosen parts; a group needs two that have them"
        )
    return f"a group needs two clips with the same angles; to compare with {clips[0]}, name it"
