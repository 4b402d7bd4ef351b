"""Two motions side by side: how they line up in time, and where they differ."""

from collections.abc import Collection

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARENTS, PARTS, Body
from motiondb.body.landmarks import SIDES
from motiondb.body.selection import PartSpec, Selection, select
from motiondb.comparison.results import Angle, Comparison, Difference
from motiondb.embedding.distance import Encoded
from motiondb.errors import MotionError, QueryError
from motiondb.features import goniometry
from motiondb.features.alignment import align
from motiondb.formats.sources import Source, as_motion
from motiondb.motion import Motion
from motiondb.numeric.resample import interpolate
from motiondb.segment.phases import Cycle, as_cycle, stance_shares
from motiondb.segment.pieces import own_keys

_HIPS = JOINTS.index("left_hip"), JOINTS.index("right_hip")


def compare(a: Source, b: Source, *, part: PartSpec = None, mirror: bool = False) -> Comparison:
    """Put two motions in step, and tell how each part, joint and anatomical angle differs.

    Each is a Motion or a path; a stored clip is `db.get(name)`. `part` is as in `search`, by
    default all that both have. With `mirror`, the left of `a` is compared with the right of `b`,
    which may be the same trial. Two gait cycles are lined up by percent of the cycle, and other
    motions by dynamic time warping.
    """
    a, b = as_motion(a), as_motion(b)
    other = b.mirrored() if mirror else b
    bodies = body_of(a, "the first motion"), body_of(other, "the second motion")
    selection = _shared(a, other, part, mirror)
    first_cycle = as_cycle(a)
    second_cycle = first_cycle and as_cycle(b)
    cycles = None
    if first_cycle and second_cycle:
        cycles = first_cycle, second_cycle.mirrored() if mirror else second_cycle
        count = max(cycle.frames for cycle in cycles)
        shares = np.arange(count) / count
        columns = zip(cycles, bodies, strict=True)
        frames = np.stack([in_body(c.frames_at(shares, cycles[0].side), x) for c, x in columns], 1)
    else:
        frames = align(*bodies, selection)
    known = measured_joints(a) & measured_joints(other)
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
        cycles=cycles,
        gait=_gait((a, other), cycles, selection),
    )


def measured_joints(motion: Motion) -> set[str]:
    """The joints that the body has, and that are not merely estimated."""
    pose = motion.body.joints[0, :, 0]
    return {joint for joint in motion.joint_points if np.isfinite(pose[JOINTS.index(joint)])}


def in_body(frames: np.ndarray, body: Body) -> np.ndarray:
    """A motion's frames as those of its body, which may begin later and end sooner."""
    return np.clip(frames - body.start, 0, len(body.joints) - 1)


def selected_angles(
    body: Body, known: Collection[str], selection: Selection
) -> dict[str, goniometry.Measured]:
    asked = {JOINTS[joint] for joint in selection.joints}
    if {"left_hip", "right_hip"} <= asked:
        asked.add("pelvis")
    return {each.name: each for each in goniometry.angles(body, known) if asked & {*each.joints}}


def gait_measures(motion: Motion, cycle: Cycle | None, selection: Selection) -> dict[str, float]:
    """The stance share of each selected leg, and a cycle's other measures."""
    if not (sides := [side for side in SIDES if f"{side}_leg" in selection.parts]):
        return {}
    stance = cycle.stance if cycle else stance_shares(motion)
    found = {f"{side}_stance_share": stance[side] for side in sides if side in stance}
    if cycle:
        found["cadence"] = 120 * motion.fps / cycle.frames
        if step := max(cycle.strikes.values()):
            found["step_time_symmetry"] = min(step, 1 - step) / max(step, 1 - step)
        for key in own_keys(meta := motion.meta) & {"speed", "stride_length"}:
            if isinstance(value := meta.get(key), float):
                found[key] = value
    return dict(sorted(found.items(), key=lambda item: ("stance" not in item[0], item[0])))


def _gait(
    motions: tuple[Motion, Motion], cycles: tuple[Cycle, Cycle] | None, selection: Selection
) -> dict[str, tuple[float, float]]:
    a = gait_measures(motions[0], cycles[0] if cycles else None, selection)
    b = gait_measures(motions[1], cycles[1] if cycles else None, selection) if a else {}
    return {name: (a[name], b[name]) for name in a if name in b}


def body_of(motion: Motion, otherwise: str) -> Body:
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
        selection.require(motion.parts, name, shared)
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
    """Those that differ most come first."""
    first, second = (selected_angles(body, known, selection) for body in bodies)
    angles = {
        name: Angle(
            angle_at(a.degrees, frames[:, 0]),
            angle_at(b.degrees, frames[:, 1]),
            (float(a.degrees.min()), float(a.degrees.max())),
            (float(b.degrees.min()), float(b.degrees.max())),
            max(a.noise, b.noise),
        )
        for name, a in first.items()
        if (b := second.get(name))
    }
    return dict(sorted(angles.items(), key=lambda item: (item[1].noisy, -round(item[1].size, 1))))


def angle_at(degrees: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Between 179° and -179° lies 180°, not 0°."""
    smooth = np.unwrap(degrees.astype(np.float64), period=360)
    return interpolate(smooth, frames) + (degrees - smooth)[np.rint(frames).astype(np.int64)]
