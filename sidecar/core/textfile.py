"""A text file that a user wrote."""

from pathlib import Path

from sidecar.core.errors import SetupError

LARGEST_FILE = 100 << 20


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise SetupError(f"{path} is over {LARGEST_FILE >> 20} MB.")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise SetupError(f"{path} cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise SetupError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8)."
        ) from error
    return text
