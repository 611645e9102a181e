"""Labelled cases from JSONL, JSON, CSV or the router's log."""

import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checkpoints.questions import as_text
from sidecar.core.decider import Asked
from sidecar.core.errors import RequestError, SetupError
from sidecar.core.gateway import QUESTIONS
from sidecar.core.textfile import read_text
from sidecar.store.ledger import Event
from sidecar.tools.tables.opening import by_name, read_records
from sidecar.tools.tables.rows import plain_name
from sidecar.wire.fields import check_request
from sidecar.wire.parsing import parse_json
from sidecar.wire.typesafe import read_questions

log = logging.getLogger(__name__)

MOST_CASES = 50_000
STATE_COLUMNS = ("state", "request", "prompt", "text")
GATEWAY_COLUMNS = {"primary_topic": "primary", "private_data": "private"}  # in its cases.json
YES_NO = {"true": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "no": 0, "n": 0, "0": 0}


@dataclass(frozen=True)
class Case:
    state: object
    labels: dict[str, int]  # question id -> index of the right option; any may be missing
    group: str = ""

    @property
    def text(self) -> str:
        return self.state["request"] if self.is_request else as_text(self.state)  # type: ignore[index]

    @property
    def is_request(self) -> bool:
        state = self.state
        return (
            isinstance(state, dict)
            and list(state) == ["request"]
            and isinstance(state["request"], str)
        )


def load_questions(path: Path | None) -> dict[str, Any]:
    """A request's `questions`, alone or within a whole request. By default, the router's."""
    if path is None:
        return QUESTIONS
    try:
        content = parse_json(read_text(path).encode())
        inner = content.get("questions")
        is_request = isinstance(inner, dict) and not isinstance(inner.get("type"), str)
        questions = inner if is_request else content
        check_request({}, questions)
        read_questions(questions)
    except RequestError as error:
        raise SetupError(f"{path}: {error}") from error
    return dict(questions)


def read_cases(paths: Sequence[Path], questions: dict[str, Any]) -> list[Case]:
    asked, cases = read_questions(questions), []
    for path in paths:
        records = list(read_records(path, STATE_COLUMNS))
        found = [_case(where, fields, asked) for where, fields in records]
        if not any(case.labels for case in found):
            raise SetupError(
                f"{path} has no labels. It needs a column named after a question "
                f"({', '.join(questions)}); other questions are given with --questions, "
                "and `learn --teacher` needs no labels."
            )
        if bare := [
            where for (where, _), case in zip(records, found, strict=True) if not case.labels
        ]:
            log.warning("Rows with no label are left out: %d, first %s.", len(bare), bare[0])
        cases += [case for case in found if case.labels]
    if len(cases) > MOST_CASES:
        raise SetupError(f"There are {len(cases):,} cases; the limit is {MOST_CASES:,}.")
    return cases


def cases_from_log(events: Iterable[Event], questions: dict[str, Any]) -> list[Case]:
    """A good rating confirms the decision; labels in the feedback correct it."""
    asked, chats, cases = read_questions(questions), {}, {}
    for event in events:
        data = event.data
        if event.kind == "chat" and "prompt" in data:
            chats[data["id"]] = data
        elif event.kind == "feedback" and (chat := chats.get(data["id"])):
            decision, fields = chat["decision"], {"request": chat["prompt"]}
            signals = decision["signals"]
            if data["rating"] == "good" and signals and not decision["sticky"]:
                fields |= {name: signals[name] for name in ("primary", "complexity", "risk")}
            cases[data["id"]] = _case(f"request {data['id']}", fields | data["labels"], asked)
    return [case for case in cases.values() if case.labels]


def state_in(where: str, fields: dict[str, Any]) -> object:
    column = next((name for name in STATE_COLUMNS if fields.get(name) not in (None, "")), None)
    if column is None:
        raise SetupError(f"{where}: there is no {' or '.join(STATE_COLUMNS)}.")
    if not isinstance(fields[column], str | dict | list):
        raise SetupError(f"{where}: {column} must be text.")
    return {"request": fields[column]} if column in ("request", "prompt") else fields[column]


def _case(where: str, fields: dict[str, Any], asked: Sequence[Asked]) -> Case:
    state = state_in(where, fields)
    if isinstance(fields.get("labels"), dict):
        fields = fields | by_name(where, list(fields["labels"].items()))
    labels = {}
    for each in asked:
        name = str(each.id)
        value = fields.get(plain_name(name), fields.get(GATEWAY_COLUMNS.get(name, "")))
        if value not in (None, ""):
            labels[name] = _label(where, each, value)
    return Case(state, labels, str(fields.get("group") or ""))


def _label(where: str, asked: Asked, value: object) -> int:
    given = (value if isinstance(value, str) else json.dumps(value)).strip()
    if asked.question.kind == "choice" and given in asked.labels:
        return asked.labels.index(given)
    names = {str(label).strip().lower(): index for index, label in enumerate(asked.labels)}
    if asked.question.kind == "noul":
        names = YES_NO
    elif asked.question.kind == "score":  # also by its description, or the word that begins it
        for index, option in enumerate(asked.question.options):
            description = option.partition(": ")[2].lower()
            names = {description: index, description.partition(":")[0]: index} | names
    for spelling in (given.lower(), given.rstrip("0").removesuffix(".").removesuffix(",")):
        if spelling in names and (spelling == given.lower() or given[len(spelling)] in ".,"):
            return names[spelling]
    valid = ", ".join(map(str, asked.labels))
    raise SetupError(f"{where}: {asked.id} is {given[:40]!r}, which is not one of {valid}.")
