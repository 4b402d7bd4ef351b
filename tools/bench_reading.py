"""Time reading files to joint positions on one core, with BVH beside pybvh.

    python -m tools.bench_reading FOLDER...

Each figure is the best of three passes over the folder's files, in CPU time, after a first pass
that loads the kernels and checks that both readers give the same positions.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pybvh

from motiondb import MotionDBError, read
from motiondb.formats import SUFFIXES


def ours(path: Path) -> np.ndarray:
    return read(path).positions


def peer(path: Path) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return pybvh.read_bvh_file(path).node_positions()


def readable(reader: Callable[[Path], np.ndarray], path: Path) -> bool:
    try:
        reader(path)
    except (MotionDBError, ValueError):
        return False
    return True


def agree(path: Path) -> bool:
    one, other = ours(path), peer(path)
    return one.shape == other.shape and np.abs(one - other).max() < 1e-5 * np.abs(other).max()


def rate(reader: Callable[[Path], np.ndarray], paths: list[Path]) -> float:
    """Megabytes a second."""
    passes = []
    for _ in range(3):
        start = time.process_time()
        for path in paths:
            reader(path)
        passes.append(time.process_time() - start)
    return sum(path.stat().st_size for path in paths) / 1e6 / min(passes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    for folder in parser.parse_args().folders:
        files = sorted(folder.rglob("*"))
        for suffix in SUFFIXES:
            paths = [
                path for path in files if path.suffix.lower() == suffix and readable(ours, path)
            ]
            if not paths:
                continue
            print(f"{folder.name}: {len(paths)} {suffix} files, {rate(ours, paths):.0f} MB/s")
            if suffix == ".bvh" and (both := [path for path in paths if readable(peer, path)]):
                mine, theirs = rate(ours, both), rate(peer, both)
                print(
                    f"  on the {len(both)} that pybvh reads: {mine:.0f} MB/s against its "
                    f"{theirs:.0f}, ×{mine / theirs:.1f}; same positions in {sum(map(agree, both))}"
                )


if __name__ == "__main__":
    main()
