import plistlib
import shutil
import subprocess
from pathlib import Path

import pytest

from sidecar.cli.main import build_parser
from sidecar.core import limits
from sidecar.launchagent import plist
from sidecar.launchagent.hazards import hazards
from tests.support.launchctl import bare_launch
from tests.support.samples import call
from tests.support.serving import cli, free_port, launched
from tests.support.shared import ROOT


def printed(*args, **options):
    return plistlib.loads(cli("service", "install", "--print", *args, **options).stdout.encode())


def test_keys_and_types_are_launchds(user):
    agent = printed()
    assert {key: type(value) for key, value in agent.items()} == {
        **dict.fromkeys(["Label", "ProcessType", "StandardOutPath", "StandardErrorPath"], str),
        **dict.fromkeys(["ExitTimeOut", "ThrottleInterval", "Umask"], int),
        **dict.fromkeys(["EnvironmentVariables", "KeepAlive", "SoftResourceLimits"], dict),
        "ProgramArguments": list,
        "RunAtLoad": bool,
    }
    assert (agent["ProcessType"], agent["KeepAlive"]) == ("Interactive", {"SuccessfulExit": False})
    assert agent["SoftResourceLimits"]["NumberOfFiles"] > 2 * limits.OPEN_REQUESTS
    assert list(user.iterdir()) == []


def test_the_example_is_what_the_generator_writes():
    home = Path("/Users/you/Library/Application Support/laya-sidecar")
    arguments = [*printed()["ProgramArguments"][4:-1], str(plist.service_log(home))]
    python = Path("/Users/you/.local/lib/laya-sidecar/bin/python")
    example = ROOT / "launchd" / f"{plist.LABEL}.plist"
    assert example.read_bytes() == plist.render(python, arguments, home, {})


def test_every_option_is_carried_with_absolute_paths(user):
    (user / "key").write_text("k")
    (user / "models/en").mkdir(parents=True)
    given = (
        "--host ::1 --port 9 --checkpoint english={0}models/en --checkpoint multilingual "
        "--checkpoint typed-decisions=someone/tuned --device cpu --precision bf16 --no-cache "
        "--pad-buckets none --offline --on-demand --idle-unload 60 --memory-budget 1.5 "
        "--api-key-file {0}key --log-file {0}out.log"
    )
    carried = printed(*given.format("").split(), cwd=user)["ProgramArguments"][3:]
    expected = [word.format(f"{user}/") for word in given.split()]
    assert build_parser().parse_args(carried) == build_parser().parse_args(["serve", *expected])


def test_its_own_command_answers_in_launchds_bare_environment(user, folders):
    shutil.copytree(folders["english"], user / "my models & more")
    port = free_port()
    agent = printed("--port", port, "--checkpoint", "english=my models & more", cwd=user)
    command, options = bare_launch(agent, user)
    with launched(command, port, **options) as (_, client):
        assert client.post("/decisions", json=call()).status_code == 200
    [log] = user.rglob("sidecar.log")
    assert "Ready at" in log.read_text()
    assert (log.stat().st_mode & 0o777, log.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@pytest.mark.parametrize("mistake", [["--checkpoint", "english=/nowhere"], ["--no-such-option"]])
def test_a_bad_config_exits_0_so_that_launchd_does_not_loop(user, mistake):
    command, options = bare_launch(printed("--port", free_port(), "--offline"), user)
    assert subprocess.run([*command, *mistake], capture_output=True, **options).returncode == 0
    del options["env"][plist.SUPERVISED_VARIABLE]
    assert subprocess.run([*command, *mistake], capture_output=True, **options).returncode == 2


def test_a_key_is_never_printed(monkeypatch):
    monkeypatch.setenv("LAYA_SIDECAR_API_KEY", "sesame")
    result = cli("service", "install", "--print")
    assert result.returncode == 2
    assert "sesame" not in result.stdout + result.stderr


def test_hazards(user):
    safe = Path("/opt/laya-sidecar")
    assert hazards(safe, [Path("/opt/Documents/models")]) == []
    assert "denies" in hazards(safe, [user / "documents/models"])[0]
    assert "denies" in hazards(Path("/Volumes/stick/venv"), [])[0]
    assert "throwaway" in hazards(user / ".cache/uv/archive-v0/x", [])[0]
    warned = cli("service", "install", "--print", "--checkpoint", f"english={user}/Desktop/en")
    assert "denies" in warned.stderr
