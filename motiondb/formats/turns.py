"""People whose poses take turns, row by row, in a table or an array that has no ids."""

import numpy as np

_MOST = 6  # as many as a Kinect tracks


def taking_turns(positions: np.ndarray) -> dict[str, slice]:
    """Each person's rows, by their number. The poses of n people are most like the nth after."""
    starts = np.arange(0, len(positions) - _MOST, len(positions) // 16 + 1)
    poses = positions[starts + np.arange(_MOST + 1)[:, None], :: positions.shape[1] // 8 + 1]
    steps = np.abs(poses[1:] - poses[0]).sum(axis=3).reshape(_MOST, len(starts) * poses.shape[2])
    steps, count = np.sort(steps[:, steps[0] + steps.min(axis=0) > 0]), 1
    if len(starts) >= 8 and steps.size:
        moved = steps[:, steps.shape[1] // 2]
        size = np.nanmax(np.abs(np.diff(poses[0], axis=1)), initial=0)
        if moved[0] > size / 5:  # a tracker's flicker is smaller
            count = next((n for n in range(2, _MOST + 1) if moved[n - 1] < moved[0] / 5), 1)
    return {str(n + 1): slice(n, None, count) for n in range(count)}
