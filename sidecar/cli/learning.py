"""What `learn` does and prints. It imports much, so the command imports it when it runs."""

import argparse
import asyncio
import re
from dataclasses import replace
from typing import Any

from sidecar.api.pages.page import Table
from sidecar.cli import options
from sidecar.cli.answering import providers
from sidecar.core.answerers import names_a_pack, names_instant
from sidecar.core.config import Config, Provider
from sidecar.core.config_file import load_config
from sidecar.core.decider import Decider
from sidecar.core.errors import RequestError, SetupError
from sidecar.decide.best import BestDecider
from sidecar.decide.laya import LayaDecider
from sidecar.decide.packs.pack import NAME, Pack, installed_packs, packs_folder
from sidecar.decide.selection import named_checkpoint
from sidecar.engine.engine import Engine, started_engine
from sidecar.store.database import Database
from sidecar.store.ledger import Ledger
from sidecar.tools.learn import learning, teaching
from sidecar.tools.learn.cases import Case, cases_from_log, load_questions, read_cases
from sidecar.tools.learn.tables import percent
from sidecar.tools.learn.temperatures import fit_temperatures, write_checkpoint
from sidecar.tools.terminal import print_table
from sidecar.wire.typesafe import read_questions

TEACHER_TIMEOUT_S = 120  # for a provider that sets none; a local one may have to load first


def learn(args: argparse.Namespace) -> int:
    questions = load_questions(args.questions)
    if args.teacher:
        return _taught(args, questions)
    if args.column:
        raise SetupError("--column goes with --teacher. Labelled cases need a column named text.")
    cases = read_cases(args.files, questions)
    if args.from_log:
        cases += cases_from_log(Ledger(Database(lock_wait_s=10)).events(), questions)
    if not cases:
        raise SetupError(
            "There are no cases. Name a file; --from-log needs log.store_prompts and /feedback."
        )
    labelled = {key: q for key, q in questions.items() if any(key in case.labels for case in cases)}
    if unlabelled := questions.keys() - labelled.keys():
        print(f"No labels for {', '.join(sorted(unlabelled))}: left out.")
    if args.temperatures:
        return _temperatures(args, cases, labelled)
    name = _name(args)
    # Laya is only the baseline here, which is not worth a download.
    settings = replace(options.one_off_settings(args), on_demand=True, fetch_checkpoints=False)
    engine = started_engine(settings)
    pack, held_out = asyncio.run(learning.learn_pack(engine, name, cases, labelled))
    return _keep(args, engine, pack, held_out, "accuracy")


def _taught(args: argparse.Namespace, questions: dict[str, Any]) -> int:
    if args.from_log or args.temperatures:
        raise SetupError("--teacher goes with neither --from-log nor --temperatures.")
    name, config = _name(args), load_config(args.config)
    provider = _teaching_provider(args, config)
    states = teaching.read_states(args.files, args.column)
    # Uncached, or the pack's time would be that of a look-up.
    settings = options.lazy_settings(args, None if provider else args.teacher)
    engine = started_engine(replace(settings, cache=False))
    best = BestDecider(engine)
    teacher: Decider = best
    if provider:
        teacher = providers(config, best, args.offline).screened(provider, TEACHER_TIMEOUT_S)
    taught = asyncio.run(teaching.label(teacher, args.teacher, states, questions))
    for reason, count in taught.left_out.items():
        print(f"Left out {count} of {len(states)} texts: {reason}.")
    varied = {key: q for key, q in questions.items() if taught.varies(key)}
    if same := ", ".join(key for key in questions if key not in varied):
        print(f"{args.teacher} never gave two different answers to {same}: left out.")
    if not varied:
        raise SetupError("There is nothing to learn. Add texts that have other answers.")
    pack, held_out = asyncio.run(learning.learn_pack(engine, name, taught.cases, varied))
    student = BestDecider(engine, {name: pack})
    timed = asyncio.run(teaching.label(student, pack.model, [c.state for c in held_out], varied))
    print(
        f"A text takes {args.teacher} {taught.usual_ms:.0f} ms, and the pack {timed.usual_ms:.0f} "
        f"ms: {taught.usual_ms / timed.usual_ms:.1f} times as fast."
    )
    return _keep(args, engine, pack, held_out, f"agreement with {args.teacher}")


def _teaching_provider(args: argparse.Namespace, config: Config) -> Provider | None:
    """None if the teacher is one of this sidecar's own answerers."""
    if provider := config.decision.providers.get(args.teacher):
        if args.offline and not provider.stays_here:
            raise SetupError(f"--teacher {args.teacher} is remote, and this run is offline.")
        return provider
    try:
        if not (names_instant(args.teacher) or names_a_pack(args.teacher)):
            named_checkpoint(args.teacher)
    except RequestError as error:
        raise SetupError(f"--teacher: {error.problem}, or of decision.providers.") from error
    return None


def _name(args: argparse.Namespace) -> str:
    stem = args.files[0].stem.lower() if args.files else "log"
    name: str = args.name or re.sub(r"[^a-z0-9_]+", "-", stem).strip("-")
    if not NAME.fullmatch(name):
        raise SetupError("--name takes up to 64 lower-case letters, digits, - and _.")
    return name


def _keep(
    args: argparse.Namespace, engine: Engine, pack: Pack, held_out: list[Case], measure: str
) -> int:
    """Shows the pack beside today's answerer, and writes it unless that is a better pack."""
    name = pack.name
    ours, theirs = asyncio.run(learning.compare(engine, pack, held_out))
    rows = []
    for key in ours:
        for found, note in ((ours[key], "new"), (theirs.get(key), "today")):
            if found:
                figures = str(found["cases"]), percent(found["accuracy"]), f"{found['ece']:.3f}"
                rows.append((key, f"{found['by']} ({note})", *figures))
    title = f"Trained on {pack.quality['trained_on']} cases; measured on held-out ones"
    print_table(Table(title, ("question", "answerer", "cases", measure, "ECE"), rows))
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
    if weaker := [key for key in theirs if ours[key]["accuracy"] < theirs[key]["accuracy"]]:
        print(
            f"On these cases it did worse than today's answerer at {', '.join(weaker)}. "
            "Add cases and learn again, or delete that folder to go back."
        )
    return 0


def _temperatures(args: argparse.Namespace, cases: list[Case], questions: dict[str, Any]) -> int:
    is_new_folder = args.out and not (args.out.exists() and any(args.out.iterdir()))
    if len(args.checkpoint or ()) != 1 or not is_new_folder:
        raise SetupError("--temperatures needs one --checkpoint, and a new folder as --out.")
    [(name, _)] = args.checkpoint
    engine = started_engine(options.one_off_settings(args))
    answers = asyncio.run(learning.answer_all(LayaDecider(engine), name, cases, questions))
    checkpoint = engine.models.served[name].checkpoint
    fitted, table = fit_temperatures(checkpoint, answers, cases)
    print_table(table)
    if not fitted:
        return 1
    write_checkpoint(checkpoint.folder, args.out, fitted)
    print(f"Serve it with --checkpoint {name}={args.out}")
    return 0
