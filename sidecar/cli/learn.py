"""`learn`: train a pack, or fit a checkpoint's temperatures."""

import argparse
from pathlib import Path

from sidecar.cli import options


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "learn",
        "train a pack from labelled cases, or from a teacher's answers",
        "learn tickets.csv --questions q.json --name tickets",
    )
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="JSONL, JSON or CSV")
    add("--from-log", action="store_true", help="also use the router's stored prompts and feedback")
    options.add_questions_option(parser)
    add("--teacher", metavar="MODEL", help="labels the texts: Laya, or a provider in the config")
    add("--column", metavar="NAME", help="with --teacher, the column that holds the text")
    add("--name", help="served as pack/NAME (default: the first file's name)")
    add("--out", type=Path, metavar="DIR", help="write it here, not into the data folder")
    add("--force", action="store_true", help="keep it even if today's pack is better")
    add(
        "--temperatures",
        action="store_true",
        help="instead, copy one --checkpoint to --out with fitted temperatures",
    )
    options.add_model_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from sidecar.cli.learning import learn

    return learn(args)
