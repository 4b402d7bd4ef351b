import numpy as np
import pandas as pd

from motiondb.body.canonical import JOINTS
from motiondb.demo import perform
from tests.docs.samples import CLASSES, session
from tools.scene_samples import smpl_poses

# For each joint of SMPL, the canonical joints that it lies midway between.
_SMPL = """pelvis left_hip right_hip pelvis+spine left_knee right_knee spine left_ankle right_ankle
spine+neck left_foot right_foot neck neck+left_shoulder neck+right_shoulder head left_shoulder
right_shoulder left_elbow right_elbow left_wrist right_wrist"""


def smpl22(motion):
    among = [[JOINTS.index(joint) for joint in each.split("+")] for each in _SMPL.split()]
    return np.stack([motion.body.joints[:, each].mean(axis=1) for each in among], axis=1)


def features(joints):
    """HumanML3D's, as far as they place the joints: the root's motion, and the rest around it."""
    values, floor = np.zeros((len(joints), 263)), joints[:, :1] * [1, 0, 1]
    values[:-1, 1:3] = np.diff(floor[:, 0, ::2], axis=0)
    values[:, 3] = joints[:, 0, 1]
    values[:, 4:67] = (joints[:, 1:] - floor).reshape(len(joints), -1)
    return values


def prepare(folder):
    for name, frames in ("CMU/01/01_02", 240), ("KIT/3/knee01", 150), ("KIT/4/knee02", 300):
        (path := folder / f"amass/{name}_poses.npz").parent.mkdir(parents=True)
        poses, trans = smpl_poses(frames)
        np.savez(path, poses=poses, trans=trans, mocap_framerate=120.0)
    np.savez(folder / "amass/KIT/3/shape.npz", betas=np.zeros(16), gender="female")

    rows = [(action, subject) for action in CLASSES for subject in range(4)]
    clips = [smpl22(perform(action, performer=subject, fps=20)) for action, subject in rows]
    table = pd.DataFrame([*rows, ("walk", 0)], columns=["action", "subject"])
    table.insert(0, "id", [f"{number:06}" for number in table.index])
    table.to_csv(folder / "actions.csv", index=False)
    (folder / "train.txt").write_text("\n".join(table.id[table.subject > 0]))
    (folder / "test.txt").write_text("\n".join(table.id[table.subject == 0]))
    for kind, form in ("new_joints", np.asarray), ("new_joint_vecs", features):
        (folder / kind).mkdir()
        for name, joints in zip(table.id, [*clips, clips[1][5:]], strict=True):
            np.save(folder / kind / name, form(joints))
    np.save(folder / "take", smpl22(session(fps=20)))
