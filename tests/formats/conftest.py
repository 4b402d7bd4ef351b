import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file of the given name, and returns its path."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
