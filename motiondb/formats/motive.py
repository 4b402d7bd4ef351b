"""The CSV export of OptiTrack's Motive, which may hold one person three times over."""

import re
from collections.abc import Sequence

from motiondb.errors import FormatError
from motiondb.formats.grid import Line

# As measured, as its model expects them, and the model's joints.
_KINDS = ("marker", "bone marker", "bone")


def redundant(header: Sequence[Line], names: Sequence[str]) -> set[int]:
    """The columns that repeat a person who is there in a better kind. None in any other table.

    Bones share names with markers that are elsewhere, such as LThigh, so the two must not mix.
    """
    types = next((line.cells for line in header if line.words[0].lower() == "type"), [])
    columns = [
        (column, name.rpartition(":")[0], _KINDS.index(kind.lower()))
        for column, (name, kind) in enumerate(zip(names, types, strict=False))
        if kind.lower() in _KINDS and not name.lower().startswith("unlabeled")
    ]
    best: dict[str, int] = {}
    for _, person, rank in columns:
        best[person] = min(rank, best.get(person, rank))
    local = any(re.search(r"(?i)coordinate space\W+local", line.content) for line in header)
    if local and _KINDS.index("bone") in best.values():
        raise FormatError(
            "its bones are placed relative to their parents; export it with global coordinates"
        )
    return {column for column, person, rank in columns if rank > best[person]}
