"""What the router did: events, daily spend and the model that each conversation sticks to."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from sidecar.store.database import Database

Data = dict[str, Any]


@dataclass(frozen=True)
class Sticky:
    conversation: bytes
    model: str
    signals: Data | None


@dataclass(frozen=True)
class Event:
    ts: float
    kind: str  # chat, route_dry, refused, check, shadow or feedback
    data: Data


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(
        self,
        kind: str,
        data: Data,
        sticky: Sticky | None = None,
        prompt: Mapping[bytes, str] | None = None,
    ) -> None:
        """One transaction, so that a crash cannot part a cost from its event."""
        now = time.time()
        with self._database.sql as sql:
            row = (now, kind, data["id"], json.dumps(data))
            sql.execute("INSERT INTO events (ts, kind, id, data) VALUES (?, ?, ?, ?)", row)
            if kind == "chat" and data["cost_usd"]:
                sql.execute(
                    "INSERT INTO spend VALUES (?, ?, ?) ON CONFLICT (day, model) "
                    "DO UPDATE SET usd = usd + excluded.usd",
                    (date.today().isoformat(), data["model"], data["cost_usd"]),
                )
            if sticky:
                kept = (sticky.conversation, sticky.model, json.dumps(sticky.signals), now)
                sql.execute("INSERT OR REPLACE INTO pins VALUES (?, ?, ?, ?)", kept)
            # The text may have been marked private while its request was in flight.
            sql.executemany(
                "INSERT INTO prompts SELECT :id, :digest, :text "
                "WHERE NOT EXISTS (SELECT 1 FROM marks WHERE digest = :digest) "
                "AND NOT EXISTS (SELECT 1 FROM prompts WHERE id = :id AND digest = :digest)",
                [
                    {"id": data["id"], "digest": d, "text": text}
                    for d, text in (prompt or {}).items()
                ],
            )

    def spent_today(self) -> dict[str, float]:
        query = "SELECT model, usd FROM spend WHERE day = ?"
        return dict(self._database.sql.execute(query, [date.today().isoformat()]))

    def sticky(self, conversation: bytes, ttl: float) -> Sticky | None:
        query = "SELECT model, signals FROM pins WHERE conversation = ? AND used > ?"
        row = self._database.sql.execute(query, (conversation, time.time() - ttl)).fetchone()
        return Sticky(conversation, row[0], json.loads(row[1])) if row else None

    def has_chat(self, request_id: str) -> bool:
        query = "SELECT 1 FROM events WHERE id = ? AND kind = 'chat'"
        return bool(self._database.sql.execute(query, [request_id]).fetchone())

    def events(self) -> Iterator[Event]:
        """Oldest first. A chat has its `prompt`, if that was stored."""
        query = """
            SELECT ts, kind, data, CASE kind WHEN 'chat' THEN
                (SELECT group_concat(text, char(10)) FROM prompts WHERE prompts.id = events.id) END
            FROM events ORDER BY number"""
        for ts, kind, data, prompt in self._database.sql.execute(query):
            yield Event(ts, kind, json.loads(data) | ({"prompt": prompt} if prompt else {}))

    def prune(self, days: float, most_events: int, sticky_ttl: float) -> None:
        now = time.time()
        with self._database.sql as sql:
            sql.execute(
                "DELETE FROM events WHERE ts < ? OR number <= (SELECT max(number) FROM events) - ?",
                (now - days * 86400, most_events),
            )
            sql.execute("DELETE FROM prompts WHERE id NOT IN (SELECT id FROM events)")
            sql.execute("DELETE FROM pins WHERE used < ?", [now - sticky_ttl])
            sql.execute("DELETE FROM spend WHERE day < date('now', ?)", [f"-{days + 2} days"])
