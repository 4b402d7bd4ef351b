"""One motion against a group: each angle's mean and standard deviation over the subjects."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from motiondb.body.selection import PartSpec, Selection, select
from motiondb.comparison import measures
from motiondb.comparison.bands import Band, GroupComparison, Spread
from motiondb.errors import MotionError, QueryError
from motiondb.features.alignment import align
from motiondb.formats.sources import Source, as_motion
from motiondb.motion import Motion
from motiondb.motion.metadata import as_id
from motiondb.segment.cycles import gait_cycles
from motiondb.segment.phases import as_cycle
from motiondb.segment.pieces import trial_of

_SHARES = np.linspace(0, 1, 101)
_MOST_POINTS = 2000
_TRUNK = {"pelvis", "neck"}

_Values = dict[str, np.ndarray | float]
"""A clip's curve for each angle, and its value for each gait measure."""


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
    selection = measures.shared_selection([(a.name or "the motion", a)], part)
    reference = _Reference(_representative(a, selection), selection)
    sums: dict[tuple[str, str], dict[str, tuple]] = defaultdict(dict)
    first: list[_Values] = []  # the clips' own values, for as long as all are of one subject
    clips: list[str] = []
    left_out: list[str] = []
    for member in group:
        if member.name == a.name and np.array_equal(member.positions, a.positions, equal_nan=True):
            continue
        found = reference.lined_up(member, mirror) if member.parts else []
        (clips if found else left_out).append(member.name or "")
        for values in found:
            totals = sums[_subject(member, by)]
            for name, value in values.items():
                total, count = totals.get(name, (0, 0))
                totals[name] = total + value, count + 1
            if len(sums) == 1:
                first.append(values)
    subjects = [{name: t / n for name, (t, n) in totals.items()} for totals in sums.values()]

    def column(name: str) -> np.ndarray:
        return np.array([x[name] for x in (subjects if len(subjects) > 1 else first) if name in x])

    motion, cycle, frames = reference.motion, reference.cycle, reference.frames
    bands = {
        name: Band.of(angle.at(frames), others, angle.noise)
        for name, angle in reference.angles.items()
        if len(others := column(name)) > 1
    }
    if not bands:
        raise QueryError(_why_no_band(reference, clips, left_out))
    gait = measures.gait_measures(motion, cycle, selection) if cycle else {}
    return GroupComparison(
        a=motion,
        mirrored=mirror,
        estimated=[name for name in selection.names if name not in reference.known],
        cut_from=None if motion is a else a,
        cycle=cycle,
        frames=frames + motion.body.start,
        clips=clips,
        left_out=left_out,
        subjects=len(subjects),
        unnamed=sum(kind == "trial" for kind, _ in sums),
        angles=dict(sorted(bands.items(), key=lambda x: (x[1].noisy, not x[1].clear, -x[1].rms))),
        gait={
            name: Spread(value, float(others.mean()), float(others.std(ddof=1)))
            for name, value in gait.items()
            if len(others := column(name)) > 1
        },
    )


class _Reference:
    """The motion that the group is lined up with. Curves are sampled at its body's `frames`."""

    def __init__(self, motion: Motion, selection: Selection) -> None:
        self.motion, self.selection, self.cycle = motion, selection, as_cycle(motion)
        self.known = measures.measured_joints(motion)
        self.angles = measures.selected_angles(motion, self.known, selection)
        count = len(motion.body.joints)
        self.frames = np.linspace(0, count - 1, min(count, _MOST_POINTS))
        if self.cycle:
            self.frames = self.cycle.frames_at(_SHARES, self.cycle.side, motion.body)

    def lined_up(self, member: Motion, mirror: bool) -> list[_Values]:
        """The member's values, if any. Against a cycle, a walking trial gives each cycle's."""
        clips = _cycles(member) if self.cycle and not as_cycle(member) else [member]
        return [found for x in clips if (found := self._values(x.mirrored() if mirror else x))]

    def _values(self, clip: Motion) -> _Values:
        selection, gait = self.selection, {}
        if not (shared := [part for part in selection.parts if part in clip.parts]):
            return {}
        if not self.cycle:
            joints = selection if len(shared) == len(selection.parts) else select(shared)
            frames = np.interp(self.frames, *align(self.motion.body, clip.body, joints).T)
        elif cycle := as_cycle(clip):
            frames = cycle.frames_at(_SHARES, self.cycle.side, clip.body)
            gait = measures.gait_measures(clip, cycle, selection)
        else:
            return {}
        # Without a trunk, a shoulder's angles are measured in another way.
        known = measures.measured_joints(clip) & self.known
        alike = (known >= _TRUNK) == (self.known >= _TRUNK)
        angles = measures.selected_angles(clip, known, selection).items()
        curves = {name: x.at(frames) for name, x in angles if alike or "shoulder" not in name}
        return {**curves, **gait} if curves else {}


def _representative(a: Motion, selection: Selection) -> Motion:
    """`a` itself or, if it is mostly a walk, its cycle of median duration: of the selected leg if
    only one is, or else of the left."""
    cycles = [] if as_cycle(a) else _cycles(a)
    covered = {each.first_frame + frame for each in cycles for frame in range(len(each))}
    if len(covered) <= 0.4 * len(a.body.joints):
        return a
    side = "right" if {"left_leg", "right_leg"} & {*selection.parts} == {"right_leg"} else "left"
    chosen = sorted([each for each in cycles if each.meta["side"] == side] or cycles, key=len)
    return chosen[(len(chosen) - 1) // 2]


def _cycles(motion: Motion) -> list[Motion]:
    with suppress(MotionError):
        return gait_cycles(motion)
    return []


def _subject(member: Motion, by: str | None) -> tuple[str, str]:
    """A clip that names no subject counts with the others from its trial."""
    meta, key = member.meta, by or "subject"
    value = meta.get(key, next((v for k, v in meta.items() if k.lower() == key.lower()), None))
    if value is not None:
        return "subject", as_id(value)
    if by:
        raise QueryError(f"{member.name} has no {by!r}; set it, or filter that clip out")
    return "trial", trial_of(meta) or member.name or ""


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
