"""`decide`: one request, without a server."""

import argparse
import json
import logging
import sys
from dataclasses import replace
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

    from sidecar.decide.best import BestDecider
    from sidecar.decide.selection import select_checkpoint
    from sidecar.engine.engine import started_engine
    from sidecar.wire.openai import OpenAICall
    from sidecar.wire.parsing import parse_json
    from sidecar.wire.typesafe import TypeSafeCall

    logs.configure(level=logging.WARNING)
    body = parse_json(_read(args.file))
    call = OpenAICall(body) if isinstance(body.get("questions"), list) else TypeSafeCall(body)
    settings = replace(options.one_off_settings(args, call.request.model), on_demand=True)
    if sources := settings.checkpoints:  # only the one that would answer is fetched
        name = select_checkpoint(call.request, sources, failed={}).checkpoint or ""
        settings = replace(settings, checkpoints={name: sources[name]})
    reply = call.reply(asyncio.run(BestDecider(started_engine(settings)).decide(call.request)))
    sys.stdout.buffer.write(json.dumps(reply, ensure_ascii=False, indent=2).encode() + b"\n")


def _read(name: str) -> bytes:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            return file.read(limits.BODY_BYTES + 1)
    except OSError as error:
        raise SetupError(f"{name} cannot be read ({error.strerror}).") from error
