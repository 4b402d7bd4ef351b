"""What `compare` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from motiondb.body.canonical import JOINTS
from motiondb.comparison.findings import NOTABLE_DEGREES, Result, is_noise, more
from motiondb.motion import Motion
from motiondb.segment.phases import Cycle
from motiondb.wording import spaced

_NOTABLE_STANCE, _NOTABLE_TEMPO, _NOTABLE_OVERHANG = 0.03, 0.05, 0.1
_NOTABLE_LAG, _NOTABLE_LAG_SECONDS = 0.06, 0.08

_TRUNK = "hip_line", "lower_trunk", "upper_trunk", "head"
_LIMBS = ("shoulder_girdle", "upper_arm", "forearm", "hand"), ("pelvis", "thigh", "shank", "foot")
_SIDED = (f"{side}_{bone}" for limb in _LIMBS for side in ("left", "right") for bone in limb)
BONES = dict(zip(JOINTS, (*_TRUNK, *_SIDED), strict=True))
"""The bone that ends in each joint."""


@dataclass(frozen=True, eq=False)
class Difference:
    """How far a joint, or a part's joints on average, differ at each row of the alignment."""

    degrees: np.ndarray
    """(n,): between the directions of the bone that ends in the joint, in the body frame."""
    cm: np.ndarray | None
    """(n,): between the joint's places in the body frame. None unless both units are known."""


@dataclass(frozen=True, eq=False)
class Angle:
    """An anatomical angle of both motions, in degrees."""

    a: np.ndarray
    b: np.ndarray
    """(n,), at each row of the alignment."""
    limits_a: tuple[float, float]
    limits_b: tuple[float, float]
    """The least and the most, over the whole of each motion, without marker glitches."""
    noise: float = 0.0
    """How much filtering changed the noisier of the two curves, on average."""

    @property
    def difference(self) -> np.ndarray:
        """(n,): b less a, the short way round."""
        return (self.b - self.a + 180) % 360 - 180

    @property
    def range_a(self) -> float:
        return self.limits_a[1] - self.limits_a[0]

    @property
    def range_b(self) -> float:
        return self.limits_b[1] - self.limits_b[0]

    @property
    def size(self) -> float:
        """How much it differs: the larger of the mean difference and the change in range."""
        return max(float(np.abs(self.difference).mean()), abs(self.range_b - self.range_a))

    @property
    def noisy(self) -> bool:
        return is_noise(self.size, self.noise)


