import logging
import re
import subprocess
import sys

from sidecar.api.access import Access
from sidecar.api.app import create_app
from sidecar.core import logs
from sidecar.core.config import Config
from sidecar.core.settings import Settings
from sidecar.engine.engine import Engine
from tests.support.samples import call
from tests.support.serving import metric, serving


def test_metrics_and_server_timing(english):
    with serving(english, pad_buckets=(256,)) as client:
        response = client.post("/decisions", json=call())
        client.get("/a-path-with-private-words")
        tokens = response.json()["usage"]["input_tokens"]
        assert metric(client, "laya_real_tokens_total") == tokens
        assert metric(client, "laya_padding_tokens_total") == 256 - tokens
        assert metric(client, "laya_shapes_seen") == 1
        for stage in ("tokenize", "queue_wait", "inference"):
            assert metric(client, f"laya_{stage}_seconds_count") == 1
        assert "private-words" not in client.get("/metrics").text
    stages = re.findall(r"(\w+);dur=[\d.]+", response.headers["server-timing"])
    assert stages == ["tokenize", "queue", "inference"]


def test_logs_rotate_and_leave_out_what_an_exception_says(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "FILE_BYTES", 500)
    monkeypatch.setattr(logging.root, "handlers", [])
    logs.configure(tmp_path / "sidecar.log")
    for _ in range(100):
        try:
            int("a private prompt")
        except ValueError:
            logging.getLogger("sidecar").exception("Failed")
    logging.root.handlers[0].close()
    written = [path.read_text() for path in tmp_path.glob("sidecar.log*")]
    assert len(written) == 1 + logs.OLD_FILES
    assert all("ValueError at" in text and "private" not in text for text in written)


def test_openapi_lists_every_route(client):
    routes = {route.path for route in create_app(Engine(Settings()), Access(), Config()).routes}
    assert client.get("/openapi.json").json()["paths"].keys() == routes


def test_schemathesis_finds_no_server_error(world, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    with serving(world.folders, config=world.config()) as client:
        command = [
            *(sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"),
            *("run", f"{client.base_url}/openapi.json", "--checks", checks),
            *("--max-examples", "20", "--seed", "1", "--phases", "examples,fuzzing"),
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:]
