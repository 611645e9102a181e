"""Parses the command line, runs the command, and turns its end into an exit status."""

import argparse
import faulthandler
import logging
import os
import sys
from importlib.metadata import version
from typing import NoReturn

from checkpoints.errors import CheckpointError
from sidecar.cli import (
    agents,
    ask,
    bench,
    calibrate,
    classify,
    decide,
    doctor,
    evaluate,
    forget,
    init,
    learn,
    logbook,
    pull,
    serve,
    service,
    tune,
)
from sidecar.core import logs
from sidecar.core.errors import RequestError, SetupError, UnavailableError
from sidecar.engine import allocator
from sidecar.launchagent.plist import SUPERVISED_VARIABLE

log = logging.getLogger(__name__)

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="laya-sidecar",
        description="The open Laya decision models on this machine, behind Jev's Decisions API.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=version("laya-sidecar"))
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for command in (
        serve,
        ask,
        classify,
        decide,
        init,
        forget,
        pull,
        doctor,
        service,
        bench,
        tune,
        evaluate,
        learn,
        calibrate,
        logbook,
        agents,
    ):
        command.register(commands)
    return parser


def run(argv: list[str]) -> int:
    logs.configure()
    try:
        args = build_parser().parse_args(argv)
        return int(args.run(args) or 0)
    except SystemExit as stop:
        return int(stop.code or 0)
    except (SetupError, CheckpointError, RequestError) as error:
        log.error("%s", error)
        return BAD_INPUT
    except UnavailableError as error:
        log.error("%s", error)
        return FAILED
    except OSError as error:
        log.error("%s: %s", error.filename or "System error", error.strerror)
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        log.exception("Stopping after an unexpected error")
        return FAILED


def main() -> NoReturn:
    os.umask(0o077)  # whatever is written is the owner's alone
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # the cores are the model's
    faulthandler.enable()  # a crash in native code prints each thread's place, and no text
    allocator.configure()
    status = run(sys.argv[1:])
    if status == BAD_INPUT and os.environ.get(SUPERVISED_VARIABLE):
        status = 0
    logging.shutdown()
    sys.stdout.flush()
    # The model thread may be inside a download or a kernel, which a normal exit would abort in.
    os._exit(status)
