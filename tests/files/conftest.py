import pytest


@pytest.fixture
def save(tmp_path):
    """Writes bytes to a named file, and gives its path."""

    def save(name, data):
        path = tmp_path / name
        path.write_bytes(data)
        return path

    return save
