import json
import subprocess
import sys

import pytest

from tests.support.samples import call
from tests.support.serving import cli, free_port


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sidecar", "serve", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--pad-buckets" in result.stdout
    assert not imported & {"torch", "numpy", "uvicorn", "huggingface_hub"}


def test_decide_prints_the_reply_and_needs_neither_transformers_nor_laya(folders, client, hub):
    script = (
        "import sys; sys.modules.update(transformers=None, laya=None)\n"
        "from sidecar.cli.main import main; main()"
    )
    result = subprocess.run(
        [
            sys.executable,
            "-c",
            script,
            "decide",
            "-",
            "--checkpoint",
            f"english={folders['english']}",
        ],
        input=json.dumps(call(), indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
        capture_output=True,
        check=True,
    )
    served = client.post("/v1/systemone", json=call()).json()["answers"]["refund"]["noul"]
    assert json.loads(result.stdout)["answers"]["refund"]["noul"] == pytest.approx(served, abs=2e-4)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("args", "mention"),
    [
        (["decide", "absent.json"], "absent.json cannot be read"),
        (["decide", "-"], "state: is required"),
        (["serve", "--pad-buckets", "64,x"], "such as 128,256,512"),
        (["serve", "--checkpoint", "french=x"], "english, multilingual"),
        (["serve", "--checkpoint", "english", "--checkpoint", "english=x"], "twice"),
        (["serve", "--port", "70000"], "0 to 65535"),
    ],
)
def test_mistakes_get_a_message_and_status_2(args, mention):
    result = cli(*args, input="{}")
    assert (result.returncode, result.stdout) == (2, "")
    assert mention in result.stderr


def test_serve_tries_all_three_and_ends_if_none_loads(hub):
    hub.status = 403
    result = cli("serve", "--port", free_port())
    assert result.returncode == 2
    assert result.stderr.count("is not served: The hub answered 403") == 3
