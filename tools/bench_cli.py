"""How long the command line takes, and how fast and in how much memory `add` takes in files.

python -m tools.bench_cli
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import psutil

from tools import datasets

COPIES = 4, 16
FOLDERS = {"amc": "hdm05", "bvh": "bandai", "fbx": "formats/fbx", "glb": "formats/gltf"}


def run(*args: object, cache: Path | None = None) -> tuple[float, float]:
    """Seconds, and the most private memory in MB, with that of any workers.

    `cache` is a folder for compiled kernels.
    """
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    command = [sys.executable, "-m", "motiondb", *map(str, args)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)] if args[0] == "add" else [process]
            memory = [each.memory_info() for each in family]
            peak = max(peak, sum(each.rss - getattr(each, "shared", 0) for each in memory))
        time.sleep(0.05 if args[0] == "add" else 0.005)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, peak / 1e6


def main() -> None:
    data = datasets.data_folder()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        store, query = folder / "lab.mdb", next((data / "hdm05").glob("*/*.amc"))
        first = run("demo", folder / "demo", cache=folder / "kernels")[0]
        print(f"the very first run (demo, compiling): {first:.1f} s")
        run("add", store, data / "hdm05")
        for args in ["--help"], ["info", store], ["list", store], ["search", store, query]:
            print(f"{args[0]}: {np.median([run(*args)[0] for _ in range(7)]):.2f} s")

        for suffix, name in FOLDERS.items():
            for copies in COPIES:
                files, target = folder / "files", folder / "large.mdb"
                for copy, path in product(range(copies), (data / name).rglob("*.*")):
                    if path.suffix in (f".{suffix}", ".asf"):
                        twin = files / str(copy) / path.relative_to(data / name)
                        twin.parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(path, twin)
                sizes = [path.stat().st_size for path in files.rglob(f"*.{suffix}")]
                seconds, memory = run("add", target, files)
                rate = sum(sizes) / 1e6 / seconds
                print(
                    f"add {len(sizes):,} {suffix} files: {rate:.0f} MB/s, {memory:.0f} MB private"
                )
                shutil.rmtree(files)
                shutil.rmtree(target)


if __name__ == "__main__":
    main()
