"""What training, classifying, labelling, annotating and evaluating return."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from motiondb.motion import Motion

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Training:
    method: str
    parts: list[str]
    dynemes: int
    clips: int
    """That were learnt from."""
    labels: dict[str, int]
    """Those clips by label."""
    lacking: int
    """Labelled clips that were left out for lack of a part."""
    left_out: list[str]
    """Labels that only such clips have."""
    accuracy: float | None
    """In the cross-validation that chose the settings. `evaluate` gives the fair figure."""
    grouped: bool
    """Whether that held out whole subjects."""
    chosen: dict[str, float]
    """The settings."""
    stale: bool
    """Whether labelled clips changed while the model was being fitted."""


@dataclass(frozen=True)
class Guess:
    label: str
    confidence: float


@dataclass(frozen=True)
class Neighbour:
    name: str
    label: str
    distance: float
    """As in a search's hits."""


@dataclass(frozen=True)
class Classification:
    name: str | None
    """The query's."""
    label: str
    """Reads "unknown" for a motion unlike every class."""
    confidence: float
    """The chance that `label` is right; 0 if unknown."""
    unknown: bool
    """Tells that case from a class that is called "unknown"."""
    runners_up: list[Guess]
    examples: list[Neighbour]
    """The nearest labelled clips."""
    parts: list[str]
    """That were looked at."""


@dataclass(frozen=True)
class Prediction:
    """What a model makes of a stored clip."""

    name: str
    label: str | None
    """The given one."""
    predicted: str
    confidence: float
    unknown: bool


class Review(list[Prediction]):
    """Proposals for the unlabelled clips, by name; then the labels that look wrong, worst first."""

    lacking = 0
    """Unlabelled clips that have none of the parts that were learnt."""
    checked = 0
    """Labelled clips that were checked."""

    @property
    def proposals(self) -> list[Prediction]:
        return [each for each in self if each.label is None]

    @property
    def suspects(self) -> list[Prediction]:
        return [each for each in self if each.label is not None]


@dataclass(frozen=True)
class Range:
    label: str
    start: int
    stop: int
    """`start` and `stop` index the motion's frames, `stop` excluded."""
    confidence: float


class Timeline(list[Range]):
    """Ranges in order. They do not overlap, and between them nothing was recognised."""

    def __init__(self, motion: Motion, ranges: list[Range]) -> None:
        super().__init__(ranges)
        self.motion = motion

    def _repr_html_(self) -> str:
        from motiondb import view

        return view.framed(view.timeline_page(self.motion, self))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Iterating over it gives `clips`."""

    method: str
    parts: list[str]
    folds: int
    grouped: bool
    """Whether each fold holds out whole subjects. If not, the figures flatter."""
    accuracy: float
    """Over all clips; "unknown" counts as wrong."""
    per_class: dict[str, float]
    labels: list[str]
    predicted: list[str]
    """The columns of `confusion`: the labels, then "unknown"."""
    confusion: np.ndarray = field(repr=False)
    """Clips by given label (rows) and predicted one."""
    lacking: int
    """Labelled clips that were left out for lack of a part."""
    clips: list[Prediction] = field(repr=False)

    def __iter__(self) -> Iterator[Prediction]:
        return iter(self.clips)

    def _repr_html_(self) -> str:
        from motiondb import view

        return view.framed(view.evaluation_page(self))
