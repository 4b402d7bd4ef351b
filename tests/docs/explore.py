from tests.docs.samples import clips, session, store


def prepare(folder):
    motions = [clip.replace(label=None, meta={"style": "elderly"}) for clip in clips()]
    return {"db": store(folder / "lab.mdb", [*motions, session().replace(name="session01")])}
