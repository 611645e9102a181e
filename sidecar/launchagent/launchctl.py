"""The launchctl sequences, with their exit codes and their race."""

import os
import re
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from sidecar.core.errors import SetupError
from sidecar.launchagent.plist import EXIT_TIMEOUT_S, LABEL

NO_SUCH_JOB, UNKNOWN_SERVICE = 3, 113
STILL_UNLOADING, NOW_IN_PROGRESS, ALREADY_IN_PROGRESS = 5, 36, 37
BOOTSTRAP_TRIES = 20
POLL_S = 0.25


@dataclass(frozen=True)
class Job:
    pid: int | None
    last_exit: int | None
    last_signal: str | None  # such as SIGSEGV, if that is how it last ended

    @property
    def has_ended_before(self) -> bool:
        return self.last_exit is not None or self.last_signal is not None


def available() -> bool:
    return shutil.which("launchctl") is not None


def require() -> None:
    if not available():
        raise SetupError(
            "This machine has no launchd. Run `laya-sidecar serve` under its own supervisor, "
            "such as a systemd user unit (see docs/service.md). "
            "`service install --print` works here too."
        )


def job() -> Job | None:
    """None if it is not loaded. `print` has no stable format, so only three fields are read."""
    result = _run("print", _target(), allowed=(UNKNOWN_SERVICE, NO_SUCH_JOB))
    if result.returncode:
        return None

    def number(field: str) -> int | None:
        found = re.search(rf"^\s*{field} = (\d+)", result.stdout, re.MULTILINE)
        return int(found[1]) if found else None

    # Such as "last terminating signal = Segmentation fault: 11".
    killed = re.search(r"^\s*last terminating signal = .*?(\d+)\s*$", result.stdout, re.MULTILINE)
    return Job(number("pid"), number("last exit code"), _name(int(killed[1])) if killed else None)


def _name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def stop() -> None:
    """`bootout` returns while the job is still draining, so wait until it is really gone."""
    harmless = (NO_SUCH_JOB, UNKNOWN_SERVICE, STILL_UNLOADING, NOW_IN_PROGRESS, ALREADY_IN_PROGRESS)
    _run("bootout", _target(), allowed=harmless)
    deadline = time.monotonic() + EXIT_TIMEOUT_S + 10
    while job():
        if time.monotonic() > deadline:
            raise SetupError(f"The service did not stop. See `launchctl print {_target()}`.")
        time.sleep(POLL_S)


def start(plist: Path) -> None:
    _run("enable", _target())  # an earlier `disable` outlives the plist
    for tries_left in reversed(range(BOOTSTRAP_TRIES)):
        busy = (STILL_UNLOADING, ALREADY_IN_PROGRESS) if tries_left else ()
        if _run("bootstrap", _domain(), str(plist), allowed=busy).returncode == 0:
            return
        time.sleep(POLL_S)


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _target() -> str:
    return f"{_domain()}/{LABEL}"


def _run(*arguments: str, allowed: tuple[int, ...] = ()) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(["launchctl", *arguments], capture_output=True, text=True, check=False)
    if result.returncode and result.returncode not in allowed:
        raise SetupError(
            f"`launchctl {arguments[0]}` failed with {result.returncode} "
            f"({' '.join(result.stderr.split())}). Run this without sudo, logged in at the Mac's "
            "desktop, and allow the item in System Settings > General > Login Items."
        )
    return result
