"""What all tables share: header lines, and rows of numbers that become a `Recording`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import markers, text
from motiondb.formats.files import damaged
from motiondb.formats.numbers import EMPTY, GAP_WORDS, NUMBER, WORD, hashes, scan, split
from motiondb.formats.recording import Recording, fewer_frames, rate_of, together
from motiondb.limits import check_size

_LINE = re.compile(rb'(?m)^[ \t,;|"\r]*+[^\n][^\n]*+')  # one with something in a cell
_LONGEST_HEADER = 1 << 21
_SPARSEST = 20  # how many times larger than the file's own cells their grid may be
_MOST_PEOPLE = 64
# The units that a clock may have if none is stated, and the shortest frame that each is taken for:
# milliseconds, microseconds, the ticks of Windows, nanoseconds. Steps of 1 to 3 may count frames.
_CLOCKS = ((1e-3, 0.0039), (1e-6, 0.001), (1e-7, 0.01), (1e-9, 0.001))
_UNSEEN_WORDS = b"false nottracked not_tracked untracked lost"


@dataclass(frozen=True)
class Line:
    """One line of a table, which is split into cells only if they are asked for."""

    start: int
    stop: int
    content: str

    @cached_property
    def delimiter(self) -> str:
        return text.delimiter(self.content)

    @cached_property
    def cells(self) -> list[str]:
        return split(self.content, self.delimiter)

    @property
    def words(self) -> list[str]:
        return [cell for cell in self.cells if cell] or [""]

    @property
    def numeric(self) -> bool:
        """Whether it opens with a number, as rows of data do."""
        return bool(re.match(r'[\s,;|"]*+[-+]?[.,]?\d[-+\d.eE]*+(?:[\s,;|"]|$)', self.content))

    def all_numbers(self, start: int = 0) -> bool:
        """Whether it holds three or more numbers from cell `start` on, and nothing else."""
        words = self.words[start:]
        return len(words) >= 3 and all(
            text.number(word) is not None or word.lower() in ("nan", "null") for word in words
        )


@dataclass(frozen=True)
class Columns:
    """What the columns of a table hold."""

    names: tuple[str, ...]
    triples: Sequence[Sequence[int]]
    """Each point's x, y and z columns."""
    units: str | None = None
    frame: int | None = None
    time: int | None = None
    seconds: float | None = None
    """In one unit of the time column, where its heading says."""
    person: int | None = None
    confidences: Sequence[tuple[int, int, float]] = ()
    """A point, the column of its confidence, and the value below which the point is a gap."""
    width: int | None = None
    """How many columns have a heading."""
    delimiter: str = text.BLANKS


def lines(data: bytes, start: int = 0, *, most: int | None = None) -> Iterator[Line]:
    """The lines from `start` on that are not blank."""
    for found in islice(_LINE.finditer(data, start), most):
        content = found[0][:_LONGEST_HEADER].decode(errors="ignore").replace("\r", "")
        yield Line(found.start(), found.end(), content)


