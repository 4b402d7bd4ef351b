import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
