from motiondb import MotionDB
from tests.docs.samples import clips, store


def prepare(folder):
    with store(folder / "lab.mdb", clips(1)) as db:
        db.backup(folder / "copy.mdb")
    return {"MotionDB": MotionDB}
