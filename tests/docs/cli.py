from motiondb.demo import perform
from tests.docs.samples import save


def prepare(folder):
    for number in range(2):
        save(perform("walk", performer=number), folder / f"trials/walk{number}.c3d")
    (folder / "trials.csv").write_text("file,subject\nwalk0,s1\nwalk1,s2\n")
    save(perform("walk", performer=2), folder / "new.c3d")
