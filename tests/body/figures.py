"""A synthetic walker, and the same walker as other rigs and marker sets would record it."""

import numpy as np

from motiondb import Motion
from motiondb.body.canonical import JOINTS
from motiondb.body.skeleton import Skeleton

FPS = 60
SIDES = {"left": 1, "right": -1}
LIMB_JOINTS = [
    f"{side}_{joint}"
    for side in SIDES
    for joint in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
]

# Each joint's parent and offset in metres, standing with hanging arms: +Y up, +Z ahead, +X left.
_TRUNK = {
    "pelvis": (None, (0, 0.93, 0)),
    "spine": ("pelvis", (0, 0.24, 0)),
    "neck": ("spine", (0, 0.24, 0)),
    "head": ("neck", (0, 0.16, 0)),
}
_SIDE = {
    "hip": ("pelvis", (0.09, 0, 0)),
    "knee": ("hip", (0, -0.43, 0)),
    "ankle": ("knee", (0, -0.42, 0)),
    "foot": ("ankle", (0, -0.05, 0.135)),
    "shoulder": ("neck", (0.18, 0, 0)),
    "elbow": ("shoulder", (0, -0.29, 0)),
    "wrist": ("elbow", (0, -0.26, 0)),
    "hand": ("wrist", (0, -0.085, 0)),
}


def turn(axis, angles):
    """(..., 3, 3) turns about axis 0, 1 or 2, in radians."""
    angles = np.asarray(angles, float)
    u, v = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((*angles.shape, 3, 3))
    matrices[..., axis, axis] = 1
    matrices[..., u, u] = matrices[..., v, v] = np.cos(angles)
    matrices[..., v, u], matrices[..., u, v] = np.sin(angles), -np.sin(angles)
    return matrices


class Walker:
    """A walk along a curve, the right arm swinging wider than the left. Vigour 0 stands still."""

    def __init__(self, frames=120, fps=FPS, vigour=1.0):
        time = np.arange(frames) / fps
        self.fps, self.places, self.axes = fps, {}, {}
        bones = dict(_TRUNK)
        turns = {
            "pelvis": turn(1, 0.3 * time * vigour),
            "spine": turn(1, 0.1 * np.sin(6 * time) * vigour),
            "head": turn(0, 0.1 * np.sin(3 * time) * vigour),
        }
        for side, sign in SIDES.items():
            swing, lag = (sign * np.sin(6 * time + phase) for phase in (0, 1.5))
            angles = {
                "hip": 0.4 * swing - 0.15,
                "knee": 0.5 + 0.45 * lag,
                "ankle": 0.1 * swing,
                "shoulder": (0.1 * sign - 0.4) * swing,
                "elbow": -0.6 + 0.3 * lag,
                "wrist": 0.2 * lag - 0.25,
            }
            for joint, (parent, offset) in _SIDE.items():
                parent = parent if parent in _TRUNK else f"{side}_{parent}"
                bones[f"{side}_{joint}"] = (parent, np.multiply(offset, (sign, 1, 1)))
                turns[f"{side}_{joint}"] = turn(0, angles.get(joint, 0 * time) * vigour)
        for joint, (parent, offset) in bones.items():
            own = turns.get(joint, turn(0, 0 * time))
            if parent is None:
                self.places[joint] = offset + np.outer(time * vigour, (0.3, 0, 1.2))
                self.axes[joint] = own
            else:
                self.places[joint] = self.at(parent, offset)
                self.axes[joint] = self.axes[parent] @ own

    def at(self, joint, offset=(0, 0, 0)):
        """(frames, 3): a point that `joint` carries."""
        return self.places[joint] + self.axes[joint] @ np.asarray(offset, float)

    def points(self, table):
        """Names and positions. A row with {l}, {L}, {left} or {Left} is on each side."""
        rows = expand(table)
        positions = np.stack([self.at(joint, offset) for _, _, joint, offset in rows], axis=1)
        return [row[0] for row in rows], positions

    def motion(self, table, **options):
        names, positions = self.points(table)
        return Motion(positions, points=names, fps=self.fps, **options)

    def rigged(self, table, *, rename=None, change=lambda positions: positions, **options):
        """A motion with a skeleton, whose rows name their parents after a `<`."""
        rows = expand(table)
        names, positions = self.points(table)
        parents = tuple(names.index(row[1]) if row[1] else -1 for row in rows)
        rest = Walker(1, vigour=0).points(table)[1][0]
        offsets = rest - np.vstack([rest, [0, 0, 0]])[list(parents)]
        positions = change(positions)
        skeleton = Skeleton(parents, offsets, ((),) * len(names), np.zeros((len(positions), 0)))
        names = [rename(i) for i in range(len(names))] if rename else names
        return Motion(positions, points=names, fps=self.fps, skeleton=skeleton, **options)

    def error(self, body, joints=LIMB_JOINTS):
        """The worst joint's mean distance from the truth, in metres."""
        frames = slice(body.start, body.start + len(body.joints))
        return max(
            np.linalg.norm(body.joints[:, JOINTS.index(j)] - self.places[j][frames], axis=-1).mean()
            for j in joints
        )


