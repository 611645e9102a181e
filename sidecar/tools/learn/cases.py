"""Labelled cases from JSONL, JSON, CSV or the router's log."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checkpoints.questions import as_text
from sidecar.core.decider import Asked
from sidecar.core.errors import RequestError, SetupError
from sidecar.core.gateway import QUESTIONS
from sidecar.core.textfile import LARGEST_FILE, read_text
from sidecar.store.ledger import Event
from sidecar.wire.fields import check_request
from sidecar.wire.parsing import parse_json
from sidecar.wire.typesafe import read_questions

MOST_CASES = 50_000
STATE_COLUMNS = ("state", "request", "prompt", "text")
GATEWAY_COLUMNS = {"primary_topic": "primary", "private_data": "private"}  # in its cases.json
YES_NO = {"true": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "no": 0, "n": 0, "0": 0}

Record = tuple[str, dict[str, Any]]  # where it stands, and its fields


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
        found = [_case(where, fields, asked) for where, fields in read_records(path, STATE_COLUMNS)]
        if not any(case.labels for case in found):
            raise SetupError(
                f"{path} has no labels. It needs a column named after a question "
                f"({', '.join(questions)}); other questions are given with --questions, "
                "and `learn --teacher` needs no labels."
            )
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


def read_records(path: Path, key_columns: Sequence[str]) -> Iterator[Record]:
    """A CSV's header is the first row that has one of `key_columns`."""
    text = read_text(path)
    if not text.lstrip().startswith(("{", "[")):
        yield from _csv_records(path, text, key_columns)
        return
    array = text.lstrip().startswith("[")
    for number, line in enumerate([text] if array else text.split("\n"), start=1):
        if not line.strip():
            continue
        where = str(path) if array else f"{path}, line {number}"
        try:
            rows = parse_json(line.encode(), LARGEST_FILE, any_value=True)
        except RequestError as error:
            raise SetupError(f"{where}: {error.problem.replace('the body', 'this')}") from error
        for index, row in enumerate(rows if array else [rows], start=1):
            place = f"{where}, entry {index}" if array else where
            if not isinstance(row, dict):
                raise SetupError(f"{place}: must be an object")
            yield place, _by_name(place, row.items())


def _csv_records(path: Path, text: str, key_columns: Sequence[str]) -> Iterator[Record]:
    csv.field_size_limit(LARGEST_FILE)
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t"
        )
        header = next(
            (row for row in reader if len(row) > 1 and {*map(_name, row)} & {*key_columns}), None
        )
        if header is None:
            continue
        for row in reader:
            where = f"{path}, line {reader.line_num}"
            if any(cell.strip() for cell in row[len(header) :]):
                raise SetupError(
                    f"{where}: more cells than the header. Quote text that holds '{delimiter}'."
                )
            if any(cell.strip() for cell in row) and row != header:
                if not all(cell.strip() == "" for cell in header[len(row) :]) and "\n" in row[-1]:
                    raise SetupError(f"{where}: a quotation mark is never closed.")
                yield (
                    where,
                    _by_name(where, zip(header, (cell.strip() for cell in row), strict=False)),
                )
        return
    raise SetupError(f"{path} has no header row with a column named {' or '.join(key_columns)}.")


def _name(column: str) -> str:
    return "_".join(column.lower().replace("-", " ").split())


def _by_name(where: str, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    named = [(_name(key), value) for key, value in pairs if key.strip()]
    if len(dict(named)) < len(named):
        raise SetupError(f"{where}: two columns have the same name.")
    return dict(named)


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
        fields = fields | _by_name(where, fields["labels"].items())
    labels = {}
    for each in asked:
        name = str(each.id)
        value = fields.get(_name(name), fields.get(GATEWAY_COLUMNS.get(name, "")))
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
