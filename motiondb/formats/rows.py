"""What all tables share: how rows of numbers become the frames of a `Recording`."""

from collections.abc import Mapping
from statistics import mode

import numpy as np

from motiondb.errors import FormatError, NotMotionError
from motiondb.formats import markers, text
from motiondb.formats.columns import Columns
from motiondb.formats.files import damaged
from motiondb.formats.numbers import EMPTY, NUMBER, WORD, Cells, hashes, scan
from motiondb.formats.recording import Recording, fewer_frames, rate_of, together
from motiondb.formats.turns import taking_turns
from motiondb.limits import check_size

_SPARSEST = 20  # how many times larger than the file's own cells their grid may be
_MOST_PEOPLE = 64
# The units that a clock may have if none is stated, and the shortest frame that each is taken for:
# milliseconds, microseconds, the ticks of Windows, nanoseconds. Steps of 1 to 3 may count frames.
_CLOCKS = ((1e-3, 0.0039), (1e-6, 0.001), (1e-7, 0.01), (1e-9, 0.001))
_UNSEEN_WORDS = b"false nottracked not_tracked untracked lost"
_GAP_WORDS = (
    b"nan -nan +nan na n/a #n/a null none nan(ind) -nan(ind) 1.#qnan -1.#ind "
    b"inf -inf +inf infinity -infinity 1.#inf -1.#inf #div/0! #num! #ref! #value!"
)


def scan_rows(data: bytes, start: int, delimiter: str) -> Cells:
    """The cells below a header. Words such as NaN count as empty."""
    cells = scan(data, start, delimiter=delimiter)
    if not len(cells.widths):
        raise damaged("no rows of numbers follow the header")
    words = np.flatnonzero(cells.kinds == WORD)
    gaps = words[np.isin(cells.values[words], hashes(_GAP_WORDS))]
    cells.kinds[gaps], cells.values[gaps] = EMPTY, np.nan
    return cells


