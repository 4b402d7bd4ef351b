"""The canonical joints as formulas over whichever landmarks a source has.

Skin markers are moved in to the joint centres. Every offset is a share of a length on the same
segment or limb, so it needs no units and no limb depends on another. Rigs disagree on where a
hand, foot or head ends, so those keep the source's direction and take a standard length.
"""

from typing import NamedTuple

from motiondb.body.canonical import JOINTS, LEVELS, PARTS
from motiondb.body.formula import Vector, across, between, cross, length, mean, unit
from motiondb.body.landmarks import CENTRAL, SIDES, other_side, sided

# A hip's centre from the middle of the front pair of pelvis markers: back as a share of the
# pelvis's depth, down and out as shares of that pair's distance.
_HIP_DROP = 0.345
_HIP_FROM_SPINES = (0.30, _HIP_DROP, 0.36)  # Harrington et al. 2007, for an average adult
_HIP_FROM_WAIST = (0.30, 0.40, 0.36)
_HIP_FROM_BACK = (0.28, 0.18, 0.21)  # ahead, down and out, as shares of the way from sacrum to C7
_KNEE_INSET, _ANKLE_INSET = 0.13, 0.10  # of the shank
_SHOULDER_DROP = 0.12  # of the trunk
_ELBOW_INSET = 0.15  # of the upper arm
_FOOT = 0.34  # of the shank
_HAND = 0.15  # of the upper arm and forearm together
_HEAD, _UPPER_ARM, _FOREARM = 0.5, 0.55, 0.48  # of the trunk
_HIPS_TO_SHOULDERS = 0.52  # the ratio of their widths
_OTHER_HEADS = (
    *("left_head_front right_head_back", "right_head_front left_head_back"),
    *("left_ear right_ear", "head_top", "left_head_front right_head_front"),
    *("left_eye right_eye", "nose", "forehead"),
)


class Figure(NamedTuple):
    joints: dict[str, Vector]
    """The canonical joints that the landmarks give."""
    parts: tuple[str, ...]
    guessed: frozenset[str]
    """Joints for which the source has no point at all. They are no evidence of its posture."""
    front: Vector | None
    """A direction out of the front of the trunk or head, where landmarks show one."""


