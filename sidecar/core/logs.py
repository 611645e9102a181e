"""Logging that rotates by itself and never holds a request's text."""

import logging
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path

FILE_BYTES = 5_000_000
OLD_FILES = 3


def describe(error: BaseException) -> str:
    """Its type and where it arose. Its message is left out, since that may quote its input."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {places}" if places else type(error).__name__


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        message = record.getMessage()
        if not record.name.startswith("sidecar"):
            message = message.partition("\n")[0]  # asyncio appends reprs of tasks and results
        line = f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname} {message}"
        return f"{line}: {describe(error)}" if error else line


def configure(file: Path | None = None, level: int = logging.INFO) -> None:
    """To standard error, or to `file` instead."""
    handler: logging.Handler = logging.StreamHandler()
    if file:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handler = RotatingFileHandler(
            file, maxBytes=FILE_BYTES, backupCount=OLD_FILES, encoding="utf-8"
        )
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("sidecar").setLevel(level)
