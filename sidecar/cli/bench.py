"""`bench`: latency on every device and back end present."""

import argparse
import json
from dataclasses import asdict
from datetime import date
from typing import TYPE_CHECKING

from checkpoints.errors import CheckpointError
from sidecar.cli import options
from sidecar.core.errors import UnavailableError
from sidecar.decide import instant

if TYPE_CHECKING:
    from sidecar.tools.measure.results import Run

TARGETS = (("torch", "mps"), ("mlx", "mps"), ("torch", "cuda"), ("torch", "cpu"), ("mlx", "cpu"))


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "bench", "measure latency on each device and back end", "bench --html bench.html"
    )
    options.add_model_options(parser)
    options.add_report_options(parser)
    add = parser.add_argument
    add(
        "--seconds",
        type=options.positive_number,
        default=10,
        help="at most, for each case (default %(default)s)",
    )
    add(
        "--samples",
        type=options.positive_integer,
        default=200,
        help="at most, for each case (default %(default)s)",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from sidecar.engine.hardware import Hardware
    from sidecar.engine.tuning import libraries, machine
    from sidecar.tools.measure import tables
    from sidecar.tools.measure.results import Results, Run
    from sidecar.tools.terminal import print_table

    hardware = Hardware()
    hardware.pick(options.settings(args))
    results = Results(machine(), libraries(), date.today().isoformat())
    for backend, device in TARGETS:
        if args.backend not in ("auto", backend) or args.device not in ("auto", device):
            continue
        present = hardware.devices(backend)
        if device not in present:
            runs = [Run(backend, device, not_measured="absent" if present else "not installed")]
        else:
            sources = options.sources(args).items()
            runs = [Run(backend, device, name, source or "published") for name, source in sources]
            if backend == "torch" and not args.no_packs:
                runs.insert(0, Run(backend, device, "instant", "built in"))
        for each in runs:
            if not each.not_measured:
                _measure(each, args)
        results.runs += runs
    print(f"{tables.conclusion(results)}\n{results.machine}; {results.libraries}\n")
    for index, each in enumerate(each for each in results.runs if each.cases):
        print_table(tables.table(each, explained=index == 0))
    for each in results.runs:
        if each.not_measured:
            print(f"{each.title}: not measured ({each.not_measured})")
    if args.json:
        args.json.write_text(json.dumps(asdict(results), indent=1))
    if args.html:
        args.html.write_text(tables.html(results), encoding="utf-8")
    return 0 if any(each.cases for each in results.runs) else 1


def _measure(run: "Run", args: argparse.Namespace) -> None:
    import httpx

    from sidecar.tools.measure.benchmark import CASES, Benchmark
    from sidecar.tools.terminal import progress

    try:
        arguments = ["--offline", *_fetch(run.checkpoint, args)]
        arguments += ["--backend", run.backend, "--device", run.device]
        arguments += ["--precision", args.precision]
        if args.pad_buckets is not None:
            arguments += ["--pad-buckets", options.buckets_text(args.pad_buckets)]
        with progress(f"{run.checkpoint}, {run.backend} on {run.device}", CASES) as advance:
            for case in Benchmark(run, arguments, args.seconds, args.samples).cases():
                run.cases.append(case)
                advance(1)
    except (CheckpointError, UnavailableError, httpx.HTTPError) as error:
        run.not_measured = str(error)


def _fetch(name: str, args: argparse.Namespace) -> list[str]:
    """Downloads the model now, outside any timing. Returns the options that serve it alone."""
    from checkpoints.sources import locate, locate_encoder

    if name == "instant":
        folder = locate_encoder(instant.VARIANT.pin, args.encoder, args.offline)
        return ["--only-instant", "--encoder", str(folder)]
    folder = locate(name, options.sources(args)[name], args.offline)
    return ["--no-packs", "--checkpoint", f"{name}={folder}"]
