import pytest

from bench.standin import full_size
from tests.support import standins


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LAYA_SIDECAR_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return standins.english(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def full():
    return full_size()
