import os
import shlex
import subprocess
import sys

from huggingface_hub.constants import HF_HUB_CACHE as REAL_CACHE

from checkpoints.manifest import ENCODERS, FILES, REVISION
from checkpoints.sources import locate_encoder
from tests.support.serving import COMMAND, cli, free_port

TUNED = ("--checkpoint", "english=someone/tuned")


def downloads(hub):
    return [path.partition("/resolve/")[2] for method, path, _ in hub.requests if method == "GET"]


def test_only_the_five_files_are_fetched_and_no_telemetry_goes_with_them(hub):
    (hub.folder / "pytorch_model.bin").write_text("never wanted")
    assert cli("pull", *TUNED).returncode == 0
    assert [path.partition("/")[2] for path in downloads(hub)] == list(FILES)
    assert all("/resolve/" in path and "torch" not in agent for _, path, agent in hub.requests)
    hub.requests.clear()
    assert "not the published checkpoint" in cli("pull", "--offline", *TUNED).stdout
    assert hub.requests == []


def test_files_that_are_not_the_pinned_ones_are_refused(hub):
    result = cli("pull", "--checkpoint", "english")
    assert result.returncode == 2
    assert "does not have the published SHA-256" in result.stderr
    assert all(path.startswith(REVISION) for path in downloads(hub))


def test_a_damaged_copy_of_the_pinned_files_is_fetched_again(hub, tmp_path):
    pin_the_stand_in = f"""
from pathlib import Path
from checkpoints import manifest, sources
from sidecar.cli.main import main
pins = {{name: sources.sha256(Path({str(hub.folder)!r}, name)) for name in manifest.FILES}}
manifest.PUBLISHED["english"].sha256.update(pins)
main()"""

    def pull(*args):
        command = [sys.executable, "-c", pin_the_stand_in, "pull", "--checkpoint", "english", *args]
        return subprocess.run(command, capture_output=True, text=True)

    assert "equal to the published" in pull().stdout
    next((tmp_path / "hub-cache").rglob("model.safetensors")).write_text("rot")
    assert "Run `laya-sidecar pull`" in pull("--offline").stderr
    hub.requests.clear()
    assert "equal to the published" in pull().stdout
    assert downloads(hub) == [f"{REVISION}/model.safetensors"]


def test_each_failure_gets_one_message_with_a_remedy(hub, monkeypatch):
    def message(*args):
        result = cli("pull", *TUNED, *args)
        assert result.returncode == 2
        assert "Traceback" not in result.stderr
        return result.stderr

    assert "Run `laya-sidecar pull` first" in message("--offline")
    (hub.folder / "model.safetensors").unlink()
    assert "has no model.safetensors" in message()
    hub.status = 403
    assert "HF_TOKEN" in message("--checkpoint", "multilingual")
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # fails like a dead network, without the retries
    assert "Check the connection" in message()


def test_a_killed_download_restarts_cleanly(hub, tmp_path):
    hub.stall = True
    with subprocess.Popen([COMMAND, "pull", *TUNED]) as process:
        assert hub.stalled.wait(60)
        process.kill()
    assert cli("pull", "--offline", *TUNED).returncode == 2
    [part] = (tmp_path / "hub-cache").rglob("*.incomplete")
    os.utime(part, (0, 0))
    hub.stall = False
    assert cli("pull", *TUNED).returncode == 0
    assert not part.exists()


def test_pull_into_a_folder_carry_it_over_and_verify(tmp_path):
    assert cli("pull", *TUNED, "--no-packs", "--to", tmp_path / "stick").returncode == 0
    carried = (tmp_path / "stick").rename(tmp_path / "air gapped") / "english"
    verify = ("pull", "--offline", "--checkpoint", f"english={carried}")
    assert "equal to its SHA256SUMS" in cli(*verify).stdout
    with (carried / "model.safetensors").open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\x55")
    assert "model.safetensors does not match SHA256SUMS" in cli(*verify).stderr


def test_a_copy_holds_the_encoders_and_answers_offline(english, tmp_path, monkeypatch):
    with monkeypatch.context() as real:  # the encoders come from this machine's own cache
        real.setenv("HF_HUB_CACHE", REAL_CACHE)
        for pin in ENCODERS.values():
            locate_encoder(pin, None, offline=False)
        given = ("--checkpoint", f"english={english['english']}", "--offline")
        result = cli("pull", *given, "--to", tmp_path / "stick")
    assert (tmp_path / "stick/encoder/english/model.safetensors").is_file()
    options = shlex.split(result.stdout.rpartition("laya-sidecar serve")[2])
    assert "instant" in cli("ask", "Hello", "Is it rude?", "--model", "instant", *options).stdout
