"""`classify`: the same questions about every row of a table."""

import argparse
import logging
import signal
from pathlib import Path

from sidecar.cli import options
from sidecar.core import logs
from sidecar.core.errors import SetupError

KINDS = {".csv": "CSV", ".tsv": "TSV", ".jsonl": "JSONL", ".xlsx": "Excel"}


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "classify",
        "answer questions about every row of a table",
        "classify tickets.csv --questions q.json --column text --out sorted.csv",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="CSV, TSV, JSONL or JSON, in UTF-8")
    add("--questions", type=Path, metavar="FILE", required=True, help="JSON, as in a request")
    add("--column", metavar="NAME", required=True, help="the column that holds the text")
    add("--out", type=options.output_file, metavar="FILE", required=True, help="of the same kind")
    options.add_answerer_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import asyncio

    from sidecar.cli.answering import answerer
    from sidecar.tools.classify import Tally, added_columns, classify
    from sidecar.tools.learn.cases import load_questions
    from sidecar.tools.tables.opening import open_table

    logs.configure(level=logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the part is removed
    questions, table = load_questions(args.questions), open_table(args.file, [args.column])
    _check_output(args, table.kind)
    added_columns(table, questions)  # before a model is loaded

    async def work() -> Tally:
        return await classify(
            table, questions, args.model, await answerer(args), args.out.resolve()
        )

    tally = asyncio.run(work())
    print(f"Wrote {table.count:,} rows to {args.out}.")
    for model, count in tally.answered_by.most_common():
        print(f"Answers by {model}: {count:,}")
    notes = {
        "Rows with a blank text, and so blank answers": tally.blank,
        "Rows too long to be read whole": tally.truncated,
        "Rows whose unsure answers could not be escalated": tally.not_escalated,
    }
    for note, count in notes.items():
        if count:
            print(f"{note}: {count:,}")


def _check_output(args: argparse.Namespace, kind: str) -> None:
    out = args.out
    if out.exists() and not out.is_file():
        raise SetupError(f"--out {out} is not a plain file.")
    for source in (args.file, args.questions):
        if out.exists() and out.samefile(source):
            raise SetupError(f"--out would overwrite {source}. Name another file.")
    suffix = out.suffix.lower()
    if suffix != args.file.suffix.lower() and KINDS.get(suffix, kind) != kind:
        raise SetupError(f"{args.file} is {kind}, and so is the output. Rename --out {out}.")
