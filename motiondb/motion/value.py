"""`Motion`: one recording, immutable."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from motiondb.body.canonical import Body
from motiondb.body.coordinates import clean_units, clean_up
from motiondb.body.fit import Fit, fit
from motiondb.body.landmarks import other_side
from motiondb.body.mapping import clean_mapping
from motiondb.body.mirror import mirror
from motiondb.body.rig import Rig, describe_rig, units_of
from motiondb.body.skeleton import Skeleton, frozen
from motiondb.body.source import Source
from motiondb.errors import MotionError
from motiondb.motion import checks
from motiondb.motion.checks import Event
from motiondb.motion.metadata import Value, clean_label, clean_meta, clean_name

KEEP: Any = object()
"""Stands for a value that a change leaves as it is."""


class Motion:
    """The positions of named points over time, with a name, a label and metadata.

    `positions` is (frames, points, 3); NaN is a gap, and so is a marker at exactly 0,0,0. `points`
    is their names, or the name of a layout such as "smpl22". `units` ("mm", or metres per unit)
    and `up` ("z", "-y") are worked out unless given. `up_hint` is an axis that is likely but not
    certain, such as a file format's usual one; `floor_normal`, as force plates give it, counts for
    more. `mapping`, a dict or the path of a mapping file, says which points make which joints where
    their names do not. `first_frame` is the number that the source gives `positions[0]`.
    """

    __slots__ = ("_source", "_events", "_first_frame", "_name", "_label", "_meta", "_fits")  # noqa: RUF023

    def __init__(
        self,
        positions: Any,
        *,
        points: str | Iterable[str],
        fps: float,
        name: str | None = None,
        label: str | None = None,
        meta: Mapping[str, Any] | None = None,
        units: str | float | None = None,
        up: str | None = None,
        up_hint: str | None = None,
        floor_normal: str | None = None,
        mapping: Mapping[str, Any] | str | os.PathLike[str] | None = None,
        events: Iterable[Event] = (),
        first_frame: int = 0,
        skeleton: Skeleton | None = None,
    ) -> None:
        array = checks.clean_positions(positions)
        names = checks.clean_points(points, array.shape[1])
        self._source = Source(
            array,
            names,
            checks.clean_fps(fps),
            None if skeleton is None else checks.clean_skeleton(skeleton, *array.shape[:2]),
            None if mapping is None else clean_mapping(mapping, names),
            None if units is None else clean_units(units),
            None if up is None else clean_up(up),
            up_hint=None if up_hint is None else clean_up(up_hint),
            floor_normal=None if floor_normal is None else clean_up(floor_normal),
        )
        self._events = checks.clean_events(events)
        self._first_frame = checks.clean_first_frame(first_frame)
        self._name = None if name is None else clean_name(name)
        self._label = None if label is None else clean_label(label)
        self._meta = clean_meta(meta)
        self._fits: list[Fit] = []  # filled on first use, and shared with renamed copies

    @property
    def positions(self) -> np.ndarray:
        """(frames, points, 3), read-only, as given."""
        return self._source.positions

    @property
    def points(self) -> tuple[str, ...]:
        return self._source.points

    @property
    def fps(self) -> float:
        return self._source.fps

    @property
    def skeleton(self) -> Skeleton | None:
        return self._source.skeleton

    @property
    def name(self) -> str | None:
        return self._name

    @property
    def label(self) -> str | None:
        return self._label

    @property
    def meta(self) -> dict[str, Value]:
        """A copy: use `replace` to change it."""
        return {k: v.copy() if isinstance(v, list) else v for k, v in self._meta.items()}

    @property
    def events(self) -> tuple[Event, ...]:
        return self._events

    @property
    def first_frame(self) -> int:
        return self._first_frame

    @property
    def duration(self) -> float:
        """Seconds."""
        return len(self) / self.fps

    @property
    def body(self) -> Body:
        """The motion on the canonical joints. Raises MotionError if no part can be mapped."""
        fitted = self._fit()
        if fitted.body is None:
            raise MotionError(fitted.problem)
        return fitted.body

    @property
    def parts(self) -> tuple[str, ...]:
        """The parts of the body that can be searched."""
        body = self._fit().body
        return body.parts if body else ()

    @property
    def units(self) -> str | None:
        """The name of the positions' unit, or None where sizes are arbitrary."""
        return units_of(self._source, self._fit())

    @property
    def metres_per_unit(self) -> float | None:
        """The unit's length. Where sizes are arbitrary, what makes the body an average adult's."""
        system = self._fit().coordinates
        return system.scale if system else self._source.scale

    @property
    def up(self) -> str | None:
        """The axis that points up, such as "+z", or None where nothing tells."""
        system = self._fit().coordinates
        return system.up if system else self._source.up

    @property
    def rig(self) -> Rig:
        """How the points became a body, or why they did not."""
        return describe_rig(self._source, self._fit())

    @property
    def joint_points(self) -> dict[str, list[int]]:
        """For each canonical joint that is not merely estimated, the indices of its points."""
        plan = self._fit().plan
        return {j: list(p) for j, p in plan.joints.items() if j not in plan.guessed} if plan else {}

    @property
    def landmark_points(self) -> dict[str, list[int]]:
        """For each landmark that the body uses, such as `left_heel`, the indices of its points."""
        plan = self._fit().plan
        return {mark: list(points) for mark, points in plan.landmarks.items()} if plan else {}

    def replace(
        self,
        *,
        name: str | None = KEEP,
        label: str | None = KEEP,
        meta: Mapping[str, Any] | None = KEEP,
        events: Iterable[Event] = KEEP,
    ) -> "Motion":
        """The same recording with another name, label, metadata or events. No frame is copied."""
        motion = self._derive(self._source, self._events, self._first_frame)
        motion._fits = self._fits
        if name is not KEEP:
            motion._name = None if name is None else clean_name(name)
        if label is not KEEP:
            motion._label = clean_label(label)
        if meta is not KEEP:
            motion._meta = clean_meta(meta)
        if events is not KEEP:
            motion._events = checks.clean_events(events)
        return motion

    def mirrored(self) -> "Motion":
        """The mirror image: the left side moves as the right did."""
        source = mirror(self._source, self.up, sides_guessed=self._fit().sides_guessed)
        events = tuple(event._replace(side=other_side(event.side)) for event in self._events)
        return self._derive(source, events, self._first_frame)

    def __len__(self) -> int:
        return len(self._source.positions)

    def __getitem__(self, frames: slice | int) -> "Motion":
        """Some frames, with this motion's units and up axis. One index gives one pose."""
        kept = self._range(frames)
        if len(kept) == len(self):
            return self
        source, fitted, rows = self._source, self._fit(), slice(kept.start, kept.stop, kept.step)
        skeleton = source.skeleton
        if skeleton:
            skeleton = dataclasses.replace(skeleton, values=frozen(skeleton.values[rows]))
        source = source._replace(
            positions=frozen(source.positions[rows]),  # a copy, so that the take can be freed
            fps=source.fps / kept.step,
            skeleton=skeleton,
            coordinates=fitted.coordinates,
            accepted=source.accepted or bool(self.parts),
            suspect=source.suspect or (fitted.problem if fitted.body else ""),
        )
        events = tuple(
            event._replace(frame=(event.frame - kept.start) // kept.step)
            for event in self._events
            if kept.start <= event.frame < kept.stop
        )
        return self._derive(source, events, self._first_frame + kept.start)

    def __reduce__(self) -> tuple[Any, ...]:
        return assemble, tuple(getattr(self, slot) for slot in Motion.__slots__)

    def __repr__(self) -> str:
        name = "" if self._name is None else f" {self._name!r}"
        label = "" if self._label is None else f", label {self._label!r}"
        size = f"{len(self)} frames of {len(self.points)} points at {self.fps:g} Hz"
        return f"<Motion{name}: {size}{label}>"

    def _repr_html_(self) -> str:
        from motiondb import view

        return view.framed(view.motion_page(self))

    def _fit(self) -> Fit:
        if not self._fits:
            self._fits.append(fit(self._source))
        return self._fits[0]

    def _range(self, frames: slice | int) -> range:
        try:
            kept = range(len(self))[frames]
        except IndexError:
            raise _NoSuchFrameError(
                f"there is no frame {frames}; the motion has frames 0 to {len(self) - 1}"
            ) from None
        except (TypeError, ValueError):
            raise MotionError(f"{frames!r} picks no frames; slice as in motion[10:50]") from None
        if isinstance(kept, int):
            return range(kept, kept + 1)
        if not kept or kept.step < 0:
            raise MotionError(
                f"the range {kept.start}:{kept.stop} is empty or runs backwards; "
                f"choose one within 0:{len(self)}"
            )
        return kept

    def _derive(self, source: Source, events: tuple[Event, ...], first_frame: int) -> "Motion":
        return assemble(source, events, first_frame, self._name, self._label, self._meta, [])


class _NoSuchFrameError(MotionError, IndexError):
    """An IndexError too, so that a loop over a motion's poses ends."""


def assemble(*values: Any) -> Motion:
    """A motion from values that have been checked already, in the order of its slots."""
    motion = Motion.__new__(Motion)
    for slot, value in zip(Motion.__slots__, values, strict=True):
        setattr(motion, slot, value)
    motion.positions.flags.writeable = False
    return motion
