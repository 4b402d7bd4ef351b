"""A user's own mapping from landmarks to points, as a dict or a TOML file."""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from motiondb.body.landmarks import CLUSTERS, LANDMARKS, Assignment
from motiondb.body.source import UserMapping
from motiondb.errors import MotionError
from motiondb.wording import nearest

_MOST_BYTES = 1_000_000


def clean_mapping(
    mapping: Mapping[str, Any] | str | os.PathLike[str], points: tuple[str, ...]
) -> UserMapping | None:
    """`mapping` with every landmark and every point checked, and spelt as the source spells it."""
    where = "the mapping"
    if isinstance(mapping, str | os.PathLike):
        where = f"the mapping file {os.fspath(mapping)}"
        mapping = _load(Path(mapping), where)
    if not isinstance(mapping, Mapping):
        raise MotionError("mapping must be a file's path or a dict such as {'left_knee': 'LKNE'}")
    clean = {}
    for key, value in mapping.items():
        landmark = re.sub(r"[\s.-]+", "_", str(key).strip().lower())
        if landmark not in LANDMARKS:
            hint = _hint(landmark, list(LANDMARKS)) or 'write lines such as left_knee = "LKNE"'
            raise MotionError(f"{where}: {key!r} is no joint or landmark; {hint}")
        given = [value] if isinstance(value, str) else value
        if not isinstance(given, list | tuple) or not all(isinstance(n, str) for n in given):
            raise MotionError(f"{where}: {key} is {value!r}; give a point's name or a list of them")
        clean[landmark] = tuple(_find(name, points, f"{where}: {key}") for name in given if name)
    return tuple(sorted(clean.items())) or None


@lru_cache(maxsize=256)
def overlay(assignment: Assignment, mapping: UserMapping, points: tuple[str, ...]) -> Assignment:
    """`assignment` with the user's entries in place of its own. No point keeps two jobs."""
    given = {
        landmark: tuple(i for i, point in enumerate(points) if point in names)
        for landmark, names in mapping
    }
    taken = {index for indices in given.values() for index in indices}
    kept = {name: tuple(i for i in found if i not in taken) for name, found in assignment.points}
    means = {name for name, names in mapping if len(names) > 1 or LANDMARKS[name].kind in CLUSTERS}
    return Assignment.of(kept | given, assignment.pooled.difference(given) | means)


def _load(path: Path, where: str) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise MotionError(f"{where} is over {_MOST_BYTES:,} bytes; is it the right file?")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise MotionError(f"{where} cannot be read: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise MotionError(f"{where} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise MotionError(
            f'{where} is not TOML: {error}; write lines such as left_knee = "LKNE"'
        ) from None


def _find(name: str, points: tuple[str, ...], where: str) -> str:
    """The point called `name`, if need be in another letter case or behind a subject's prefix."""
    if name in points:
        return name
    wanted = name.strip().casefold()
    found = sorted(
        {p for p in points if wanted in (p.casefold(), p.rpartition(":")[2].strip().casefold())}
    )
    if len(found) > 1:
        raise MotionError(
            f"{where}: {name!r} may be {' or '.join(found[:4])}; choose a person or the full name"
        )
    if not found:
        hint = _hint(name, list(points)) or "`motiondb inspect` lists the points"
        raise MotionError(f"{where}: the motion has no point {name!r}; {hint}")
    return found[0]


def _hint(word: str, known: list[str]) -> str:
    close = nearest(word[:100], known)
    return f"did you mean {close!r}?" if close else ""
