"""Places that work in a terminal and then fail under launchd."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

DENIED_TO_AGENTS = (
    *("~/Documents", "~/Desktop", "~/Downloads"),
    *("~/Library/Mobile Documents", "~/Library/CloudStorage", "/Volumes"),
)
THROWAWAY = (
    *("/tmp", "/var/folders", "~/.cache/uv", "~/Library/Caches"),
    *("~/.cache/pipx", "~/.local/pipx/.cache"),
)


def hazards(environment: Path, paths: Iterable[Path]) -> list[str]:
    """`environment` is the Python environment that the agent would run from."""
    found = [
        f"macOS denies background agents access to {folder}, which holds {path}. "
        "Move it elsewhere, or the service may fail to start."
        for path in dict.fromkeys((environment, *paths))
        for folder in DENIED_TO_AGENTS
        if _is_inside(path, folder)
    ]
    if any(_is_inside(environment, folder) for folder in (*THROWAWAY, tempfile.gettempdir())):
        found.append(
            f"{environment} is a throwaway environment, and the service ends when it is cleaned "
            "up. Run `make service`, which installs a lasting one."
        )
    return found


def _is_inside(path: Path, folder: str) -> bool:
    # Without case, as a Mac's disk compares names.
    inner, outer = (str(p.expanduser().resolve()).lower() for p in (path, Path(folder)))
    return Path(inner).is_relative_to(outer)
