from motiondb.demo import perform
from tests.docs import quickstart
from tests.docs.samples import save


def prepare(folder):
    quickstart.prepare(folder)
    save(perform("kick_left", performer=5), folder / "kick.bvh")
