"""`export` and `refit`: what can be done with the router's log."""

import argparse
import json
from datetime import UTC, datetime

from sidecar.cli import options


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "export", "print the router's log as JSONL", "export > log.jsonl"
    )
    parser.set_defaults(run=export)
    parser = options.add_command(
        commands, "refit", "propose model skills from checks and feedback", "refit"
    )
    options.add_config_option(parser)
    parser.set_defaults(run=refit)


def export(args: argparse.Namespace) -> None:
    from sidecar.store.database import Database
    from sidecar.store.ledger import Ledger

    for event in Ledger(Database(lock_wait_s=10)).events():
        when = datetime.fromtimestamp(event.ts, UTC).isoformat()
        print(json.dumps({"ts": when, "kind": event.kind, "data": event.data}))


def refit(args: argparse.Namespace) -> None:
    from sidecar.api.pages.page import Table
    from sidecar.core.config_file import load_config
    from sidecar.store.database import Database
    from sidecar.store.ledger import Ledger
    from sidecar.tools.refit import LEAST_OUTCOMES, propose, read_outcomes
    from sidecar.tools.terminal import print_table

    outcomes = read_outcomes(Ledger(Database(lock_wait_s=10)).events())
    rows = [
        (p.model, p.topic, str(p.outcomes), f"{p.current:.2f}", f"{p.proposed:.2f}")
        for p in propose(outcomes, load_config(args.config))
    ]
    if rows:
        title = "Proposed skills. To accept one, edit config.yaml."
        print_table(Table(title, ("model", "topic", "outcomes", "now", "proposed"), rows))
    else:
        print(
            f"No change to propose from {len(outcomes)} outcomes. Each model and topic needs "
            f"{LEAST_OUTCOMES}, from /feedback or check.enabled."
        )
