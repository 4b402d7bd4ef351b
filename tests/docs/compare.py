"""The store and the files of docs/compare.md."""

from motiondb import MotionDB
from motiondb.formats import write
from tests.segment.walkers import walker


def prepare(folder):
    with MotionDB.open(folder / "lab.mdb") as db:
        for name, stance in ("before", 0.7), ("after", 0.62):
            trial = walker(seconds=4, stride=0.8, stance=stance, name=f"trials/{name}")
            write(trial, folder / f"{name}.c3d")
            db.insert(trial)
        for n in range(3):
            meta = {"group": "control", "subject": f"c{n}"}
            db.insert(walker(seconds=3, stride=1 + 0.1 * n, name=f"controls/{n}", meta=meta))
