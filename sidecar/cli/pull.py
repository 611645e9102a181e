"""`pull`: fetch and verify checkpoints."""

import argparse
import logging
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

from checkpoints.errors import CheckpointError
from checkpoints.manifest import ENCODER_FILES, ENCODERS, PUBLISHED, Pin
from checkpoints.sources import (
    describe_verification,
    encoder_place,
    export,
    is_published,
    locate,
    locate_encoder,
)
from sidecar.cli import options
from sidecar.core.errors import SetupError
from sidecar.core.home import absolute

log = logging.getLogger(__name__)


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "pull",
        "download and verify checkpoints; with --offline, only verify",
        "pull --checkpoint english --to /Volumes/stick/laya",
    )
    options.add_source_options(parser)
    parser.add_argument(
        "--to",
        type=Path,
        metavar="DIR",
        help="also copy all that an offline machine needs into DIR",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    usable = pull(args, args.to)
    if args.to and any(usable.values()):
        print(f"Serve the copy with: {_serve_command(args.to, usable)}")
    if failed := [name for name in usable if not usable[name]]:
        raise SetupError(f"Not usable: {', '.join(failed)}.")


def _serve_command(copy: Path, usable: dict[str, bool]) -> str:
    words = ["laya-sidecar", "serve", "--offline"]
    for name in filter(usable.get, PUBLISHED):
        words += ["--checkpoint", f"{name}={copy / name}"]
    if usable.get("encoder"):
        words += ["--encoder", str(copy / "encoder")]
    return shlex.join(words)


def pull(
    args: argparse.Namespace, target: Path | None = None, update: bool = True
) -> dict[str, bool]:
    """What is usable. Without `update`, a hub repository that is here stays at its commit."""
    from checkpoints.checkpoint import Checkpoint

    def checkpoint(name: str, source: str | None) -> str:
        folder = locate(name, source, args.offline, refresh=update or is_published(source))
        Checkpoint.open(folder)
        if target:
            export(folder, folder := absolute(target) / name)
            locate(name, str(folder), offline=True)
        return f"{folder} ({describe_verification(name, folder)})"

    def encoder(pin: Pin) -> str:
        folder = locate_encoder(pin, args.encoder, args.offline, refresh=True)
        if target:
            copy = absolute(target) / "encoder"
            export(folder, encoder_place(pin, copy), ENCODER_FILES)
            folder = locate_encoder(pin, copy, offline=True)
        return f"{folder} (SHA-256 equal to the pinned one's)"

    steps: dict[str, Callable[[], str]] = {
        n: partial(checkpoint, n, s) for n, s in options.sources(args).items()
    }
    # A machine with a network fetches an encoder on first use. One that gets a copy cannot.
    wanted = not args.no_packs and (target or not args.checkpoint)
    if wanted or args.encoder:
        steps |= {name: partial(encoder, pin) for name, pin in ENCODERS.items()}
    usable = dict.fromkeys(steps, False)
    for name, step in steps.items():
        try:
            print(f"{name}: {step()}")
            usable[name] = True
        except CheckpointError as error:
            log.error("%s: %s", name, error)
        except OSError as error:
            raise SetupError(
                f"{name} could not be copied to {target} ({error.strerror})."
            ) from error
    return usable
