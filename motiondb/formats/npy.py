"""NumPy arrays of positions. They name no points and state no rate, and are never unpickled."""

from collections.abc import Iterable
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from motiondb.body.layouts import layouts
from motiondb.errors import FormatError, MotionError, NotMotionError
from motiondb.formats.files import damaged
from motiondb.formats.recording import Recording
from motiondb.limits import check_size
from motiondb.motion import Motion
from motiondb.motion.checks import clean_points

_REMEDY = "save the joints' 3-D positions as numbers of shape (frames, points, 3)"


def parse(path: Path, points: str | Iterable[str] | None) -> Recording:
    try:
        array = np.asarray(np.lib.format.open_memmap(path, "r"))  # this reads only the header
    # The header is a Python literal, so a damaged one can fail in any way that parsing those can.
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError, OverflowError) as error:
        if "Python objects" not in str(error):
            raise damaged("it has no valid .npy header, or is too short for its shape") from error
        array = np.empty(0, object)
    if array.dtype.kind not in "fiu":
        what = "pickled objects, which are never loaded" if array.dtype.hasobject else array.dtype
        raise NotMotionError(f"it holds {what!s:.60}; {_REMEDY}")
    if points is not None and not isinstance(points, str):
        points = tuple(points)
    sizes = layout_sizes() | ({len(points)} if isinstance(points, tuple) else set())
    array = array[0] if array.ndim == 4 and len(array) == 1 else array
    match array.shape:
        case (_, _, 3):
            pass
        case (_, 3, count) if count in sizes:
            array = array.swapaxes(1, 2)
        case (frames, width) if width / 3 in sizes:
            array = array.reshape(frames, width // 3, 3)
        case shape:
            raise NotMotionError(f"an array of shape {shape} holds features or the like; {_REMEDY}")
    check_size(*array.shape[:2])
    names = name_points(points, array.shape[1])
    return Recording("NumPy array", np.array(array), names, None)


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
