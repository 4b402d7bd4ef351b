"""What `compare` returns for a group."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motiondb.comparison.findings import NOTABLE_DEGREES, Result, is_noise, more
from motiondb.motion import Motion
from motiondb.numeric.arrays import run_edges
from motiondb.segment.phases import Cycle
from motiondb.wording import counted, spaced

_NARROWEST = 1.0  # degrees from the mean, so that rounding never leaves a band of no width
_SHORTEST = 3.0  # percent
_NOTABLE_SHARE = 0.08  # of a gait measure; one cycle differs from the next by about half of this
_FEW = 5  # subjects
_UNITS = {"speed": "{:.2f} m/s", "stride_length": "{:.2f} m", "cadence": "{:.0f} steps a minute"}


class Stretch(NamedTuple):
    """Where a motion is outside the band, in percent."""

    start: float
    stop: float
    degrees: float
    """Its furthest from the mean there; negative below."""

    def __str__(self) -> str:
        return f"{'above' if self.degrees > 0 else 'below'} {self.start:.0f}-{self.stop:.0f}%"


class Spread(NamedTuple):
    """A gait measure of the motion, and of the group."""

    a: float
    mean: float
    sd: float


@dataclass(frozen=True, eq=False)
class Band:
    """An angle of the motion, with the group's mean and standard deviation. All are in degrees."""

    a: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    """(n,), evenly spaced from 0 to 100%."""
    subjects: int
    """How many curves the mean is over."""
    group_range: float
    """The mean of their ranges."""
    group_rms: float
    """The RMS deviation of one of them from the mean of the others."""
    noise: float

    @classmethod
    def of(cls, a: np.ndarray, others: np.ndarray, noise: float) -> "Band":
        """`others` is (subjects, n)."""
        count, mean = len(others), others.mean(axis=0)
        usual = _rms(others - mean) * count / (count - 1)
        span = float(np.ptp(others, axis=1).mean())
        return cls(a, mean, others.std(axis=0, ddof=1), count, span, usual, noise)

    @property
    def deviation(self) -> np.ndarray:
        """(n,): the motion less the mean."""
        return self.a - self.mean

    @property
    def rms(self) -> float:
        return _rms(self.deviation)

    @property
    def noisy(self) -> bool:
        return is_noise(self.rms, self.noise)

    @property
    def clear(self) -> bool:
        """Whether it is ever both 5° and two standard deviations from the mean, for 3% of the
        time. By chance alone, a curve is outside one standard deviation for a third of it."""
        far = np.abs(self.deviation) >= np.maximum(2 * self.sd, NOTABLE_DEGREES)
        return bool(100 * far.mean() >= _SHORTEST and self.outside)

    @property
    def outside(self) -> list[Stretch]:
        """Where the motion is over one standard deviation from the mean, for 3% or longer."""
        deviation, scale = self.deviation, 100 / max(len(self.a) - 1, 1)
        side = np.sign(deviation) * (np.abs(deviation) > np.maximum(self.sd, _NARROWEST))
        return [
            Stretch(scale * start, scale * (stop - 1), max(deviation[start:stop].tolist(), key=abs))
            for start, stop in pairwise(run_edges(side).tolist())
            if side[start] and scale * (stop - start) >= _SHORTEST
        ]


