from motiondb.demo import perform
from tests.docs.samples import save, store


def prepare(folder):
    names = "before", "after", "walk01"
    walks = {name: perform("walk", take=take, fps=120) for take, name in enumerate(names)}
    for name, file in zip(names, ("before", "after", "walk"), strict=True):
        save(walks[name], folder / f"{file}.c3d")
    store(folder / "lab.mdb", [x.replace(name=f"trials/{n}") for n, x in walks.items()]).close()
