from motiondb.demo import perform
from tests.docs.samples import save


def prepare(folder):
    for file in "trial01.c3d", "trials/trial01.c3d":
        save(perform("walk"), folder / file)
