"""What the benchmarks share."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from motiondb import Motion, MotionDB


@contextmanager
def scratch_store() -> Iterator[MotionDB]:
    """An empty store in the folder for temporary files (TMPDIR), deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder, MotionDB.open(Path(folder, "bench.mdb")) as db:
        yield db


def fresh(motion: Motion) -> Motion:
    """A copy of which nothing has been worked out yet, not even its units."""
    return Motion(motion.positions, points=motion.points, fps=motion.fps, name=motion.name)


def plain(motions: Iterable[Motion]) -> list[Motion]:
    """Without the few whose `fresh` copy would need `up=`, which timed queries do not give."""
    return [each for each in motions if fresh(each).parts]


def timed(function: Callable[[Any], object], items: Iterable[Any]) -> np.ndarray:
    """Milliseconds for each item."""
    times = []
    for item in items:
        start = time.perf_counter()
        function(item)
        times.append(1000 * (time.perf_counter() - start))
    return np.array(times)


def spread(times: np.ndarray) -> str:
    return f"median {np.median(times):8.2f} ms   99th percentile {np.percentile(times, 99):8.2f} ms"
