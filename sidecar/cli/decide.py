"""`decide`: one request, without a server."""

import argparse
import json
import logging
import sys
from pathlib import Path

from sidecar.cli import options
from sidecar.core import limits, logs
from sidecar.core.errors import SetupError


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "decide", "answer one request and print the reply", "decide request.json"
    )
    parser.add_argument("file", metavar="FILE|-", help="a request in TypeSafe's or OpenAI's shape")
    options.add_model_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import asyncio

    from sidecar.cli.answering import own_decider
    from sidecar.tools.asking import read_call
    from sidecar.wire.parsing import parse_json

    logs.configure(level=logging.WARNING)
    call = read_call(parse_json(read_input(args.file)))
    decider = own_decider(args, call.request.model)
    print_json(call.reply(asyncio.run(decider.decide(call.request))))


def print_json(reply: object) -> None:
    sys.stdout.buffer.write(json.dumps(reply, ensure_ascii=False, indent=2).encode() + b"\n")


def read_input(name: str) -> bytes:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            return file.read(limits.BODY_BYTES + 1)
    except OSError as error:
        raise SetupError(f"{name} cannot be read ({error.strerror}).") from error
