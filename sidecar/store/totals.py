"""The log's events, summed by the database."""

from dataclasses import dataclass

from sidecar.core.percentile import rank
from sidecar.store.database import Database

GROUPED_BY = "outcome, first, model, local, topic, private_reason, priced"


@dataclass(frozen=True)
class Group:
    """Events that are alike."""

    outcome: str | None  # served, failed or refused; good or bad; agreed or differed
    first: bool  # false for the second answer after a failed check
    model: str
    local: bool
    topic: str | None
    private_reason: str | None
    priced: bool
    count: int
    cost: float
    deciding_cost: float
    dearest_cost: float


def groups(database: Database) -> list[Group]:
    sums = "count(*), total(cost), total(deciding_cost), total(dearest_cost)"
    rows = database.read(f"SELECT {GROUPED_BY}, {sums} FROM facts GROUP BY {GROUPED_BY}")
    return [Group(*row) for row in rows]


def percentiles(database: Database, column: str, served: int) -> dict[str, float | None]:
    """Of `latency_ms` or `decision_ms`, over that many served chats."""
    index = {"latency_ms": "facts_by_latency", "decision_ms": "facts_by_decision"}[column]
    query = (
        f"SELECT {column} FROM facts INDEXED BY {index} WHERE outcome = 'served' "
        f"ORDER BY {column} LIMIT 1 OFFSET ?"
    )
    found: dict[str, float | None] = {}
    for percent in (50, 99):
        place = rank(served, percent)
        rows = [] if place is None else database.read(query, [place])
        found[f"p{percent}"] = rows[0][0] if rows else None
    return found
