"""`mcp` and `skills`: the sidecar as an agent uses it."""

import argparse
import json
import logging
import shutil
import sys
from pathlib import Path
from typing import Any

from sidecar.cli import options
from sidecar.core import logs
from sidecar.core.errors import SetupError


def register(commands: options.Commands) -> None:
    server = options.add_command(
        commands,
        "mcp",
        "serve MCP tools, or filter another server's results",
        "mcp -- npx some-mcp-server",
    )
    server.add_argument("command", nargs="*", help="after --, a stdio MCP server to wrap")
    server.set_defaults(run=mcp)
    chooser = options.add_command(
        commands,
        "skills",
        "print the bodies of the skills that a request needs",
        "skills ~/skills 'refund order 12'",
    )
    chooser.add_argument("folder", type=Path, help="holds NAME/SKILL.md files")
    chooser.add_argument(
        "request", nargs="?", default="-", help="default: standard input, as text or a hook's JSON"
    )
    options.add_model_options(chooser)
    chooser.set_defaults(run=skills)
    for parser in (server, chooser):
        options.add_url_option(parser)


def mcp(args: argparse.Namespace) -> int:
    import asyncio

    from sidecar.core.client import Client
    from sidecar.mcp.proxy import Proxy

    client = Client(args.url or options.DEFAULT_URL)
    if not args.command:
        from sidecar.mcp.server import build_server

        build_server(client).run("stdio")
        return 0
    if not shutil.which(args.command[0]):
        raise SetupError(f"{args.command[0]} is not a program on the PATH.")
    return asyncio.run(Proxy(client).run(args.command))


def skills(args: argparse.Namespace) -> None:
    import asyncio

    from sidecar.core.client import Client, NotRunningError
    from sidecar.filter.skill_files import read_skill_folder

    logs.configure(level=logging.WARNING)
    offered = read_skill_folder(args.folder.expanduser())
    body: dict[str, Any] = {
        "request": _from_stdin() if args.request == "-" else args.request,
        "skills": [
            {"name": name, "description": skill.description} for name, skill in offered.items()
        ],
    }
    try:
        reply = asyncio.run(
            Client(args.url or options.DEFAULT_URL).post("/v1/skills/select", body)
        ).json()
    except NotRunningError:  # the same answer, after a few seconds of loading
        from sidecar.cli.calibrate import local_filter

        reply = asyncio.run(local_filter(args).select_skills(body))
    for name in reply["selected"]:
        print(f"# Skill: {name}\n\n{offered[name].body}\n")


def _from_stdin() -> str:
    text = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    try:
        return str(json.loads(text)["prompt"])
    except (ValueError, KeyError, TypeError):
        return text