@dataclass(frozen=True)
class GroupRow:
    """One line of the summary. What does not apply to its kind is None."""

    kind: str
    """"overall", "gait" or "angle"."""
    name: str
    a: float | None = None
    group: float | None = None
    """A gait measure or an angle's range: the motion's, and the group's mean."""
    sd: float | None = None
    """The group's standard deviation; for an angle, that of its curves, averaged over time."""
    rms_degrees: float | None = None
    group_rms_degrees: float | None = None
    offset_degrees: float | None = None
    """The mean deviation with its sign: the motion less the group."""
    outside_percent: float | None = None
    outside: str | None = None
    """Such as "below 58-84%; above 90-100%"."""
    subjects: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class GroupComparison(Result):
    """A motion against a group. Iterating over it gives its summary's rows."""

    cut_from: Motion | None
    """The walking trial that was given, if `a` is a cycle of it."""
    cycle: Cycle | None
    """The events of `a`, if it is a gait cycle."""
    frames: np.ndarray
    """(n,): the frames of `a`, with fractions, that the curves are sampled at."""
    clips: list[str]
    left_out: list[str]
    """The clips that pass the filter, but lack the parts or have no gait cycle."""
    subjects: int
    unnamed: int
    """How many of `subjects` are trials whose metadata names no subject."""
    angles: dict[str, Band]
    """By RMS deviation; but the clear ones come first, and those lost in noise last."""
    gait: dict[str, Spread]

    @property
    def percent(self) -> np.ndarray:
        """(n,): of the cycle, or else of the motion."""
        return np.linspace(0, 100, len(self.frames))

    @property
    def rms(self) -> float:
        """Degrees: the RMS deviation from the group's mean, over all angles."""
        return _rms([band.rms for band in self.angles.values()])

    @property
    def group_rms(self) -> float:
        """The same for one of the group against the others."""
        return _rms([band.group_rms for band in self.angles.values()])

    @property
    def lined_up(self) -> str:
        """How the group was put in step with the motion, in words."""
        if self.cycle:
            return f"lined up by percent of the {self.cycle.side} gait cycle"
        return "each warped to the time of A"

    def __iter__(self) -> Iterator[GroupRow]:
        yield GroupRow(
            "overall",
            "overall",
            rms_degrees=self.rms,
            group_rms_degrees=self.group_rms,
            subjects=self.subjects,
        )
        for name, spread in self.gait.items():
            yield GroupRow("gait", name, *spread)
        for name, band in self.angles.items():
            outside = band.outside
            yield GroupRow(
                "angle",
                name,
                a=float(np.ptp(band.a)),
                group=band.group_range,
                sd=float(band.sd.mean()),
                rms_degrees=band.rms,
                group_rms_degrees=band.group_rms,
                offset_degrees=float(band.deviation.mean()),
                outside_percent=float(sum(each.stop - each.start for each in outside)),
                outside="; ".join(map(str, outside)),
                subjects=band.subjects,
            )

    def curves(self) -> dict[str, np.ndarray]:
        """Columns with one value for each of `percent`."""
        columns = {"percent": self.percent, "frame_a": self.frames}
        for name, band in self.angles.items():
            columns |= {f"{name}_a": band.a, f"{name}_mean": band.mean, f"{name}_sd": band.sd}
        return columns

    def findings(self) -> list[str]:
        found = [
            f"A deviates from the group's mean by {self.rms:.1f}° RMS over "
            f"{counted(len(self.angles), 'angle')}. In the group, {self.group_rms:.1f}° is usual."
        ]
        for name, (a, mean, sd) in self.gait.items():
            if abs(a - mean) > max(2 * sd, _NOTABLE_SHARE * mean):
                own, usual = (spelt_measure(name, value) for value in (a, mean))
                found.append(f"{spaced(name).capitalize()}: {own} in A and {usual} in the group.")
        far = {name: self._finding(name) for name, band in self.angles.items() if band.clear}
        found += self._about_angles(far, [name for name in far if self.angles[name].noisy])
        if not far:
            found.append(
                f"No angle is both {NOTABLE_DEGREES:g}° and two standard deviations from the mean."
            )
        return found + list(self._cautions())

    def __repr__(self) -> str:
        group = f"{counted(len(self.clips), 'clip')} of {counted(self.subjects, 'subject')}"
        return f"<GroupComparison of {self.a.name!r} and {group}: {self.rms:.1f}° RMS>"

    def _finding(self, name: str) -> str:
        band, words = self.angles[name], self._called(name, "the group's")
        start, stop, degrees = max(band.outside, key=lambda each: abs(each.degrees))
        return (
            f"{words}: {band.rms:.0f}° RMS; A is {'above' if degrees > 0 else 'below'} the band "
            f"from {start:.0f}% to {stop:.0f}% of the {'cycle' if self.cycle else 'motion'}, with "
            f"up to {more(degrees)} than the mean."
        )

    def _cautions(self) -> Iterator[str]:
        if self.cut_from:
            yield f"A is {self.a.name}, the trial's cycle of median duration."
        if self.subjects == 1:
            yield "The group is one subject, so the band shows how their clips vary."
        elif self.subjects < _FEW:
            yield f"With {self.subjects} subjects, the band is only a rough guide."
        if self.unnamed:
            trials = counted(self.unnamed, "trial")
            yield f"The metadata names no subject for {trials}; each trial counts as a subject."
        if self.left_out:
            lack = "a gait cycle or " if self.cycle else ""
            yield f"Left out {counted(len(self.left_out), 'clip')} for lack of {lack}the parts."


def _rms(values: np.ndarray | list[float]) -> float:
    return float(np.sqrt(np.square(values).mean()))


def spelt_measure(name: str, value: float) -> str:
    """A gait measure with its unit."""
    return _UNITS.get(name, "{:.0%}").format(value)