def expand(table):
    """Rows of `name[<parent]=joint[ x y z]`, parted by commas or lines, with offsets in cm."""
    rows = []
    for row in filter(None, map(str.strip, table.replace("\n", ",").split(","))):
        label, _, place = row.partition("=")
        joint, *offset = place.split()
        offset = np.array(offset or (0, 0, 0), float) / 100
        for side, sign in SIDES.items() if "{" in label else [("left", 1)]:
            spelt = label.format(l=side[0], L=side[0].upper(), left=side, Left=side.title())
            name, _, parent = spelt.partition("<")
            carrier = joint if joint in _TRUNK else f"{side}_{joint}"
            rows.append((name, parent, carrier, offset * (sign, 1, 1)))
    return rows


CANONICAL = """pelvis=pelvis, spine=spine, neck=neck, head=head 0 8 0
{left}_shoulder=shoulder, {left}_elbow=elbow, {left}_wrist=wrist, {left}_hand=hand
{left}_hip=hip, {left}_knee=knee, {left}_ankle=ankle, {left}_foot=foot"""

# Where skin markers sit, by the word that stands for each in the marker sets below.
SKIN = {
    "asis": "pelvis 12.5 8.6 5.4",
    "psis": "pelvis 4.5 8.6 -12.6",
    "sacrum": "pelvis 0 8.6 -12.6",
    "thigh": "hip 8 -25 0",
    "knee": "knee 5.5 0 0",
    "inner_knee": "knee -5.5 0 0",
    "shank": "knee 6 -22 0",
    "ankle": "ankle 4.2 0 0",
    "inner_ankle": "ankle -4.2 0 0",
    "heel": "ankle 0 -4 -6",
    "toe": "foot",
    "mt1": "foot -4 0 0",
    "mt5": "foot 4 0 0",
    "c7": "neck 0 10 -7",
    "notch": "neck 0 3 6",
    "t10": "spine 0 3 -9",
    "xiphoid": "spine 0 5 13",
    "temple": "head 6 10 9",
    "nape": "head 6 10 -7",
    "acromion": "neck 17 5.5 0",
    "elbow": "elbow 4 0 0",
    "inner_elbow": "elbow -4 0 0",
    "radius": "elbow 0 -26 3.5",
    "ulna": "elbow 0 -26 -3.5",
    "wrist": "elbow 2 -26 0",
    "knuckle": "hand 1 0 0",
}


def marker_set(table):
    """A table for `Walker.points`, from rows of `label=word`."""
    rows = (row.strip().partition("=") for row in table.replace("\n", ",").split(","))
    return ",".join(f"{label}={SKIN.get(word, word)}" for label, _, word in rows if label)


PLUG_IN_GAIT = marker_set("""{L}FHD=temple, {L}BHD=nape, C7=c7, T10=t10, CLAV=notch, STRN=xiphoid
{L}SHO=acromion, {L}ELB=elbow, {L}WRA=radius, {L}WRB=ulna, {L}FIN=knuckle, {L}ASI=asis, {L}PSI=psis
{L}THI=thigh, {L}KNE=knee, {L}TIB=shank, {L}ANK=ankle, {L}HEE=heel, {L}TOE=toe""")

MIXAMO = """Hips=pelvis 0 6 0, Spine<Hips=pelvis 0 15 -1, Spine1<Spine=spine
Spine2<Spine1=spine 0 13 -1
Neck<Spine2=neck 0 6 0, Head<Neck=head, HeadTop_End<Head=head 0 18 1
{Left}Shoulder<Spine2=neck 6 1 0, {Left}Arm<{Left}Shoulder=shoulder
{Left}ForeArm<{Left}Arm=elbow, {Left}Hand<{Left}ForeArm=wrist
{Left}HandThumb1<{Left}Hand=wrist 0 -3 3, {Left}HandThumb2<{Left}HandThumb1=wrist 0 -6 5
{Left}HandMiddle1<{Left}Hand=hand, {Left}HandMiddle2<{Left}HandMiddle1=hand 0 -4 0
{Left}UpLeg<Hips=hip, {Left}Leg<{Left}UpLeg=knee, {Left}Foot<{Left}Leg=ankle
{Left}ToeBase<{Left}Foot=foot, {Left}Toe_End<{Left}ToeBase=foot 0 0 7"""


def without(names, positions, unwanted):
    kept = [i for i, name in enumerate(names) if not unwanted(name)]
    return [names[i] for i in kept], positions[:, kept]


def bent(joints, turns):
    """Canonical `joints`, each (joint, angle) turning what lies beyond that joint about X."""
    joints = joints.astype(float)
    for joint, angle in turns:
        beyond = slice(joint + 1, joint - joint % 4 + 4 if joint else 12)
        pivot = joints[:, joint, None]
        joints[:, beyond] = pivot + (joints[:, beyond] - pivot) @ turn(0, angle).swapaxes(-1, -2)
    return joints
