"""A model hub on loopback, serving a folder as every repository's one commit."""

import hashlib
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from checkpoints.manifest import REVISION


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._reply(with_body=False)

    def do_GET(self):
        self._reply(with_body=True)

    def _reply(self, with_body):
        hub = self.server
        hub.requests.append((self.command, self.path, self.headers.get("user-agent")))
        name = re.sub(r".*?/resolve/[^/]+/", "", self.path)
        if hub.status or not (hub.folder / name).is_file():
            self.send_response(hub.status or 404)
            self.send_header("X-Error-Code", "" if hub.status else "EntryNotFound")
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        content = (hub.folder / name).read_bytes()
        self.send_response(200)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if with_body and hub.stall and name == "model.safetensors":
            self.wfile.write(content[: len(content) // 2])
            hub.stalled.set()
            self.rfile.read()  # until the client goes
        elif with_body:
            self.wfile.write(content)

    def log_message(self, *args):
        pass


@contextmanager
def fake_hub(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hub:
        hub.folder, hub.requests, hub.status = folder, [], None
        hub.stall, hub.stalled = False, threading.Event()
        hub.url = f"http://127.0.0.1:{hub.server_port}"
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        yield hub
        hub.shutdown()
