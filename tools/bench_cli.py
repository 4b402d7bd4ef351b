"""How long the command line takes, and how fast and in how much memory `add` takes in files.

python -m tools.bench_cli
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from tools import datasets

COPIES = 4, 16


def run(*args: object, cache: Path | None = None) -> tuple[float, float]:
    """Seconds, and the most private memory in MB. `cache` is a folder for compiled kernels."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    command = [sys.executable, "-m", "motiondb", *map(str, args)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.005)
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

        for name, suffix in ("hdm05", "amc"), ("bandai", "bvh"):
            for copies in COPIES:
                files, target = folder / "files", folder / "large.mdb"
                for copy in range(copies):
                    shutil.copytree(data / name, files / str(copy), copy_function=shutil.copyfile)
                sizes = [path.stat().st_size for path in files.rglob(f"*.{suffix}")]
                seconds, memory = run("add", target, files)
                rate = sum(sizes) / 1e6 / seconds
                print(
                    f"add {len(sizes):,} {suffix} files: {rate:.0f} MB/s, {memory:.0f} MB private"
                )
                for parent, _, _ in os.walk(files):
                    Path(parent).chmod(0o700)  # copied from a folder that may be read-only
                shutil.rmtree(files)
                shutil.rmtree(target)


if __name__ == "__main__":
    main()
