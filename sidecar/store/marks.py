"""Which messages were found private, as keyed hashes. Marks never expire."""

import hmac
import secrets
from collections.abc import Iterable

from sidecar.core.errors import SetupError
from sidecar.core.home import write_private
from sidecar.store.database import Database


class Marks:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Beside the database, not in it: a copy of the database cannot confirm a guessed text.
        path = database.path.with_name("router.key")
        with database.sql as sql:
            sql.execute("BEGIN IMMEDIATE")  # two first starts must not make two keys
            known = sql.execute("SELECT value FROM meta WHERE name = 'key check'").fetchone()
            if not known and not path.exists():
                write_private(path, secrets.token_bytes(32))
            self._key = path.read_bytes() if path.exists() else b""
            if not known:
                sql.execute("INSERT INTO meta VALUES ('key check', ?)", [self.digest("")])
            elif known[0] != self.digest(""):
                raise SetupError(
                    f"{path} is missing or is not this database's key, so private messages would "
                    f"not be recognised. Restore it, or move {database.path.name} away."
                )

    def digest(self, text: str) -> bytes:
        """Clients re-wrap and trim text, so white space does not count."""
        return hmac.digest(self._key, b" ".join(text.encode().split()), "sha256")[:16]

    def any_of(self, digests: Iterable[bytes]) -> bool:
        sql = self._database.sql
        return any(
            sql.execute("SELECT 1 FROM marks WHERE digest = ?", [d]).fetchone() for d in digests
        )

    def add(self, digests: Iterable[bytes]) -> None:
        """Also erases any copy that was logged before the text was known to be private."""
        rows = [(digest,) for digest in digests]
        with self._database.sql as sql:
            sql.executemany("INSERT OR IGNORE INTO marks VALUES (?)", rows)
            erased = sql.executemany("DELETE FROM prompts WHERE digest = ?", rows).rowcount
        mode = "TRUNCATE" if erased else "PASSIVE"
        sql.execute(f"PRAGMA wal_checkpoint({mode})")  # syncs to disk
