import pytest


@pytest.fixture(autouse=True)
def _in_a_temporary_folder(tmp_path, monkeypatch):
    """Let the manual's examples write files."""
    monkeypatch.chdir(tmp_path)
