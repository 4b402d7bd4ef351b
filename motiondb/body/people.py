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
    """Each person's name, which is their points' prefix, and the indices of their points.

    Props are no people, nor is a set of names that holds no data.
    """
    points = tuple(points)
    groups = person_groups(points, positions)
    if not groups or not _has_limb(groups[0]):
        return _repeated_namespaces(points)
    if len(groups) == 1:
        spaces = {_namespace(points[i]) for indices in groups[0].terms.values() for i in indices}
        own = [i for i, point in enumerate(points) if _namespace(point) in (*spaces, "")]
        return {groups[0].prefix: own}
    shared = Counter(group.name for group in groups)
    labels = [
        group.name if group.name and shared[group.name] == 1 else f"{group.name}{number}"
        for number, group in enumerate(groups, 1)
    ]
    return dict(zip(labels, _members(groups, points), strict=True))


def person_groups(points: tuple[str, ...], positions: np.ndarray) -> Sequence[Group]:
    """One group for each person. Of groups that describe the same body, the fullest is kept."""
    groups = _groups(points)
    if len(groups) < 2:
        return groups
    sample = positions[:: -(-len(positions) // _SAMPLED_FRAMES)].astype(np.float64)
    sample[(sample == 0).all(axis=-1)] = np.nan
    kept: list[Group] = []
    centres = np.empty((len(groups), 3))
    for group in sorted(groups, key=lambda group: -len(group.assignment.points)):
        places = sample[:, _indices(group)].reshape(-1, 3)
        if len(places := places[np.isfinite(places).all(axis=1)]):
            centre = centres[len(kept)] = places.mean(axis=0)
            nearest = np.linalg.norm(centres[: len(kept)] - centre, axis=1).argsort()[:3]
            if not any(_same_body(group, kept[other], sample) for other in nearest):
                kept.append(group)
    return sorted(kept, key=lambda group: min(_indices(group))) or groups[:1]


@lru_cache(maxsize=256)
def _groups(points: tuple[str, ...]) -> tuple[Group, ...]:
    """The groups that could be a body, or else the one group that comes nearest."""
    by_affix: dict[tuple[str, str], dict[names.Term, list[int]]] = {}
    # Exporters mark a helper joint with underscores before the name of the real one.
    for index, point in sorted(enumerate(points), key=lambda entry: entry[1].startswith("_")):
        if name := names.parse(point):
            terms = by_affix.setdefault((name.prefix, name.suffix), {})
            terms.setdefault(name.term, []).append(index)
    _join_numbered(by_affix)
    groups = [
        Group(*affix, copy, own, names.assign(own), names.far_end_points(own))
        for affix, terms in by_affix.items()
        for copy, own in _copies(terms).items()
    ]
    fullest = sorted(groups, key=lambda group: -len(group.assignment.points))[:1]
    limbed = list(filter(_has_limb, groups))
    return tuple(filter(_has_two_sides, limbed)) or tuple(limbed[:1] or fullest)


def _join_numbered(by_affix: dict[tuple[str, str], dict[names.Term, list[int]]]) -> None:
    """Give labels such as RHJC1 and RHJC2 to the fullest set with their prefix.

    A short suffix names another person only where most of its labels repeat that set's.
    """
    fullest: dict[str, tuple[set[names.Term], dict[names.Term, list[int]]]] = {}
    for (prefix, suffix), terms in sorted(by_affix.items(), key=lambda entry: -len(entry[1])):
        original, main = fullest.setdefault(prefix, (set(terms), terms))
        if (
            terms is not main
            and len(suffix) < 2
            and len(original & terms.keys()) < len(original) / 2
        ):
            for term, indices in by_affix.pop((prefix, suffix)).items():
                main.setdefault(term, []).extend(indices)


def _has_two_sides(group: Group) -> bool:
    return {LANDMARKS[name].side for name, _ in group.assignment.points} >= set(SIDES)


def _has_limb(group: Group) -> bool:
    """Whether the landmarks make a limb. A prop's markers may be called Head, but make none."""
    segments = _segments(group).keys()
    return any(
        segments >= {f"{side}_thigh", f"{side}_shank"}
        or segments >= {f"{side}_girdle", f"{side}_upper_arm", f"{side}_forearm"}
        for side in SIDES
    )


def _copies(terms: dict[names.Term, list[int]]) -> dict[int, dict[names.Term, list[int]]]:
    """Split a set in which nearly every name repeats. A few repeats are only alternatives."""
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
    """Whether the same segments coincide, as a model's points do with the markers around them."""
    ours, theirs = _segments(one), _segments(other)
    apart = [
        np.linalg.norm(sample[:, ours[segment], None] - sample[:, None, theirs[segment]], axis=-1)
        for segment in ours.keys() & theirs.keys()
    ]
    nearest = np.ravel([np.fmin.reduce(distances, axis=(1, 2)) for distances in apart])
    if not np.isfinite(nearest).any():
        return False
    body = sample[:, _indices(other)]
    size = np.nanmedian(np.linalg.norm(np.fmax.reduce(body, 1) - np.fmin.reduce(body, 1), axis=-1))
    # Two dancers in one marker set may be closer than skin markers are to their joints' centres.
    # Sets that differ only in a suffix, as Hip1 and Hip2 do, are further apart on one body still.
    share = 0.015
    if one.terms.keys() != other.terms.keys():
        share = 0.2 if one.prefix == other.prefix else 0.08
    return bool(np.nanmedian(nearest) < share * size)


def _members(groups: Sequence[Group], points: tuple[str, ...]) -> list[list[int]]:
    """Each person's landmarks, and the other points that are named as theirs and nobody else's."""
    members = [_indices(group) for group in groups]
    taken = {index for indices in members for index in indices}
    longest_first = sorted(
        range(len(groups)), key=lambda g: -len(groups[g].prefix + groups[g].suffix)
    )
    for index, point in enumerate(points):
        if index not in taken:
            owner = next((g for g in longest_first if _is_named_like(point, groups[g])), None)
            if owner is not None:
                members[owner].append(index)
    return [sorted(indices) for indices in members]


def _is_named_like(point: str, group: Group) -> bool:
    if group.copy or not point.startswith(group.prefix):
        return False
    rest = point.removeprefix(group.prefix)
    return (
        ":" not in rest[1:] and not rest[:1].isdigit() and names.trim(rest).endswith(group.suffix)
    )


def _repeated_namespaces(points: tuple[str, ...]) -> dict[str, list[int]]:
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
