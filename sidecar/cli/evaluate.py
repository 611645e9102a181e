"""`eval`: quality on labelled cases."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from checkpoints.manifest import PUBLISHED
from checkpoints.sources import is_published
from sidecar.cli import options
from sidecar.core.address import is_loopback
from sidecar.core.answerers import is_auto
from sidecar.core.errors import SetupError

URL_KEY_VARIABLE = "TYPESAFE_API_KEY"


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "eval",
        "measure an answerer on labelled cases",
        "eval cases.csv --model pack/routing --html eval.html",
    )
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="JSONL, JSON or CSV")
    options.add_questions_option(parser)
    add("--model", default="auto", help="default %(default)s")
    add("--url", help=f"a Decisions URL to ask instead, with the key in {URL_KEY_VARIABLE}")
    options.add_report_options(parser)
    options.add_model_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import asyncio
    from dataclasses import replace

    from sidecar.cli.answering import providers
    from sidecar.core.config import DecisionSettings, Provider
    from sidecar.core.config_file import load_config
    from sidecar.decide.best import BestDecider
    from sidecar.decide.providers import Providers
    from sidecar.engine.engine import started_engine
    from sidecar.router.advisers import Adviser
    from sidecar.store.database import Database
    from sidecar.store.marks import Marks
    from sidecar.tools.learn import tables
    from sidecar.tools.learn.cases import load_questions, read_cases
    from sidecar.tools.learn.escalating import sweep
    from sidecar.tools.learn.evaluation import evaluate, run_cases
    from sidecar.tools.terminal import print_table
    from sidecar.wire.typesafe import read_questions

    questions, config = load_questions(args.questions), load_config(args.config)
    cases = read_cases(args.files, questions)
    try:
        local = not args.url or is_loopback(urlsplit(args.url).hostname or "")
        provider = Provider(
            url=args.url, model=args.model, local=local, timeout=600, api_key_env=URL_KEY_VARIABLE
        )
    except ValueError as error:
        raise SetupError("--url must be an http:// or https:// URL.") from error
    if args.offline and not local:
        raise SetupError("--url is not on this machine, and this run is offline.")
    settings = options.one_off_settings(args, args.model)
    engine = started_engine(replace(settings, checkpoints={}) if args.url else settings)
    # Through the router's own door, so that a remote URL gets no private case.
    asking = config.model_copy(
        update={"decision": DecisionSettings(provider="eval", providers={"eval": provider})}
    )
    best, escalate, second = BestDecider(engine), config.decision.escalate, None
    if escalate and is_auto(args.model) and not args.url:
        larger = config.decision.providers[escalate.provider]
        second = providers(config, best, args.offline).screened(larger)

    async def measure(scratch: Path) -> dict[str, Any]:
        own = Providers(asking, best, Marks(Database(scratch)), args.offline, best.detector)
        adviser = Adviser("eval", provider, own.decider(provider))
        results, failures = await run_cases(adviser, cases, questions)
        below = escalate.below if escalate else 0
        escalation = await sweep(results, read_questions(questions), second, below)
        escalation["provider"] = escalate.provider if escalate and second else None
        extras = {"unanswered": failures, "escalation": escalation}
        return evaluate(results, questions, config) | extras

    with tempfile.TemporaryDirectory() as scratch:
        figures = asyncio.run(measure(Path(scratch)))
    if not args.url:
        figures["answered_by"] = _credited(figures["answered_by"], options.sources(args))
    print(f"{tables.conclusion(figures)}\n")
    for table in tables.tables(figures):
        print_table(table)
    if args.json:
        args.json.write_text(json.dumps(figures, indent=1))
    if args.html:
        args.html.write_text(tables.html(figures), encoding="utf-8")


def _credited(counts: dict[str, int], sources: dict[str, str | None]) -> dict[str, int]:
    """A reply names a checkpoint by its role, even where the user's own stands in that role."""
    own = {
        PUBLISHED[name].model: f"{name}={source}"
        for name, source in sources.items()
        if not is_published(source)
    }
    return {own.get(model, model): count for model, count in counts.items()}
