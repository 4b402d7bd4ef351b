"""How a motion's points became a body, as plain data for people to read and correct."""

import json
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.body.coordinates import spelt_unit, unit_name
from motiondb.body.fit import Fit
from motiondb.body.people import people
from motiondb.body.source import Source


@dataclass(frozen=True)
class Rig:
    """What `motiondb inspect` shows. `dataclasses.asdict` of it is fit for JSON."""

    parts: list[str]
    units: str | None
    """None where sizes are arbitrary."""
    up: str | None
    left_handed: bool
    """Whether the coordinates were reflected so that the body faces forward."""
    joints: dict[str, list[str]]
    """Each canonical joint that the body has, and the points that place it."""
    estimated: list[str]
    """The joints for which the source has no point of their own."""
    landmarks: dict[str, list[str]]
    """The points that stand for each landmark: the entries of a mapping file."""
    unused: list[str]
    frames: tuple[int, int] | None
    """The frames that the body covers, `stop` excluded."""
    gaps: dict[str, int]
    """For each point that is ever lost, in how many frames."""
    people: list[str]
    notes: list[str]
    """What was decided that a user may want to check, in sentences."""
    problem: str | None
    """Why there is no body, with the remedy."""

    def draft(self) -> str:
        """A mapping file with a blank to fill for each lacking joint.

        What was found stands in comments: as entries, it would refuse trials that lack a marker.
        """
        lines = [
            '# Which points make which joint or landmark, as in left_knee = "LKNE".',
            "# Several points stand for their mean. Left and right are the performer's own.",
        ]
        if self.landmarks:
            lines += [
                "",
                "# Found already. To change one, remove its # and correct it.",
                *(f"# {mark} = {_toml(points)}" for mark, points in self.landmarks.items()),
            ]
        derived = (*self.joints, *self.landmarks, "pelvis", "neck")
        if lacking := [joint for joint in JOINTS if joint not in derived]:
            lines += [
                "",
                "# Not found. A body needs both hips or both shoulders; a leg needs its knee and",
                "# ankle, and an arm its elbow and wrist. The rest may stay blank.",
                *(f'{joint} = ""' for joint in lacking),
            ]
        if self.unused:
            unused = ", ".join(_toml([name]) for name in self.unused)
            wrapped = textwrap.wrap(unused, 96, break_long_words=False, break_on_hyphens=False)
            lines += ["", "# Points not used:", *(f"#   {line}" for line in wrapped)]
        return "\n".join(lines) + "\n"


def describe_rig(source: Source, fitted: Fit) -> Rig:
    body, system, plan = fitted.body, fitted.coordinates, fitted.plan

    def named(indices: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(source.points[index] for index in indices))

    landmarks = plan.landmarks if plan else {k: list(v) for k, v in fitted.assignment.points}
    used = {index for indices in landmarks.values() for index in indices}
    lost = np.isnan(source.positions).any(axis=-1)
    if not source.skeleton:
        blank = np.ptp(source.positions, axis=-1) == 0
        pelvis = dict(fitted.assignment.points).get("pelvis", ())
        blank[:, [index for index in pelvis if blank[:, index].all()]] = False  # centred data
        lost |= blank
    gaps: dict[str, int] = {}
    for name, count in zip(source.points, lost.sum(axis=0).tolist(), strict=True):
        gaps[name] = min(count, gaps.get(name, count))
    return Rig(
        parts=list(body.parts) if body else [],
        units=units_of(source, fitted),
        up=system.up if system else source.up,
        left_handed=bool(system and system.left_handed),
        joints={joint: named(indices) for joint, indices in plan.joints.items()} if plan else {},
        estimated=[j for j in plan.joints if j in plan.guessed] if plan else [],
        landmarks={mark: named(indices) for mark, indices in landmarks.items()},
        unused=named(index for index in range(len(source.points)) if index not in used),
        frames=(body.start, body.start + len(body.joints)) if body else None,
        gaps={name: count for name, count in gaps.items() if count},
        people=list(people(source.points, source.positions)),
        notes=_notes(source, fitted),
        problem=None if body else fitted.problem,
    )


def units_of(source: Source, fitted: Fit) -> str | None:
    if source.scale:
        return spelt_unit(source.scale)
    return unit_name(fitted.coordinates.scale) if fitted.coordinates else None


def _notes(source: Source, fitted: Fit) -> list[str]:
    rest, outliers = fitted.rest_frames, fitted.outliers
    hidden = len(source.positions) - len(fitted.body.joints) - rest if fitted.body else 0
    notes = {
        f"It is stored, but suspect: {fitted.problem}.": fitted.body and fitted.problem,
        "As named, the body faces backwards, so the coordinates are taken as left-handed and "
        "reflected. If instead the names have left and right swapped, give a mapping.": (
            fitted.coordinates and fitted.coordinates.left_handed
        ),
        "No name tells left from right, so they follow from how the body bends, "
        "in right-handed coordinates.": fitted.sides_guessed,
        f"Frames of a rest pose are stored but not searched: {rest}.": rest,
        f"Samples far from the body are treated as gaps: {outliers}.": outliers,
        f"Frames with nobody in view are stored but not searched: {hidden}.": hidden,
    }
    return [note for note, applies in notes.items() if applies]


def _toml(points: list[str]) -> str:
    """Names without their subject's prefix, so that one file serves a whole lab."""
    names = [point.rpartition(":")[2] or point for point in points]
    return json.dumps(names[0] if len(names) == 1 else names, ensure_ascii=False)
