"""Answers the same questions about every row of a table, and writes the table back with them."""

import asyncio
import os
import tempfile
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from checkpoints.decoding import confidence
from checkpoints.questions import as_text
from sidecar.core.errors import RequestError, SetupError, UnavailableError
from sidecar.tools.asking import Ask, Json
from sidecar.tools.tables.opening import Table
from sidecar.tools.tables.rows import Cell, Row, same_name
from sidecar.tools.terminal import progress

ROWS_AT_ONCE = 96  # enough to keep the engine's batches full


@dataclass
class Tally:
    answered_by: Counter[str] = field(default_factory=Counter)  # answers
    blank: int = 0  # rows, as are the others
    truncated: int = 0
    not_escalated: int = 0

    def add(self, reply: Json) -> None:
        self.answered_by.update(reply["answered_by"].values())
        self.truncated += reply["usage"]["truncated"]
        self.not_escalated += reply.get("escalation", {}).get("status", "answered") != "answered"


def added_columns(table: Table, questions: Json) -> list[str]:
    columns = [name for key in questions for name in (key, f"{key}_confidence")]
    for index, name in enumerate(columns):
        if any(same_name(name, other) for other in (*table.columns, *columns[:index])):
            raise SetupError(
                f"{table.path} would have two columns named {name}. Give the question another id."
            )
    return columns


async def classify(table: Table, questions: Json, model: str, ask: Ask, out: Path) -> Tally:
    columns, tally = added_columns(table, questions), Tally()

    async def extended(row: Row) -> str:
        cells: Sequence[Cell] = [None] * len(columns)
        if row.state is not None:
            try:
                reply = await ask({"model": model, "state": row.state, "questions": questions})
            except (RequestError, SetupError) as error:
                raise SetupError(f"{table.path}, {row.where}: {error}") from error
            except UnavailableError as error:
                raise UnavailableError(f"{table.path}, {row.where}: {error}") from error
            tally.add(reply)
            cells = [cell for key in questions for cell in _cells(reply["answers"][key])]
        elif row.role == "data":
            tally.blank += 1
        return table.extended(row, dict(zip(columns, cells, strict=True)))

    under_way: deque[tuple[Row, asyncio.Task[str]]] = deque()
    with _whole_or_nothing(out) as file, progress("classifying", table.count) as advance:

        async def write_oldest() -> None:
            row, task = under_way.popleft()
            file.write(await task)
            advance(row.role == "data")

        try:
            for row in table.rows():
                under_way.append((row, asyncio.create_task(extended(row))))
                if len(under_way) == ROWS_AT_ONCE:
                    await write_oldest()
            while under_way:
                await write_oldest()
        finally:
            for _, task in under_way:
                task.cancel()
            await asyncio.gather(*(task for _, task in under_way), return_exceptions=True)
    return tally


def _cells(answer: dict[str, Any]) -> tuple[Cell, Cell]:
    """The likeliest answer, in the question's own words, and the confidence in it."""
    if answer["type"] == "noul":
        yes = answer["noul"]
        return yes >= 0.5, round(confidence("noul", [1 - yes, yes]), 4)
    if answer["type"] == "choice":
        return answer["choice"], answer["confidence"]
    level = max(answer["probabilities"], key=answer["probabilities"].get)
    return as_text(answer["legend"][level]), answer["confidence"]


@contextmanager
def _whole_or_nothing(path: Path) -> Iterator[IO[str]]:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".classify-") as folder:
        part = Path(folder, path.name)
        with part.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
