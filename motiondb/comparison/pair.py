"""Two motions side by side: how they line up in time, and where they differ."""

from collections.abc import Collection

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARENTS, PARTS, Body
from motiondb.body.selection import PartSpec, Selection, select
from motiondb.comparison.results import Angle, Comparison, Difference
from motiondb.embedding.distance import Encoded
from motiondb.errors import MotionError, QueryError
from motiondb.features import goniometry
from motiondb.features.alignment import align
from motiondb.formats.sources import Source, as_motion
from motiondb.motion import Motion
from motiondb.numeric.resample import interpolate

_HIPS = JOINTS.index("left_hip"), JOINTS.index("right_hip")


def compare(a: Source, b: Source, *, part: PartSpec = None, mirror: bool = False) -> Comparison:
    """Put two motions in step, and tell how each part, joint and anatomical angle differs.

    Each is a Motion or a path; a stored clip is `db.get(name)`. `part` is as in `search`, by
    default all that both have. With `mirror`, the left of `a` is compared with the right of `b`,
    which may be the same trial.
    """
    a, b = as_motion(a), as_motion(b)
    other = b.mirrored() if mirror else b
    bodies = _body(a, "the first motion"), _body(other, "the second motion")
    selection = _shared(a, other, part, mirror)
    frames = align(*bodies, selection)
    estimated = {*a.rig.estimated, *other.rig.estimated}
    seen = np.isfinite(bodies[0].joints[0, :, 0] + bodies[1].joints[0, :, 0])
    known = {joint for joint, there in zip(JOINTS, seen, strict=True) if there} - estimated
    # A hand that no marker shows only repeats its forearm, unless it is all that was asked for.
    joints = [j for j in selection.joints if JOINTS[j] in known] or list(selection.joints)

    degrees, cm = _differences(bodies, frames, joints)

    def difference(columns: list[int]) -> Difference:
        far = cm[:, columns].mean(axis=1) if a.units and b.units else None
        return Difference(degrees[:, columns].mean(axis=1), far)

    members: dict[str, list[int]] = {}
    for column, joint in enumerate(joints):
        members.setdefault(PARTS[joint // LEVELS], []).append(column)
    first, second = (Encoded.of(body, selection) for body in bodies)
    distance, distance_mirrored = first.distance_to(second)
    return Comparison(
        a=a,
        b=b,
        mirrored=mirror,
        distance=distance,
        distance_mirrored=distance_mirrored,
        alignment=frames + [body.start for body in bodies],
        parts={name: difference(columns) for name, columns in members.items()},
        joints={JOINTS[joint]: difference([column]) for column, joint in enumerate(joints)},
        angles=_angles(bodies, frames, selection, known),
    )


def _body(motion: Motion, otherwise: str) -> Body:
    try:
        return motion.body
    except MotionError as error:
        raise MotionError(f"{motion.name or otherwise}: {error}") from None


def _shared(a: Motion, b: Motion, part: PartSpec, mirror: bool) -> Selection:
    """The joints that `part` names; by default every part that both motions have."""
    names = a.name or "the first motion", f"{b.name or 'the second motion'}{', mirrored,' * mirror}"
    shared = tuple(name for name in a.parts if name in b.parts)
    if not shared:
        raise QueryError(
            f"{names[0]} has {', '.join(a.parts)} and {names[1]} has {', '.join(b.parts)}; "
            "compare motions that have a part in common"
        )
    selection = select(shared if part is None else part)
    for name, motion in zip(names, (a, b), strict=True):
        if lacking := [each for each in selection.parts if each not in motion.parts]:
            raise QueryError(
                f"{name} has no {' or '.join(lacking)}; choose from {', '.join(shared)}"
            )
    return selection


def _differences(
    bodies: tuple[Body, Body], frames: np.ndarray, joints: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Degrees and centimetres, each (n, joints).

    The pelvis ends no bone and is the origin, so it stands for the hip line and its own rise.
    """
    root = goniometry.anchor(*bodies)
    ends, starts = np.array([(j, PARENTS[j]) if PARENTS[j] >= 0 else _HIPS for j in joints]).T
    bones, places = [], []
    for body, at in zip(bodies, frames.T, strict=True):
        pose = interpolate(body.joints, at)
        rise = pose[:, root, 1] - pose[:, root, 1].mean(dtype=np.float64)
        pose = goniometry.turned(
            pose - pose[:, [root]], -interpolate(goniometry.headings(body), at)
        )
        bones.append(pose[:, ends] - pose[:, starts])
        pose[:, JOINTS.index("pelvis"), 1] = rise
        places.append(pose[:, joints])
    return goniometry.between(*bones), 100 * np.linalg.norm(places[0] - places[1], axis=-1)


def _angles(
    bodies: tuple[Body, Body], frames: np.ndarray, selection: Selection, known: Collection[str]
) -> dict[str, Angle]:
    asked = {JOINTS[joint] for joint in selection.joints}
    if {"left_hip", "right_hip"} <= asked:
        asked.add("pelvis")
    angles = {}
    others = {each.name: each for each in goniometry.angles(bodies[1], known)}
    for a in goniometry.angles(bodies[0], known):
        if asked.intersection(a.joints) and (b := others.get(a.name)):
            angles[a.name] = Angle(
                _angle_at(a.degrees, frames[:, 0]),
                _angle_at(b.degrees, frames[:, 1]),
                (float(a.degrees.min()), float(a.degrees.max())),
                (float(b.degrees.min()), float(b.degrees.max())),
            )
    return angles


def _angle_at(degrees: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Between 179° and -179° lies 180°, not 0°."""
    smooth = np.unwrap(degrees.astype(np.float64), period=360)
    return interpolate(smooth, frames) + (degrees - smooth)[np.rint(frames).astype(np.int64)]
