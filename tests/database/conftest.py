import shutil

import pytest

from motiondb import MotionDB
from tests.database.support import CLIPS


@pytest.fixture(scope="session")
def pattern(tmp_path_factory):
    path = tmp_path_factory.mktemp("pattern") / "lab.mdb"
    with MotionDB.open(path) as db:
        db.insert_many(CLIPS)
    return path


@pytest.fixture
def path(pattern, tmp_path):
    """A closed store of CLIPS."""
    return shutil.copytree(pattern, tmp_path / "lab.mdb")


@pytest.fixture
def lab(path):
    with MotionDB.open(path) as db:
        yield db