class Grid:
    """The rows of `data[start:stop]`, which may be ragged. `stated` is the header's row count."""

    def __init__(
        self, data: bytes, start: int, stop: int | None, delimiter: str, stated: float | None = None
    ) -> None:
        check_size(int(stated or 0), 1)
        self.cells = cells = scan(data, start, stop, delimiter=delimiter)
        words = np.flatnonzero(cells.kinds == WORD)
        gaps = words[np.isin(cells.values[words], hashes(GAP_WORDS))]
        cells.kinds[gaps], cells.values[gaps] = EMPTY, np.nan
        self.rows = len(cells.widths)
        if not self.rows:
            raise damaged("no rows of numbers follow the header")
        self.width = int(cells.widths.max())
        self._stated = stated
        self._warnings: tuple[str, ...] = ()
        self._open_ended = stop is None and not data[-80:].rstrip(b" \t").endswith((b"\n", b"\r"))

    def recording(
        self, format: str, columns: Columns, fps: float | None, first_frame: int = 1
    ) -> Recording:
        """The points in these columns. `fps` is the header's, and `first_frame` the default."""
        check_size(self.rows, len(columns.triples))
        wanted = np.array(columns.triples, np.int64)
        self._check_widths(wanted, columns.width or self.width)
        kinds, values = self._take(wanted.ravel())
        warnings = self._warnings + fewer_frames(self._stated, self.rows)
        if (words := kinds == WORD).any():
            row, column = np.nonzero(words)
            values[words] = np.nan
            warnings += self.cells.garbage(self.cells.firsts[row] + wanted.ravel()[column])
        positions = values.reshape(self.rows, -1, 3)
        self._hide_unseen(positions, columns.confidences)
        numbers = self._clock(columns.frame, required=True)
        if numbers is not None and ((numbers % 1).any() or np.abs(numbers).max() > 1e15):
            numbers = None
        times = self._clock(columns.time, required=numbers is None or not fps)

        def of_rows(rows: np.ndarray | slice) -> Recording:
            own = None if times is None else times[rows]
            frames = _frames(None if numbers is None else numbers[rows], own, len(positions[rows]))
            rate = fps if own is None else _rate(own, frames, columns.seconds, fps)
            differs = f"the header states {fps:g} Hz but the times give {rate:g} Hz" if fps else ""
            recording = Recording(
                format,
                self._spread(positions[rows], frames, np.arange(self.rows)[rows]),
                columns.names,
                rate,
                units=columns.units,
                first_frame=first_frame if numbers is None else int(numbers[rows][0]),
                warnings=(*warnings, differs) if fps and rate != fps else warnings,
            )
            return markers.clean(recording)

        people = self._people(columns.person, positions)
        if not people:
            return of_rows(slice(None))
        return together({name: of_rows(rows) for name, rows in people.items()})

    def pivot(self, columns: Columns, point: int | None) -> Columns:
        """Make a row for each frame of a table with one for each point, named in column `point`.

        A new row is the first of those that it joins, followed by each point's own cells.
        Without such a column, the rows go through `columns.names` in turn.
        """
        cells, width = self.cells, columns.width or self.width
        self._check_widths(np.array(columns.triples), width)
        own = np.array([*columns.triples[0], *(column for _, column, _ in columns.confidences)])
        kinds, values = self._take(own)
        row, column = np.nonzero(kinds[:, :3] == WORD)
        self._warnings = cells.garbage(cells.firsts[row] + own[column])
        kinds[row, column], values[row, column] = EMPTY, np.nan

        if point is not None:
            ids = self._take(np.array([point]))
        elif self.rows % len(columns.names):
            raise NotMotionError(
                f"its {self.rows:,} rows make no whole frames of {len(columns.names)} points; "
                "check --points (points=)"
            )
        else:
            turns = np.arange(self.rows)[:, None] % len(columns.names)
            ids = np.full_like(turns, NUMBER), turns
        cells.refuse(np.flatnonzero(ids[0] == EMPTY), lambda _: "names no point", "name it")
        _, firsts, points = np.unique(ids[1][:, 0], return_index=True, return_inverse=True)
        if (ids[0] == WORD).any():  # names keep the file's order, and numbers their own
            firsts, points = np.sort(firsts), np.argsort(np.argsort(firsts))[points]
        check_size(1, len(firsts))
        clock = self._clock(columns.time if columns.frame is None else columns.frame, required=True)
        if clock is None:  # a frame ends where the first point comes round again
            clock = np.cumsum(points == points[0])
        keys = np.unique(clock, return_inverse=True)[1]
        if columns.person is not None:
            keys = keys * self.rows + np.unique(self._ids(columns.person), return_inverse=True)[1]
        _, leaders, frames = np.unique(keys, return_index=True, return_inverse=True)
        if len(leaders) * (width + len(firsts)) > _SPARSEST * self.rows + 1e6:
            raise FormatError("its rows do not repeat the same points; check its columns' headings")
        once = np.unique(frames * len(firsts) + points, return_index=True)[1]
        cells.refuse(
            np.setdiff1d(np.arange(self.rows), once, assume_unique=True),
            lambda _: "repeats a point of its frame",
            "keep one take in a file, and give several people a column headed `person`",
        )

        wide = []
        leading = self._take(np.arange(width))
        for lead, given, blank in zip(leading, (kinds, values), (EMPTY, np.nan), strict=True):
            placed = np.full((len(leaders), len(firsts), len(own)), blank, given.dtype)
            placed[frames, points] = given
            wide.append(np.hstack([lead[leaders], placed.reshape(len(leaders), -1)]))
        names = tuple(str(row) if point is None else cells.cell_text(row, point) for row in firsts)
        self.rows, self.width = wide[0].shape
        self.cells = replace(
            cells,
            kinds=wide[0].ravel(),
            values=wide[1].ravel(),
            firsts=np.arange(self.rows) * self.width,
            widths=np.full(self.rows, self.width),
            starts=cells.starts[leaders],
        )
        starts = range(width, self.width, len(own))
        confidences = [
            (n, start + 3 + k, least)
            for n, start in enumerate(starts)
            for k, (_, _, least) in enumerate(columns.confidences)
        ]
        places = triples(width, len(names), len(own))
        return replace(columns, names=names, triples=places, confidences=confidences, width=None)

    def _ids(self, column: int) -> np.ndarray:
        """They are compared as text: a Kinect's have more digits than a float holds."""
        return np.array([self.cells.cell_text(row, column)[:80] for row in range(self.rows)])

    def _take(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells' kinds and values as (rows, columns). Cells past a row's end are empty."""
        cells = self.cells
        if (cells.widths == self.width).all() and columns.max() < self.width:
            kinds, values = cells.kinds.reshape(self.rows, -1), cells.values.reshape(self.rows, -1)
            return kinds.take(columns, axis=1), values.take(columns, axis=1)
        index, absent = cells.firsts[:, None] + columns, columns >= cells.widths[:, None]
        kinds, values = cells.kinds.take(index, mode="clip"), cells.values.take(index, mode="clip")
        kinds[absent], values[absent] = EMPTY, np.nan
        return kinds, values

    def _clock(self, column: int | None, *, required: bool) -> np.ndarray | None:
        """Each row's frame number or time, or None if the column holds something else."""
        if column is None:
            return None
        kinds, values = (each[:, 0] for each in self._take(np.array([column])))
        lacking = np.flatnonzero((kinds != NUMBER) | (np.abs(values) > 1e30))
        if not len(lacking):
            return values
        row, widths = int(lacking[0]), self.cells.widths
        if len(lacking) > self.rows / 2 or not required:
            return None
        # One garbage cell is interpolated. A last or short row may be a total or a stray note.
        if len(lacking) > 1 or max(row, 1) >= self.rows - 1 or widths[row] < widths[row - 1]:
            raise self.cells.not_a_number(self.cells.firsts[row] + min(column, widths[row] - 1))
        values[row] = values[[row - 1, row + 1]].mean() if row else 2 * values[1] - values[2]
        return values

    def _hide_unseen(
        self, positions: np.ndarray, confidences: Sequence[tuple[int, int, float]]
    ) -> None:
        """Make a point a gap where its confidence is low. Columns of only zeros were not filled."""
        if not confidences:
            return
        points, columns, thresholds = map(np.array, zip(*confidences, strict=True))
        kinds, values = self._take(columns)
        words = kinds == WORD
        values[words] = ~np.isin(values[words], hashes(_UNSEEN_WORDS))
        row, column = np.nonzero(markers.unseen(values, thresholds))
        positions[row, points[column]] = np.nan

    def _people(self, column: int | None, positions: np.ndarray) -> dict[str, np.ndarray]:
        """Each person's rows if there are several: by their ids, or else as they take turns."""
        if column is not None:
            ids = self._ids(column)
            names = [name for name in dict.fromkeys(ids.tolist()) if name]
            if 1 < len(names) <= min(_MOST_PEOPLE, self.rows / 2):
                return {name: np.flatnonzero(ids == name) for name in names}
        # One person's rows are most like the next row. Those of n people are like the nth after.
        starts = np.arange(0, self.rows - 4, self.rows // 16 + 1)
        poses = positions[starts + np.arange(5)[:, None], :: positions.shape[1] // 8 + 1]
        steps = np.abs(poses[1:] - poses[0]).sum(axis=3).reshape(4, len(starts) * poses.shape[2])
        steps = np.sort(steps[:, steps[0] + steps.min(axis=0) > 0])
        if len(starts) >= 8 and steps.size:
            moved = steps[:, steps.shape[1] // 2]
            size = np.nanmax(np.abs(np.diff(poses[0], axis=1)), initial=0)
            far = moved[0] > size / 5  # a tracker's flicker is smaller
            for count in (n for n in (2, 3, 4) if far and moved[n - 1] < moved[0] / 5):
                return {str(n + 1): np.arange(n, self.rows, count) for n in range(count)}
        return {}

    def _check_widths(self, columns: np.ndarray, width: int) -> None:
        """No row may pass the header's `width`. One may lack whole points at its end."""
        cells, needed = self.cells, int(columns.max()) + 1
        if self.width > width:
            filled = np.concatenate([[0], np.cumsum(cells.kinds != EMPTY)])
            ends = cells.firsts + cells.widths
            cells.refuse(
                np.flatnonzero(filled[ends] - filled[np.minimum(ends, cells.firsts + width)]),
                lambda row: f"has {cells.widths[row]} cells for the header's {width}",
                "name every column, and quote numbers that have a decimal comma",
            )
        widths = cells.widths.clip(max=needed)
        if self._open_ended:
            short = widths[-1] < (widths[:-1].min() if self.rows > 1 else needed)
            if short or (self.rows < (self._stated or 0) and cells.widths[-1] < self.width):
                raise damaged(f"line {cells.line(self.rows - 1)} ends early")
        wrong = widths < needed
        if not wrong.any():
            return
        # Without a delimiter, any of a short row's cells may be the missing ones.
        if cells.delimiter and self.rows * needed <= _SPARSEST * len(cells.values) + 1e6:
            within_point = np.isin(widths - 1, columns[:, :2])
            wrong &= within_point & (cells.kinds[cells.firsts + widths - 1] != EMPTY)
        cells.refuse(
            np.flatnonzero(wrong),
            lambda row: f"has {widths[row]} of {needed} cells, and nothing tells which are missing",
            "export it again with a tab or NaN for each gap",
        )

    def _spread(self, positions: np.ndarray, frames: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Put each row at its frame, counted from 0, so that frames left out become gaps."""
        steps = np.diff(frames)
        sparse = frames[-1] > _SPARSEST * self.rows
        self.cells.refuse(
            rows[1:][(steps < 1) | (sparse and steps == steps.max())],
            lambda _: "has a frame or time that does not follow on from the row before",
            "keep one take in a file, in order",
        )
        if frames[-1] == len(rows) - 1:
            return positions
        check_size(int(frames[-1]) + 1, positions.shape[1])
        spread = np.full((int(frames[-1]) + 1, *positions.shape[1:]), np.nan)
        spread[frames.astype(np.int64)] = positions
        return spread


def _frames(numbers: np.ndarray | None, times: np.ndarray | None, rows: int) -> np.ndarray:
    """Each row's frame, from 0, by its frame number or else by its time."""
    if numbers is not None:
        # Numbers that all rise by multiples of one step are those of a downsampled take.
        frames = numbers.astype(np.int64) - int(numbers[0])
        return frames // step if (step := int(np.gcd.reduce(frames))) else np.arange(rows)
    if times is None or rows < 2 or (usual := np.median(steps := np.diff(times))) <= 0:
        return np.arange(rows)  # there is no clock, or it is too coarse to tell frames apart
    single = steps <= 1.5 * usual + _resolution(times)  # a longer step has skipped frames
    counts = np.where(single, 1, np.rint(steps / steps[single].mean()))
    return np.concatenate([[0], np.cumsum(np.where(steps < 0, 0, np.nan_to_num(counts)))])


def _resolution(times: np.ndarray) -> float:
    """The last decimal place that the times use."""
    return next((10.0**-n for n in range(9) if (times.round(n) == times).all()), 1e-9)


def _rate(
    times: np.ndarray, frames: np.ndarray, seconds: float | None, stated: float | None
) -> float | None:
    """The rate that the times give. The stated one stands unless regular times contradict it."""
    span = float(frames[-1])
    step = float(times[-1] - times[0]) / span if span > 0 else 0
    if seconds is None and step >= 1 and not stated:
        seconds = next((unit for unit, least in _CLOCKS if least <= step * unit <= 0.1), None)
    if step <= 1e-30 or (seconds is None and step >= 1):  # such times cannot be seconds
        return stated
    jitter = float(np.abs(times - times[0] - frames * step).max())
    # In a long column, the jitter shows how much rounding there was; in a short one it may not.
    tolerance = max(3 * jitter, _resolution(times) if len(times) < 10 else 1e-9) / span
    regular, step, tolerance = jitter <= step, step * (seconds or 1), tolerance * (seconds or 1)
    if stated:
        # Some writers add up a rounded step, such as 0.017 at 60 Hz.
        errors = abs(1 / stated - step), abs(round(1 / stated, 3) - step)
        if not regular or min(errors) <= tolerance + 0.01 * step:
            return stated
    return rate_of(step, tolerance)


def triples(start: int, count: int, stride: int = 3) -> list[range]:
    """The columns of `count` points, which start every `stride` columns from column `start`."""
    return [range(column, column + 3) for column in range(start, start + stride * count, stride)]
