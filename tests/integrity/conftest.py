from tests.database.conftest import lab, path, pattern  # noqa: F401
