"""What a reader finds in a file, before the user's options make it a `Motion`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from motiondb.body.people import people
from motiondb.body.skeleton import Skeleton
from motiondb.errors import FormatError
from motiondb.motion import Event

TIP = "_end"
"""Added to a bone's name to name its tip."""
ONE_POSE = "it is one pose, not a motion; choose another take"

_USUAL_RATES = (24, 25, 30, 48, 50, 60, 90, 100, 120, 150, 180, 200, 240, 250, 300, 360, 480, 500)
FEWEST_JOINTS = 7  # a rig with fewer points than a pair of legs is a prop or a camera


@dataclass(frozen=True, eq=False)
class Recording:
    """A file's points, and what it states about them. None stands for what it does not state."""

    format: str
    """The format's name, for people to read."""
    positions: np.ndarray
    """(frames, points, 3); NaN is a gap."""
    points: tuple[str, ...]
    fps: float | None
    units: str | None = None
    stated_events: Sequence[tuple[Event, str]] = ()
    """Each event, and whose it is where the file says. Some may lie outside the frames."""
    first_frame: int = 0
    skeleton: Skeleton | None = None
    up: str | None = None
    """The up axis where it is certain, as where motiondb wrote the file."""
    up_hint: str | None = None
    """The up axis that another program states or usually has. It is often wrong."""
    floor_normal: str | None = None
    """The up axis by the file's force plates."""
    warnings: tuple[str, ...] = ()
    """Flaws that did not stop the reading, one line each."""
    by_person: Mapping[str, "Recording"] = field(default_factory=dict)
    """Each person's own recording, unless the names of markers tell people apart."""
    take: str | None = None
    """Its name, in a format whose files hold several."""

    @property
    def events(self) -> tuple[Event, ...]:
        return tuple(e for e, _ in self.stated_events if 0 <= e.frame < len(self.positions))

    @cached_property
    def people(self) -> dict[str, list[int]]:
        """Each person's name, which may be empty, and the indices of their points."""
        if self.by_person:
            return {name: list(range(len(own.points))) for name, own in self.by_person.items()}
        if self.skeleton:  # one rig is one person, whatever its namespaces
            return {"": list(range(len(self.points)))}
        return people(self.points, self.positions)

    def of(self, person: str | None) -> "Recording":
        """One person's points. Where nobody else is there, props and stray markers stay too."""
        names = list(self.people)
        if len(names) < 2 and (person is None or not any(names)):
            return self
        wanted = None if person is None else str(person).rstrip(":_ ")
        chosen = [name for name in names if name.rstrip(":_ ") == wanted] or [
            name for name in names if wanted and name.rstrip(":_ ").lower() == wanted.lower()
        ]
        if len(chosen) != 1:
            cause = f"it holds {len(names)} people" if person is None else f"no person {person!r}"
            raise FormatError(
                f"{cause}; choose one of {', '.join(map(repr, names))} with --person (person=)"
            )
        if len(names) == 1:
            return self
        if self.by_person:
            return replace(self.by_person[chosen[0]], take=self.take)
        others = {name.rstrip(":_ ") for name in names if name != chosen[0]} - {""}
        events = [(event, whose) for event, whose in self.stated_events if whose not in others]
        return replace(self.keep(self.people[chosen[0]]), stated_events=events)

    def keep(self, points: list[int]) -> "Recording":
        """Only the markers at these indices."""
        names = tuple(self.points[point] for point in points)
        return replace(self, positions=self.positions[:, points], points=names)


Takes = dict[str, Callable[[], Recording]]
"""A file's takes by name, each as the function that reads it."""


def together(people: Mapping[str, Recording]) -> Recording:
    """The recording of one person, or of several by name."""
    first = next(iter(people.values()))
    return replace(first, by_person=people) if len(people) > 1 else first


def fewer_frames(stated: float | None, found: int) -> tuple[str, ...]:
    """The warning for a file that holds fewer frames than its header states, if it does."""
    if found >= (stated or 0):
        return ()
    return (f"the header states {stated:,.0f} frames but the file holds {found:,}",)


def rate_of(step: float, tolerance: float) -> float:
    """The simplest frame rate whose frames last `step` ± `tolerance` seconds: 120 for 0.008333."""
    rate = 1 / step
    if not 1 <= rate <= 1e6:
        return rate
    usual = float(min(_USUAL_RATES, key=lambda other: abs(other - rate)))
    # Each candidate, and the largest relative error that it may have.
    rates = [(round(rate, 2), 1e-9), (usual, 0.025), *((round(rate, n), 0.005) for n in range(7))]
    fits = (r for r, error in rates if abs(1 / r - step) <= min(tolerance, error * step))
    return next(fits, rate)
