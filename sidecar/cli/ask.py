"""`ask`: one question about one text, for people."""

import argparse
import logging
from typing import Any

from checkpoints.questions import MAX_OPTIONS
from sidecar.cli import options
from sidecar.cli.decide import print_json, read_input
from sidecar.core import limits, logs
from sidecar.core.errors import SetupError

KEY = "answer"  # the question's id in the reply


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "ask",
        "ask one question about a text",
        'ask "The parcel never came." "Which team?" --choice billing,shipping,sales',
    )
    parser.add_argument("text", metavar="TEXT", help="- reads standard input")
    parser.add_argument("question", metavar="QUESTION", help="answered yes or no by default")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--choice", type=_options, metavar="A,B,...", help="pick one of these")
    kinds.add_argument("--score", type=_options, metavar="LOW,...,HIGH", help="rate on this scale")
    parser.add_argument("--json", action="store_true", help="print the Decisions reply")
    options.add_answerer_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import asyncio

    from sidecar.cli.answering import answerer

    logs.configure(level=logging.WARNING)
    question: dict[str, object] = {"type": "noul", "instructions": _text("QUESTION", args.question)}
    if args.choice:
        question |= {
            "type": "choice",
            "criteria": {_text("--choice", name): None for name in args.choice},
        }
    elif args.score:
        question |= {"type": "score", "criteria": [_text("--score", name) for name in args.score]}
    state = _text("TEXT", _standard_input() if args.text == "-" else args.text)
    body = {"model": args.model, "state": state, "questions": {KEY: question}}

    async def ask() -> dict[str, Any]:
        return await (await answerer(args))(body)

    reply = asyncio.run(ask())
    if args.json:
        print_json(reply)
    else:
        _print_answer(reply)


def _print_answer(reply: dict[str, Any]) -> None:
    from sidecar.tools.terminal import print_bars

    answer = reply["answers"][KEY]
    if answer["type"] == "noul":
        shares = {"yes": answer["noul"], "no": 1 - answer["noul"]}
    else:
        names = answer.get("legend", {})
        shares = {names.get(key, key): p for key, p in answer["probabilities"].items()}
    print(f"{max(shares, key=shares.__getitem__)}\n")
    print_bars(shares)
    print(f"\nAnswered by {reply['answered_by'][KEY]}.")
    if reply["usage"]["truncated"]:
        print("Part of the text or the question was too long to be read; --json says how much.")
    if (escalation := reply.get("escalation")) and escalation["reason"]:
        print(f"Not escalated to {escalation['provider']}: {escalation['reason']}.")


def _standard_input() -> str:
    content = read_input("-")
    if len(content) > limits.BODY_BYTES:
        raise SetupError(f"TEXT is over {limits.BODY_BYTES:,} bytes.")
    return content.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n")


def _text(name: str, text: str) -> str:
    if not text.strip():
        raise SetupError(f"{name} is empty.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise SetupError(f"{name} is not UTF-8 text.") from None
    return text.strip()


def _options(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not 2 <= len(names) <= MAX_OPTIONS or "" in names:
        raise argparse.ArgumentTypeError(f"needs 2 to {MAX_OPTIONS} names, separated by commas")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise argparse.ArgumentTypeError(f"{repeated[0]!r} appears twice")
    return names
