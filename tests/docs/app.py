from motiondb.demo import perform
from tests.docs.samples import store


def prepare(folder):
    store(folder / "lab.mdb", [perform("walk")]).close()
