from motiondb.demo import perform
from tests.docs.samples import save, session, store


def prepare(folder):
    save(perform("squat"), folder / "squat.bvh")
    takes = [
        session(fps=120).replace(name="session01", meta={"subject": "s2"}),
        perform("walk", fps=120).replace(name="walks/07_01"),
    ]
    return {"db": store(folder / "lab.mdb", takes)}
