"""`calibrate`: the highest threshold that loses nothing your cases need."""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidecar.cli import options
from sidecar.core.errors import RequestError, SetupError

if TYPE_CHECKING:
    from sidecar.filter.operations import Filter
    from sidecar.tools.tables.opening import Record

TERMS = (
    "Each field or skill gets a score from 0 to 1, and one below the threshold is left out. Lost "
    "counts those that your cases need and that were left out, and kept is the share that stayed."
)


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "calibrate",
        "sweep and store a threshold for the filter or for skills",
        "calibrate tasks.jsonl --html sweep.html",
    )
    add = parser.add_argument
    add("file", type=Path, help="a table of cases, with `critical` paths or `needed` skills")
    add(
        "--scorer",
        choices=["embedding", "laya", "rules"],
        default="embedding",
        help="default %(default)s",
    )
    add(
        "--skills", type=Path, metavar="DIR", help="SKILL.md files, for cases that list no `skills`"
    )
    add(
        "--recall",
        type=options.positive_number,
        help="the share to keep (default: 1 of paths, 0.95 of skills)",
    )
    add("--dry-run", action="store_true", help="store nothing")
    options.add_report_options(parser)
    options.add_model_options(parser)
    parser.set_defaults(run=run)


def local_filter(args: argparse.Namespace, with_laya: bool = False) -> "Filter":
    from sidecar.decide.laya import LayaDecider
    from sidecar.engine.embedder import EngineEmbedder
    from sidecar.engine.engine import started_engine
    from sidecar.filter.operations import Filter

    settings = options.one_off_settings(args)
    engine = started_engine(
        settings if with_laya else replace(settings, checkpoints={}, needs_checkpoint=False)
    )
    return Filter(EngineEmbedder(engine), LayaDecider(engine), settings.cache)


def run(args: argparse.Namespace) -> None:
    import asyncio

    from sidecar.api.pages import page, plots
    from sidecar.filter import skills
    from sidecar.tools.calibration import highest_safe, sweep
    from sidecar.tools.terminal import print_table

    if (args.recall or 1) > 1:
        raise SetupError("--recall is a share, such as 0.99.")
    cases = _read(args.file, args.skills)
    name = skills.SCORER if "needed" in cases[0][1] else args.scorer
    operations = local_filter(args, with_laya=name == "laya")
    points = asyncio.run(sweep(operations, cases, name))
    best = highest_safe(points, args.recall or (0.95 if name == skills.SCORER else 1))
    saved = "skills not loaded" if name == skills.SCORER else "bytes saved"
    rows = [
        (
            f"{p.threshold:g}",
            f"{p.saved:.1%}",
            str(p.lost),
            f"{p.kept:.1%}",
            "highest safe" * (p is best),
        )
        for p in points
    ]
    table = page.Table(
        f"{name}, {len(cases)} cases", ("threshold", saved, "lost", "kept", ""), rows, TERMS
    )
    gain = (
        f"leaves {best.saved:.0%} of the skills unloaded"
        if name == skills.SCORER
        else f"saves {best.saved:.0%} of the bytes"
    )
    conclusion = (
        f"The highest safe threshold is {best.threshold:g}: it {gain}, and keeps "
        f"{best.needed - best.lost} of the {best.needed} things that your cases need."
    )
    print(f"{conclusion}\n")
    print_table(table)
    if args.json:
        args.json.write_text(
            json.dumps(
                {"version": 1, "threshold": best.threshold, "points": list(map(asdict, points))}
            )
        )
    if args.html:
        lines = {
            "sweep": [(p.saved, 1 - p.kept) for p in points],
            "highest safe": [(best.saved, 1 - best.kept)],
        }
        plot = plots.line_plot(lines, saved, "share lost of what was needed")
        parts = [page.paragraph(conclusion, "lead"), plot, page.table(table)]
        args.html.write_text(page.page("laya-sidecar calibration", parts), encoding="utf-8")
    if not args.dry_run:
        wording = skills.WORDING if name == skills.SCORER else operations.scorers[name].wording
        operations.thresholds.store(name, wording, best.threshold)
        print(f"Stored {best.threshold:g} in {operations.thresholds.path}.")


def _read(path: Path, skills_folder: Path | None) -> "list[Record]":
    from sidecar.core.textfile import LARGEST_FILE, read_text
    from sidecar.filter.skill_files import read_skill_folder
    from sidecar.tools.tables.opening import read_records
    from sidecar.wire.parsing import parse_json

    cases = list(read_records(path, ("request",)))
    if not cases:
        raise SetupError(f"{path} holds no cases.")
    offered = read_skill_folder(skills_folder) if skills_folder else {}
    for where, case in cases:
        _read_cells(where, case)
        if offered:
            case.setdefault(
                "skills", [{"name": n, "description": s.description} for n, s in offered.items()]
            )
        if "payload_file" in case:
            try:
                content = read_text(path.parent / str(case["payload_file"])).encode()
                case["payload"] = parse_json(content, LARGEST_FILE, any_value=True)
            except (RequestError, SetupError) as error:
                raise SetupError(f"{where}: payload_file: {error}") from error
    return cases


def _read_cells(where: str, case: dict[str, Any]) -> None:
    """In a spreadsheet a list is names between commas, or JSON as a payload is."""
    for name in ("critical", "needed", "keep", "payload", "tools", "skills"):
        if not isinstance(text := case.get(name), str):
            continue
        if text.startswith(("[", "{")):
            try:
                case[name] = json.loads(text)
            except (ValueError, RecursionError) as error:
                raise SetupError(f"{where}: {name} is not valid JSON.") from error
        elif name != "payload":
            case[name] = text.replace(";", ",").replace(",", " ").split()
