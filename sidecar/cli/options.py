"""The options that every command which loads a model takes."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from checkpoints.manifest import ENCODER, PUBLISHED, Variant
from sidecar.core.address import DEFAULT_HOST, DEFAULT_PORT, base_url
from sidecar.core.answerers import is_auto, names_a_pack, names_instant
from sidecar.core.errors import SetupError
from sidecar.core.settings import Settings
from sidecar.decide import instant
from sidecar.engine.plan import PRECISIONS
from sidecar.filter.adapters import VARIANTS

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

SMALLEST_BUCKET, LARGEST_BUCKET, MOST_BUCKETS = 16, 8192, 128
DEFAULT_URL = base_url(DEFAULT_HOST, DEFAULT_PORT)
# The filter's too, or loading it would use up the first call's time budget.
PRELOADED = (instant.VARIANT, Variant(ENCODER), VARIANTS["multilingual"])


def add_command(
    commands: Commands, name: str, summary: str, example: str
) -> argparse.ArgumentParser:
    return commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example:\n  laya-sidecar {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or every new option could break somebody's script
    )


def add_source_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checkpoint",
        action="append",
        type=_checkpoint,
        metavar="NAME[=DIR]",
        help=f"use only the checkpoints given; NAME is {', '.join(PUBLISHED)}; DIR is a folder "
        "or a hub repository (default: the published one); repeatable",
    )
    parser.add_argument(
        "--no-packs", action="store_true", help="leave every question to Laya: no packs, no instant"
    )
    parser.add_argument(
        "--encoder", type=Path, metavar="DIR", help="a copy of the two encoders, from pull --to"
    )
    parser.add_argument("--offline", action="store_true", help="open no connection beyond loopback")


def add_config_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="default: config.yaml in the data folder"
    )


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    add_source_options(parser)
    add = parser.add_argument
    add(
        "--device", choices=["auto", "mps", "cuda", "cpu"], default="auto", help="auto: first found"
    )
    add(
        "--backend",
        choices=["auto", "torch", "mlx"],
        default="auto",
        help="auto: as tuned; on a Mac, the faster of the two",
    )
    add(
        "--precision",
        choices=["auto", *PRECISIONS],
        default="auto",
        help="auto: as tuned, or fp16 on a GPU, fp32 on the CPU",
    )
    add(
        "--pad-buckets",
        type=_buckets,
        metavar="auto|none|N,N,...",
        help="lengths that a packed batch is rounded up to; auto: a fine ladder on a GPU only",
    )
    add("--no-cache", action="store_true", help="keep no answers in memory")


def add_report_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", type=output_file, metavar="FILE", help="also write the results as JSON")
    add("--html", type=output_file, metavar="FILE", help="also write a self-contained page")


def buckets_text(buckets: tuple[int, ...]) -> str:
    return ",".join(map(str, buckets)) or "none"


def sources(args: argparse.Namespace) -> dict[str, str | None]:
    given = args.checkpoint or [(name, None) for name in PUBLISHED]
    if len(dict(given)) < len(given):
        raise SetupError("--checkpoint names one checkpoint twice. Give each name once.")
    return dict(given)


def settings(args: argparse.Namespace) -> Settings:
    return Settings(
        checkpoints=sources(args),
        device=args.device,
        backend=args.backend,
        precision=args.precision,
        pad_buckets=args.pad_buckets,
        cache=not args.no_cache,
        offline=args.offline,
        packs=not args.no_packs,
        encoder_folder=args.encoder,
        preload=() if args.no_packs or args.checkpoint else PRELOADED,
    )


def one_off_settings(args: argparse.Namespace, model: str | None = None) -> Settings:
    """For a command that ends: nothing is warmed, and only what `model` can use is fetched."""
    base = settings(args)
    sources = {} if names_a_pack(model) or names_instant(model) else base.checkpoints
    needs = bool(sources and args.checkpoint)
    return replace(base, checkpoints=sources, warm_up=False, preload=(), needs_checkpoint=needs)


def lazy_settings(args: argparse.Namespace, model: str | None) -> Settings:
    """Laya loads only if a question reaches it, and is downloaded only if it was asked for."""
    fetch = bool(args.checkpoint or args.no_packs or not is_auto(model))
    return replace(one_off_settings(args, model), lazy=True, fetch_checkpoints=fetch)


def add_url_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", help=f"the running sidecar (default {DEFAULT_URL})")


def add_answerer_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="auto", help="who answers (default %(default)s)")
    add_url_option(parser)
    add_model_options(parser)


def add_questions_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--questions",
        type=Path,
        metavar="FILE",
        help="JSON, as in a request (default: the router's)",
    )


def positive_number(text: str) -> float:
    try:
        if 0 < float(text) < 1e9:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def positive_integer(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 1e9:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def output_file(text: str) -> Path:
    """Checked now, so that a long run does not end in a typo."""
    path = Path(text).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file in a folder that exists")
    return path


def _checkpoint(text: str) -> tuple[str, str | None]:
    name, equals, source = text.partition("=")
    if name.lower() not in PUBLISHED or (equals and not source):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not NAME or NAME=DIR, with NAME one of {', '.join(PUBLISHED)}"
        )
    return name.lower(), source or None


def _buckets(text: str) -> tuple[int, ...] | None:
    if text.lower() in ("auto", "none"):
        return None if text.lower() == "auto" else ()
    parts = [part.strip() for part in text.split(",")]
    if len(parts) > MOST_BUCKETS or not all(
        part.isdecimal() and SMALLEST_BUCKET <= int(part) <= LARGEST_BUCKET for part in parts
    ):
        raise argparse.ArgumentTypeError(
            f"use auto, none, or up to {MOST_BUCKETS} lengths from {SMALLEST_BUCKET} "
            f"to {LARGEST_BUCKET}, such as 128,256,512"
        )
    return tuple(sorted(set(map(int, parts))))
