"""The worksheets of an Excel workbook as text, so that they are read as any other sheet is."""

import csv
import datetime
import io
import re
import warnings
from pathlib import Path
from typing import Any

import openpyxl

from motiondb.errors import FormatError
from motiondb.formats.files import unzipping
from motiondb.limits import MAX_SHEET_CELLS


def worksheets(path: Path) -> list[str]:
    """Each visible worksheet with tabs between its cells. A formula gives its saved result."""
    found, room = [], MAX_SHEET_CELLS
    with unzipping(path), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # the stated ones are often wrong
            content = io.StringIO()
            writer = csv.writer(content, delimiter="\t", lineterminator="\n")
            for row in sheet.iter_rows():
                if (room := room - len(row) - 1) < 0:
                    raise FormatError(
                        f"its cells pass the limit of {MAX_SHEET_CELLS:,}; keep only the worksheet "
                        "that lists the files"
                    )
                writer.writerow(map(_text, row))
            found.append(content.getvalue())
    return found


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime.datetime):
        return value.isoformat(timespec="seconds").removesuffix("T00:00:00")
    if isinstance(value, int | float):
        shown = f"{value:.15g}"  # as many digits as Excel keeps
        if re.fullmatch("0+", cell.number_format or "") and shown.isdigit():
            return shown.zfill(len(cell.number_format))  # an id shown as 007
        return shown
    return str(value)
