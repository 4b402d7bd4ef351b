from motiondb.demo import perform
from tests.docs.samples import clips, save, session, store


def prepare(folder):
    save(perform("kick_left", performer=7), folder / "kick.bvh")
    save(session(), folder / "session.c3d")
    return {"db": store(folder / "lab.mdb", clips())}
