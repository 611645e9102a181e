import json
import os
import shutil
import signal
import textwrap

import pytest
import yaml

from sidecar.core.address import listen
from sidecar.launchagent.plist import plist_path
from tests.support.samples import call
from tests.support.serving import cli, client_for, free_port, wait_until


def calls(launchd):
    every = json.loads((launchd / "state.json").read_text())["calls"]
    return [f"{verb} {code}" for verb, code in every if verb != "print"]


def test_install_again_restart_logs_and_uninstall(launchd, user, folders, monkeypatch):
    monkeypatch.setenv("LAYA_SIDECAR_API_KEY", "sesame")
    port = free_port()
    install = (
        "service",
        "install",
        "--port",
        port,
        "--checkpoint",
        f"english={folders['english']}",
    )
    assert cli("service", "status").stdout.endswith("not installed.\n")

    first = cli(*install)
    assert first.returncode == 0, first.stderr
    assert calls(launchd) == ["bootout 3", "enable 0", "bootstrap 0"]
    assert f"TYPESAFE_BASE_URL=http://127.0.0.1:{port}\n" in first.stdout
    block = yaml.safe_load(textwrap.dedent(first.stdout.partition("config.yaml:")[2]))
    provider = block["decision"]["providers"]["laya"]
    with client_for("") as client:
        body, key = call(model=provider["model"]), {"Authorization": "Bearer sesame"}
        assert client.post(provider["url"], json=body, headers=key).status_code == 200
    written, pid = plist_path().read_bytes(), (launchd / "pid").read_text()
    assert b"sesame" not in written
    assert all(path.stat().st_mode & 0o077 == 0 for path in user.rglob("*"))

    assert cli(*install).stdout == first.stdout
    assert calls(launchd)[3:] == [
        "bootout 0",
        "enable 0",
        "bootstrap 5",
        "bootstrap 37",
        "bootstrap 0",
    ]
    assert plist_path().read_bytes() == written
    assert (launchd / "pid").read_text() != pid

    assert cli("service", "restart").returncode == 0
    assert "ready at" in cli("service", "status").stdout
    assert cli("service", "logs").stdout.count("Ready at") == 3
    assert [cli("service", "uninstall").returncode for _ in range(2)] == [0, 0]
    assert not plist_path().exists()
    assert (launchd / "exit").read_text() == "0"


def test_nothing_is_installed_if_a_checkpoint_or_the_port_is_bad(launchd, folders):
    bad = cli("service", "install", "--port", free_port(), "--checkpoint", "english=/nowhere")
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        busy = cli(
            "service", "install", "--port", port, "--checkpoint", f"english={folders['english']}"
        )
    assert "/nowhere is not a folder" in bad.stderr
    assert f"Port {port} is already in use" in busy.stderr
    assert (calls(launchd), plist_path().exists()) == ([], False)


def test_a_service_that_stops_while_starting_is_reported_with_its_log(launchd, folders):
    source = f"english={folders['english']}"
    result = cli(
        "service",
        "install",
        "--port",
        free_port(),
        "--checkpoint",
        source,
        "--memory-budget",
        0.001,
    )
    assert result.returncode == 2
    assert "more than --memory-budget" in result.stderr
    status = cli("service", "status")
    assert (status.returncode, "stopped (last exit code 0)" in status.stdout) == (1, True)
    assert "PROBLEM service: stopped" in cli("doctor", "--checkpoint", "english=/nowhere").stdout


def test_a_crash_leaves_a_trace_and_status_names_the_signal(launchd, folders):
    source = f"english={folders['english']}"
    assert cli("service", "install", "--port", free_port(), "--checkpoint", source).returncode == 0
    os.kill(int((launchd / "pid").read_text()), signal.SIGSEGV)
    wait_until((launchd / "exit").exists)
    assert "stopped (killed by SIGSEGV)" in cli("service", "status").stdout
    assert "Segmentation fault" in cli("service", "logs", "-n", 200).stdout


def test_without_a_desktop_login(launchd):
    (launchd / "no-desktop").touch()
    assert "logged in at the Mac's desktop" in cli("service", "install").stderr


@pytest.mark.skipif(bool(shutil.which("launchctl")), reason="this machine has launchd")
@pytest.mark.parametrize("action", ["install", "uninstall", "status", "restart", "logs"])
def test_elsewhere_it_says_what_to_use(action):
    result = cli("service", action)
    assert (result.returncode, "systemd" in result.stderr) == (2, True)
