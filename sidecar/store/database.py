"""The database file. Trouble with it is reported by name, and a lock on it delays nobody."""

import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from sidecar.core.errors import SetupError, UnavailableError
from sidecar.core.home import home
from sidecar.store.schema import MIGRATIONS

log = logging.getLogger(__name__)

T = TypeVar("T")

LOCK_WAIT_S, RETRY_S = 0.05, 0.2
MOST_WAITING = 5000
WAY_OUT = (
    "Restore it from a backup, or run `laya-sidecar forget --all`, which starts afresh without "
    "the private marks. Then restart the sidecar."
)


class DamagedError(UnavailableError):
    """The database cannot be trusted. The message names the file and the way out."""


class LockedError(UnavailableError):
    pass


@dataclass(frozen=True)
class Change:
    apply: Callable[[sqlite3.Connection], None]
    effect: object = None  # for readers to take into account while the change waits
    essential: bool = False  # it is never dropped, and is synced to disk


class Database:
    """Each thread has its own connection. In WAL mode a reader never waits for a writer."""

    def __init__(self, folder: Path | None = None, lock_wait_s: float = LOCK_WAIT_S) -> None:
        self.path = (folder or home()) / "router.db"
        self._lock_wait_s, self._threads = lock_wait_s, threading.local()
        self._is_open, self._opening = False, threading.Lock()
        self._waiting: deque[Change] = deque()
        self._writing = threading.Lock()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Raises LockedError or DamagedError. The file is created or migrated on first use."""
        try:
            self._open()
            with self._connection() as sql:
                yield sql
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise LockedError(f"Another program has locked {self.path}.", 1) from error
            raise DamagedError(f"{self.path} cannot be used ({error}). {WAY_OUT}") from error

    def read(self, query: str, values: Sequence[object] | Mapping[str, object] = ()) -> list[Any]:
        with self.transaction() as sql:
            return sql.execute(query, values).fetchall()

    def write(self, change: Change) -> None:
        """Never raises or waits long. What cannot be written now is written when it can be."""
        with self._writing:
            if not self._waiting:
                if self._try(change):
                    return
                log.warning("%s cannot be written now. Its changes wait in memory.", self.path)
                self._waiting.append(change)
                threading.Thread(target=self._retry, name="database", daemon=True).start()
            elif change.essential or len(self._waiting) < MOST_WAITING:
                self._waiting.append(change)
            else:
                log.error("Too many changes wait for %s, so a request goes unlogged.", self.path)

    def waiting(self, kind: type[T]) -> list[T]:
        """The effects of changes not yet written. Ask before reading, or one may slip between."""
        return [each.effect for each in list(self._waiting) if isinstance(each.effect, kind)]

    def _retry(self) -> None:
        while True:
            if not self._try(self._waiting[0]):
                time.sleep(RETRY_S)
                continue
            with self._writing:
                self._waiting.popleft()
                if not self._waiting:
                    return

    def _try(self, change: Change) -> bool:
        """Whether it is done with."""
        try:
            with self.transaction() as sql:
                change.apply(sql)
        except LockedError:
            return False
        except DamagedError as error:
            if not change.essential:
                log.error("A request could not be logged. %s", error)
            return not change.essential
        if change.essential:  # this also drops the log's copy of any erased text
            with suppress(sqlite3.Error):
                sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return True

    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._threads, "connection"):
            existing = f"{self.path.absolute().as_uri()}?mode=rw"  # a deleted file stays deleted
            opened = sqlite3.connect(existing, self._lock_wait_s, uri=True)
            opened.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
            self._threads.connection = opened
        connection: sqlite3.Connection = self._threads.connection
        return connection

    def _open(self) -> None:
        with self._opening:
            if self._is_open:
                return
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            with self._connection() as sql:
                [version] = sql.execute("PRAGMA user_version").fetchone()
                if version > len(MIGRATIONS):
                    raise SetupError(
                        f"{self.path} is from a newer laya-sidecar. Upgrade to open it."
                    )
                sql.execute("PRAGMA journal_mode = WAL")
                for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
                    sql.executescript(
                        f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT"
                    )
            self._is_open = True
