"""Landmarks: the places on a body that a point can stand for, and the segments that carry them."""

from typing import NamedTuple

SIDES = ("left", "right")

# Each segment, from the trunk outwards: the segment that it hangs from, then its landmarks. A
# joint's bare name is its centre; `_model` is a centre that a lab's model computed from markers.
_SEGMENTS = {
    "pelvis": ("", "asis psis waist_front waist_back sacrum iliac_crest pelvis hip"),
    "thorax": ("pelvis", "c7 jugular_notch mid_back xiphoid scapula neck spine"),
    "head": ("thorax", "head_front head_back ear eye forehead occiput nose head head_top"),
    "thigh": ("pelvis", "hip_model trochanter thigh knee_lateral knee_medial knee knee_model"),
    "shank": ("thigh", "shank ankle_lateral ankle_medial ankle ankle_model"),
    "foot": ("shank", "heel toe first_metatarsal fifth_metatarsal toe_tip foot"),
    "girdle": ("thorax", "acromion shoulder_front shoulder_back shoulder shoulder_model"),
    "upper_arm": ("girdle", "upper_arm elbow_lateral elbow_medial elbow elbow_model"),
    "forearm": (
        "upper_arm",
        "forearm forearm_twist wrist_radial wrist_ulnar wrist_back wrist wrist_model",
    ),
    "hand": ("forearm", "hand_base hand knuckle index_knuckle little_knuckle"),
}
TRUNK = ("pelvis", "thorax", "head")
CENTRAL = frozenset(
    (
        *("sacrum", "pelvis", "c7", "jugular_notch", "mid_back", "xiphoid", "neck", "spine"),
        *("forehead", "occiput", "nose", "head", "head_top"),
    )
)
"""The landmarks that have no side."""
CLUSTERS = ("thigh", "shank", "upper_arm", "forearm")
"""Several markers, anywhere on the segment."""
PELVIS_MARKERS = ("asis", "psis", "waist_front", "waist_back")
_MOST_POINTS = 32  # for one landmark


class Landmark(NamedTuple):
    side: str
    kind: str
    segments: tuple[str, ...]
    """Its own segment, then each one nearer the pelvis."""


def sided(side: str, kind: str) -> str:
    """A landmark's or segment's full name, such as `left_heel`."""
    return f"{side}_{kind}" if side else kind


def other_side(side: str) -> str:
    return {"left": "right", "right": "left", "": ""}[side]


def opposite(landmark: str) -> str:
    side, kind, _ = LANDMARKS[landmark]
    return sided(other_side(side), kind)


def _chain(side: str, segment: str) -> tuple[str, ...]:
    if not segment:
        return ()
    name = segment if segment in TRUNK else sided(side, segment)
    return (name, *_chain(side, _SEGMENTS[segment][0]))


LANDMARKS = {
    sided(side, kind): Landmark(side, kind, _chain(side, segment))
    for segment, (_, kinds) in _SEGMENTS.items()
    for kind in kinds.split()
    for side in (("",) if kind in CENTRAL else SIDES)
}
"""By full name, from the trunk outwards."""


class Assignment(NamedTuple):
    """Which points stand for which landmarks."""

    points: tuple[tuple[str, tuple[int, ...]], ...]
    """Each landmark with the indices of its points, in the order of LANDMARKS."""
    pooled: frozenset[str]
    """The landmarks that are the mean of their points. The rest are the first that has data."""

    @classmethod
    def of(cls, points: dict[str, tuple[int, ...]], pooled: frozenset[str]) -> "Assignment":
        return cls(
            tuple((name, points[name][:_MOST_POINTS]) for name in LANDMARKS if points.get(name)),
            pooled,
        )

    def swapped(self) -> "Assignment":
        """With left for right."""
        points = {opposite(name): indices for name, indices in self.points}
        return Assignment.of(points, frozenset(map(opposite, self.pooled)))
