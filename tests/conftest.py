import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from motiondb import MotionDB
from tests.clips import library

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings. Tests that ask for it are skipped where there is none."""
    folder = os.environ.get("MOTIONDB_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MOTIONDB_DATA names no folder of real recordings")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """`compact` erases the shell's history and the pages of `show`. Keep the user's safe."""
    folder = str(tmp_path_factory.mktemp("user"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", folder)
        patch.setenv("TMPDIR", folder)
        patch.setattr(tempfile, "tempdir", folder)
        yield


@pytest.fixture
def db(tmp_path):
    """An empty store."""
    with MotionDB.open(tmp_path / "test.mdb") as store:
        yield store


@pytest.fixture(scope="session")
def stocked(tmp_path_factory):
    """A store of several hundred synthetic clips, too many for one shortlist. Not to be changed."""
    path = tmp_path_factory.mktemp("stocked") / "stocked.mdb"
    with MotionDB.open(path) as store:
        store.insert_many(library(performers=12, takes=5))
    with MotionDB.open(path, readonly=True) as store:
        yield store
