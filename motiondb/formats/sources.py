"""A query is given as a `Motion` or as the path of a file."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeGuard

from motiondb.errors import QueryError
from motiondb.formats import read
from motiondb.formats.files import PathLike, naming
from motiondb.motion import Motion

Source = Motion | PathLike


def as_motion(query: Source) -> Motion:
    if isinstance(query, Motion):
        return query
    if not isinstance(query, str | os.PathLike):
        raise QueryError(f"a query is a Motion or a path, not a {type(query).__name__}")
    if isinstance(query, str) and not Path(query).suffix and not os.path.lexists(query):
        raise QueryError(f"{query}: no such file; to query with a stored clip, pass db.get(name)")
    motion = read(query)
    with naming(query):
        motion.body  # noqa: B018 (so that an error names the file)
    return motion


def as_list(sources: Iterable[Source], call: str) -> list[Source]:
    """Paths are made absolute, for workers in other folders."""
    if isinstance(sources, str | os.PathLike | Motion) or not isinstance(sources, Iterable):
        raise QueryError(f"{call} takes a list of motions or paths; put a single one in brackets")
    return [Path(each).absolute() if _exists(each) else each for each in sources]


def _exists(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike) and os.path.lexists(source)
