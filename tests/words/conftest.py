import pytest

from motiondb import MotionDB
from tests.clips import library


@pytest.fixture(scope="session")
def blind(tmp_path_factory):
    """A store with no labels and with numbers for names, and each name's action."""
    clips = {str(n): clip for n, clip in enumerate(library(performers=3))}
    with MotionDB.open(tmp_path_factory.mktemp("blind") / "blind.mdb") as db:
        db.insert_many(x.replace(name=name, label=None, meta=None) for name, x in clips.items())
        yield db, {name: clip.label for name, clip in clips.items()}
