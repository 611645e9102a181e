"""`serve`: the main job."""

import argparse
import os
import threading
from dataclasses import replace
from pathlib import Path

from sidecar.cli import options
from sidecar.core import logs
from sidecar.core.address import DEFAULT_HOST, DEFAULT_PORT, is_loopback, listen
from sidecar.core.errors import SetupError
from sidecar.core.home import API_KEY_VARIABLE, clean_key, read_key
from sidecar.core.language import load_identifier
from sidecar.core.settings import Settings
from sidecar.decide import instant
from sidecar.privacy import detector


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "serve", "answer the Decisions API over HTTP", "serve --checkpoint english"
    )
    add_serve_options(parser)
    parser.add_argument("--only-instant", action="store_true", help=argparse.SUPPRESS)  # for bench
    parser.set_defaults(run=run)


def add_address_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--host", default=DEFAULT_HOST, help="default %(default)s; beyond loopback needs an API key"
    )
    add("--port", type=_port, default=DEFAULT_PORT, help="default %(default)s")


def add_serve_options(parser: argparse.ArgumentParser) -> None:
    add_address_options(parser)
    options.add_model_options(parser)
    add, number = parser.add_argument, options.positive_number
    add(
        "--api-key-file",
        type=Path,
        metavar="FILE",
        help=f"require this key; or set {API_KEY_VARIABLE}",
    )
    add("--log-file", type=Path, metavar="FILE", help="log here, with rotation, not to stderr")
    add("--on-demand", action="store_true", help="load each checkpoint when first asked for")
    add(
        "--idle-unload", type=number, metavar="SECONDS", help="unload a checkpoint this long unused"
    )
    add("--memory-budget", type=number, metavar="GB", help="most weights to hold at once")


def serve_settings(args: argparse.Namespace) -> Settings:
    return replace(
        options.settings(args),
        on_demand=args.on_demand,
        idle_unload_s=args.idle_unload,
        memory_budget_bytes=args.memory_budget and int(args.memory_budget * 1e9),
    )


def api_key(args: argparse.Namespace) -> str | None:
    if args.api_key_file:
        return read_key(args.api_key_file)
    if key := os.environ.get(API_KEY_VARIABLE):
        return clean_key(key, API_KEY_VARIABLE)
    if not is_loopback(args.host):
        raise SetupError(
            f"--host {args.host} lets other machines in, so it needs an API key. "
            f"Pass --api-key-file FILE or set {API_KEY_VARIABLE}."
        )
    return None


def run(args: argparse.Namespace) -> None:
    threading.Thread(target=load_identifier, daemon=True).start()  # it unpacks beside the imports
    from sidecar.api.access import Access
    from sidecar.api.server import serve
    from sidecar.core.config_file import load_config
    from sidecar.engine.engine import Engine

    if args.log_file:
        try:
            logs.configure(args.log_file.expanduser())
        except OSError as error:
            raise SetupError(f"{args.log_file} cannot be written ({error.strerror}).") from error
    access = Access(api_key(args), loopback_only=is_loopback(args.host))
    settings = serve_settings(args)
    if args.only_instant:
        settings = replace(settings, checkpoints={}, preload=(instant.VARIANT,))
    config = load_config(args.config)
    if settings.preload and (config.models or config.upstream.base_url or config.decision.escalate):
        settings = replace(settings, preload=(*settings.preload, detector.VARIANT))
    serve(Engine(settings), access, config, listen(args.host, args.port))


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
