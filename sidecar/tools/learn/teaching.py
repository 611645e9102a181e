"""Labels for unlabelled texts, from a larger decider."""

import logging
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from checkpoints.decoding import most_likely
from sidecar.core.decider import Decider, DecisionRequest
from sidecar.core.errors import KeptLocalError, SetupError, UnavailableError
from sidecar.core.textfile import read_text
from sidecar.tools.learn.cases import STATE_COLUMNS, Case
from sidecar.tools.learn.learning import LEAST_CASES, MOST_CASES
from sidecar.tools.tables.opening import open_table
from sidecar.tools.terminal import progress
from sidecar.wire.typesafe import read_questions

log = logging.getLogger(__name__)

FAILURES_IN_A_ROW = 5


@dataclass
class Labelled:
    cases: list[Case] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # texts, by reason
    seconds: list[float] = field(default_factory=list)  # for each case

    def varies(self, key: str) -> bool:
        return len({case.labels[key] for case in self.cases}) > 1

    @property
    def usual_ms(self) -> float:
        return statistics.median(self.seconds) * 1000


def read_states(paths: Sequence[Path], column: str | None) -> list[object]:
    """Each distinct text once."""
    distinct: dict[str, object] = {}
    for path in paths:
        for state in _states(path, column):
            distinct[repr(state)] = state
            if len(distinct) > MOST_CASES:
                raise SetupError(f"{path}: a pack learns from {MOST_CASES:,} texts at most.")
    if len(distinct) < LEAST_CASES:
        raise SetupError(f"There are {len(distinct)} different texts; a pack needs {LEAST_CASES}.")
    return list(distinct.values())


async def label(
    teacher: Decider, model: str, states: Sequence[object], questions: dict[str, Any]
) -> Labelled:
    asked, found, failures = read_questions(questions), Labelled(), 0
    with progress(f"asking {model}", len(states)) as advance:
        for state in states:
            started = time.perf_counter()
            try:
                decision = await teacher.decide(DecisionRequest(state, asked, model))
            except KeptLocalError as error:
                found.left_out[f"kept on this machine, as {error}"] += 1
            except UnavailableError as error:
                found.left_out[str(error)] += 1
                failures += 1
                if failures >= FAILURES_IN_A_ROW:
                    raise UnavailableError(f"{model} does not answer: {error}") from error
            else:
                labels = {str(a.asked.id): most_likely(a.probabilities) for a in decision.answers}
                found.cases.append(Case(state, labels))
                found.seconds.append(time.perf_counter() - started)
                failures = 0
            advance(1)
    return found


def _states(path: Path, column: str | None) -> Iterator[object]:
    if path.suffix.lower() == ".txt" and not column:
        yield from filter(None, map(str.strip, read_text(path).split("\n")))
    else:
        table = open_table(path, [column] if column else STATE_COLUMNS)
        is_request = not column and table.column.strip().lower() in ("request", "prompt")
        blank = []
        for row in table.rows():
            if row.state is not None:
                yield {"request": row.state} if is_request else row.state
            elif row.role == "data":
                blank.append(row.where)
        if blank:
            log.warning(
                "Rows with no text are left out: %d, first %s, %s.", len(blank), path, blank[0]
            )
