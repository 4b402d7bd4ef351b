"""A recording's mirror image."""

import numpy as np

from motiondb.body.landmarks import opposite
from motiondb.body.names import opposite_name, swaps
from motiondb.body.skeleton import Skeleton, frozen, rotation
from motiondb.body.source import Source

_REFLECTIONS = np.array([(-1, 1, 1), (1, -1, 1), (1, 1, -1), (-1, -1, -1)], float)


def mirror(source: Source, up: str | None, *, sides_guessed: bool) -> Source:
    """`source` reflected in an upright plane, with left named right. Twice gives the original.

    The points keep their order wherever each has a counterpart on the other side.
    """
    axis = 1 if up in ("+x", "-x") else 0
    signs = _REFLECTIONS[axis].astype(source.positions.dtype)
    renamed = _renamed(source.points)
    points = tuple(renamed[name] for name in source.points)
    order = _order(source.points, renamed)
    skeleton = source.skeleton
    if skeleton:
        if not (symmetric := _is_symmetric(skeleton, order)):
            order = list(range(len(points)))
        skeleton = _reflected(skeleton, axis, order, symmetric=symmetric and order != sorted(order))
    mapping = source.mapping and tuple(
        sorted((opposite(mark), tuple(map(renamed.__getitem__, ns))) for mark, ns in source.mapping)
    )
    system = source.coordinates
    if system and sides_guessed:
        system = system._replace(swapped=not system.swapped)
    return source._replace(
        positions=frozen(source.positions[:, order] * signs),
        points=tuple(points[index] for index in order),
        skeleton=skeleton,
        mapping=mapping,
        coordinates=system,
    )


def _renamed(points: tuple[str, ...]) -> dict[str, str]:
    """Each name's opposite. One that the tables do not know needs its opposite among the points."""
    names = set(points)

    def partner(name: str) -> str:
        return opposite_name(name) or next((swap for swap in swaps(name) if swap in names), name)

    return {name: other if partner(other := partner(name)) == name else name for name in names}


def _order(points: tuple[str, ...], renamed: dict[str, str]) -> list[int]:
    """For each column, its counterpart's, or its own if the two names occur unequally often."""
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


def _reflected(skeleton: Skeleton, axis: int, order: list[int], *, symmetric: bool) -> Skeleton:
    """The skeleton whose joint j moves as the mirror image of joint `order[j]`.

    Each joint's own axes are reflected too, by signs S. With its parent's P, a rotation R becomes
    P R S, and a shift t becomes P t. S is chosen to keep the rig's offsets, whichever way its bones
    run. P R P only changes the angles' signs, and P S is a half turn or none.
    """
    world = _REFLECTIONS[axis]
    columns = np.split(skeleton.values, np.cumsum(list(map(len, skeleton.channels)))[:-1], axis=1)
    signs: dict[int, np.ndarray] = {-1: world}
    offsets, values = skeleton.offsets[order], []
    for joint, (other, parent) in enumerate(zip(order, skeleton.parents, strict=True)):
        above, channels = signs[parent], skeleton.channels[other]
        turns = "".join(name[0] for name in channels if name.endswith("rotation"))
        free = symmetric and skeleton.axes is None and len({*turns}) == 3
        children = [child for child, own in enumerate(skeleton.parents) if own == joint]
        if placed := len(channels) - len(turns) == 3 and joint == other:
            offsets[joint] = skeleton.offsets[joint]  # which its position channels replace
        else:
            offsets[joint] *= above
        ours = skeleton.offsets[children]
        theirs = skeleton.offsets[[order[child] for child in children]]
        options = np.vstack([above, _REFLECTIONS]) if free else above[None]
        misfit = np.abs(theirs * options[:, None] - ours).sum((1, 2)) / (np.abs(ours).sum() + 1e-30)
        costs = 30 * misfit + 2 * (options != above).any(axis=1)
        if free and parent >= 0 and not placed:
            # Offsets leave the twist about a bone open. Take the one nearer the joint's own.
            own = _mean_rotation(skeleton.channels[joint], columns[joint])
            costs -= above @ (own * _mean_rotation(channels, columns[other])) @ options.T
        signs[joint] = options[costs.argmin()]
        values.append(_reflected_channels(channels, columns[other], above, signs[joint]))
    axes = skeleton.axes
    return Skeleton(
        skeleton.parents,
        frozen(offsets),
        tuple(skeleton.channels[joint] for joint in order),
        frozen(np.hstack(values)),
        None if axes is None else frozen(axes[order] * np.outer(world, world)),
    )


def _reflected_channels(
    channels: tuple[str, ...], values: np.ndarray, above: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """A half turn adds 180° to the angle about its axis, and negates the angles after that."""
    values, half_turned = values.copy(), False
    for column, name in enumerate(channels):
        k = "XYZ".index(name[0])
        if name.endswith("position"):
            values[:, column] *= above[k]
            continue
        values[:, column] *= above[k] if half_turned else -above[k]
        if above[k] == own[k] and (above != own).any():
            values[:, column] += -180 if values[0, column] > 0 else 180
            half_turned = True
    return values


def _mean_rotation(channels: tuple[str, ...], values: np.ndarray) -> np.ndarray:
    turns = np.eye(3)[None]
    for name, angles in zip(channels, values[:: len(values) // 16 + 1].T, strict=True):
        if name.endswith("rotation"):
            turns = turns @ rotation("XYZ".index(name[0]), angles)
    return np.asarray(turns.mean(axis=0))
