"""`service`: the per-user LaunchAgent."""

import argparse
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from checkpoints.sources import is_folder
from sidecar.cli import options, serve
from sidecar.cli.pull import pull
from sidecar.cli.tune import tune
from sidecar.core.address import listen
from sidecar.core.errors import SetupError
from sidecar.core.home import API_KEY_VARIABLE, absolute, home, write_private
from sidecar.launchagent import launchctl, plist
from sidecar.launchagent.hazards import hazards

if TYPE_CHECKING:
    from sidecar.launchagent.agent import Agent

log = logging.getLogger(__name__)

CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME")  # where the checkpoints were put


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "service", "run at login under launchd, on macOS", "service install --offline"
    )
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    for run, summary in (
        (install, "install or update the service, with the options of serve, and start it"),
        (uninstall, "stop and remove it; data and checkpoints stay"),
        (status, "say whether it is answering"),
        (restart, "finish open requests and start again"),
        (logs, "print the end of its log"),
    ):
        action = options.add_command(actions, run.__name__, summary, f"service {run.__name__}")
        action.set_defaults(run=run)
    add = actions.choices["install"].add_argument
    add("--print", action="store_true", help="write the plist to standard output; change nothing")
    serve.add_serve_options(actions.choices["install"])
    add = actions.choices["logs"].add_argument
    add("-n", "--lines", type=options.positive_integer, default=50, help="default %(default)s")
    add("-f", "--follow", action="store_true", help="keep printing as it grows")


def install(args: argparse.Namespace) -> None:
    if args.port == 0:
        raise SetupError("A service needs a fixed --port.")
    _check_config(args.config)
    key = serve.api_key(args)
    key_from_environment = key and not args.api_key_file
    if key_from_environment:
        if args.print:
            raise SetupError("The key is never put in a plist. Pass it with --api-key-file.")
        args.api_key_file = home() / "api-key"
    args.log_file = args.log_file or plist.service_log(home())
    caches = {name: absolute(os.environ[name]) for name in CACHE_VARIABLES if os.environ.get(name)}
    arguments, paths = _serve_arguments(args)
    environment = {name: str(path) for name, path in caches.items()}
    # Not resolved: a virtual environment's python is a link, and only works by that name.
    content = plist.render(Path(sys.executable), arguments, home(), environment)
    for warning in hazards(
        Path(sys.prefix), [Path(__file__).parents[2], home(), *paths, *caches.values()]
    ):
        log.warning("%s", warning)
    if args.print:
        sys.stdout.buffer.write(content)
        return
    launchctl.require()
    if launchctl.job() is None:
        listen(args.host, args.port).close()  # before a long download, not after
    # What was asked for by name must be there; of the defaults, anything will do for a start.
    if not (all if args.checkpoint else any)(pull(args, update=False).values()):
        raise SetupError("Nothing was installed, for the reasons above.")
    _offer_tuning(args)
    if key and key_from_environment:
        write_private(args.api_key_file, key.encode())
    write_private(plist.plist_path(), content)
    agent = _require_agent()
    agent.restart()
    print(_lines_to_paste(agent.url, needs_key=bool(key)))


def uninstall(args: argparse.Namespace) -> None:
    launchctl.require()
    launchctl.stop()
    plist.plist_path().unlink(missing_ok=True)
    print(f"The service is removed. Its data stays in {home()}.")


def status(args: argparse.Namespace) -> int:
    launchctl.require()
    agent = installed_agent()
    ready, words = agent.state() if agent else (False, "not installed.")
    print(f"{plist.LABEL}: {words}")
    return 0 if ready else 1


def restart(args: argparse.Namespace) -> None:
    agent = _require_agent()
    agent.restart()
    print(f"Ready at {agent.url}.")


def logs(args: argparse.Namespace) -> None:
    agent = _require_agent()
    if args.follow:  # tail -F follows the name, and so survives rotation
        os.execvp("tail", ["tail", "-n", str(args.lines), "-F", str(agent.log_file)])
    print(agent.last_lines(args.lines))


def installed_agent() -> "Agent | None":
    from sidecar.launchagent.agent import Agent

    if not (installed := plist.read_installed()):
        return None
    arguments, folder = installed
    parser = argparse.ArgumentParser(prog=str(plist.plist_path()))
    serve.add_serve_options(parser)
    args, _ = parser.parse_known_args(arguments)
    return Agent(args.host, args.port, folder, args.log_file or plist.service_log(folder))


def _check_config(path: Path | None) -> None:
    from sidecar.core.config_file import keyed_sections, load_config

    sections = keyed_sections(load_config(path))
    for name in {section.api_key_env for section in sections if not section.api_key_file} - {None}:
        log.warning("A service cannot see %s. Name a file with api_key_file in the config.", name)


def _offer_tuning(args: argparse.Namespace) -> None:
    from sidecar.engine.tuning import tuning_file

    if tuning_file().exists():
        return
    if not sys.stdin.isatty():
        print("For this machine's fastest settings, run `laya-sidecar tune` and restart.")
    elif input(
        "Find this machine's fastest settings first? It takes a few minutes. [y/N] "
    ).lower() in ("y", "yes"):
        tune(options.settings(args))


def _require_agent() -> "Agent":
    launchctl.require()
    if agent := installed_agent():
        return agent
    raise SetupError("The service is not installed. Run `laya-sidecar service install`.")


def _serve_arguments(args: argparse.Namespace) -> tuple[list[str], list[Path]]:
    """The options that differ from serve's defaults, written out again; and the paths in them."""
    parser = argparse.ArgumentParser()
    serve.add_serve_options(parser)
    arguments = ["--host", args.host, "--port", str(args.port)]
    paths = []
    for name, source in args.checkpoint or ():
        if source and is_folder(source):
            paths.append(source := absolute(source))
        arguments += ["--checkpoint", f"{name}={source}" if source else name]
    for option, default in vars(parser.parse_args([])).items():
        value = getattr(args, option)
        if value == default or option in ("host", "port", "checkpoint"):
            continue
        if isinstance(value, Path):
            paths.append(value := absolute(value))
        elif isinstance(value, tuple):
            value = options.buckets_text(value)
        arguments += [f"--{option.replace('_', '-')}", *([] if value is True else [str(value)])]
    return arguments, paths


def _lines_to_paste(url: str, needs_key: bool) -> str:
    key_line = f"\n        api_key_env: {API_KEY_VARIABLE}" if needs_key else ""
    return f"""
Ready at {url}, now and at every login.

For TypeSafe's SDKs:

  export TYPESAFE_BASE_URL={url}
  export TYPESAFE_API_KEY={f'"${API_KEY_VARIABLE}"' if needs_key else "unused"}

For system-one-router's config.yaml:

  decision:
    provider: laya
    providers:
      laya:
        url: {url}/decisions
        model: auto
        local: true
        max_state_chars: 1500
        timeout: 3s{key_line}"""
