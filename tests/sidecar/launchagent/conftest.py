import os
import shlex
import signal
import sys

import pytest

from tests.support import launchctl


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """A home folder with an awkward name, in place of the user's own."""
    folder = tmp_path / "R & D <team>"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in ("LAYA_SIDECAR_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def launchd(tmp_path, monkeypatch):
    folder = tmp_path / "launchd"
    folder.mkdir()
    script = folder / "launchctl"
    script.write_text(
        f'#!/bin/sh\nexec {shlex.join([sys.executable, "-P", launchctl.__file__])} "$@"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("SCRIPTED_LAUNCHD", str(folder))
    yield folder
    if (folder / "pid").exists() and not (folder / "exit").exists():
        os.kill(int((folder / "pid").read_text()), signal.SIGKILL)
