"""The LaunchAgent's property list."""

import plistlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.parsers.expat import ExpatError

from sidecar.core import limits
from sidecar.core.errors import SetupError
from sidecar.core.home import HOME_VARIABLE

LABEL = "local.laya-sidecar"
# launchd restarts any non-zero exit. With this set, a mistake that a restart cannot mend exits 0.
SUPERVISED_VARIABLE = "LAYA_SIDECAR_SUPERVISED"
EXIT_TIMEOUT_S = 60  # between SIGTERM and SIGKILL; the default can be as short as 5
COMMAND = ("-m", "sidecar", "serve")


def plist_path() -> Path:
    return Path.home() / "Library/LaunchAgents" / f"{LABEL}.plist"


def service_log(home: Path) -> Path:
    return home / "logs/sidecar.log"


def launch_log(home: Path) -> Path:
    """What is printed before logging starts, or by a crash in native code."""
    return home / "logs/launchd.log"


def render(
    python: Path, arguments: Sequence[str], home: Path, environment: Mapping[str, str]
) -> bytes:
    agent = {
        "Label": LABEL,
        "ProgramArguments": [str(python), *COMMAND, *arguments],
        "EnvironmentVariables": {HOME_VARIABLE: str(home), SUPERVISED_VARIABLE: "1", **environment},
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ThrottleInterval": 10,
        "ExitTimeOut": EXIT_TIMEOUT_S,
        "ProcessType": "Interactive",  # anything else is throttled
        "SoftResourceLimits": {"NumberOfFiles": limits.OPEN_FILES},
        "Umask": 0o077,
        "StandardOutPath": str(launch_log(home)),
        "StandardErrorPath": str(launch_log(home)),
    }
    try:
        return plistlib.dumps(agent, sort_keys=False)
    except ValueError as error:
        raise SetupError("A path holds a character that a plist cannot. Rename it.") from error


def read_installed() -> tuple[list[str], Path] | None:
    """The installed agent's arguments to `serve`, and its data folder."""
    try:
        agent = plistlib.loads(plist_path().read_bytes())
        arguments = agent["ProgramArguments"]
        home = Path(agent["EnvironmentVariables"][HOME_VARIABLE])
        return arguments[arguments.index("serve") + 1 :], home
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, ExpatError) as error:
        raise SetupError(
            f"{plist_path()} is damaged. Run `laya-sidecar service install`."
        ) from error
