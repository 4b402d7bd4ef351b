import shutil

import pytest

from motiondb import MotionDB
from motiondb.demo import perform

CLASSES = ("walk", "squat", "kick_left", "kick_right", "sit_down", "stand_up")


def clips(classes=CLASSES, performers=range(4)):
    return [perform(action, performer=performer) for action in classes for performer in performers]


@pytest.fixture(scope="package")
def master(tmp_path_factory):
    """The path of a trained store."""
    path = tmp_path_factory.mktemp("labels") / "master.mdb"
    with MotionDB.open(path) as db:
        db.insert_many(clips())
        db.train()
    return path


@pytest.fixture
def trained(master, tmp_path):
    """A copy of it, to change at will."""
    with MotionDB.open(shutil.copytree(master, tmp_path / "copy.mdb")) as db:
        yield db
