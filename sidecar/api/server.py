"""The listening socket and the server's life, from bind to drain."""

import errno
import logging
import signal
import socket
import threading

import uvicorn

from sidecar.api.access import Access
from sidecar.api.app import create_app
from sidecar.decisions.language import load_identifier
from sidecar.engine.engine import Engine
from sidecar.errors import SetupError

log = logging.getLogger(__name__)

KEEP_ALIVE_S = 75  # longer than clients keep a connection, so that they never reuse a closing one


def base_url(host: str, port: int) -> str:
    """Where a client on this machine reaches a server bound to `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is already in use on {host}. Stop the program that holds it "
                f"(`lsof -i :{port}` names it), or choose another with --port."
            ) from error
        raise SetupError(
            f"Cannot listen on {host}:{port} ({error}). Check --host and --port."
        ) from error


def build_server(engine: Engine, access: Access) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(engine, access),
        log_config=None,
        access_log=False,  # a path or a query can hold text
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_S,
    )
    server = uvicorn.Server(config)
    engine.stopped.add_done_callback(lambda _: setattr(server, "should_exit", True))
    return server


def serve(engine: Engine, access: Access, listener: socket.socket) -> None:
    """Returns on SIGTERM or SIGINT, once open requests are answered. Raises if the engine dies."""
    server = build_server(engine, access)
    url = base_url(*listener.getsockname()[:2])
    # uvicorn raises the signal again after draining, which would make a clean stop look a crash.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, server.handle_exit)

    def announce(_: object) -> None:
        if engine.ready:
            log.info("Ready at %s with %s.", url, ", ".join(engine.models.served))

    log.info("Listening on %s; loading checkpoints.", url)
    engine.started.add_done_callback(announce)
    engine.start()
    threading.Thread(target=load_identifier, daemon=True).start()
    server.run([listener])
    engine.close(timeout=1)
    if engine.stopped.done():
        engine.stopped.result()
    log.info("Stopped.")