class Table:
    """The points in a table's cells. `stated` is the number of rows that its header gives."""

    def __init__(self, cells: Cells, columns: Columns, stated: float = 0) -> None:
        self.cells, self.columns, self.names = cells, columns, columns.names
        self.rows = np.arange(len(cells.widths))
        """For each entry of `positions`, the row that says when and whose it is."""
        check_size(max(int(stated), len(self.rows)), len(columns.triples))
        self._check_widths(stated)
        wanted = np.ravel(columns.triples)
        kinds, values = cells.take(self.rows, wanted)
        row, column = np.divmod(np.flatnonzero(kinds == WORD), len(wanted))
        values[row, column] = np.nan
        garbage = cells.garbage(cells.firsts[row] + wanted[column])
        self.warnings = fewer_frames(stated, len(self.rows)) + garbage
        self.positions = values.reshape(len(values), -1, 3)
        if columns.confidences:
            points, scores, least = map(np.array, zip(*columns.confidences, strict=True))
            kinds, values = cells.take(self.rows, scores)
            values[kinds == WORD] = ~np.isin(values[kinds == WORD], hashes(_UNSEEN_WORDS))
            row, column = np.nonzero(markers.unseen(values, least))
            self.positions[row, points[column]] = np.nan
        if len(self.names) != len(columns.triples):
            self._pivot()

    def recording(self, format: str, fps: float | None, first_frame: int = 1) -> Recording:
        """`fps` is the header's, and `first_frame` serves where the frames have no numbers."""
        numbers = self._clock(self.columns.frame, required=True)
        if numbers is not None and ((numbers % 1).any() or np.abs(numbers).max() > 1e15):
            numbers = None
        times = self._clock(self.columns.time, required=numbers is None or not fps)
        people = {}
        for person, own in self._people().items():
            counted, timed = (None if clock is None else clock[own] for clock in (numbers, times))
            frames = _frames(counted, timed, len(self.rows[own]))
            rate = fps if timed is None else _rate(timed, frames, self.columns.seconds, fps)
            warnings = self.warnings
            if fps and rate != fps:
                warnings += (f"the header states {fps:g} Hz but the times give {rate:g} Hz",)
            recording = Recording(
                format,
                self._spread(own, frames),
                self.names,
                rate,
                units=self.columns.units,
                first_frame=first_frame if counted is None else int(counted[0]),
                warnings=warnings,
            )
            people[person] = markers.clean(recording)
        return together(people)

    def _check_widths(self, stated: float) -> None:
        """No row may be wider than the header. One may lack whole points at its end."""
        cells, triples, width = self.cells, np.array(self.columns.triples), self.columns.width
        widths, ends, needed = cells.widths, cells.firsts + cells.widths, triples.max() + 1
        if width and widths.max() > width:
            filled = np.concatenate([[0], np.cumsum(cells.kinds != EMPTY)])
            cells.refuse(
                np.flatnonzero(filled[ends] - filled[np.minimum(ends, cells.firsts + width)]),
                lambda row: f"has {widths[row]} cells for the header's {width}",
                "name every column, and quote numbers that have a decimal comma",
            )
        usual = max(widths[:-1].min(initial=needed), widths.max() if len(widths) < stated else 0)
        if widths[-1] < usual and not cells.text[-80:].rstrip(b" \t").endswith((b"\n", b"\r")):
            cells.refuse(self.rows[-1:], lambda _: "ends early")
        short = np.flatnonzero(widths < needed)
        # Without a delimiter, any of a short row's cells may be the missing ones.
        if cells.delimiter and len(widths) * needed <= _SPARSEST * len(cells.values) + 1e6:
            within_point = np.isin(widths[short] - 1, triples[:, :2])
            short = short[within_point & (cells.kinds[ends[short] - 1] != EMPTY)]
        cells.refuse(
            short,
            lambda row: f"has {widths[row]} of {needed} cells, and nothing tells which are missing",
            "export it again with a tab or NaN for each gap",
        )

    def _pivot(self) -> None:
        """Gather the rows of a long table, which has one for each point, into frames."""
        cells, columns, count = self.cells, self.columns, len(self.rows)
        points = self._points()
        clock = self._clock(columns.time if columns.frame is None else columns.frame, required=True)
        if clock is None:  # a frame ends where the first point comes round again
            clock = np.cumsum(points == points[0])
        keys = np.unique(clock, return_inverse=True)[1]
        if columns.person is not None:
            keys = keys * count + np.unique(self._ids(columns.person), return_inverse=True)[1]
        _, leaders, frames = np.unique(keys, return_index=True, return_inverse=True)
        check_size(len(leaders), points.max() + 1)
        if len(leaders) * points.max() > _SPARSEST * count + 1e6:
            raise FormatError("its rows do not repeat the same points; check its columns' headings")
        grid = np.full((len(leaders), points.max() + 1), count)  # the row of each frame and point
        np.minimum.at(grid, (frames, points), self.rows)
        cells.refuse(
            np.flatnonzero(grid[frames, points] != self.rows),
            lambda _: "repeats a point of its frame",
            "keep one take in a file, and give several people a column headed `person`",
        )
        if (column := columns.point) is not None:
            grid = grid[:, ~self._misspelt(grid, column)]
            firsts = (rows[rows < count][:5] for rows in grid.T)
            self.names = tuple(mode(cells.cell_text(row, column) for row in own) for own in firsts)
        self.rows = leaders
        self.positions = np.vstack([self.positions[:, 0], [np.nan] * 3]).take(grid, axis=0)

    def _points(self) -> np.ndarray:
        """Each row's point, from 0: by its name in any letter case, or its number, or in turn."""
        if self.columns.point is None:
            if len(self.rows) % len(self.names):
                raise NotMotionError(
                    f"its {len(self.rows):,} rows make no whole frames of {len(self.names)} "
                    "points; check --points (points=)"
                )
            return self.rows % len(self.names)
        kinds, ids = self.cells.take(self.rows, [self.columns.point])
        self.cells.refuse(np.flatnonzero(kinds == EMPTY), lambda _: "names no point", "name it")
        _, firsts, points = np.unique(ids[:, 0], return_index=True, return_inverse=True)
        # Names keep the file's order, and numbers their own.
        return np.argsort(np.argsort(firsts))[points] if (kinds == WORD).any() else points

    def _misspelt(self, grid: np.ndarray, column: int) -> np.ndarray:
        """The names that occur in at most three frames, each of which lacks a usual point.

        They are left out with a warning. The point that was meant is not guessed, as LKNE and RKNE
        are as alike as a name and its misspelling.
        """
        seen = grid < len(self.rows)
        counts, firsts = seen.sum(axis=0), grid.min(axis=0)
        whole = seen[:, 2 * counts > len(grid)].all(axis=1)
        named = self.cells.take(firsts, [column])[0][:, 0] == WORD
        misspelt = named & (counts <= min(3, len(grid) / 4)) & ~seen[whole].any(axis=0)
        self.warnings += tuple(
            f"line {self.cells.line(row)}: {text.quote(self.cells.cell_text(row, column))} looks "
            "like a misspelling of a point that its frame lacks, so it is left out"
            for row in firsts[misspelt][:20]
        )
        return misspelt

    def _ids(self, column: int) -> np.ndarray:
        """They are compared as text: a Kinect's have more digits than a float holds."""
        return np.array([self.cells.cell_text(row, column)[:80] for row in self.rows.tolist()])

    def _clock(self, column: int | None, *, required: bool) -> np.ndarray | None:
        """Each row's frame number or time, or None if the column holds something else."""
        if column is None:
            return None
        kinds, values = (each[:, 0] for each in self.cells.take(self.rows, [column]))
        lacking = np.flatnonzero((kinds != NUMBER) | (np.abs(values) > 1e30))
        if not len(lacking):
            return values
        if len(lacking) > len(values) / 2 or not required:
            return None
        # One garbage cell is interpolated. A last or short row may be a total or a stray note.
        n, widths = lacking[0], self.cells.widths[self.rows]
        fatal = len(lacking) > 1 or max(n, 1) >= len(values) - 1 or widths[n] < widths[n - 1]
        cell = self.cells.firsts[self.rows[n]] + min(column, widths[n] - 1)
        self.cells.garbage(cell, fatal=fatal)
        values[n] = values[[n - 1, n + 1]].mean() if n else 2 * values[1] - values[2]
        return values

    def _people(self) -> Mapping[str, np.ndarray | slice]:
        """Each person's entries of `positions`: by their ids, or else as they take turns."""
        if self.columns.person is not None:
            ids = self._ids(self.columns.person)
            names = [name for name in dict.fromkeys(ids.tolist()) if name]
            if 1 < len(names) <= min(_MOST_PEOPLE, len(ids) / 2):
                return {name: ids == name for name in names}
        return taking_turns(self.positions)

    def _spread(self, own: np.ndarray | slice, frames: np.ndarray) -> np.ndarray:
        """Put each of a person's poses at its frame, so that frames left out become gaps."""
        steps, sparse = np.diff(frames), frames[-1] > _SPARSEST * len(self.rows)
        self.cells.refuse(
            self.rows[own][1:][(steps < 1) | (sparse and steps == steps.max())],
            lambda _: "has a frame or time that does not follow on from the row before",
            "keep one take in a file, in order",
        )
        if (steps == 1).all():
            return self.positions[own]
        check_size(int(frames[-1]) + 1, len(self.names))
        spread = np.full((int(frames[-1]) + 1, len(self.names), 3), np.nan)
        spread[frames.astype(np.int64)] = self.positions[own]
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
