"""A model's files, fetched into the Hugging Face cache. No user text comes here."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from checkpoints.errors import CheckpointError
from checkpoints.manifest import FILES

ABANDONED_AFTER_S = 600

_under_way: dict[str, dict[str, Any]] = {}  # by file


def downloads() -> list[dict[str, Any]]:
    """This process's, each with its `name`, and the `bytes` that have come `of` how many."""
    return list(_under_way.values())


def cached(repo: str, revision: str, prefix: str, files: tuple[str, ...] = FILES) -> Path | None:
    """The checkpoint's folder if all of it is in the cache. Opens no connection."""
    _disable_telemetry()
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(repo, prefix + name, revision=revision) for name in files]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def download(
    repo: str,
    revision: str,
    prefix: str,
    again: tuple[str, ...] = (),
    files: tuple[str, ...] = FILES,
) -> Path:
    """Fetch what the cache lacks, and the files in `again` even if it has them."""
    _disable_telemetry()
    from huggingface_hub import hf_hub_download

    for name in files:
        try:
            with _followed(f"{repo}/{prefix}{name}") as bar:
                path = hf_hub_download(
                    repo,
                    prefix + name,
                    revision=revision,
                    force_download=name in again,
                    tqdm_class=bar,
                )
        except Exception as error:  # the hub client lets its transports' own types through
            raise CheckpointError(_explain(repo, prefix + name, error)) from error
        if name == files[0]:
            folder = Path(path).parent
            snapshot = folder.parent if prefix else folder
            revision = snapshot.name  # the rest must come from the same commit
            _remove_abandoned_parts(snapshot.parent.parent / "blobs")
    return folder


@contextmanager
def _followed(name: str) -> Iterator[Any]:
    """Yields a class of progress bar, since that is how the hub's client reports."""
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)  # type: ignore[no-untyped-call]
            # Counted apart, since a bar that is not shown counts nothing.
            self.arrived, self.expected = options.get("initial", 0), options.get("total")
            self.update(0)

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            self.arrived += int(n or 0)
            _under_way[name] = {"name": name, "bytes": self.arrived, "of": self.expected}

    try:
        yield Bar
    finally:
        _under_way.pop(name, None)


def _disable_telemetry() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the client is first imported


def _remove_abandoned_parts(blobs: Path) -> None:
    """The client restarts a killed download under a new name and leaves the old part behind."""
    for part in blobs.glob("*.incomplete"):
        if time.time() - part.stat().st_mtime > ABANDONED_AFTER_S:
            part.unlink(missing_ok=True)


def _explain(repo: str, name: str, error: BaseException) -> str:
    from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

    by_hand = "or get the checkpoint elsewhere and pass --checkpoint NAME=DIR"
    if isinstance(error, RemoteEntryNotFoundError):
        return f"{repo} has no {name}. A Laya checkpoint needs {', '.join(FILES)}."
    for cause in (error, error.__cause__):
        if isinstance(cause, HfHubHTTPError):
            return (
                f"The hub answered {cause.response.status_code} for {repo}. Check the name, "
                f"set HF_TOKEN if the repository is private or gated, {by_hand}."
            )
    if isinstance(error, OSError) and error.strerror:
        return f"{repo} could not be saved ({error.strerror}). Free some space, or set HF_HOME."
    return (
        f"{repo} could not be downloaded ({type(error.__cause__ or error).__name__}). "
        f"Check the connection and run `laya-sidecar pull`, {by_hand}."
    )
