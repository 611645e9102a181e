"""Which conversations were found private, as keyed hashes. A mark lasts until it is forgotten."""

import hmac
import json
import secrets
import sqlite3
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from sidecar.core.home import write_private
from sidecar.store.database import WAY_OUT, Change, DamagedError, Database

# `forced` and `found` make a request private. `suspected` only records what the model flagged,
# so that a person can declare it `harmless`.
Kind = Literal["forced", "found", "suspected", "harmless"]
BATCH = 500  # values in one query


@dataclass(frozen=True)
class Mark:
    digest: bytes
    conversation: str
    kind: Kind
    why: str


@dataclass(frozen=True)
class _Added:
    marks: list[Mark]


class Marks:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Beside the database, not in it: a copy of the database cannot confirm a guessed text.
        self._path = database.path.with_name("router.key")
        self._key: bytes | None = None

    def digest(self, text: str) -> bytes:
        """Clients re-wrap and trim text, so white space does not count. May raise DamagedError."""
        self._key = self._key or self._read_key()
        return _digest(self._key, text)

    def find(self, digests: Collection[bytes]) -> list[Mark]:
        waiting = (mark for added in self._database.waiting(_Added) for mark in added.marks)
        found, values = [mark for mark in waiting if mark.digest in digests], list(digests)
        for start in range(0, len(values), BATCH):
            batch = values[start : start + BATCH]
            among = f"digest IN ({','.join('?' * len(batch))})"
            query = (
                f"SELECT digest, conversation, kind, why FROM bonds WHERE {among} "
                f"UNION ALL SELECT digest, '', 'forced', '' FROM marks WHERE {among}"
            )
            found += [Mark(*row) for row in self._database.read(query, batch * 2)]
        return found

    def add(
        self,
        conversation: str,
        kinds: Mapping[bytes, Kind],
        why: str,
        erase: Collection[bytes] = (),
    ) -> None:
        """Also erases any copy of these texts that was logged before they were known private."""
        rows = [(digest, conversation, kind, why, time.time()) for digest, kind in kinds.items()]

        def apply(sql: sqlite3.Connection) -> None:
            sql.executemany(
                "INSERT INTO bonds VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                "SET kind = excluded.kind, why = excluded.why "
                "WHERE kind != 'forced' AND excluded.kind != 'suspected'",
                rows,
            )
            sql.executemany("DELETE FROM prompts WHERE digest = ?", zip({*kinds, *erase}))

        added = _Added([Mark(*row[:4]) for row in rows])
        self._database.write(Change(apply, added, essential=True))

    def conversations(self) -> list[tuple[str, float, str]]:
        """Each marked one's name, when it was first marked, and why. The latest come last."""
        return self._database.read(
            "SELECT conversation, min(made), why FROM bonds WHERE kind != 'harmless' "
            "GROUP BY conversation ORDER BY 2"
        )

    def forget(self, name: str, harmless: bool) -> int:
        """`name` is a conversation's, or a logged request's. Returns the number of its marks."""
        with self._database.transaction() as sql:
            if logged := sql.execute("SELECT data FROM events WHERE id = ?", [name]).fetchone():
                data = json.loads(logged[0])
                name = data.get("decision", data).get("conversation")
            query = "SELECT digest, kind FROM bonds WHERE conversation = ? AND kind != 'harmless'"
            own = sql.execute(query, [name]).fetchall()
            # Under every conversation, or the next turn would meet the same mark again.
            for table in ("bonds", "marks"):
                sql.executemany(f"DELETE FROM {table} WHERE digest = ?", [row[:1] for row in own])
            cleared = [
                (d, name, time.time()) for d, kind in own if harmless and kind == "suspected"
            ]
            sql.executemany("INSERT INTO bonds VALUES (?, ?, 'harmless', '', ?)", cleared)
        return len(own)

    def forget_all(self) -> None:
        """Also mends a database that has lost its key, or a key that has lost its database."""
        with self._database.transaction() as sql:
            sql.execute("DELETE FROM bonds")
            sql.execute("DELETE FROM marks")
            if not self._path.exists():
                write_private(self._path, secrets.token_bytes(32))
            check = _digest(self._path.read_bytes(), "")
            sql.execute("INSERT OR REPLACE INTO meta VALUES ('key check', ?)", [check])

    def _read_key(self) -> bytes:
        path, database, query = self._path, self._database, "SELECT value FROM meta WHERE name = ?"
        with database.transaction() as sql:
            if not sql.execute(query, ["key check"]).fetchone():
                sql.execute("BEGIN IMMEDIATE")  # two first starts must not make two keys
            known = sql.execute(query, ["key check"]).fetchone()
            if not known and path.exists():
                raise DamagedError(
                    f"{database.path} has been deleted or emptied since {path.name} was made, "
                    f"and the private marks are gone with it. {WAY_OUT}"
                )
            if not known:
                known = [_digest(key := secrets.token_bytes(32), "")]
                sql.execute("INSERT INTO meta VALUES ('key check', ?)", known)
                write_private(path, key)
            key = path.read_bytes() if path.exists() else b""
        if known[0] != _digest(key, ""):
            raise DamagedError(
                f"{path} is missing or is not this database's key, so private messages would "
                f"not be recognised. {WAY_OUT}"
            )
        return key


def _digest(key: bytes, text: str) -> bytes:
    return hmac.digest(key, b" ".join(text.encode().split()), "sha256")[:16]
