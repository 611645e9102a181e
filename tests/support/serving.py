"""Real servers on loopback: in this process, or as the installed command."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from sidecar.api.access import Access
from sidecar.api.server import build_server
from sidecar.core.address import base_url, listen
from sidecar.core.config import Config
from sidecar.core.settings import Settings
from sidecar.engine.engine import Engine

COMMAND = str(Path(sys.executable).with_name("laya-sidecar"))


def settings_for(folders, **options):
    sources = {name: str(folder) for name, folder in folders.items()}
    return Settings(**{"checkpoints": sources, "device": "cpu", "packs": False} | options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


@contextmanager
def running_engine(folders, hardware=None, wait=True, **options):
    engine = Engine(settings_for(folders, **options), hardware)
    engine.start()
    try:
        if wait:
            engine.started.result(120)
        yield engine
    finally:
        engine.close(10)


@contextmanager
def serving(folders, hardware=None, access=None, config=None, **options):
    """Yields an HTTP client for a server in this process."""
    with running_engine(folders, hardware, **options) as engine, listen("127.0.0.1", 0) as listener:
        url = base_url(*listener.getsockname())
        server = build_server(engine, access or Access(), Config.model_validate(config or {}))
        thread = threading.Thread(target=server.run, args=([listener.dup()],), daemon=True)
        thread.start()
        try:
            with client_for(url) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(10)


def client_for(url):
    limits = httpx.Limits(max_connections=None)
    return httpx.Client(base_url=url, timeout=120, trust_env=False, limits=limits)


def metric(client, name):
    """The sum of a series over its labels; `name` may end in the start of a label set."""
    lines = client.get("/metrics").text.splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def cli(*args, **options):
    options = {"input": ""} | options
    return subprocess.run(
        [COMMAND, *map(str, args)], capture_output=True, text=True, timeout=300, **options
    )


@contextmanager
def launched(command, port, path="/readyz", **options):
    """Yields a process and a client for it, once `path` answers 200."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            with client_for(f"http://127.0.0.1:{port}") as client:

                def ready():
                    assert process.poll() is None, f"exited with {process.returncode}"
                    try:
                        return client.get(path).status_code == 200
                    except httpx.TransportError:
                        return False

                wait_until(ready, 300)
                yield process, client
        finally:
            process.kill()


def sidecar(folder, *args, prefix=(), **options):
    """`laya-sidecar serve` with one English checkpoint."""
    port = free_port()
    command = [*prefix, COMMAND, "serve", "--port", port, "--checkpoint", f"english={folder}"]
    return launched([*command, *args], port, **options)
