"""A folder of SKILL.md files, read as forgivingly as the agents that own them do."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from sidecar.core.errors import SetupError
from sidecar.core.textfile import read_text

log = logging.getLogger(__name__)

DEEPEST = 6  # folders below the one named; a plugin's skills lie several deep
PASSED_OVER = (".git", "node_modules")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    description: str
    body: str


def read_skill_folder(folder: Path) -> dict[str, Skill]:
    """Those that a model may choose. A file that cannot be read costs one warning."""
    if not (files := list(_skill_files(folder, set(), DEEPEST))):
        raise SetupError(f"{folder} holds no SKILL.md.")
    skills: dict[str, Skill] = {}
    for path in files:
        try:
            fields, body = _split(path)
            if fields.get("disable-model-invocation", "").lower() in ("true", "yes", "on", "1"):
                continue
            name = fields.get("name") or path.parent.name
            if name in skills:
                raise SetupError(f"{path}: another skill is also named {name}.")
            skills[name] = Skill(_description(path, fields, body), body)
        except SetupError as error:
            log.warning("%s It is left out.", error)
    return skills


def _skill_files(folder: Path, seen: set[Path], depth: int) -> Iterator[Path]:
    """Links are followed, and each real file and folder counts once."""
    try:
        entries = sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path.name))
    except OSError as error:
        log.warning("%s cannot be read (%s).", folder, error.strerror)
        return
    for path in entries:
        is_skill = path.name.lower() == "skill.md"
        goes_deeper = depth and path.is_dir() and path.name not in PASSED_OVER
        if (is_skill or goes_deeper) and (real := Path(os.path.realpath(path))) not in seen:
            seen.add(real)
            yield from [path] if is_skill else _skill_files(path, seen, depth - 1)


def _split(path: Path) -> tuple[dict[str, str], str]:
    text = read_text(path)
    if not (parts := _FRONT_MATTER.match(text)):
        if text.lstrip().startswith("---"):
            raise SetupError(f"{path}: the front matter has no closing --- line.")
        return {}, text.strip()
    try:
        fields = dict(yaml.load(parts[1], yaml.BaseLoader) or {})
    except (yaml.YAMLError, ValueError, TypeError, RecursionError):
        # Most often a colon in the description, as in "Use when: …".
        found = _FIELD.findall(parts[1])
        fields = {key: re.sub(r" +#.*$|^ *[>|][-+]?\n", "", value) for key, value in found}
    texts = {key: value for key, value in fields.items() if isinstance(value, str)}
    tidied = {
        key.lower().replace("_", "-"): " ".join(v.split()).strip("\"'") for key, v in texts.items()
    }
    return tidied, parts[2].strip()


def _description(path: Path, fields: dict[str, str], body: str) -> str:
    """Without one, Claude Code takes the body's first paragraph."""
    given = fields.get("description") or body.partition("\n\n")[0].strip("# \n")
    if not given:
        raise SetupError(f"{path} has no description and no text.")
    return f"{given} {fields.get('when-to-use', '')}".strip()
