"""The listening socket and the server's life, from bind to drain."""

import logging
import resource
import signal
import socket

import uvicorn

from sidecar.api.access import Access
from sidecar.api.app import create_app
from sidecar.core import limits
from sidecar.core.address import base_url
from sidecar.core.answerers import INSTANT
from sidecar.core.config import Config
from sidecar.engine.engine import Engine

log = logging.getLogger(__name__)

KEEP_ALIVE_S = 75  # longer than clients keep a connection, so that they never reuse a closing one
DRAIN_S = 20  # after SIGTERM; a stream can stay open for ever


def build_server(engine: Engine, access: Access, config: Config) -> uvicorn.Server:
    options = uvicorn.Config(
        create_app(engine, access, config),
        log_config=None,
        access_log=False,  # a path or a query can hold text
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=DRAIN_S,
    )
    server = uvicorn.Server(options)
    engine.stopped.add_done_callback(lambda _: setattr(server, "should_exit", True))
    return server


def serve(engine: Engine, access: Access, config: Config, listener: socket.socket) -> None:
    """Returns on SIGTERM or SIGINT, once open requests have ended. Raises if the engine dies."""
    _allow_more_open_files()
    server = build_server(engine, access, config)
    url = base_url(*listener.getsockname()[:2])
    # uvicorn raises the signal again after draining, which would make a clean stop look a crash.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, server.handle_exit)

    def announce(_: object) -> None:
        if engine.ready:
            log.info("Ready at %s with %s.", url, ", ".join(engine.models.served) or INSTANT)

    def announce_instant(_: object) -> None:
        if engine.models.pending:
            log.info("Answering at %s with %s while Laya downloads and loads.", url, INSTANT)

    log.info("Listening on %s, where a browser can try it; loading the models.", url)
    engine.started.add_done_callback(announce)
    engine.loader.encoders_loaded.add_done_callback(announce_instant)
    engine.start()
    server.run([listener])
    engine.close(timeout=1)
    if engine.stopped.done():
        engine.stopped.result()
    log.info("Stopped.")


def _allow_more_open_files() -> None:
    """A terminal's limit is as low as launchd's, and no plist raises it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < limits.OPEN_FILES:  # Linux spells "no limit" as -1
        wanted = limits.OPEN_FILES if hard < 0 else min(limits.OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
