"""Where to cut a tree's groups, and when to stop."""

import math

import numpy as np

from motiondb.body.canonical import LEVELS
from motiondb.features.points import COMPONENTS
from motiondb.index.tolerance import SET_SIZE
from motiondb.index.tree import EXAMINED, LEVEL, STOP, Tree, single_leaf
from motiondb.numeric.arrays import sample
from motiondb.numeric.jit import kernel

PLANNED_COPIES = 6
"""Cuts are made while a tree holds no more copies of a clip than this, on average."""
EXTENSIONS = (2.0, 1.5, 1.0)
"""By how many δ a group's region is extended. The paper's rules give 2; the promise needs 1."""
SMALLEST_GROUP = 2 * SET_SIZE
"""Cutting a smaller group would mostly part repeats from one another."""
MOST_GROUPS = 1024
"""A group with less than this share of the clips is not cut, which bounds a tree's size."""
SAMPLE = 4096
_PRICES = (0.6, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0)
_LEAST_GAIN = 0.05
_LEAST_PRUNING = 0.6
_BINS = 48


def plant(points: np.ndarray, tolerance: np.ndarray, factor: float) -> Tree:
    """An empty tree, cut to suit `points`, (n, 24) int16.

    It has the widest extension that still lets it prune, and the lowest price it can afford.
    """
    points = points[sample(len(points), SAMPLE)]
    own, spare = np.ones(len(points), bool), (PLANNED_COPIES - 1) * len(points)
    for multiple in EXTENSIONS:
        extension = np.ceil(multiple * tolerance).astype(np.int32)
        for price in _PRICES:
            tree = Tree(single_leaf(), tolerance, extension, factor, price)
            if grow(tree, 0, points, own, spare, len(points) / MOST_GROUPS):
                break
        sizes = np.bincount(tree.route(points, extension)[0], minlength=len(tree.regions))
        met = sizes[tree.route(points, 0 * extension)[0]].sum()
        if met <= (1 - _LEAST_PRUNING) * len(points) ** 2:
            break
    return tree


def grow(
    tree: Tree, leaf: int, points: np.ndarray, own: np.ndarray, spare: float, smallest: float
) -> bool:
    """Cut `leaf`, and then its halves, for as long as the cuts pay.

    `points` are its members, and `own` marks those inside its region. A group of fewer than
    `smallest` is left whole. False if a cut was forgone for making more than `spare` new copies.
    """
    afforded = True
    pending = [(leaf, points, own)]
    while pending:
        region, points, own = pending.pop(0)
        if len(points) < max(smallest, SMALLEST_GROUP):
            continue
        level, stop = tree.regions[region, [LEVEL, STOP]].tolist()
        if (choice := _choose(tree, points, own, level, stop)) is None:
            continue
        axis, value, stop = choice
        values = points[:, axis].astype(np.int32)
        low, high = values - tree.extension[axis] < value, values + tree.extension[axis] >= value
        copies = np.count_nonzero(low & high)
        if copies > spare:
            afforded = False
            continue
        spare -= copies
        sides = tree.cut(region, axis, value)
        tree.regions[sides, EXAMINED : STOP + 1] = 0, axis // COMPONENTS, stop
        pending.append((sides[0], points[low], (own & (values < value))[low]))
        pending.append((sides[1], points[high], (own & (values >= value))[high]))
    return afforded


def _choose(
    tree: Tree, points: np.ndarray, own: np.ndarray, first: int, stop: int
) -> tuple[int, int, int] | None:
    """The axis and value of a cut at the first level that has one, and that node's STOP."""
    counts = np.empty((3, _BINS + 1), np.int64)
    for level in range(first, LEVELS):
        axes = level * COMPONENTS, (level + 1) * COMPONENTS
        axis, value, spread = _best_cut(points, own, *axes, tree.extension, tree.price, counts)
        if stop < 0 or level > first:
            stop = int(tree.factor * spread)
        if axis >= 0 and spread > stop:
            return axis, value, stop
    return None


@kernel
def _best_cut(
    points: np.ndarray,
    own: np.ndarray,
    first: int,
    last: int,
    extension: np.ndarray,
    price: float,
    counts: np.ndarray,
) -> tuple[int, int, float]:
    """The cut that pays best, or axis -1 if none pays, and the RMS spread of the own points.

    A cut's worth is -log(s) - price × log(c): s is the share of the members that a query like the
    own points would still meet, and c the factor by which the memberships grow.
    """
    best, best_axis, best_value, variance = _LEAST_GAIN, -1, 0, 0.0
    size = len(points)
    for axis in range(first, last):
        least, most, owned, total, sum_of_squares = 1 << 20, -(1 << 20), 0, 0.0, 0.0
        for i in range(size):
            if own[i]:
                value = points[i, axis] + 0  # widened to 64 bits
                least = value if value < least else least
                most = value if value > most else most
                owned += 1
                total += value
                sum_of_squares += value * value
        if owned < 2:
            break
        variance += sum_of_squares / owned - (total / owned) ** 2
        # Cut b lies at least + b × step. Count the values that are first below it there.
        step = (most - least) // _BINS + 1
        for kind in range(3):
            for b in range(_BINS + 1):
                counts[kind, b] = 0
            for i in range(size):
                if kind != 1 or own[i]:
                    edge = points[i, axis] + (kind - 1) * extension[axis]
                    b = math.floor((edge - least) / step) + 1
                    counts[kind, 0 if b < 0 else _BINS if b > _BINS else b] += 1
        low, inside, high = 0, 0, size
        for b in range(_BINS):
            low += counts[0, b]
            inside += counts[1, b]
            high -= counts[2, b]
            if 0 < inside < owned:
                met = (inside * low + (owned - inside) * high) / (owned * size)
                worth = -math.log(met) - price * math.log((low + high) / size)
                if worth > best:
                    best, best_axis, best_value = worth, axis, least + b * step
    return best_axis, best_value, math.sqrt(abs(variance))
