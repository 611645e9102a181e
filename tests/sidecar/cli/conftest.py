import shutil

import pytest

from tests.support.hub import fake_hub


@pytest.fixture(autouse=True)
def hub(folders, tmp_path, monkeypatch):
    """Commands reach this hub and an empty cache, never the real ones."""
    with fake_hub(shutil.copytree(folders["english"], tmp_path / "repository")) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY")
        yield hub
