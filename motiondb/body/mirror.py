"""A recording's mirror image."""

import numpy as np

from motiondb.body.landmarks import opposite
from motiondb.body.names import opposite_name, swaps
from motiondb.body.skeleton import Skeleton
from motiondb.body.source import Source


def mirror(source: Source, up: str | None, *, sides_guessed: bool) -> Source:
    """`source` reflected in an upright plane, with left named right. Twice gives the original.

    The points keep their order wherever each has a like counterpart to trade places with.
    """
    axis = 1 if up in ("+x", "-x") else 0
    signs = np.where(np.arange(3) == axis, -1, 1).astype(source.positions.dtype)
    renamed = _renamed(source.points)
    points = tuple(renamed[name] for name in source.points)
    order = _order(source.points, renamed)
    skeleton = source.skeleton
    if skeleton:
        if not _is_symmetric(skeleton, order):
            order = list(range(len(points)))
        skeleton = _reflected(skeleton, axis, signs, order)
    mapping = source.mapping and tuple(
        sorted((opposite(mark), tuple(map(renamed.__getitem__, ns))) for mark, ns in source.mapping)
    )
    room = source.room
    if room and sides_guessed:
        room = room._replace(swapped=not room.swapped)
    return source._replace(
        positions=_frozen(source.positions[:, order] * signs),
        points=tuple(points[index] for index in order),
        skeleton=skeleton,
        mapping=mapping,
        room=room,
    )


def _renamed(points: tuple[str, ...]) -> dict[str, str]:
    """Each name's opposite. One that the tables do not know needs its opposite among the points."""
    names = set(points)

    def partner(name: str) -> str:
        return opposite_name(name) or next((swap for swap in swaps(name) if swap in names), name)

    return {name: other if partner(other := partner(name)) == name else name for name in names}


def _order(points: tuple[str, ...], renamed: dict[str, str]) -> list[int]:
    """For each column, its counterpart's, or its own where a name has no like number of those."""
    columns: dict[str, list[int]] = {}
    for column, name in enumerate(points):
        columns.setdefault(name, []).append(column)
    order = list(range(len(points)))
    for name, own in columns.items():
        if len(others := columns.get(renamed[name], [])) == len(own):
            for column, other in zip(own, others, strict=True):
                order[column] = other
    return order


def _is_symmetric(skeleton: Skeleton, order: list[int]) -> bool:
    return all(
        skeleton.parents[other] == (order[parent] if parent >= 0 else -1)
        for other, parent in zip(order, skeleton.parents, strict=True)
    )


def _reflected(skeleton: Skeleton, axis: int, signs: np.ndarray, order: list[int]) -> Skeleton:
    """A shift along the mirror's axis changes sign, and so does a turn about either other axis."""
    starts = np.cumsum([0, *map(len, skeleton.channels)])
    columns = [column for joint in order for column in range(starts[joint], starts[joint + 1])]
    channels = tuple(skeleton.channels[joint] for joint in order)
    flips = [
        -1.0 if (name[0].upper() == "XYZ"[axis]) == name.lower().endswith("position") else 1.0
        for names in channels
        for name in names
    ]
    axes = skeleton.axes
    return Skeleton(
        skeleton.parents,
        _frozen(skeleton.offsets[order] * signs),
        channels,
        _frozen(skeleton.values[:, columns] * flips),
        None if axes is None else _frozen(axes[order] * np.outer(signs, signs)),
    )


def _frozen(array: np.ndarray) -> np.ndarray:
    array = np.ascontiguousarray(array)
    array.flags.writeable = False
    return array
