"""The database file and its schema."""

import sqlite3
import threading
from pathlib import Path

from sidecar.core.errors import SetupError
from sidecar.core.home import home

# Entry n takes a database from version n to n + 1. Released entries never change.
MIGRATIONS = (
    """
    CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS marks (digest BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS pins (
        conversation BLOB PRIMARY KEY, model TEXT NOT NULL, signals TEXT, used REAL NOT NULL);
    CREATE TABLE IF NOT EXISTS spend (
        day TEXT, model TEXT, usd REAL NOT NULL, PRIMARY KEY (day, model));
    CREATE TABLE IF NOT EXISTS events (
        number INTEGER PRIMARY KEY, ts REAL NOT NULL, kind TEXT NOT NULL, id TEXT NOT NULL,
        data TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS events_by_id ON events (id);
    CREATE TABLE IF NOT EXISTS prompts (id TEXT NOT NULL, digest BLOB NOT NULL, text TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS prompts_by_id ON prompts (id);
    CREATE INDEX IF NOT EXISTS prompts_by_digest ON prompts (digest);
    """,
)


class Database:
    """Each thread has its own connection. In WAL mode a reader never waits for a writer."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or home()) / "router.db"
        self._threads = threading.local()
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            self._migrate()
        except (OSError, sqlite3.Error) as error:
            raise SetupError(
                f"{self.path} cannot be opened ({error}). Restore it from a backup, or move it "
                "away to start afresh, which forgets the private marks."
            ) from error

    @property
    def sql(self) -> sqlite3.Connection:
        """As a context manager, one transaction."""
        if not hasattr(self._threads, "connection"):
            self._threads.connection = sqlite3.connect(self.path, timeout=10)
            self._threads.connection.executescript(
                "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON"
            )
        connection: sqlite3.Connection = self._threads.connection
        return connection

    def _migrate(self) -> None:
        [version] = self.sql.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise SetupError(f"{self.path} is from a newer laya-sidecar. Upgrade to open it.")
        self.sql.execute("PRAGMA journal_mode = WAL")
        for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
            self.sql.executescript(
                f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT"
            )
