import pytest

import steadyfit as sf


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file and read it back."""

    def save_and_read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sf.read_table(path, **options)

    return save_and_read
