"""Two motions side by side: how they line up in time, and where they differ."""

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS, PARENTS, PARTS, Body
from motiondb.body.selection import PartSpec
from motiondb.comparison import measures
from motiondb.comparison.results import Angle, Comparison, Difference
from motiondb.embedding.distance import Encoded
from motiondb.features import goniometry
from motiondb.features.alignment import align
from motiondb.features.frame import HIPS, headings
from motiondb.formats.sources import Source, as_motion
from motiondb.numeric.resample import interpolate
from motiondb.segment.phases import as_cycle


def compare(a: Source, b: Source, *, part: PartSpec = None, mirror: bool = False) -> Comparison:
    """Put two motions in step, and tell how each part, joint and anatomical angle differs.

    Each is a Motion or a path; a stored clip is `db.get(name)`. `part` is as in `search`, by
    default all that both have. With `mirror`, the left of `a` is compared with the right of `b`,
    which may be the same trial. Two gait cycles are lined up by percent of the cycle, and other
    motions by dynamic time warping.
    """
    a, b = as_motion(a), as_motion(b)
    other = b.mirrored() if mirror else b
    called = f"{b.name or 'the second motion'}{', mirrored,' * mirror}"
    selection = measures.shared_selection(
        [(a.name or "the first motion", a), (called, other)], part
    )
    bodies, cycle_a, cycle_b = (a.body, other.body), as_cycle(a), as_cycle(other)
    if cycles := (cycle_a, cycle_b) if cycle_a and cycle_b else None:
        shares = np.linspace(0, 1, max(cycle.frames for cycle in cycles), endpoint=False)
        pairs = zip(cycles, bodies, strict=True)
        frames = np.column_stack([x.frames_at(shares, cycles[0].side, body) for x, body in pairs])
    else:
        frames = align(*bodies, selection)

    known = measures.measured_joints(a) & measures.measured_joints(other)
    first, second = (measures.selected_angles(each, known, selection) for each in (a, other))
    angles = {
        name: Angle(
            x.at(frames[:, 0]), y.at(frames[:, 1]), x.limits, y.limits, max(x.noise, y.noise)
        )
        for name, x in first.items()
        if (y := second.get(name))
    }

    # A hand that no marker shows only repeats its forearm, unless it is all that was asked for.
    joints = np.array([j for j in selection.joints if JOINTS[j] in known] or selection.joints)
    degrees, cm = _differences(bodies, frames, joints)

    def difference(chosen: np.ndarray) -> Difference:
        far = cm[:, chosen].mean(axis=1) if a.units and b.units else None
        return Difference(degrees[:, chosen].mean(axis=1), far)

    gait_a = measures.gait_measures(a, cycle_a, selection)
    gait_b = measures.gait_measures(other, cycle_b, selection) if gait_a else {}
    distance, nearer = Encoded.of(a.body, selection).distance_to(Encoded.of(other.body, selection))
    return Comparison(
        a=a,
        b=b,
        mirrored=mirror,
        estimated=[name for name in selection.names if name not in known],
        distance=distance,
        distance_mirrored=nearer,
        alignment=frames + [body.start for body in bodies],
        parts={PARTS[p]: difference(joints // LEVELS == p) for p in np.unique(joints // LEVELS)},
        joints={JOINTS[joint]: difference(joints == joint) for joint in joints},
        angles=dict(sorted(angles.items(), key=lambda x: (x[1].noisy, -round(x[1].size, 1)))),
        cycles=cycles,
        gait={name: (value, gait_b[name]) for name, value in gait_a.items() if name in gait_b},
    )


def _differences(
    bodies: tuple[Body, Body], frames: np.ndarray, joints: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Degrees and centimetres, each (n, joints).

    The pelvis ends no bone and is the origin, so it stands for the hip line and its own rise.
    """
    root = goniometry.anchor(*bodies)
    ends, starts = np.array([(j, PARENTS[j]) if PARENTS[j] >= 0 else HIPS for j in joints]).T
    bones, places = [], []
    for body, at in zip(bodies, frames.T, strict=True):
        pose = interpolate(body.joints, at)
        rise = pose[:, root, 1] - pose[:, root, 1].mean(dtype=np.float64)
        pose = goniometry.turned(pose - pose[:, [root]], -interpolate(headings(body), at))
        bones.append(pose[:, ends] - pose[:, starts])
        pose[:, JOINTS.index("pelvis"), 1] = rise
        places.append(pose[:, joints])
    return goniometry.between(*bones), 100 * np.linalg.norm(places[0] - places[1], axis=-1)
