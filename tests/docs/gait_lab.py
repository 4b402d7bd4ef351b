"""The trials and the sheet of docs/gait-lab.md: synthetic patients, seen twice, and controls."""

from dataclasses import replace

import numpy as np

from motiondb import Motion
from motiondb.demo import perform
from motiondb.formats import write
from motiondb.formats.kinematics import forward
from tests.clips import from_joints

# Each Plug-in Gait marker's joint, and its centimetres outward, up and ahead of it.
MARKERS = {
    "ASI": ("UpLeg", (3.5, 8.5, 5.5)),
    "PSI": ("UpLeg", (-4.5, 8.5, -12.5)),
    "KNE": ("Leg", (5.5, 0, 0)),
    "ANK": ("Foot", (4, 0, 0)),
    "TOE": ("Toe", (0, 2, 0)),
}
# The age, and the share of its usual bend that the left knee has before treatment.
PATIENTS = {"007": (64, 0.5), "012": (58, 0.6), "015": (71, 0.9), "021": (45, 0.55)}


def trial(performer, take, bend):
    walk = perform("walk", performer=performer, take=take, fps=100)
    skeleton, values = walk.skeleton, walk.skeleton.values.copy()
    knee = sum(map(len, skeleton.channels[: walk.points.index("LeftLeg")]))
    values[:, knee : knee + 3] *= bend
    positions = forward(replace(skeleton, values=values))
    joints = dict(zip(walk.points, positions.swapaxes(0, 1), strict=True))
    left = joints["LeftUpLeg"] - joints["RightUpLeg"]
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    ahead = np.cross(left, (0, 1, 0))

    markers = {}
    for side, sign in (("Left", 1), ("Right", -1)):
        for name, (joint, (out, up, front)) in MARKERS.items():
            offset = sign * out * left + (0, up, 0) + front * ahead
            markers[side[0] + name] = joints[side + joint] + offset
    z_up = np.stack(list(markers.values()), axis=1)[..., [2, 0, 1]] * 10
    return Motion(z_up, points=markers, fps=100, units="mm", first_frame=1)


def prepare(folder):
    rows = ["file,subject,group,visit,age"]
    for performer, (subject, (age, bend)) in enumerate(PATIENTS.items()):
        (folder / "trials" / subject).mkdir(parents=True)
        for take, (visit, share) in enumerate((("before", bend), ("after", 0.95))):
            write(trial(performer, take, share), folder / "trials" / subject / f"{visit}.c3d")
            rows.append(f"{subject}/{visit}.c3d,{subject},patient,{visit},{age}")
    for n in range(6):
        (folder / "trials" / f"c{n}").mkdir()
        write(trial(4 + n, 0, 1), folder / "trials" / f"c{n}" / "walk.c3d")
        rows.append(f"c{n}/walk.c3d,c{n},control,,{50 + 4 * n}")
    squats = [perform("squat", take=take).body.joints for take in range(5)]
    write(from_joints(np.concatenate(squats), units="m"), folder / "squats.c3d")
    (folder / "trials.csv").write_text("\n".join(rows) + "\n", "utf-8")
