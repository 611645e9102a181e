"""What the router did: events, daily spend and the model that each conversation sticks to."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from sidecar.core.errors import UnavailableError
from sidecar.store.database import Change, Database, LockedError

Data = dict[str, Any]

STORED_DAYS = 60  # providers keep a response for 30
_EVENTS = """
    SELECT ts, kind, data, CASE kind WHEN 'chat' THEN
        (SELECT group_concat(text, char(10)) FROM prompts WHERE prompts.id = events.id) END
    FROM events"""


@dataclass(frozen=True)
class Sticky:
    model: str
    signals: Data | None


@dataclass(frozen=True)
class Event:
    ts: float
    kind: str  # chat, route_dry, refused, check, shadow or feedback
    data: Data


@dataclass(frozen=True)
class Effects:
    """What a chat leaves behind, besides its event."""

    spend: Mapping[str, float] = field(default_factory=dict)  # by model
    sticky: Mapping[bytes, Sticky] = field(default_factory=dict)  # by conversation
    prompt: Mapping[bytes, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Stored:
    digests: Sequence[bytes]
    model: str


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._last_spend: dict[str, float] = {}

    def record(self, kind: str, data: Data, effects: Effects | None = None) -> None:
        """One transaction, so that a crash cannot part a cost from its event."""
        now, today, effects = time.time(), date.today().isoformat(), effects or Effects()

        def apply(sql: sqlite3.Connection) -> None:
            row = (now, kind, data["id"], json.dumps(data))
            sql.execute("INSERT INTO events (ts, kind, id, data) VALUES (?, ?, ?, ?)", row)
            sql.executemany(
                "INSERT INTO spend VALUES (?, ?, ?) ON CONFLICT (day, model) "
                "DO UPDATE SET usd = usd + excluded.usd",
                [(today, model, usd) for model, usd in effects.spend.items() if usd],
            )
            sql.executemany(
                "INSERT OR REPLACE INTO pins VALUES (?, ?, ?, ?)",
                [(key, s.model, json.dumps(s.signals), now) for key, s in effects.sticky.items()],
            )
            # The text may have been marked private while its request was in flight.
            sql.executemany(
                "INSERT INTO prompts SELECT :id, :digest, :text "
                "WHERE NOT EXISTS (SELECT 1 FROM bonds WHERE digest = :digest) "
                "AND NOT EXISTS (SELECT 1 FROM prompts WHERE id = :id AND digest = :digest)",
                [{"id": data["id"], "digest": d, "text": t} for d, t in effects.prompt.items()],
            )

        self.database.write(Change(apply, effects))

    def spent_today(self) -> Counter[str]:
        waiting = self.database.waiting(Effects)
        with suppress(LockedError):
            query = "SELECT model, usd FROM spend WHERE day = ?"
            self._last_spend = dict(self.database.read(query, [date.today().isoformat()]))
        spent: Counter[str] = Counter()
        for part in (self._last_spend, *(effects.spend for effects in waiting)):
            spent.update(part)
        return spent

    def sticky(self, conversation: bytes, ttl: float) -> Sticky | None:
        for effects in reversed(self.database.waiting(Effects)):
            if conversation in effects.sticky:
                return effects.sticky[conversation]
        with suppress(LockedError):
            query = "SELECT model, signals FROM pins WHERE conversation = ? AND used > ?"
            for model, signals in self.database.read(query, (conversation, time.time() - ttl)):
                return Sticky(model, json.loads(signals))
        return None

    def note_stored(self, digests: Sequence[bytes], model: str) -> None:
        """The model's provider holds history under the ids that these are digests of."""

        def apply(sql: sqlite3.Connection) -> None:
            rows = [(digest, model, time.time()) for digest in digests]
            sql.executemany("INSERT OR REPLACE INTO stored VALUES (?, ?, ?)", rows)

        self.database.write(Change(apply, _Stored(digests, model)))

    def holder(self, digest: bytes) -> str | None:
        waiting = [each.model for each in self.database.waiting(_Stored) if digest in each.digests]
        rows = self.database.read("SELECT model FROM stored WHERE digest = ?", [digest])
        return next(iter([*waiting, *(model for [model] in rows)]), None)

    def has_chat(self, request_id: str) -> bool:
        query = "SELECT 1 FROM events WHERE id = ? AND kind = 'chat'"
        return bool(self.database.read(query, [request_id]))

    def events(self) -> Iterator[Event]:
        """Oldest first. A chat has its `prompt`, if that was stored."""
        with self.database.transaction() as sql:
            yield from map(_event, sql.execute(f"{_EVENTS} ORDER BY number"))

    def recent(self, count: int) -> list[Event]:
        """The chats and refusals, newest first."""
        latest = (
            "SELECT number FROM facts WHERE kind IN ('chat', 'refused') ORDER BY 1 DESC LIMIT ?"
        )
        query = f"{_EVENTS} WHERE number IN ({latest}) ORDER BY number DESC"
        return list(map(_event, self.database.read(query, [count])))

    def prune(self, days: float, most_events: int, sticky_ttl: float) -> None:
        now = time.time()
        oldest = now - days * 86400
        # Tidying can wait for its next turn, and the requests report any damage.
        with suppress(UnavailableError), self.database.transaction() as sql:
            sql.execute(
                "DELETE FROM events WHERE ts < ? OR number <= (SELECT max(number) FROM events) - ?",
                (oldest, most_events),
            )
            sql.execute("DELETE FROM prompts WHERE id NOT IN (SELECT id FROM events)")
            sql.execute("DELETE FROM pins WHERE used < ?", [now - sticky_ttl])
            sql.execute("DELETE FROM stored WHERE used < ?", [now - STORED_DAYS * 86400])
            sql.execute("DELETE FROM spend WHERE day < date('now', ?)", [f"-{days + 2} days"])
            sql.execute("DELETE FROM decisions WHERE hour < ?", [oldest // 3600])


def _event(row: tuple[float, str, str, str | None]) -> Event:
    ts, kind, data, prompt = row
    return Event(ts, kind, json.loads(data) | ({"prompt": prompt} if prompt else {}))
