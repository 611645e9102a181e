import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sidecar.core.config_file import load_config
from sidecar.launchagent.doctor import check_contexts
from tests.support.serving import cli

SHOWN = {
    "loaded:8b": {
        "capabilities": ["completion", "tools"],
        "model_info": {"q.context_length": 40960},
    },
    "idle:1b": {"capabilities": ["completion"], "model_info": {"q.context_length": 131072}},
    "own: #1": {"parameters": "stop x\nnum_ctx    8192"},
    "embedder": {"capabilities": ["embedding"]},
    "big:120b-cloud": {},
    "renamed": {"remote_host": "elsewhere"},
}
LISTINGS = {
    "/api/tags": {"models": [{"name": name} for name in SHOWN]},
    "/api/ps": {"models": [{"name": "loaded:8b", "context_length": 32768}]},
    "/api/v0/models": {
        "data": [
            {
                "id": "studio",
                "type": "vlm",
                "max_context_length": 99999,
                "loaded_context_length": 2048,
            },
            {"id": "vectors", "type": "embeddings"},
        ]
    },
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(LISTINGS[self.path])

    def do_POST(self):
        self.reply(SHOWN[json.loads(self.rfile.read(int(self.headers["content-length"])))["model"]])

    def reply(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def init(monkeypatch):
    for name in (
        "OPENROUTER_API_KEY",
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
        "OLLAMA_CONTEXT_LENGTH",
    ):
        monkeypatch.delenv(name, raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"127.0.0.1:{server.server_port}"
        yield lambda: cli("init", "--ollama", url, "--lm-studio", f"http://{url}/v1")
        server.shutdown()


def test_it_writes_what_is_there_once_and_names_keys_only(init, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sesame")
    said, written = init().stdout, (home / "config.yaml").read_text()
    config = load_config(None)
    assert {model.id: model.context for model in config.models if model.local} == {
        "loaded:8b": 32768,
        "idle:1b": 4096,
        "own: #1": 8192,
        "studio": 2048,
    }
    assert {model.api_key_env for model in config.models} == {None, "ANTHROPIC_API_KEY"}
    assert "sesame" not in said + written
    assert all(f"{client}:" in said for client in ("Claude Code", "Codex", "opencode", "aider"))

    (home / "config.yaml").write_text(edited := written.replace("context: 4096", "context: 65536"))
    assert "left as it is" in init().stdout
    assert (home / "config.yaml").read_text() == edited
    assert [finding.subject for finding in check_contexts(None) if not finding.ok] == ["idle:1b"]


def test_with_nothing_there_the_config_still_loads(init, monkeypatch):
    for path in LISTINGS:
        monkeypatch.setitem(LISTINGS, path, "another program")
    assert "Found no model" in init().stdout
    assert load_config(None).models == ()
