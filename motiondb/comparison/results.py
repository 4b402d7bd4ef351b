"""What `compare` returns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motiondb.motion import Motion

_NOTABLE_DEGREES = 5.0  # about the error of a joint angle from one session to the next
_NOTABLE_TEMPO = 0.05
_NOTABLE_OVERHANG = 0.1
_MOST_FINDINGS = 4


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


@dataclass(frozen=True)
class Row:
    """One line of a comparison's summary. What does not apply to its kind is None."""

    kind: str
    """"duration", "part", "joint" or "angle"."""
    name: str
    a: float | None = None
    b: float | None = None
    """The duration in seconds, or an angle's range of motion in degrees."""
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


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Two motions in step, and how they differ. Iterating over it gives its summary's rows."""

    a: Motion
    b: Motion
    mirrored: bool
    """Whether `b` was mirrored. Names are `a`'s: "left_knee" is then `b`'s right knee."""
    distance: float
    """As a search would give it."""
    distance_mirrored: bool
    """Whether `distance` is that of the other side of `b`, plus a penalty, as that is nearer."""
    alignment: np.ndarray
    """(n, 2): frames of `a` and of `b`, with fractions, that show the same moment."""
    parts: dict[str, Difference]
    joints: dict[str, Difference]
    angles: dict[str, Angle]

    @property
    def seconds(self) -> np.ndarray:
        """(n, 2): the alignment in seconds from the start of each motion."""
        return self.alignment / (self.a.fps, self.b.fps)

    def __iter__(self) -> Iterator[Row]:
        seconds = self.seconds[:, 0]

        def sizes(degrees: np.ndarray) -> dict[str, float]:
            return {
                "mean_degrees": float(degrees.mean()),
                "max_degrees": float(degrees.max()),
                "max_at": float(seconds[degrees.argmax()]),
            }

        yield Row("duration", "duration", self.a.duration, self.b.duration)
        for kind, differences in ("part", self.parts), ("joint", self.joints):
            for name, each in differences.items():
                numbers = sizes(each.degrees)
                if each.cm is not None:
                    numbers |= {"mean_cm": float(each.cm.mean()), "max_cm": float(each.cm.max())}
                yield Row(kind, name, **numbers)
        for name, angle in self.angles.items():
            limits = (*angle.limits_a, *angle.limits_b)
            numbers = dict(zip(("min_a", "max_a", "min_b", "max_b"), limits, strict=True))
            numbers |= sizes(np.abs(angle.difference))
            numbers["offset_degrees"] = float(angle.difference.mean())
            yield Row("angle", name, angle.range_a, angle.range_b, **numbers)

    def curves(self) -> dict[str, np.ndarray]:
        """Everything over time, as columns with one value for each row of the alignment."""
        names = "frame_a", "frame_b", "seconds_a", "seconds_b"
        columns = dict(zip(names, (*self.alignment.T, *self.seconds.T), strict=True))
        for name, each in (self.parts | self.joints).items():
            columns[f"{name}_degrees"] = each.degrees
            if each.cm is not None:
                columns[f"{name}_cm"] = each.cm
        for name, angle in self.angles.items():
            columns |= {f"{name}_a": angle.a, f"{name}_b": angle.b}
        return columns

    def findings(self) -> list[str]:
        """The largest differences in sentences, which call the motions A and B."""
        a, b = self.a.duration, self.b.duration
        found = []
        if self.distance_mirrored:
            how = "unmirrored" if self.mirrored else "mirrored"
            found.append(f"The distance is that of B {how}, which is much nearer to A.")
        if abs(b / a - 1) >= _NOTABLE_TEMPO and min(len(self.a), len(self.b)) > 1:
            found.append(f"B lasts {b:.2f} s and A {a:.2f} s.")
        # A trial overhangs its own mirror image by half a stride, which is no news.
        if self.a is not self.b and (spare := list(self._overhangs())):
            found.append(f"Without a counterpart: {', and '.join(spare)}.")
        notable = sorted(
            (name for name in self.angles if _weight(self.angles[name]) >= _NOTABLE_DEGREES),
            key=lambda name: -_weight(self.angles[name]),
        )
        found += [self._finding(name) for name in notable[:_MOST_FINDINGS]]
        if self.angles and not notable:
            found.append(f"No angle differs by {_NOTABLE_DEGREES:g}° in range or on average.")
        return found

    def __repr__(self) -> str:
        other = f"{self.b.name!r}{', mirrored' if self.mirrored else ''}"
        return f"<Comparison of {self.a.name!r} and {other}: distance {self.distance:.3f}>"

    def __str__(self) -> str:
        return "\n".join([repr(self), *self.findings()])

    def _repr_html_(self) -> str:
        from motiondb import view

        return view.framed(view.comparison_page(self))

    def _overhangs(self) -> Iterator[str]:
        for letter, motion, frames in zip("AB", (self.a, self.b), self.alignment.T, strict=True):
            start, count = motion.body.start, len(motion.body.joints)
            for end, spare in (
                ("first", frames[0] - start),
                ("last", start + count - 1 - frames[-1]),
            ):
                if spare > _NOTABLE_OVERHANG * count and len(frames) > 1:
                    yield f"the {end} {spare / motion.fps:.2f} s of {letter}"

    def _finding(self, name: str) -> str:
        angle = self.angles[name]
        difference, words = angle.difference, name.replace("_", " ")
        worst, offset = int(np.abs(difference).argmax()), float(difference.mean())
        if self.mirrored and name.startswith(("left_", "right_")):
            words += f" (B's {'right' if name.startswith('left_') else 'left'})"
        clauses = []
        if abs(angle.range_b - angle.range_a) >= _NOTABLE_DEGREES:
            clauses.append(f"its range is {angle.range_b:.0f}° in B and {angle.range_a:.0f}° in A")
        if abs(offset) >= _NOTABLE_DEGREES:
            clauses.append(f"B has {_more(offset)} on average")
        clauses.append(f"at {self.seconds[worst, 0]:.2f} s of A, B has {_more(difference[worst])}")
        return f"{words[0].upper()}{words[1:]}: {'; '.join(clauses)}."


def _weight(angle: Angle) -> float:
    return max(float(np.abs(angle.difference).mean()), abs(angle.range_b - angle.range_a))


def _more(degrees: float) -> str:
    return f"{abs(degrees):.0f}° {'more' if degrees > 0 else 'less'}"
