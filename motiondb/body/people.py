"""Who is in a recording."""

import numpy as np


def people(points: tuple[str, ...], positions: np.ndarray) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for index, name in enumerate(points):
        groups.setdefault(name.rpartition(":")[0], []).append(index)
    return {prefix: members for prefix, members in groups.items() if len(members) >= 12}
