"""The lock and the installer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.shared import ROOT


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
def test_the_lock_has_a_wheel_of_everything_for_macos_14(python):
    command = [Path(sys.executable).with_name("uv"), "pip", "compile", "pyproject.toml"]
    command += ["--all-extras", "--constraint", "requirements.lock", "--only-binary", ":all:"]
    command += ["--python-platform", "aarch64-apple-darwin", "--python-version", python]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    resolved = {line for line in result.stdout.splitlines() if line[:1].isalpha()}
    locked = {line.split()[0] for line in (ROOT / "requirements.lock").read_text().splitlines()}
    assert resolved <= locked
    assert "mlx-metal" in {line.partition("==")[0] for line in resolved}


@pytest.fixture
def install(tmp_path):
    """Runs a copy of the installer with a Python whose pip only records what it is asked."""
    for name in ("install.sh", "requirements.lock"):
        shutil.copy(ROOT / name, tmp_path)
    python = tmp_path / "a python"
    python.write_text(
        '#!/bin/sh\ncase "$1 $2" in\n'
        '"-m venv") mkdir -p "$4/bin"; cp "$0" "$4/bin/python"; cp "$0" "$4/bin/pip" ;;\n'
        '"-m pip") echo "$*" >> pip.log; exit "${PIP_STATUS:-0}" ;;\n'
        '*) exit "${UNSUITABLE:-0}" ;;\nesac\n'
    )
    python.chmod(0o755)

    def run(**variables):
        environment = os.environ | {"PYTHON": str(python)} | variables
        command = [tmp_path / "install.sh", ".venv"]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def test_a_wrong_python_gets_one_sentence_and_leaves_nothing(install, tmp_path):
    result = install(UNSUITABLE="1")
    [sentence] = (result.stdout + result.stderr).splitlines()
    assert (result.returncode, "3.11, 3.12 or 3.13" in sentence) == (1, True)
    assert not (tmp_path / ".venv").exists()


def test_a_failed_install_removes_a_new_environment_and_keeps_an_old_one(install, tmp_path):
    assert (install(PIP_STATUS="1").returncode, (tmp_path / ".venv").exists()) == (1, False)
    assert install().returncode == 0
    assert (install(PIP_STATUS="1").returncode, (tmp_path / ".venv").exists()) == (1, True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a CUDA build")
@pytest.mark.parametrize("cuda", ["0", "1"])
def test_cuda_is_announced_or_left_out(install, tmp_path, cuda):
    said = install(CUDA=cuda).stdout
    assert ("2.7 GB" in said) == (cuda == "1")
    assert ("+cpu" in (tmp_path / "pip.log").read_text()) == (cuda == "0")
