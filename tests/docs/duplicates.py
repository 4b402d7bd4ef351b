import pandas

from tests.docs.samples import clips, store


def prepare(folder):
    train = [each.replace(meta={"split": "train"}) for each in clips(1)]
    motions = [*train, train[0][10:].replace(name="leak", meta={"split": "test"})]
    store(folder / "corpus.mdb", motions).close()
    return {"db": store(folder / "lab.mdb", motions), "pandas": pandas}
