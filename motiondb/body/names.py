"""What a point's name says: whose point it is, on which side, and of what."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from motiondb.body.landmarks import (
    CENTRAL,
    CLUSTERS,
    PELVIS_MARKERS,
    SIDES,
    Assignment,
    other_side,
    sided,
)

Term = tuple[str, str]
"""A side, or "", and a name from the tables."""
Table = dict[str, list[str]]
"""Each kind of landmark with its names, best first."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+")
_SIDE_WORDS = {"left": "left", "l": "left", "right": "right", "r": "right"}
_OTHER_WORD = {"left": "right", "right": "left", "l": "r", "r": "l"}
_NOT_A_PLACE = re.compile(r"angle|force|moment|power|veloc|accel|torque|rotation", re.IGNORECASE)
_VERTEBRA = re.compile(r"[cts]\d+")
_MOST_PREFIX_WORDS, _MOST_SUFFIX_WORDS = 12, 2


class Name(NamedTuple):
    """A name cut in three, as `Ann:` + `LKNE` + `_raw`."""

    prefix: str
    term: Term
    suffix: str


@cache
def table(name: str) -> dict[str, Any]:
    """One of the data files in `tables`."""
    return tomllib.loads((files(__package__) / "tables" / f"{name}.toml").read_text("utf-8"))


def words(name: str) -> list[str]:
    """The words of a name without its namespace, in lower case."""
    return [word.lower() for word in _WORD.findall(name.rpartition(":")[2])]


@lru_cache(maxsize=16_384)
def parse(name: str) -> Name | None:
    """The longest run of the name's words that the tables know."""
    spans = [match.span() for match in _WORD.finditer(name, name.rfind(":") + 1)]
    parts = [name[start:stop].lower() for start, stop in spans]
    if parts and _NOT_A_PLACE.search(parts[-1]):
        return None
    vocabulary = _vocabulary()
    for dropped in range(min(len(parts), _MOST_PREFIX_WORDS + _MOST_SUFFIX_WORDS)):
        for behind in range(min(dropped, _MOST_SUFFIX_WORDS) + 1):
            first, last = dropped - behind, len(parts) - behind
            if term := vocabulary.get("".join(parts[first:last])):
                if behind and _VERTEBRA.fullmatch(term[1]) and parse(name[spans[first][1] :]):
                    continue  # in S1_LASI, S1 is a subject
                if first and {parts[first - 1], parts[last - 1]} <= _SIDE_WORDS.keys():
                    continue  # in RKneeL, R is the side and no prefix
                prefix, suffix = name[: spans[first][0]], name[spans[last - 1][1] :]
                return Name(trim(prefix), term, trim(suffix))
    return None


def trim(affix: str) -> str:
    return affix.strip(" \t:_.-|/#()[]")


@lru_cache(maxsize=16_384)
def side_of(name: str) -> str:
    """`left`, `right`, or "" where the name does not say."""
    parsed = parse(name)
    if parsed and parsed.term[0]:
        return parsed.term[0]
    return next((_SIDE_WORDS[word] for word in words(name) if word in _SIDE_WORDS), "")


def swaps(name: str) -> Iterator[str]:
    """Each way to write the other side into `name`, `left` before `l`, in the same letter case."""
    for pattern in ("left|right", "[lr]"):
        for match in re.compile(pattern, re.IGNORECASE).finditer(name, name.rfind(":") + 1):
            word = match.group()
            other = _OTHER_WORD[word.lower()]
            other = other.upper() if word.isupper() else other.title() if word.istitle() else other
            yield name[: match.start()] + other + name[match.end() :]


def opposite_name(name: str) -> str | None:
    """What the same point is called on the other side, where `name` plainly has a side."""
    side, parsed = side_of(name), parse(name)
    if not side:
        return None
    if parsed and parsed.term[0]:
        wanted = parsed._replace(term=(other_side(side), parsed.term[1]))
        return next((swap for swap in swaps(name) if parse(swap) == wanted), None)
    return next((swap for swap in swaps(name) if side_of(swap) == other_side(side)), None)


def kinds_of(name: str) -> frozenset[str]:
    """The joints that a rig may mean by `name`, such as {"hip", "knee"} for LeftLeg."""
    parsed = parse(name)
    return _joint_kinds(bool(parsed.term[0]), parsed.term[1]) if parsed else frozenset()


