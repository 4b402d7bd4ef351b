from motiondb.demo import perform
from tests.docs.samples import clips, save, session


def prepare(folder):
    for each in clips(2):
        save(each, folder / "library" / each.label / f"{each.name}.bvh")
    save(perform("walk"), folder / "library/walk/walk_final.c3d")
    save(perform("kick_left", performer=7), folder / "kick.bvh")
    save(session(), folder / "shoot/day1.trc")
