"""`learn`: train a pack, or fit a checkpoint's temperatures."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidecar.cli import options
from sidecar.core.errors import SetupError

if TYPE_CHECKING:
    from sidecar.tools.learn.cases import Case


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "learn",
        "train a pack from labelled cases",
        "learn tickets.csv --questions q.json --name tickets",
    )
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="JSONL, JSON or CSV")
    add("--from-log", action="store_true", help="also use the router's stored prompts and feedback")
    options.add_questions_option(parser)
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
    from sidecar.store.database import Database
    from sidecar.store.ledger import Ledger
    from sidecar.tools.learn.cases import cases_from_log, load_questions, read_cases

    questions = load_questions(args.questions)
    cases = read_cases(args.files, questions)
    if args.from_log:
        cases += cases_from_log(Ledger(Database()).events(), questions)
    if not cases:
        raise SetupError(
            "There are no cases. Name a file; --from-log needs log.store_prompts and /feedback."
        )
    labelled = {key: q for key, q in questions.items() if any(key in case.labels for case in cases)}
    if unlabelled := questions.keys() - labelled.keys():
        print(f"No labels for {', '.join(sorted(unlabelled))}: left out.")
    return (_temperatures if args.temperatures else _pack)(args, cases, labelled)


def _pack(args: argparse.Namespace, cases: "list[Case]", questions: dict[str, Any]) -> int:
    import asyncio
    import re

    from sidecar.api.pages.page import Table
    from sidecar.decide.packs.pack import NAME, installed_packs, packs_folder
    from sidecar.engine.engine import started_engine
    from sidecar.tools.learn import learning
    from sidecar.tools.learn.tables import percent
    from sidecar.tools.terminal import print_table
    from sidecar.wire.typesafe import read_questions

    name = args.name or re.sub(
        r"[^a-z0-9_]+", "-", args.files[0].stem.lower() if args.files else "log"
    ).strip("-")
    if not NAME.fullmatch(name):
        raise SetupError("--name takes up to 64 lower-case letters, digits, - and _.")
    # Laya is only the baseline here, which is not worth a download.
    settings = replace(options.one_off_settings(args), on_demand=True, fetch_checkpoints=False)
    engine = started_engine(settings)
    pack, held_out = asyncio.run(learning.learn_pack(engine, name, cases, questions))
    ours, theirs = asyncio.run(learning.compare(engine, pack, held_out))
    rows = [
        (
            key,
            found["by"] + note,
            str(found["cases"]),
            percent(found["accuracy"]),
            f"{found['ece']:.3f}",
        )
        for key in ours
        for found, note in ((ours[key], " (new)"), (theirs.get(key), " (today)"))
        if found
    ]
    title = f"Trained on {len(cases) - len(held_out)} cases; measured on held-out ones"
    print_table(Table(title, ("question", "answerer", "cases", "accuracy", "ECE"), rows))
    if not theirs:
        print("Nothing on this machine answers these questions today.")
    folder = args.out or packs_folder() / name
    if learning.is_worse(ours, theirs) and not args.force:
        print("Today's pack is better, so it stays. Add cases, or pass --force.")
        return 1
    old = None if args.out or args.force else installed_packs().get(name)
    if old and not all(pack.knows(a.question) for a in read_questions(dict(old.questions))):
        raise SetupError(
            f"pack/{name} exists and knows other questions. Use another --name, or --force."
        )
    pack.save(folder)
    print(
        f"Wrote {folder}."
        + ("" if args.out else f" It is served as {pack.model} from the next start.")
    )
    return 0


def _temperatures(args: argparse.Namespace, cases: "list[Case]", questions: dict[str, Any]) -> int:
    import asyncio

    from sidecar.decide.laya import LayaDecider
    from sidecar.engine.engine import started_engine
    from sidecar.tools.learn.learning import answer_all
    from sidecar.tools.learn.temperatures import fit_temperatures, write_checkpoint
    from sidecar.tools.terminal import print_table

    if (
        len(args.checkpoint or ()) != 1
        or not args.out
        or (args.out.exists() and any(args.out.iterdir()))
    ):
        raise SetupError("--temperatures needs one --checkpoint, and a new folder as --out.")
    [(name, _)] = args.checkpoint
    engine = started_engine(options.one_off_settings(args))
    answers = asyncio.run(answer_all(LayaDecider(engine), name, cases, questions))
    checkpoint = engine.models.served[name].checkpoint
    fitted, table = fit_temperatures(checkpoint, answers, cases)
    print_table(table)
    if not fitted:
        return 1
    write_checkpoint(checkpoint.folder, args.out, fitted)
    print(f"Serve it with --checkpoint {name}={args.out}")
    return 0
