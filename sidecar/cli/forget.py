"""`forget`: withdraw what was marked private."""

import argparse
from datetime import datetime
from pathlib import Path

from sidecar.cli import options
from sidecar.core.errors import SetupError
from sidecar.store.database import DamagedError, Database
from sidecar.store.marks import Marks

LOCK_WAIT_S = 10
STILL_CHECKED = "Every request is still checked, so text that a rule or the model flags stays here."


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands,
        "forget",
        "list private conversations, or withdraw their marks",
        "forget 3fa41c07d2be",
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "conversation", nargs="?", help="its X-Router-Conversation, or an X-Router-Request-Id"
    )
    which.add_argument("--all", action="store_true", help="withdraw every mark")
    parser.add_argument(
        "--harmless",
        action="store_true",
        help="also stop the model from flagging the same messages again; rules still apply",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if args.harmless and not args.conversation:
        raise SetupError("--harmless is for one conversation. Name it.")
    database = Database(lock_wait_s=LOCK_WAIT_S)
    if args.all:
        _forget_all(database)
    elif not args.conversation:
        _list(Marks(database))
    elif count := Marks(database).forget(args.conversation.strip().lower(), args.harmless):
        print(f"Withdrew {count} mark{'s' * (count > 1)}. {STILL_CHECKED}")
    else:
        raise SetupError("Nothing is marked under that name. `laya-sidecar forget` lists what is.")


def _list(marks: Marks) -> None:
    conversations = marks.conversations()
    for name, made, why in conversations:
        print(f"{name}  {datetime.fromtimestamp(made):%Y-%m-%d %H:%M}  {why}")
    lead = "Nothing was withdrawn." if conversations else "No conversation is marked."
    print(f"{lead} `laya-sidecar forget NAME` withdraws one, and `forget --all` every mark.")


def _forget_all(database: Database) -> None:
    try:
        is_whole = database.read("PRAGMA quick_check(1)") == [("ok",)]
    except DamagedError:
        is_whole = False
    if not is_whole:
        aside = f"{database.path}.damaged-{datetime.now():%Y%m%d-%H%M%S}"
        for suffix in ("", "-wal", "-shm"):
            if (part := Path(f"{database.path}{suffix}")).exists():
                part.replace(f"{aside}{suffix}")
        print(f"The damaged database is now {aside}. Restart the sidecar if it is running.")
        database = Database(lock_wait_s=LOCK_WAIT_S)
    Marks(database).forget_all()
    print(f"Every mark is withdrawn. {STILL_CHECKED}")
