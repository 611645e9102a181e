import os
from contextlib import ExitStack

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # before the hub client is imported
# Before torch is: its idle threads would spin on the core that the other test process needs.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

import pytest
from hypothesis import settings

from checkpoints.checkpoint import Checkpoint
from checkpoints.manifest import ENCODER
from checkpoints.sources import locate_encoder
from sidecar.cli.options import PRELOADED
from tests.support import standins
from tests.support.routing import make_world
from tests.support.serving import serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test reads or writes the user's own data folder."""
    monkeypatch.setenv("LAYA_SIDECAR_HOME", str(tmp_path / "sidecar-home"))
    monkeypatch.delenv("LAYA_SIDECAR_API_KEY", raising=False)
    return tmp_path / "sidecar-home"


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("standins")
    return {
        "english": standins.english(root / "english"),
        "multilingual": standins.multilingual(root / "multilingual"),
        "typed-decisions": standins.typed_decisions(root / "typed-decisions"),
    }


@pytest.fixture(scope="session")
def english(folders):
    return {"english": folders["english"]}


@pytest.fixture(scope="session")
def encoder():
    """The small encoder's folder."""
    return locate_encoder(ENCODER, None, offline=False)


@pytest.fixture(scope="session")
def checkpoint(folders):
    return Checkpoint.open(folders["english"])


@pytest.fixture(scope="session")
def client(folders, tmp_path_factory):
    """All three stand-ins behind HTTP, on the bucketed path."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LAYA_SIDECAR_HOME", str(tmp_path_factory.mktemp("home")))
        with serving(folders, pad_buckets=(64, 128, 256, 384, 512, 768, 1024)) as client:
            yield client


@pytest.fixture
def world(folders):
    with make_world({"multilingual": folders["multilingual"]}) as world:
        yield world


@pytest.fixture(scope="session")
def packed(english, tmp_path_factory):
    """The real small encoder and the built-in pack, beside an English stand-in."""
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("LAYA_SIDECAR_HOME", str(tmp_path_factory.mktemp("home")))
        client = stack.enter_context(serving(english, packs=True, preload=PRELOADED))
        patch.undo()
        yield client
