"""What the tables have in common: header lines, a grid of numbers below, and its frames."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from motiondb.errors import FormatError
from motiondb.formats import text
from motiondb.formats.numbers import BLANKS, EMPTY, NUMBER, WORD, scan
from motiondb.formats.recording import check_size

_LINE = re.compile(rb'(?m)^[ \t,;|"\r]*+[^\n][^\n]*+')  # one with something in a cell
_LONGEST_HEADER = 1 << 21
_SPARSEST = 20  # how many times larger than the file's own cells their grid may be


@dataclass(frozen=True)
class Line:
    """One line of a table, which is split into cells only if they are asked for."""

    start: int
    stop: int
    content: str

    @cached_property
    def delimiter(self) -> str:
        bare = re.sub(r'"[^"]*+"', "", self.content)
        likeliest = max("\t;|", key=bare.count)
        # Commas give way to any of the others that is about as common: they may be decimal marks.
        if bare.count(likeliest) * 3 >= max(bare.count(","), 1):
            return likeliest
        return "," if "," in bare else BLANKS

    @cached_property
    def cells(self) -> list[str]:
        try:
            row = next(
                csv.reader([self.content], delimiter=self.delimiter or " ", skipinitialspace=True)
            )
        except csv.Error:
            return [self.content]
        return [cell.strip() for cell in row]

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


def load(path: Path) -> bytes:
    data = text.load(path)
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def lines(data: bytes, start: int = 0, *, most: int | None = None) -> Iterator[Line]:
    """The lines from `start` on that are not blank."""
    for found in islice(_LINE.finditer(data, start), most):
        content = text.decode(found[0][:_LONGEST_HEADER]).replace("\r", "")
        yield Line(found.start(), found.end(), content)


class Grid:
    """The rows of `data[start:stop]`, which may be ragged. `stated` is the header's row count."""

    def __init__(
        self,
        data: bytes,
        start: int,
        stop: int | None,
        delimiter: str,
        *,
        stated: float | None = None,
    ) -> None:
        check_size(int(stated or 0), 1)
        self.cells = scan(data, start, stop, delimiter=delimiter)
        self.cells.empty_gap_words()
        self.rows = len(self.cells.widths)
        if not self.rows:
            raise FormatError(
                "no rows of numbers follow the header; the file is cut off, so copy it again"
            )
        self.width = int(self.cells.widths.max())
        self._stated = stated
        self._open_ended = stop is None and not data[-80:].rstrip(b" \t").endswith((b"\n", b"\r"))

    def positions(self, columns: Sequence[Sequence[int]]) -> np.ndarray:
        """(rows, points, 3) from each point's x, y and z columns."""
        check_size(self.rows, len(columns))
        wanted = np.array(columns, np.int64).reshape(-1, 3)
        self._check_ends(wanted)
        return self.numbers(wanted.ravel()).reshape(self.rows, -1, 3)

    def numbers(self, columns: np.ndarray) -> np.ndarray:
        """(rows, columns), NaN where a cell is empty or a row ends early."""
        cells = self.cells
        if (cells.widths == self.width).all() and columns.max() < self.width:
            kinds = cells.kinds.reshape(self.rows, -1).take(columns, axis=1)
            values = cells.values.reshape(self.rows, -1).take(columns, axis=1)
        else:
            absent = columns >= cells.widths[:, None]
            index = cells.firsts[:, None] + columns
            kinds, values = (
                cells.kinds.take(index, mode="clip"),
                cells.values.take(index, mode="clip"),
            )
            kinds[absent], values[absent] = EMPTY, np.nan
        if (kinds == WORD).any():
            row, column = np.argwhere(kinds == WORD)[0]
            raise cells.not_a_number(int(cells.firsts[row] + columns[column]))
        return values

    def column(self, column: int) -> np.ndarray | None:
        """(rows,) frame numbers or times, or None if the column mostly holds something else."""
        cells = self.cells
        index = cells.firsts + np.minimum(column, cells.widths - 1)
        lacking = np.flatnonzero((cells.widths <= column) | (cells.kinds[index] != NUMBER))
        if len(lacking) > self.rows / 2:
            return None
        if len(lacking):
            raise cells.not_a_number(int(index[lacking[0]]))
        return cells.values[index]

    def check_no_wider(self, width: int) -> None:
        """Numbers beyond the header's last column mean that the columns have shifted."""
        if self.width <= width:
            return
        cells = self.cells
        filled = np.concatenate([[0], np.cumsum(cells.kinds != EMPTY)])
        beyond = (
            filled[cells.firsts + cells.widths]
            - filled[cells.firsts + cells.widths.clip(max=width)]
        )
        if beyond.any():
            row = int(np.flatnonzero(beyond)[0])
            raise FormatError(
                f"line {cells.line(row)} has {cells.widths[row]} cells for the header's {width}; "
                "name every column, and quote numbers that have a decimal comma"
            )

    def _check_ends(self, columns: np.ndarray) -> None:
        """A row may lack its last points, but not part of one, nor any if blanks part the cells."""
        cells, needed = self.cells, int(columns.max()) + 1
        widths = cells.widths.clip(max=needed)
        if self._open_ended:
            short = widths[-1] < (widths[:-1].min() if self.rows > 1 else needed)
            if short or (self.rows < (self._stated or 0) and cells.widths[-1] < self.width):
                raise FormatError(
                    f"line {cells.line(self.rows - 1)} ends early; the file is cut off, so copy or "
                    "export it again"
                )
        broken = np.zeros(needed + 1, bool)
        broken[columns[:, 0] + 1] = broken[columns[:, 1] + 1] = True
        broken[needed] = False
        wrong = broken[widths] & (cells.kinds[cells.firsts + widths - 1] != EMPTY)
        if cells.delimiter == BLANKS or self.rows * needed > _SPARSEST * len(cells.values) + 1e6:
            wrong = widths < needed
        if wrong.any():
            row = int(np.flatnonzero(wrong)[0])
            raise FormatError(
                f"line {cells.line(row)} has {cells.widths[row]} of {needed} cells, and nothing "
                "tells which are missing; export it again with a tab or NaN for each gap"
            )

    def spread(self, positions: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Put each row at its frame, counted from 0, so that frames left out become gaps."""
        steps = np.diff(frames)
        wrong = np.flatnonzero(steps < 1)
        if not len(wrong) and frames[-1] > _SPARSEST * self.rows:
            wrong = np.array([steps.argmax()])
        if len(wrong):
            raise FormatError(
                f"line {self.cells.line(int(wrong[0]) + 1)}: its frame or time does not follow on "
                "from the row before; keep one take of one person in a file, in order"
            )
        if frames[-1] == self.rows - 1:
            return positions
        check_size(int(frames[-1]) + 1, positions.shape[1])
        spread = np.full((int(frames[-1]) + 1, *positions.shape[1:]), np.nan)
        spread[frames.astype(np.int64)] = positions
        return spread

    def numbered(self, column: int) -> tuple[np.ndarray, int] | None:
        """Each row's frame from 0 and the first one's number, if the column holds frame numbers.

        Numbers that all rise by the same step are those of a take that was thinned out.
        """
        numbers = self.column(column)
        if numbers is None or (numbers % 1).any() or np.abs(numbers).max() > 1e15:
            return None
        frames = numbers.astype(np.int64) - int(numbers[0])
        step = int(np.gcd.reduce(frames))
        return (frames // step if step else np.arange(self.rows)), int(numbers[0])


def triples(start: int, count: int) -> list[range]:
    """The columns of `count` points that stand side by side from column `start`."""
    return [range(column, column + 3) for column in range(start, start + 3 * count, 3)]
