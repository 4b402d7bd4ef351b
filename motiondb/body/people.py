"""Who is in a recording. Points belong together when their names share a prefix and a suffix."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from motiondb.body import names
from motiondb.body.landmarks import LANDMARKS, SIDES, Assignment

_FEWEST_SHARED_NAMES = 10
_SAMPLED_FRAMES = 32


class Group(NamedTuple):
    """Points whose names are written alike, and the landmarks among them."""

    prefix: str
    suffix: str
    copy: int
    """Where a whole set of names occurs twice, 1 or 2; else 0."""
    terms: dict[names.Term, list[int]]
    assignment: Assignment
    far_end_points: list[int]

    @property
    def name(self) -> str:
        return self.prefix or self.suffix or (str(self.copy) if self.copy else "")


def people(points: Sequence[str], positions: np.ndarray) -> dict[str, list[int]]:
    """Each person's name (their points' prefix, which may be empty) and the indices of their points.

    Props are no people, nor is a set of names that holds no data.
    """
    points = tuple(points)
    groups = performers(points, positions)
    if not groups or not _has_limb(groups[0]):
        return _lookalikes(points)
    if len(groups) == 1:
        spaces = {_namespace(points[i]) for indices in groups[0].terms.values() for i in indices}
        own = [i for i, point in enumerate(points) if _namespace(point) in (*spaces, "")]
        return {groups[0].prefix: own}
    shared = Counter(group.name for group in groups)
    labels = [
        group.name if group.name and shared[group.name] == 1 else f"{group.name}{number}"
        for number, group in enumerate(groups, 1)
    ]
    return {label: _members(g, groups, points) for label, g in zip(labels, groups, strict=True)}


def performers(points: tuple[str, ...], positions: np.ndarray) -> Sequence[Group]:
    """One group for each person. Of groups that describe the same body, the fullest is kept."""
    groups = _groups(points)
    if len(groups) < 2:
        return groups
    sample = positions[:: -(-len(positions) // _SAMPLED_FRAMES)].astype(np.float64)
    sample[(sample == 0).all(axis=-1)] = np.nan
    seen = [group for group in groups if np.isfinite(sample[:, _indices(group)]).any()]
    kept: list[Group] = []
    for group in sorted(seen, key=lambda group: -len(group.assignment.points)):
        if not any(_same_body(group, other, sample) for other in kept):
            kept.append(group)
    return sorted(kept, key=lambda group: min(_indices(group))) or groups[:1]


@lru_cache(maxsize=256)
def _groups(points: tuple[str, ...]) -> tuple[Group, ...]:
    """The groups that could be a body, or else the one group that comes nearest."""
    by_affix: dict[tuple[str, str], dict[names.Term, list[int]]] = {}
    for index, point in enumerate(points):
        if name := names.parse(point):
            terms = by_affix.setdefault((name.prefix, name.suffix), {})
            terms.setdefault(name.term, []).append(index)
    groups = [
        Group(*affix, copy, own, names.assign(own), names.far_end_points(own))
        for affix, terms in by_affix.items()
        for copy, own in _copies(terms).items()
    ]
    fullest = sorted(groups, key=lambda group: -len(group.assignment.points))[:1]
    return tuple(filter(_has_limb, groups)) or tuple(fullest)


def _has_limb(group: Group) -> bool:
    """A prop's markers may be called Head or Top, but they run down no limb."""
    segments = _segments(group).keys()
    return any(
        segments >= {f"{side}_thigh", f"{side}_shank"}
        or segments >= {f"{side}_girdle", f"{side}_upper_arm", f"{side}_forearm"}
        for side in SIDES
    )


def _copies(terms: dict[names.Term, list[int]]) -> dict[int, dict[names.Term, list[int]]]:
    """A few names used twice are alternatives for one landmark. All of them twice are two sets."""
    count, usual = Counter(map(len, terms.values())).most_common(1)[0]
    if count == 1 or usual < 0.8 * len(terms):
        return {0: terms}
    return {
        copy + 1: {term: [found[copy]] for term, found in terms.items() if len(found) == count}
        for copy in range(count)
    }


def _segments(group: Group) -> dict[str, list[int]]:
    segments: dict[str, list[int]] = {}
    for landmark, indices in group.assignment.points:
        segments.setdefault(LANDMARKS[landmark].segments[0], []).extend(indices)
    return segments


def _indices(group: Group) -> list[int]:
    return [index for indices in group.terms.values() for index in indices]


def _same_body(one: Group, other: Group, sample: np.ndarray) -> bool:
    """Whether like segments coincide, as a model's points do with the markers under them."""
    if _are_namesakes(one, other):
        tolerance = 0.03
    elif one.prefix != other.prefix and one.prefix and other.prefix:
        tolerance = 0.1
    else:
        tolerance = 0.3
    ours, theirs = _segments(one), _segments(other)
    apart = [
        np.fmin.reduce(_distances(sample, ours[segment], theirs[segment]), axis=(1, 2))
        for segment in ours.keys() & theirs.keys()
    ]
    gaps = np.ravel(apart)[np.isfinite(np.ravel(apart))]
    if not len(gaps):
        return False
    indices = _indices(other)
    extents = np.fmax.reduce(_distances(sample, indices, indices), axis=(1, 2))
    return bool(np.median(gaps) < tolerance / 2 * np.nanmedian(extents))


def _are_namesakes(one: Group, other: Group) -> bool:
    return one.terms.keys() == other.terms.keys()


def _distances(sample: np.ndarray, ours: list[int], theirs: list[int]) -> np.ndarray:
    """(frames, ours, theirs)."""
    return np.linalg.norm(sample[:, ours, None] - sample[:, None, theirs], axis=-1)


def _members(group: Group, groups: Sequence[Group], points: tuple[str, ...]) -> list[int]:
    """A person's landmarks, and the other points that are named as theirs and nobody else's."""
    taken = {index for other in groups for index in _indices(other)}

    def owner(point: str) -> Group | None:
        fits = [
            g
            for g in groups
            if (g.prefix or g.suffix or not _namespace(point))
            and point.startswith(g.prefix)
            and not (g.prefix and point[len(g.prefix) :][:1].isdigit())
            and names.trim(point).endswith(g.suffix)
            and not g.copy
        ]
        return max(fits, key=lambda g: len(g.prefix + g.suffix), default=None)

    rest = [i for i, point in enumerate(points) if i not in taken and owner(point) is group]
    return sorted(_indices(group) + rest)


def _lookalikes(points: tuple[str, ...]) -> dict[str, list[int]]:
    """Where no name is known, namespaces that hold the same long list of names."""
    spaces: dict[str, list[int]] = {}
    for index, point in enumerate(points):
        spaces.setdefault(_namespace(point), []).append(index)
    sets = {
        space: frozenset(points[i].rpartition(":")[2] for i in indices)
        for space, indices in spaces.items()
    }
    counts = Counter(sets.values())
    return {
        space: spaces[space]
        for space, own in sets.items()
        if counts[own] > 1 and len(own) >= _FEWEST_SHARED_NAMES
    }


def _namespace(point: str) -> str:
    return point.rpartition(":")[0]
