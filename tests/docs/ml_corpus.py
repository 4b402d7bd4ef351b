import numpy as np
import pandas as pd

from motiondb.body.canonical import JOINTS
from motiondb.demo import perform
from tests.docs.samples import CLASSES, session

# For each joint of SMPL, the canonical joints that it lies midway between.
_SMPL = """pelvis left_hip right_hip pelvis+spine left_knee right_knee spine left_ankle right_ankle
spine+neck left_foot right_foot neck neck+left_shoulder neck+right_shoulder head left_shoulder
right_shoulder left_elbow right_elbow left_wrist right_wrist"""


def smpl22(motion):
    among = [[JOINTS.index(joint) for joint in each.split("+")] for each in _SMPL.split()]
    return np.stack([motion.body.joints[:, each].mean(axis=1) for each in among], axis=1)


def prepare(folder):
    (joints := folder / "joints").mkdir()
    rows = []
    for action in CLASSES:
        for subject in range(4):
            np.save(joints / f"{len(rows):06}", smpl22(perform(action, performer=subject, fps=20)))
            rows.append((f"{len(rows):06}", action, subject, "train" if subject else "test"))
    np.save(joints / "000099", np.load(joints / "000001.npy")[5:])
    rows.append(("000099", "walk", 1, "test"))
    table = pd.DataFrame(rows, columns=["id", "action", "subject", "split"])
    table.to_csv(folder / "index.csv", index=False)
    np.save(folder / "take", smpl22(session(fps=20)))
