"""`pull`: fetch and verify checkpoints."""

import argparse
import logging
from collections.abc import Mapping
from pathlib import Path

from checkpoints.errors import CheckpointError
from checkpoints.sources import describe_verification, export, is_published, locate
from sidecar.cli import options
from sidecar.errors import SetupError

log = logging.getLogger(__name__)


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "pull",
        "download and verify checkpoints; with --offline, only verify",
        "pull --checkpoint english --to /Volumes/stick/laya",
    )
    options.add_source_options(parser)
    parser.add_argument("--to", type=Path, metavar="DIR", help="also copy each into DIR/NAME")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    pull(options.sources(args), args.offline, args.to)


def pull(
    sources: Mapping[str, str | None],
    offline: bool,
    target: Path | None = None,
    update: bool = True,
) -> None:
    """Without `update`, a hub repository that is already here stays at its commit."""
    from checkpoints.checkpoint import Checkpoint

    failed = []
    for name, source in sources.items():
        try:
            folder = Checkpoint.open(
                locate(name, source, offline, refresh=update or is_published(source))
            ).folder
            if target:
                export(folder, folder := target.expanduser().absolute() / name)
                locate(name, str(folder), offline=True)
        except CheckpointError as error:
            log.error("%s: %s", name, error)
            failed.append(name)
        except OSError as error:
            raise SetupError(
                f"{name} could not be copied to {target} ({error.strerror})."
            ) from error
        else:
            print(f"{name}: {folder} ({describe_verification(name, folder)})")
    if failed:
        raise SetupError(
            f"Not usable: {', '.join(failed)}. To go on without, name the others with --checkpoint."
        )
