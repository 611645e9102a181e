"""A sidecar in a process of its own, to be timed from outside as a client would."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import httpx

from sidecar.core.address import DEFAULT_HOST, base_url, listen
from sidecar.core.errors import UnavailableError
from sidecar.core.home import API_KEY_VARIABLE


@contextmanager
def child_sidecar(arguments: Sequence[str], start_s: float) -> Iterator[httpx.Client]:
    """Yields once it is ready. Raises UnavailableError if that takes more than `start_s`."""
    deadline = time.monotonic() + start_s
    with listen(DEFAULT_HOST, 0) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-P", "-m", "sidecar", "serve", "--port", str(port), *arguments]
    environment = {name: value for name, value in os.environ.items() if name != API_KEY_VARIABLE}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stderr=log, env=environment) as process,
        httpx.Client(
            base_url=base_url(DEFAULT_HOST, port),
            timeout=start_s,
            trust_env=False,
            limits=httpx.Limits(max_connections=None),
        ) as client,
    ):
        try:
            while not _is_ready(client):
                if process.poll() is not None:
                    log.seek(0)
                    raise UnavailableError(" ".join(log.read().splitlines()[-2:]))
                if time.monotonic() > deadline:
                    raise UnavailableError(f"it was not ready after {start_s:.3g} s")
                time.sleep(0.02)
            yield client
        finally:
            process.kill()


def _is_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/readyz").is_success
    except httpx.TransportError:
        return False
