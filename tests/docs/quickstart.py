from tests.docs.samples import clips, save


def prepare(folder):
    for each in clips(1):
        save(each, folder / "recordings" / each.label / f"{each.name}.bvh")