@lru_cache(maxsize=256)
def from_depth_camera(points: tuple[str, ...]) -> bool:
    return _has_any(points, table("joints")["depth_cameras"])


@lru_cache(maxsize=256)
def usual_up(points: tuple[str, ...]) -> str | None:
    """The up axis of the camera or pose estimator that names its points so, if there is one."""
    axes = table("joints")["usual_up"].items()
    return next((axis for axis, marks in axes if _has_any(points, marks)), None)


def _has_any(points: tuple[str, ...], marks: str) -> bool:
    return any((name := parse(point)) and name.term[1] in marks.split() for point in points)


def assign(terms: dict[Term, list[int]], *, far_ends: bool = False) -> Assignment:
    """The landmarks among one person's points, read either as markers or as joint centres."""
    markers = _assign_markers(terms)
    variants = [
        variant["names"]
        for variant in table("joints")["variants"]
        if all(("left", name) in terms for name in variant["marked_by"].split())
    ]
    usual = _merged([*variants, table("joints")["names"]])
    joints = _assign_joints(
        terms, _merged([table("joints")["far_ends"]["names"]]) if far_ends else usual
    )
    on_pelvis = sum(sided(side, kind) in markers for side in SIDES for kind in PELVIS_MARKERS)
    if on_pelvis < 2 and len(joints) >= len(markers):
        return Assignment.of(joints, frozenset())
    return Assignment.of(markers, frozenset(sided(s, kind) for s in SIDES for kind in CLUSTERS))


def far_end_points(terms: dict[Term, list[int]]) -> list[int]:
    """The two points that lie apart if bones are named for their far ends; none in other rigs."""
    rule = table("joints")["far_ends"]
    if not all((side, rule["names"]["knee"]) in terms for side in SIDES):
        return []
    pair = [terms[side, rule["apart"]][0] for side in SIDES if (side, rule["apart"]) in terms]
    return pair if len(pair) == 2 else []


def _assign_markers(terms: dict[Term, list[int]]) -> dict[str, tuple[int, ...]]:
    found = {
        sided(side, kind): tuple(i for name in names for i in terms.get((side, name), ()))
        for kind, names in _markers().items()
        for side in _sides(kind)
    }
    return {landmark: indices for landmark, indices in found.items() if indices}


def _assign_joints(terms: dict[Term, list[int]], joints: Table) -> dict[str, tuple[int, ...]]:
    free, found = dict(terms), {}
    for kind, names in joints.items():
        for side in _sides(kind):
            if name := next((name for name in names if (side, name) in free), None):
                found[sided(side, kind)] = tuple(free.pop((side, name)))
    return found


def _sides(kind: str) -> tuple[str, ...]:
    return ("",) if kind in CENTRAL else SIDES


def _merged(sections: Iterable[dict[str, str]]) -> Table:
    merged: Table = {}
    for section in sections:
        for kind, names in section.items():
            merged.setdefault(kind, []).extend(names.split())
    return merged


@cache
def _markers() -> Table:
    return _merged(table("markers").values())


@cache
def _joints() -> Table:
    return _merged([table("joints")["names"]])


@cache
def _joint_kinds(has_side: bool, name: str) -> frozenset[str]:
    kinds = (kind for kind, names in _joints().items() if name in names)
    return frozenset(kind for kind in kinds if (kind not in CENTRAL) == has_side)


@cache
def _vocabulary() -> dict[str, Term]:
    """Every spelling of every name. In a clash, midline names win, then a leading side."""
    behind: dict[str, Term] = {}
    before: dict[str, Term] = {}
    central: dict[str, Term] = {}
    others = [*table("joints")["variants"], table("joints")["far_ends"]]
    for names_by_kind in (_markers(), _joints(), _merged(other["names"] for other in others)):
        for kind, names in names_by_kind.items():
            if kind in CENTRAL:
                for name in names:
                    # Rigs mark the midline as they mark a side: C_Hips, Head_M.
                    behind["c" + name] = behind[name + "c"] = behind[name + "m"] = ("", name)
                    central[name] = ("", name)
                continue
            for word, side in _SIDE_WORDS.items():
                for name in names:
                    if "*" in name:
                        before[name.replace("*", word)] = (side, name)
                    else:
                        before[word + name] = behind[name + word] = (side, name)
    return behind | before | central
