"""A scripted launchctl: real processes, the documented exit codes, and the bootout race.

`bootout` returns at once while the job lingers; `print` goes on listing it for a while, and
`bootstrap` fails until then and twice more. Its state is in the folder $SCRIPTED_LAUNCHD.
"""

import json
import os
import plistlib
import signal
import subprocess
import sys
from pathlib import Path

BARE_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


def bare_launch(agent, home):
    """The command and the options with which launchd would start an agent."""
    environment = {"HOME": str(home), "PATH": BARE_PATH} | agent["EnvironmentVariables"]
    return agent["ProgramArguments"], {"cwd": "/", "env": environment}


def supervise(folder, plist):
    agent = plistlib.loads(Path(plist).read_bytes())
    command, options = bare_launch(agent, Path.home())
    with Path(agent["StandardErrorPath"]).open("a") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **options)
    (folder / "pid").write_text(str(process.pid))
    (folder / "exit").write_text(str(process.wait()))


def act(folder, state, verb, arguments):
    running = (folder / "pid").exists() and not (folder / "exit").exists()
    if state["lingering"] and not running:
        state["lingering"] -= 1
        state["loaded"] = bool(state["lingering"])
    if verb == "enable":
        state["disabled"] = False
    elif verb == "print":
        if not state["loaded"]:
            return 113
        if running:
            print(f"\tstate = running\n\tpid = {(folder / 'pid').read_text()}")
        code = (folder / "exit").read_text() if (folder / "exit").exists() else "(never exited)"
        if code.startswith("-"):
            print(f"\tlast terminating signal = {signal.strsignal(-int(code))}: {-int(code)}")
        else:
            print(f"\tlast exit code = {code}")
    elif verb == "bootout":
        if not state["loaded"]:
            return 3
        if running:
            os.kill(int((folder / "pid").read_text()), signal.SIGTERM)
        state |= {"lingering": 3, "busy": 2}
    elif verb == "bootstrap":
        if state["loaded"] or state["disabled"]:
            return 5
        if state["busy"]:
            state["busy"] -= 1
            return 5 if state["busy"] else 37
        for name in ("pid", "exit"):
            (folder / name).unlink(missing_ok=True)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.Popen([sys.executable, __file__, "supervise", arguments[1]], **quiet)
        state["loaded"] = True
    else:
        return 64
    return 0


def main(verb, *arguments):
    folder = Path(os.environ["SCRIPTED_LAUNCHD"])
    if verb == "supervise":
        return supervise(folder, *arguments)
    if (folder / "no-desktop").exists():
        print("Could not find domain", file=sys.stderr)
        return 125
    file = folder / "state.json"
    state = {"loaded": False, "disabled": True, "lingering": 0, "busy": 0, "calls": []}
    state |= json.loads(file.read_text()) if file.exists() else {}
    code = act(folder, state, verb, arguments)
    state["calls"].append([verb, code])
    file.write_text(json.dumps(state))
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
