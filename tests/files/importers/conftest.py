import pytest

from seadaq.files.importers.table import load_table


@pytest.fixture
def table_of(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "data").write_bytes(text.encode(encoding))
        return load_table(tmp_path / "data")

    return load