def figure(marks: dict[str, Vector], *, left_handed: bool) -> Figure:
    """The body that `marks`, landmarks by full name, describe."""
    body = _Body(marks, -1 if left_handed else 1)
    joints = body.joints
    parts = tuple(
        part
        for p, part in enumerate(PARTS)
        if all(joint in joints for joint in JOINTS[LEVELS * p : LEVELS * (p + 1)])
    )
    keep = {joint for j, joint in enumerate(JOINTS) if PARTS[j // LEVELS] in parts}
    for centre, end in (("pelvis", "hip"), ("neck", "shoulder")):
        if centre in joints:
            keep |= {centre, *(sided(side, end) for side in SIDES)}
    joints = {name: joint for name, joint in joints.items() if name in keep}
    return Figure(joints, parts, frozenset(body.guessed), body.front())


class _Pelvis(NamedTuple):
    front: Vector
    back: Vector
    left: Vector
    """From the right front marker to the left."""
    hip: tuple[float, float, float]


class _Body:
    def __init__(self, marks: dict[str, Vector], handedness: int) -> None:
        self._marks = marks
        self._handedness = handedness
        self.joints: dict[str, Vector] = {}
        self.guessed: set[str] = set()
        self._pelvis = self._pelvis_markers()
        self._chest = self._first("", "neck", "c7 jugular_notch", "c7", "jugular_notch")
        for side in SIDES:
            self._put(side, "hip", self._hip(side))
        self._pair("hip", "pelvis", self._first("", "pelvis"), self._chest)
        for side in SIDES:
            self._put(side, "shoulder", self._shoulder(side))
        self._pair("shoulder", "neck", self._chest, self.joints.get("pelvis"))
        self._borrow("hip", "pelvis", self._first("", "pelvis"), "shoulder", _HIPS_TO_SHOULDERS)
        self._borrow("shoulder", "neck", self._below_chest(), "hip", 1 / _HIPS_TO_SHOULDERS)
        self._torso()
        for side in SIDES:
            self._leg(side)
            self._arm(side)

    def front(self) -> Vector | None:
        if self._pelvis:
            return self._pelvis.front - self._pelvis.back
        for ahead, behind in (
            ("jugular_notch", "c7"),
            ("xiphoid", "mid_back"),
            ("nose", "left_ear right_ear"),
            ("left_head_front right_head_front", "left_head_back right_head_back"),
        ):
            if (a := self._first("", ahead)) and (b := self._first("", behind)):
                return a - b
        return None

    def _first(self, side: str, *choices: str) -> Vector | None:
        """The first choice whose landmarks are all there: their mean."""
        for choice in choices:
            names = [kind if kind in CENTRAL else sided(side, kind) for kind in choice.split()]
            if all(name in self._marks for name in names):
                return mean([self._marks[name] for name in names])
        return None

    def _put(self, side: str, kind: str, joint: Vector | None, *, guessed: bool = False) -> None:
        if joint:
            self.joints[sided(side, kind)] = joint
            if guessed:
                self.guessed.add(sided(side, kind))

    def _both(self, kind: str) -> tuple[Vector | None, Vector | None]:
        return self.joints.get(f"left_{kind}"), self.joints.get(f"right_{kind}")

    def _pelvis_markers(self) -> _Pelvis | None:
        """The pelvis from any three of its four markers, or from the front two and the sacrum."""
        fl, fr = (self._first(side, "asis", "waist_front") for side in SIDES)
        bl, br = (self._first(side, "psis", "waist_back") for side in SIDES)
        sacrum = self._first("", "sacrum")
        on_waist = any(f"{side}_waist_back" in self._marks for side in SIDES)
        shares = _HIP_FROM_WAIST if on_waist else _HIP_FROM_SPINES
        if bl and br and (fl or fr):
            # The pelvis is symmetric about the plane midway between a pair.
            fl, fr = fl or _image(fr, bl, br), fr or _image(fl, bl, br)
        if not (fl and fr):
            return None
        front, left = between(fl, fr), fl - fr
        if bl and br:
            return _Pelvis(front, between(bl, br), left, shares)
        if back := sacrum or bl or br:
            return _Pelvis(front, front + across(back - front, unit(left)), left, shares)
        return None

    def _hip(self, side: str) -> Vector | None:
        if centre := self._first(side, "hip"):
            return centre
        if pelvis := self._pelvis:
            back, below, out = pelvis.hip
            forward = across(pelvis.front - pelvis.back, unit(pelvis.left))
            up = cross(unit(forward), pelvis.left)
            outward = pelvis.left * (out if side == "left" else -out)
            return pelvis.front - forward * back - up * (below * self._handedness) + outward
        if model := self._first(side, "hip_model"):
            return model
        other = other_side(side)
        if (own := self._first(side, "trochanter")) and (far := self._first(other, "trochanter")):
            return between(own, far, 0.25)
        for kind in ("asis", "waist_front", "iliac_crest"):
            if (own := self._first(side, kind)) and (far := self._first(other, kind)):
                top = between(own, far, 0.14)
                knee = self._first(side, "knee", "knee_lateral", "thigh")
                down = top - self._chest if self._chest else knee - top if knee else None
                if not down:
                    return top
                return top + unit(across(down, unit(own - far))) * length(own - far) * _HIP_DROP
        return self._hip_from_behind(side)

    def _hip_from_behind(self, side: str) -> Vector | None:
        """A pelvis whose front is hidden is taken to tilt as the trunk or the shanks do."""
        back = self._first("", "left_psis right_psis", "left_waist_back right_waist_back", "sacrum")
        pairs = ([self._first(s, k) for s in SIDES] for k in ("psis", "waist_back", "knee_lateral"))
        left = next((one - other for one, other in pairs if one and other), None)
        knees, ankles = (
            self._first("", f"left_{kind}_lateral right_{kind}_lateral")
            for kind in ("knee", "ankle")
        )
        c7 = self._first("", "c7")
        up = c7 - back if c7 and back else (knees - ankles) * 1.15 if knees and ankles else None
        if not (back and left and up):
            return None
        ahead, below, out = _HIP_FROM_BACK
        left = unit(left)
        up = across(up, left)
        outward = left * length(up) * (out if side == "left" else -out)
        return back + cross(left, up) * (ahead * self._handedness) - up * below + outward

    def _shoulder(self, side: str) -> Vector | None:
        if centre := self._first(side, "shoulder"):
            return centre
        top = self._first(side, "acromion", "shoulder_front shoulder_back")
        if not top:
            return self._first(side, "shoulder_model", "shoulder_back", "shoulder_front")
        pelvis = between(self._pelvis.front, self._pelvis.back) if self._pelvis else None
        if pelvis := pelvis or self.joints.get("pelvis"):
            if not self._chest:
                leftward, down = self._leftward(), pelvis - top
                return top + (across(down, leftward) if leftward else down) * _SHOULDER_DROP
            return top + (pelvis - self._chest) * _SHOULDER_DROP + (top - self._chest) * 0.05
        if self._chest and (ribs := self._first("", "mid_back xiphoid")):
            return top + (ribs - self._chest) * (2.5 * _SHOULDER_DROP)
        return top

    def _below_chest(self) -> Vector | None:
        """Where the middle of the shoulders would be."""
        pelvis = self.joints.get("pelvis")
        return between(self._chest, pelvis, 0.1) if self._chest and pelvis else None

    def _pair(self, kind: str, middle: str, centre: Vector | None, far: Vector | None) -> None:
        """Put `middle` between a pair. If one is missing, reflect the other in the trunk's axis."""
        left, right = self._both(kind)
        if (one := left or right) and not (left and right) and centre:
            inward = across(centre - one, unit(far - centre)) if far else centre - one
            self._put("right" if left else "left", kind, one + inward * 2, guessed=True)
            left, right = self._both(kind)
        if left and right:
            self.joints[middle] = between(left, right)

    def _borrow(self, kind: str, middle: str, centre: Vector | None, of: str, ratio: float) -> None:
        """Give a trunk that lacks hips, or shoulders, a pair parallel to the one it has."""
        left, right = self._both(of)
        if centre and left and right and not any(self._both(kind)):
            half = (left - right) * (ratio / 2)
            self._put("left", kind, centre + half, guessed=True)
            self._put("right", kind, centre - half, guessed=True)
            self.joints[middle] = centre

    def _torso(self) -> None:
        pelvis, neck = self.joints.get("pelvis"), self.joints.get("neck")
        if not (pelvis and neck):
            return
        trunk, middle = neck - pelvis, between(pelvis, neck)
        spine = self._first("", "spine")
        back, front = self._first("", "mid_back"), self._first("", "xiphoid")
        if not spine and back and front:
            spine = between(back, front, 0.35)
        bent = middle + across(spine - middle, unit(trunk)) if spine else middle
        self._put("", "spine", bent, guessed=not spine)
        head = self._head()
        lean = unit(head - neck) * length(trunk) if head else trunk
        self._put("", "head", neck + lean * _HEAD, guessed=not head)

    def _head(self) -> Vector | None:
        """A place on the skull's axis, which runs behind the middle of a headband."""
        if centre := self._first("", "head head_top", "head"):
            return centre
        for ahead, behind in (
            ("left_head_front right_head_front", "left_head_back right_head_back"),
            ("forehead", "occiput"),
        ):
            if (front := self._first("", ahead)) and (back := self._first("", behind)):
                return between(front, back, 0.62)
        return self._first("", *_OTHER_HEADS)

    def _leg(self, side: str) -> None:
        hip = self.joints.get(f"{side}_hip")
        heel = self._first(side, "heel")
        toe = self._first(side, "foot", "toe", "first_metatarsal fifth_metatarsal", "toe_tip")
        edge = self._first(side, "fifth_metatarsal", "first_metatarsal")
        knee, outer_knee = self._hinge(side, "knee")
        ankle, outer_ankle = self._hinge(side, "ankle")
        shank = self._first(side, "shank")
        top, bottom = knee or outer_knee or shank, ankle or outer_ankle
        ahead = toe or edge
        if not bottom and heel and ahead and top:
            sole = ahead - heel
            rise = unit(across(top - heel, unit(sole))) * length(sole)
            bottom = ankle = heel + sole * 0.25 + rise * 0.2
        if not (hip and top and bottom):
            return
        if outer_knee or outer_ankle:
            shin = top - bottom if knee or outer_knee else (hip - bottom) * 0.5
            sole_ = ahead - heel if ahead and heel else None
            if inward := self._inward(side, shin, sole_):
                knee = knee or (outer_knee and outer_knee + inward * _KNEE_INSET)
                ankle = ankle or (outer_ankle and outer_ankle + inward * _ANKLE_INSET)
        ankle = ankle or bottom
        if not (knee := knee or outer_knee):
            if not (guess := _between_clusters(hip, self._first(side, "thigh"), shank, ankle)):
                return
            # Clusters sit on the outside of a leg, but a knee stays in line with hip and ankle.
            middle, leftward = between(hip, ankle), self._leftward()
            knee = middle + across(guess - middle, leftward) if leftward else guess
        self._put(side, "knee", knee)
        self._put(side, "ankle", ankle)
        shin = knee - ankle
        usual = shin * -0.34  # a foot points about 20° below the square to its shank
        if not ahead and (leftward := self._leftward()):
            usual = usual + cross(leftward, shin) * (0.94 * self._handedness)
        pointing = _towards(ahead and ahead - (ankle if toe else bottom), usual)
        self._put(side, "foot", ankle + pointing * length(shin) * _FOOT, guessed=not ahead)

    def _arm(self, side: str) -> None:
        shoulder = self.joints.get(f"{side}_shoulder")
        elbow, outer_elbow = self._hinge(side, "elbow")
        hand = self._first(side, "hand", "knuckle", "index_knuckle little_knuckle")
        hand = hand or self._first(side, "index_knuckle", "little_knuckle")
        wrist = self._first(side, "wrist", "wrist_radial wrist_ulnar", "wrist_back", "wrist_model")
        wrist = wrist or self._first(side, "wrist_radial", "wrist_ulnar")
        twist = self._first(side, "forearm_twist")
        if not wrist and twist and elbow:
            wrist = between(elbow, twist, 1.5)
        if not wrist and hand and (inner := elbow or outer_elbow):
            wrist, hand = between(hand, inner, 0.22), None
        if not (shoulder and wrist):
            return
        if outer_elbow and not elbow:
            upper = outer_elbow - shoulder
            elbow = outer_elbow
            leftward = self._leftward()
            medial = leftward and leftward * (-1 if side == "left" else 1)
            if medial := unit(self._chest - shoulder) if self._chest else medial:
                inward = across(medial, unit(upper))
                elbow = outer_elbow + inward * length(upper) * _ELBOW_INSET
        if not (elbow := elbow or self._unmarked_elbow(side, shoulder, wrist)):
            return
        base = self._first(side, "hand_base") or twist or wrist
        reach = length(elbow - shoulder) + length(wrist - elbow)
        pointing = _towards(hand and hand - base, wrist - elbow)
        self._put(side, "elbow", elbow)
        self._put(side, "wrist", wrist)
        self._put(side, "hand", wrist + pointing * reach * _HAND, guessed=not hand)

    def _unmarked_elbow(self, side: str, shoulder: Vector, wrist: Vector) -> Vector | None:
        """A bone's length from the shoulder, and from the wrist, towards the markers between."""
        upper, lower = self._first(side, "upper_arm"), self._first(side, "forearm")
        pelvis = self.joints.get("pelvis")
        if not (upper and lower and pelvis and self._chest):
            return _between_clusters(shoulder, upper, lower, wrist)
        trunk = length(self._chest - pelvis)
        return between(
            shoulder + unit(upper - shoulder) * trunk * _UPPER_ARM,
            wrist + unit(between(lower, upper, 0.2) - wrist) * trunk * _FOREARM,
        )

    def _hinge(self, side: str, kind: str) -> tuple[Vector | None, Vector | None]:
        """A joint's centre, or else the marker on its outer side."""
        if centre := self._first(side, kind, f"{kind}_lateral {kind}_medial"):
            return centre, None
        if outer := self._first(side, f"{kind}_lateral"):
            return None, outer
        return self._first(side, f"{kind}_model", f"{kind}_medial"), None

    def _leftward(self) -> Vector | None:
        left, right = self._both("hip")
        return unit(left - right) if left and right else None

    def _inward(self, side: str, shin: Vector, sole: Vector | None) -> Vector | None:
        """Towards the other leg, as long as `shin`. The foot shows the leg's turnout."""
        sign = -1 if side == "left" else 1
        if sole:
            return unit(cross(unit(shin), sole)) * length(shin) * (sign * self._handedness)
        leftward = self._leftward()
        return across(leftward, unit(shin)) * length(shin) * sign if leftward else None


def _towards(measured: Vector | None, usual: Vector) -> Vector:
    """The direction of `measured`, or of `usual` where that is lacking or has no length."""
    return unit(unit(measured) + unit(usual) * 1e-4) if measured else unit(usual)


def _image(point: Vector | None, left: Vector, right: Vector) -> Vector | None:
    """`point` reflected in the plane midway between `left` and `right`."""
    if not point:
        return None
    centre = between(left, right)
    offset = point - centre
    return centre + across(offset, unit(left - right)) * 2 - offset


def _between_clusters(
    root: Vector, upper: Vector | None, lower: Vector | None, end: Vector
) -> Vector | None:
    """A knee or elbow, taking the markers above and below it to lie halfway along their bones."""
    if not (upper and lower):
        return None
    return upper + lower - between(root, end)
