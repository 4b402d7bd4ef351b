import pytest

from motiondb import MotionDB
from motiondb.demo import ACTIONS
from tests.find.takes import take_of


@pytest.fixture(scope="package")
def sessions(tmp_path_factory):
    """A store of four performers' takes of every action, and each take's ranges by action."""
    path, moves = tmp_path_factory.mktemp("sessions") / "sessions.mdb", {}
    with MotionDB.open(path) as db:
        for performer, fps in enumerate((30, 120, 25, 59.94)):
            actions, name = ACTIONS[performer:] + ACTIONS[:performer], f"session{performer}"
            given = {"meta": {"subject": f"s{performer}"}, "first_frame": 301 * performer}
            take, ranges = take_of(*actions, name=name, performer=performer, fps=fps, **given)
            db.insert(take)
            moves[name] = dict(zip(actions, ranges, strict=True))
    with MotionDB.open(path, readonly=True) as db:
        yield db, moves
