"""`doctor`: check this machine."""

import argparse
from itertools import chain

from sidecar.cli import options, serve
from sidecar.cli.service import installed_agent
from sidecar.core.errors import SetupError
from sidecar.launchagent import launchctl


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "doctor", "check device, precision, checkpoints, service and port", "doctor"
    )
    serve.add_address_options(parser)
    options.add_model_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from sidecar.engine.hardware import Hardware
    from sidecar.launchagent.doctor import (
        Finding,
        check_config,
        check_contexts,
        check_database,
        check_encoders,
        check_home,
        check_models,
        check_port,
    )

    quick = [Finding("service", *_service()), check_port(args.host, args.port), check_home()]
    quick += [check_database(), check_config(args.config), *check_contexts(args.config)]
    quick += [*check_encoders(options.settings(args))]
    healthy = True
    for finding in chain(quick, check_models(options.settings(args), Hardware())):
        print(f"{'ok' if finding.ok else 'PROBLEM':8}{finding.subject}: {finding.text}", flush=True)
        healthy &= finding.ok
    return 0 if healthy else 1


def _service() -> tuple[bool, str]:
    if not launchctl.available():
        return True, "no launchd here; run `laya-sidecar serve` under this system's supervisor"
    try:
        agent = installed_agent()
        return (
            agent.state() if agent else (True, "not installed; `laya-sidecar service install` does")
        )
    except SetupError as error:
        return False, str(error)
