"""The one folder that holds what the sidecar stores, for its owner's eyes only."""

import os
import tempfile
from pathlib import Path

from platformdirs import user_data_path

from sidecar.core.errors import SetupError

HOME_VARIABLE = "LAYA_SIDECAR_HOME"
API_KEY_VARIABLE = "LAYA_SIDECAR_API_KEY"


def home() -> Path:
    override = os.environ.get(HOME_VARIABLE)
    return absolute(override) if override else user_data_path("laya-sidecar")


def absolute(path: str | Path) -> Path:
    return Path(path).expanduser().absolute()


def read_key(path: Path) -> str:
    try:
        return clean_key(path.expanduser().read_text("utf-8-sig", errors="replace"), str(path))
    except OSError as error:
        raise SetupError(f"{path} cannot be read ({error.strerror}).") from error


def clean_key(text: str, source: str) -> str:
    key = text.strip()
    if not (key and key.isascii() and key.isprintable()):
        raise SetupError(f"{source} must hold the API key alone, as one line of ASCII.")
    return key


def write_private(path: Path, content: bytes) -> None:
    """Whole or not at all, and with mode 0600."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
