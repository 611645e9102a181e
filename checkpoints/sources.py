"""From a name and an optional source to a complete, verified folder on disk."""

import hashlib
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from checkpoints import hub
from checkpoints.errors import CheckpointError
from checkpoints.manifest import (
    ENCODER_FILES,
    ENGLISH_ENCODER,
    FILES,
    PUBLISHED,
    REPO,
    REVISION,
    WEIGHTS,
    Pin,
)

SUMS = "SHA256SUMS"  # the format of `shasum -a 256`
HUB_REPO = re.compile(r"(\w(?:[\w.-]*\w)?/\w(?:[\w.-]*\w)?)(?:@([\w./-]+))?", re.ASCII)


def is_published(source: str | None) -> bool:
    return source is None or (source == REPO and not Path(source).exists())


def is_folder(source: str) -> bool:
    return Path(source).exists() or not HUB_REPO.fullmatch(source)


def locate(name: str, source: str | None, offline: bool, refresh: bool = False) -> Path:
    """Only a checkpoint that is not yet on disk, or `refresh`, causes a connection."""
    try:
        if source is None or is_published(source):
            pin = Pin(REPO, REVISION, PUBLISHED[name].sha256)
            return _pinned(pin, PUBLISHED[name].prefix, FILES, offline, refresh)
        if is_folder(source):
            return _folder(Path(source).expanduser().absolute())
        repo, _, revision = source.partition("@")
        try:
            return _from_hub(repo, revision or "main", "", offline, refresh)
        except CheckpointError as error:
            raise CheckpointError(f"There is no folder {source}. {error}") from error
    except OSError as error:
        raise CheckpointError(
            f"{error.filename} cannot be read ({error.strerror}). Check its permissions."
        ) from error


def encoder_place(pin: Pin, copy: Path) -> Path:
    """One copy holds both encoders, so that there is one folder to carry and to name."""
    return copy / "english" if pin == ENGLISH_ENCODER else copy


def locate_encoder(pin: Pin, copy: Path | None, offline: bool, refresh: bool = False) -> Path:
    """From `copy` if one is given, else from the hub. Either way it must match the pin."""
    try:
        if copy is None:
            return _pinned(pin, "", ENCODER_FILES, offline, refresh)
        folder = encoder_place(pin, copy)
        if damaged := _mismatches(folder, pin.sha256, ENCODER_FILES):
            raise CheckpointError(f"{folder / damaged[0]} is not {pin.repo}'s. Copy it again.")
    except OSError as error:
        raise CheckpointError(f"{error.filename} cannot be read ({error.strerror}).") from error
    return folder


def export(folder: Path, target: Path, files: tuple[str, ...] = FILES) -> None:
    """Copy a checkpoint with its checksums, which are checked wherever it is loaded."""
    sums = "".join(f"{sha256(folder / name)}  {name}\n" for name in files)
    target.mkdir(parents=True, exist_ok=True)
    # Written first, so that an interrupted copy cannot pass for a whole one.
    (target / SUMS).write_text(sums)
    if folder.resolve() == target.resolve():
        return
    for name in files:
        (target / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(folder / name, target / name)


def describe_verification(name: str, folder: Path) -> str:
    """What is known about a folder that `locate` has returned."""
    if all(sha256(folder / file) == PUBLISHED[name].sha256[file] for file in FILES):
        return "SHA-256 equal to the published checkpoint's"
    checked = f"SHA-256 equal to its {SUMS}" if (folder / SUMS).exists() else "layout checked"
    return f"{checked}; not the published checkpoint"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _pinned(pin: Pin, prefix: str, files: tuple[str, ...], offline: bool, refresh: bool) -> Path:
    folder = _from_hub(pin.repo, pin.revision, prefix, offline, False, files)
    damaged = _mismatches(folder, pin.sha256, files)
    if damaged and refresh and not offline:
        folder = hub.download(pin.repo, pin.revision, prefix, damaged, files)
        damaged = _mismatches(folder, pin.sha256, files)
    if damaged:
        raise CheckpointError(
            f"{folder / damaged[0]} does not have the published SHA-256. "
            "Run `laya-sidecar pull` to download it again."
        )
    return folder


def _from_hub(
    repo: str,
    revision: str,
    prefix: str,
    offline: bool,
    refresh: bool,
    files: tuple[str, ...] = FILES,
) -> Path:
    folder = hub.cached(repo, revision, prefix, files)
    if folder and (offline or not refresh):
        return folder
    if offline:
        raise CheckpointError(f"{repo} has not been downloaded. Run `laya-sidecar pull` first.")
    return hub.download(repo, revision, prefix, files=files)


def _folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise CheckpointError(f"{folder} is not a folder. Name the one that holds {WEIGHTS}.")
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        pickled = WEIGHTS in missing and any(folder.glob("*.[bp][it]*"))
        raise CheckpointError(
            f"{folder} lacks {', '.join(missing)}. "
            + (
                "Convert its weights to safetensors: pickled ones can run code and are never read."
                if pickled
                else "Copy or download the whole checkpoint again."
            )
        )
    if (folder / SUMS).exists():
        lines = (folder / SUMS).read_text("utf-8-sig", errors="replace").splitlines()
        listed = {line[64:].strip(" *").removeprefix("./"): line[:64].lower() for line in lines}
        if damaged := _mismatches(folder, listed):
            raise CheckpointError(
                f"{folder / damaged[0]} does not match {SUMS}. Copy the checkpoint again, "
                f"or delete {SUMS} if you changed the file on purpose."
            )
    return folder


def _mismatches(
    folder: Path, expected: Mapping[str, str], files: tuple[str, ...] = FILES
) -> tuple[str, ...]:
    return tuple(name for name in files if sha256(folder / name) != expected.get(name))
