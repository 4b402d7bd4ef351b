import pytest

from tests.store.support import open_store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lab.mdb"


@pytest.fixture
def store(path):
    """An open store, which must be sound when the test ends."""
    with open_store(path) as store:
        yield store
    with open_store(path, readonly=True) as again:
        assert again.verify() == []


@pytest.fixture
def small_map(monkeypatch):
    monkeypatch.setattr("motiondb.store.engine.least_room", lambda: 1 << 16)
