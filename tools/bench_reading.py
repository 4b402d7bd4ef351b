"""Time reading files to joint positions on one core, beside pybvh and assimp.

    python -m tools.bench_reading FOLDER...

Each figure is the best of three passes over the folder's files, in CPU time, after a first pass
that loads the kernels and checks that both readers give the same positions. The time of the
FBX worker counts. assimp only loads keys, so it is timed both alone and with the numpy and scipy
of tools/check_scenes.py, which work out every take's positions as motiondb does.
FBX and GLB files are then copied 20 times and added to a store, which is timed by the wall clock.
"""

import argparse
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pybvh

from motiondb import Motion, MotionDB, MotionDBError, read
from motiondb.formats import SUFFIXES, read_takes
from motiondb.formats.dispatch import Take
from tools import check_scenes


def ours(path: Path) -> None:
    for _ in read_takes(path):
        pass


def assimp(path: Path, takes: Mapping[Path, list[Take]] | None = None) -> None:
    with check_scenes.opened(path) as scene:
        for name, motion in takes[path] if takes else ():
            if isinstance(motion, Motion):
                check_scenes.positions(scene, name, motion)


def cpu_time() -> float:
    workers = (child.cpu_times() for child in psutil.Process().children())
    return time.process_time() + sum(each.user + each.system for each in workers)


def peer(path: Path) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        return pybvh.read_bvh_file(path).node_positions()


def readable(reader: Callable[[Path], object], path: Path) -> bool:
    try:
        reader(path)
    except (MotionDBError, ValueError):
        return False
    return True


def agree(path: Path) -> bool:
    one, other = read(path).positions, peer(path)
    return one.shape == other.shape and np.abs(one - other).max() < 1e-5 * np.abs(other).max()


def rate(reader: Callable[[Path], object], paths: list[Path]) -> float:
    """Megabytes a second."""
    passes = []
    for _ in range(3):
        start, rounds = cpu_time(), 0
        while (spent := cpu_time() - start) < 0.5:  # a worker's time is counted in ticks
            for path in paths:
                reader(path)
            rounds += 1
        passes.append(spent / rounds)
    return sum(path.stat().st_size for path in paths) / 1e6 / min(passes)


def adding(paths: list[Path], copies: int = 20) -> float:
    """Megabytes a second, after a first run that loads the kernels."""
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1, copies):
            (folder := Path(scratch, f"files{count}")).mkdir()
            for n in range(count):
                for path in paths:
                    shutil.copy(path, folder / f"{n}_{path.name}")
            with MotionDB.open(Path(scratch, f"store{count}")) as db:
                start = time.perf_counter()
                db.insert_many([folder])
                seconds = time.perf_counter() - start
    return copies * sum(path.stat().st_size for path in paths) / 1e6 / seconds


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
            if suffix in check_scenes.SUFFIXES and check_scenes.library():
                both = [path for path in paths if readable(assimp, path)]
                mine, theirs = rate(ours, both), rate(assimp, both)
                takes = {path: list(read_takes(path)) for path in both}
                whole = rate(partial(assimp, takes=takes), both)
                print(
                    f"  on the {len(both)} that assimp reads: {mine:.0f} MB/s against its "
                    f"{theirs:.0f}, ×{mine / theirs:.1f}; "
                    f"to positions {whole:.1f}, ×{mine / whole:.1f}"
                )
            if suffix in (".fbx", ".glb"):
                print(f"  added to a store at {adding(paths):.0f} MB/s")


if __name__ == "__main__":
    main()