@dataclass(frozen=True)
class Row:
    """One line of a comparison's summary. What does not apply to its kind is None."""

    kind: str
    """"duration", "gait", "part", "joint" or "angle"."""
    name: str
    a: float | None = None
    b: float | None = None
    """The duration in seconds, a gait measure, or an angle's range of motion in degrees."""
    mean_degrees: float | None = None
    max_degrees: float | None = None
    """The size of the difference."""
    max_at: float | None = None
    """Seconds into `a` at which it is largest."""
    offset_degrees: float | None = None
    """An angle's mean difference with its sign, b less a."""
    min_a: float | None = None
    max_a: float | None = None
    min_b: float | None = None
    max_b: float | None = None
    mean_cm: float | None = None
    max_cm: float | None = None
    change: float | None = None
    """`b` less `a`."""
    max_at_percent: float | None = None
    """`max_at` in percent of the cycle."""
    noise_degrees: float | None = None
    bone: str | None = None
    """The bone whose direction a joint's degrees compare."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Two motions in step, and how they differ. Iterating over it gives its summary's rows."""

    b: Motion
    distance: float
    """As a search would give it."""
    distance_mirrored: bool
    """Whether `distance` is that of the other side of `b`, plus a penalty, as that is nearer."""
    alignment: np.ndarray
    """(n, 2): frames of `a` and of `b`, with fractions, that show the same moment."""
    parts: dict[str, Difference]
    joints: dict[str, Difference]
    angles: dict[str, Angle]
    """Those that differ most come first, and those lost in noise last."""
    cycles: tuple[Cycle, Cycle] | None
    """If both motions are gait cycles, their events. B's are mirrored if B is."""
    gait: dict[str, tuple[float, float]]
    """The gait measures that both have, such as `left_stance_share`."""

    @property
    def bones(self) -> dict[str, np.ndarray]:
        """Each joint's `degrees`, under the name of the bone that ends in it."""
        return {BONES[joint]: each.degrees for joint, each in self.joints.items()}

    @property
    def percent(self) -> np.ndarray | None:
        """(n,): the alignment in percent of the cycle, if both motions are gait cycles."""
        rows = len(self.alignment)
        return 100 * np.arange(rows) / rows if self.cycles else None

    @property
    def seconds(self) -> np.ndarray:
        """(n, 2): the alignment in seconds from the start of each motion."""
        return self.alignment / (self.a.fps, self.b.fps)

    @property
    def lined_up(self) -> str:
        """How the two were put in step, in words."""
        if not self.cycles:
            matched = self.seconds[[0, -1]].T.flat
            return "{:.2f}–{:.2f} s of A is in step with {:.2f}–{:.2f} s of B".format(*matched)
        first, second = self.cycles
        shifted = ", with B half a cycle on" * (first.side != second.side)
        return f"lined up by percent of the {first.side} gait cycle{shifted}"

    def __iter__(self) -> Iterator[Row]:
        seconds, percent = self.seconds[:, 0], self.percent

        def sizes(degrees: np.ndarray, cm: np.ndarray | None = None) -> dict[str, Any]:
            worst = degrees.argmax()
            return {
                "mean_degrees": float(degrees.mean()),
                "max_degrees": float(degrees[worst]),
                "max_at": float(seconds[worst]),
                "max_at_percent": None if percent is None else float(percent[worst]),
                "mean_cm": None if cm is None else float(cm.mean()),
                "max_cm": None if cm is None else float(cm.max()),
            }

        a, b = self.a.duration, self.b.duration
        yield Row("duration", "duration", a, b, change=b - a)
        for name, (a, b) in self.gait.items():
            yield Row("gait", name, a, b, change=b - a)
        for kind, differences in ("part", self.parts), ("joint", self.joints):
            for name, each in sorted(differences.items(), key=lambda x: -x[1].degrees.mean()):
                yield Row(kind, name, bone=BONES.get(name), **sizes(each.degrees, each.cm))
        for name, angle in self.angles.items():
            limits, a, b = (*angle.limits_a, *angle.limits_b), angle.range_a, angle.range_b
            numbers = sizes(np.abs(angle.difference))
            numbers |= zip(("min_a", "max_a", "min_b", "max_b"), limits, strict=True)
            numbers["offset_degrees"] = float(angle.difference.mean())
            yield Row("angle", name, a, b, change=b - a, noise_degrees=angle.noise, **numbers)

    def curves(self) -> dict[str, np.ndarray]:
        """Everything over time, as columns with one value for each row of the alignment."""
        names = "frame_a", "frame_b", "seconds_a", "seconds_b"
        columns = dict(zip(names, (*self.alignment.T, *self.seconds.T), strict=True))
        if (percent := self.percent) is not None:
            columns["percent"] = percent
        for name, each in (self.parts | self.joints).items():
            columns[f"{name}_degrees"] = each.degrees
            if each.cm is not None:
                columns[f"{name}_cm"] = each.cm
        for name, angle in self.angles.items():
            columns |= {f"{name}_a": angle.a, f"{name}_b": angle.b}
        return columns

    def findings(self) -> list[str]:
        a, b = self.a.duration, self.b.duration
        found = []
        if self.distance_mirrored and self.a is not self.b:
            how = "unmirrored" if self.mirrored else "mirrored"
            found.append(f"The distance is that of B {how}, which is much nearer to A.")
        if abs(b / a - 1) >= _NOTABLE_TEMPO and min(len(self.a), len(self.b)) > 1:
            found.append(f"B lasts {b:.2f} s and A {a:.2f} s.")
        # A trial overhangs its own mirror image by half a stride, which is no news.
        if self.a is not self.b and not self.cycles and (spare := list(self._overhangs())):
            found.append(f"Without a counterpart: {', and '.join(spare)}.")
        timing = list(self._stances()) or list(self._lag())
        angles = self.angles
        notable = [name for name in angles if angles[name].size >= NOTABLE_DEGREES]
        if self.a is self.b:  # Left against right says the same as right against left.
            kinds = [name.replace("right", "left") for name in notable]
            notable = [name for n, name in enumerate(notable) if kinds[n] not in kinds[:n]]
        differing = {name: self._finding(name) for name in notable}
        found += [*timing, *self._about_angles(differing, [x for x in angles if angles[x].noisy])]
        if angles and not differing:
            within = f"{NOTABLE_DEGREES:g}° in range or on average"
            apart = "Apart from timing, the angles agree to within"
            found.append(f"{apart if timing else 'No angle differs by'} {within}.")
        bone, gap = max(((name, x.mean()) for name, x in self.bones.items()), key=lambda x: x[1])
        if gap >= NOTABLE_DEGREES and not differing:
            found.append(f"The direction of the {spaced(bone)} differs by {gap:.0f}° on average.")
        return found

    def __repr__(self) -> str:
        other = f"{self.b.name!r}{', mirrored' if self.mirrored else ''}"
        return f"<Comparison of {self.a.name!r} and {other}: distance {self.distance:.3f}>"

    def _overhangs(self) -> Iterator[str]:
        for letter, motion, frames in zip("AB", (self.a, self.b), self.alignment.T, strict=True):
            start, count = motion.body.start, len(motion.body.joints)
            ends = {"first": frames[0] - start, "last": start + count - 1 - frames[-1]}
            for end, spare in ends.items():
                if spare > _NOTABLE_OVERHANG * count and len(frames) > 1:
                    yield f"the {end} {spare / motion.fps:.2f} s of {letter}"

    def _stances(self) -> Iterator[str]:
        """A difference of a frame and a half could come from rounding the events."""
        coarsest = min(cycle.frames for cycle in self.cycles) if self.cycles else np.inf
        for name, (a, b) in self.gait.items():
            if name.endswith("stance_share") and abs(b - a) >= max(_NOTABLE_STANCE, 1.5 / coarsest):
                stance = self._called(name.removesuffix("_share"), "B's")
                yield f"{stance} lasts {b:.0%} of the cycle in B and {a:.0%} in A."
                if self.a is self.b:  # The other side's sentence would say the same.
                    return
        a, b = self.gait.get("step_time_symmetry", (1, 1))
        if abs(b - a) >= max(0.1, 6 / coarsest):
            yield f"The shorter step takes {b:.0%} of the longer one's time in B and {a:.0%} in A."

    def _lag(self) -> Iterator[str]:
        """Where the warp is furthest from an even pace."""
        seconds = self.seconds - self.seconds[0]
        if self.cycles or self.a is self.b or not seconds[-1].all():
            return
        shares = seconds / seconds[-1]
        a, b = shares[np.abs(np.diff(shares)).argmax()]
        least = max(_NOTABLE_LAG_SECONDS, 2 / min(self.a.fps, self.b.fps)) / seconds[-1].min()
        if abs(b - a) >= max(_NOTABLE_LAG, least):
            pace = "slower, then quicker" if b > a else "quicker, then slower"
            yield (
                f"The timing differs: B is {pace}. What takes the first {a:.0%} of the time in A "
                f"takes {b:.0%} in B."
            )

    def _finding(self, name: str) -> str:
        angle, percent = self.angles[name], self.percent
        difference = angle.difference
        worst, offset = int(np.abs(difference).argmax()), float(difference.mean())
        clauses = []
        if abs(angle.range_b - angle.range_a) >= NOTABLE_DEGREES:
            clauses.append(f"its range is {angle.range_b:.0f}° in B and {angle.range_a:.0f}° in A")
        if abs(offset) >= NOTABLE_DEGREES:
            clauses.append(f"B has {more(offset)} on average")
        if abs(difference[worst]) >= 1:
            seconds = f"{self.seconds[worst, 0]:.2f} s of A"
            when = seconds if percent is None else f"{percent[worst]:.0f}% of the cycle"
            clauses.append(f"at {when}, B has {more(difference[worst])}")
        called = self._called(name, "B's")
        return f"{called}: {'; '.join(clauses)}."
