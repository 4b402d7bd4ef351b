"""The long trials of a store: kills, Ctrl-C, a full disk, damaged bytes and the largest input.

    python -m tools.torture kill ctrl-c full-disk damage damage-large hour

Each prints what happened how often. The exit status is 1 if anything went wrong.
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from motiondb import Motion, MotionDB
from motiondb.demo import perform
from tools import torture_damage, torture_stops

TRIALS = (*torture_stops.WAYS, "damage", "damage-large", "hour")


def hour(folder: Path) -> Counter[str]:
    """An hour at 240 Hz goes in, comes back, can be searched, and survives all upkeep."""
    wave = perform("wave_left", fps=240)
    there_and_back = np.concatenate([wave.positions, wave.positions[::-1]])
    frames = 3600 * 240
    positions = there_and_back[np.arange(frames) % len(there_and_back)]
    with MotionDB.open(folder / "hour.mdb") as db, MotionDB.open(folder / "merged.mdb") as merged:
        db.insert(Motion(positions, points=wave.points, fps=240, name="hour"))
        db.compact()
        merged.merge(db)
        passed = {
            "comes back": np.array_equal(merged.get("hour").positions, positions),
            "is found": db.find(wave, k=1)[0].name == db.search(wave)[0].name == "hour",
            "passes check": db.check().ok,
        }
    return Counter(what if ok else f"FAILED: {what}" for what, ok in passed.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trials", nargs="+", choices=TRIALS)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--disk",
        type=Path,
        help="a folder on a file system of 32 to 256 MB, for full-disk to fill; "
        "without it, a limit on the size of files stands in",
    )
    given = parser.parse_args()
    if given.disk and shutil.disk_usage(given.disk).total > 256 << 20:
        parser.error(f"{given.disk} is on a disk of over 256 MB, which others may need")

    failed = False
    for trial in given.trials:
        start, disk = time.perf_counter(), given.disk if trial == "full-disk" else None
        with tempfile.TemporaryDirectory(dir=disk) as name:
            folder, rounds = Path(name), given.rounds
            if trial == "hour":
                tally = hour(folder)
            elif trial in torture_stops.WAYS:
                tally = torture_stops.run(folder, trial, rounds, given.seed, fill=bool(disk))
            else:
                tally = torture_damage.run(folder, rounds, given.seed, large=trial != "damage")
        print(f"{trial}, {time.perf_counter() - start:.0f} s")
        for outcome, count in sorted(tally.items()):
            print(f"{count:>7}  {outcome}", flush=True)
        failed |= any(outcome.startswith("FAILED") for outcome in tally)
    sys.exit(failed)


if __name__ == "__main__":
    main()
