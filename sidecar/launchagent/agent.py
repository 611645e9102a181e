"""The installed agent: starting it, and asking how it is."""

import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from sidecar.core.address import base_url, listen
from sidecar.core.errors import SetupError
from sidecar.launchagent import launchctl
from sidecar.launchagent.plist import launch_log, plist_path

READY_TIMEOUT_S = 300


def probe(url: str, path: str, api_key: str | None = None) -> dict[str, Any] | None:
    """The JSON object that a local server answers with 200, or None."""
    headers = {"Authorization": f"Bearer {api_key}"} if api_key else None
    try:
        response = httpx.get(url + path, headers=headers, timeout=2, trust_env=False)
        body = response.raise_for_status().json()
    except (httpx.HTTPError, ValueError):
        return None
    return body if isinstance(body, dict) else None


@dataclass(frozen=True)
class Agent:
    host: str
    port: int
    home: Path
    log_file: Path

    @property
    def url(self) -> str:
        return base_url(self.host, self.port)

    def restart(self) -> None:
        launchctl.stop()
        listen(self.host, self.port).close()  # or another program's /readyz would pass for ours
        # launchd neither creates the folder of this file nor rotates it.
        launch_log(self.home).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if launch_log(self.home).exists():  # it may hold the trace of a crash
            launch_log(self.home).replace(f"{launch_log(self.home)}.1")
        launch_log(self.home).write_text("")
        launchctl.start(plist_path())
        self._wait_until_ready()

    def state(self) -> tuple[bool, str]:
        """Whether it is answering, and in words, with the remedy if not."""
        job = launchctl.job()
        if job is None:
            return False, "installed but not loaded. Run `laya-sidecar service restart`."
        if job.pid is None:
            end = (
                f"killed by {job.last_signal}"
                if job.last_signal
                else f"last exit code {job.last_exit}"
            )
            return False, (
                f"stopped ({end}). `laya-sidecar service logs` says why; "
                "mend that, then run `laya-sidecar service restart`."
            )
        running = f"running as pid {job.pid}"
        if job.last_signal:
            running += f" after {job.last_signal} killed the last one"
        if probe(self.url, "/readyz") is None:
            return False, f"{running}, not ready yet. See `laya-sidecar service logs`."
        return True, f"{running}, ready at {self.url}"

    def last_lines(self, count: int) -> str:
        lines: deque[str] = deque(maxlen=count)
        for path in (Path(f"{self.log_file}.1"), self.log_file, launch_log(self.home)):
            if path.is_file():
                lines.extend(path.read_text(errors="replace").splitlines())
        return "\n".join(lines)

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + READY_TIMEOUT_S
        while probe(self.url, "/readyz") is None:
            job = launchctl.job()
            if job is None or (job.pid is None and job.has_ended_before):
                raise SetupError(
                    f"The service stopped while starting. Its log ends:\n{self.last_lines(8)}"
                )
            if time.monotonic() > deadline:
                raise SetupError(
                    f"The service was not ready after {READY_TIMEOUT_S} s. "
                    "See `laya-sidecar service logs`."
                )
            time.sleep(launchctl.POLL_S)
