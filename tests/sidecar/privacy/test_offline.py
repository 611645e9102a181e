"""From start to stop, in a network namespace with only loopback, under a trace of every send."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.hub import fake_hub
from tests.support.serving import cli
from tests.support.shared import ROOT

ISOLATE = ["unshare", "--map-root-user", "--net"]
INSIDE = """
import subprocess, sys, psutil
from tests.support.samples import call
from tests.support.serving import sidecar
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]
trace = ["strace", "-f", "-o", sys.argv[1], "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
with sidecar(*sys.argv[2:], prefix=trace) as (tracer, client):
    assert client.post("/decisions", json=call(model="auto")).status_code == 200
    psutil.Process(tracer.pid).children()[0].terminate()
    assert tracer.wait(30) == 0
"""


def can_isolate():
    tools = all(map(shutil.which, ("unshare", "strace", "ip")))
    return tools and subprocess.run([*ISOLATE, "true"], capture_output=True).returncode == 0


@pytest.mark.skipif(not can_isolate(), reason="needs Linux namespaces, strace and iproute2")
@pytest.mark.parametrize("options", [["--offline"], []], ids=["offline", "default"])
def test_with_checkpoints_present_no_connection_is_opened(folders, tmp_path, monkeypatch, options):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY")
    with fake_hub(folders["english"]) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        assert cli("pull", "--checkpoint", "english=someone/tuned").returncode == 0
    command = [
        *ISOLATE,
        sys.executable,
        "-c",
        INSIDE,
        tmp_path / "trace",
        "someone/tuned",
        *options,
    ]
    subprocess.run(command, cwd=ROOT, check=True, timeout=300)
    calls = re.findall(r"(\w+)\(.*AF_INET.*?\"([\d.:a-f]+)\"", (tmp_path / "trace").read_text())
    assert ("bind", "127.0.0.1") in calls
    assert [call for call in calls if call[0] != "bind"] == []
