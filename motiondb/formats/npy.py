"""NumPy arrays of positions. They name no points and state no rate, and are never unpickled."""

import math
from collections.abc import Iterable
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from motiondb.body.layouts import layouts
from motiondb.errors import FormatError, MotionError, NotMotionError
from motiondb.formats.recording import Recording, check_size
from motiondb.motion import Motion
from motiondb.motion.checks import clean_points


def parse(path: Path, points: str | Iterable[str] | None) -> Recording:
    with path.open("rb") as file:
        shape, fortran, dtype = _header(file)
        if dtype.kind not in "fiu":
            what = "pickled Python objects, which are never loaded" if dtype.hasobject else dtype
            raise NotMotionError(
                f"it holds {what!s:.60}; save an array of numbers of shape (frames, points, 3)"
            )
        if points is not None and not isinstance(points, str):
            points = tuple(points)
        frames, count, transposed = _arrangement(
            shape, len(points) if isinstance(points, tuple) else 0
        )
        check_size(frames, count)
        if path.stat().st_size - file.tell() < math.prod(shape) * dtype.itemsize:
            raise FormatError(
                f"it is too short for its shape {shape}, so it is cut off; copy or save it again"
            )
        names = name_points(points, count)
        array = np.fromfile(file, dtype, math.prod(shape)).reshape(
            shape, order="F" if fortran else "C"
        )
    array = array.reshape(frames, 3, count).swapaxes(1, 2) if transposed else array
    return Recording("NumPy array", array.reshape(frames, count, 3), names, None)


def _header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype]:
    try:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, fortran, dtype = np.lib.format.read_array_header_2_0(file)
        if min(shape, default=0) < 0:
            raise ValueError("a negative size")
    # The header is a Python literal, so a damaged one can fail in any way that parsing those can.
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError, MemoryError) as error:
        raise FormatError(
            "it has no valid .npy header, so it is cut off or another format; save it again with "
            "numpy.save"
        ) from error
    return shape, fortran, dtype


def _arrangement(shape: tuple[int, ...], named: int) -> tuple[int, int, bool]:
    """The counts of frames and points, and whether x, y and z come before the points."""
    sizes = layout_sizes() | ({named} - {0})
    match shape[1:] if len(shape) == 4 and shape[0] == 1 else shape:
        case (frames, count, 3):
            return frames, count, False
        case (frames, 3, count) if count in sizes:
            return frames, count, True
        case (frames, width) if width % 3 == 0 and width // 3 in sizes:
            return frames, width // 3, False
    raise NotMotionError(
        f"an array of shape {shape} holds features or the like, not 3-D positions; save the "
        "joints' positions as (frames, points, 3)"
    )


def layout_sizes() -> set[int]:
    return {len(names) for names in layouts().values()}


def name_points(points: str | Iterable[str] | None, count: int) -> tuple[str, ...]:
    """The names that the user gave for a file's `count` points."""
    fitting = [name for name, names in layouts().items() if len(names) == count]
    choice = f"a layout ({' or '.join(fitting)})" if fitting else f"{count} names"
    if points is None:
        raise FormatError(
            f"it does not name its {count} points; give {choice} with --points (points=), and "
            "the frame rate with --fps (fps=)"
        )
    try:
        return clean_points(points, count)
    except MotionError as error:
        cause = str(error).partition(";")[0]
        raise FormatError(f"{cause}; give {choice} with --points (points=)") from None


def write(motion: Motion, file: BinaryIO) -> None:
    np.save(file, motion.positions, allow_pickle=False)
