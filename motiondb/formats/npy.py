"""NumPy arrays of positions, or of HumanML3D's features. They are never unpickled."""

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from motiondb.body.layouts import layout_points, layouts
from motiondb.body.skeleton import rotation
from motiondb.errors import FormatError, MotionError, NotMotionError
from motiondb.formats import markers, up_mark
from motiondb.formats.files import damaged
from motiondb.formats.recording import Recording, together
from motiondb.formats.turns import taking_turns
from motiondb.limits import check_size
from motiondb.motion import Motion
from motiondb.motion.checks import clean_points

Points = str | tuple[str, ...] | None
"""The user's `points=`: a layout or names."""

_REMEDY = "save the joints' 3-D positions as numbers of shape (frames, points, 3)"
_FEATURES = {263: ("HumanML3D", "smpl22", 20.0, "m"), 251: ("KIT-ML", "kit21", 12.5, "mm")}
_MOST_PEOPLE = 6
_UP = re.compile(rb"}\t" + up_mark.BLANKS)  # `write` states it in the blanks that pad the header


def parse(path: Path, points: Points) -> Recording:
    data = np.memmap(path, np.uint8, "r")
    array = numbers(data.data)
    while array.ndim > 2 and len(array) == 1 and (array.ndim > 3 or array.shape[2] in _FEATURES):
        array = array[0]  # a batch of one
    if array.ndim == 2 and array.shape[1] in _FEATURES:
        return _from_features(array)
    people = _arranged(array, point_counts(points))
    check_size(people.shape[1], people.shape[2])
    names = name_points(points, people.shape[2])
    mark = up_mark.from_blanks(up[1]) if (up := _UP.search(data[:128].tobytes())) else ""
    tracks = [
        _positions(person, padded=array.ndim == 4)
        for person in people
        if len(people) == 1 or np.nan_to_num(person).any()
    ]
    found = [
        up_mark.applied(Recording("NumPy array", track[rows], names, None), mark)
        for track in tracks
        for rows in taking_turns(track).values()
    ]
    if not found:
        raise NotMotionError(f"it holds only zeros; {_REMEDY}")
    return together({str(number): person for number, person in enumerate(found, 1)})


def numbers(data: bytes | memoryview) -> np.ndarray:
    """A view of the array in the bytes of a .npy file."""
    file, npy = io.BytesIO(data[:20_000]), np.lib.format
    try:
        old = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        shape, fortran, dtype = read_header(file)
        if dtype.kind not in "fiu":
            what = "pickled objects, which are never loaded" if dtype.hasobject else dtype
            raise NotMotionError(f"it holds {what!s:.60}; {_REMEDY}")
        flat = np.frombuffer(data, dtype, math.prod(shape), file.tell())
        return flat.reshape(shape, order="F" if fortran else "C")
    # The header is a Python literal, so a damaged one can fail in any way that parsing those can.
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError, OverflowError) as error:
        raise damaged("it has no valid .npy header, or is too short for its shape") from error


def _arranged(array: np.ndarray, counts: list[int]) -> np.ndarray:
    """The array as (people, frames, points, 3 or 4). `counts` are likely numbers of points."""
    readings = [each for each in _readings(array) if len(each) <= _MOST_PEOPLE]
    fitting = [each for each in readings if each.shape[2] in counts]
    fitting = [each for each in fitting if each.shape[2] == counts[0]] or fitting
    if len(fitting) > 1 and array.size:
        return min(fitting, key=_roughness)
    if fitting or (readings and array.ndim > 2 and array.shape[-1] in (3, 4)):
        return (fitting or readings)[0]
    raise NotMotionError(f"an array of shape {array.shape} holds features or the like; {_REMEDY}")


def _readings(array: np.ndarray) -> Iterator[np.ndarray]:
    """Each order of axes that the shape allows, the usual one first."""
    if array.ndim == 2 and not array.shape[1] % 3:
        yield array.reshape(1, len(array), array.shape[1] // 3, 3)
    # M stands for the people, T the frames, V the points and C the coordinates.
    for order in ("TVC", "TCV", "VCT", "CTV", "VTC", "MTVC", "CTVM", "TMVC"):
        sizes = (3, 4) if order.endswith("C") else (3,)
        if len(order) == array.ndim and array.shape[order.index("C")] in sizes:
            moved = array.transpose([order.index(axis) for axis in "MTVC" if axis in order])
            yield moved if array.ndim == 4 else moved[None]


def _roughness(people: np.ndarray) -> float:
    """How much changes between frames: little, if that axis is time. One frame tells nothing."""
    steps = np.abs(np.diff(people[0, :64, :64, :3].astype(np.float64), axis=0))
    return float(np.nan_to_num(steps).mean()) if steps.size else np.inf


def _positions(person: np.ndarray, *, padded: bool) -> np.ndarray:
    """A copy with gaps where a fourth value, the confidence, is low, and without final zeros."""
    if padded and len(filled := np.flatnonzero(person.any(axis=(1, 2)))):
        person = person[: filled[-1] + 1]
    if person.shape[2] == 3:
        return np.array(person)
    if (person[..., 3] < 0).any() or np.allclose(np.linalg.norm(person[:9], axis=2), 1, atol=1e-3):
        raise NotMotionError(f"its four values a point are rotations or the like; {_REMEDY}")
    positions = person[..., :3].astype(np.result_type(person, np.float32))
    positions[markers.unseen(person[..., 3], markers.CONFIDENT)] = np.nan
    return positions


def _from_features(features: np.ndarray) -> Recording:
    """Positions from the features of Guo et al. (2022), which HumanML3D and KIT-ML are kept as.

    A row opens with half the root's turn about Y until the next frame, its step along X and Z, and
    its height. The other joints follow, in a frame on the floor that moves and turns with the root.
    The last four values are the feet's contacts.
    """
    title, layout, fps, units = _FEATURES[features.shape[1]]
    names = layouts()[layout]
    check_size(len(features), len(names))
    if (np.abs(features[:, -4:] - 0.5) > 1.5).sum() > len(features) / 10:
        raise FormatError(
            f"these features of {title} are normalised; multiply them by Std.npy and add Mean.npy"
        )
    local = np.zeros((len(features), len(names), 3))
    local[:, 0, 1] = features[:, 3]
    local[:, 1:] = features[:, 4 : 1 + 3 * len(names)].reshape(-1, len(names) - 1, 3)
    changes = np.zeros((len(features), 3))
    changes[1:] = features[:-1, :3]
    turns = rotation(1, np.degrees(2 * changes[:, 0].cumsum()))
    steps = (changes[:, [1, 0, 2]] * [1, 0, 1])[:, None] @ turns
    positions = (local @ turns + steps.cumsum(axis=0)).astype(np.float32)
    return Recording(f"{title} features", positions, names, fps, units, up="+y")


def point_counts(points: Points) -> list[int]:
    """The number of points that the user named, or -1, and then those of the layouts."""
    try:
        given = len(layout_points(points) if isinstance(points, str) else points or ())
    except MotionError:
        given = 0
    return [given or -1, *map(len, layouts().values())]


def name_points(points: Points, count: int) -> tuple[str, ...]:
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
    np.save(plain := io.BytesIO(), motion.positions)
    data = plain.getbuffer()
    if mark := up_mark.of(motion):
        start = bytes(data[:128]).index(b"}") + 1
        data[start : start + 1 + up_mark.DIGITS] = up_mark.as_blanks(f"1{mark}").encode()
    file.write(data)
