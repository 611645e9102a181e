"""A folder of SKILL.md files."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from sidecar.core.errors import SetupError
from sidecar.core.textfile import read_text

_FRONT_MATTER = re.compile(r"\s*---\s*\n(.*?)\n---[ \t]*(?:\n|$)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Skill:
    description: str
    body: str


def read_skill_folder(folder: Path) -> dict[str, Skill]:
    """SKILL.md files in the folder or up to two levels below, each with YAML front matter."""
    found = (
        path for depth in ("", "*/", "*/*/") for path in sorted(folder.glob(f"{depth}*.[mM][dD]"))
    )
    skills: dict[str, Skill] = {}
    for path in (path for path in found if path.name.lower() == "skill.md"):
        parts = _FRONT_MATTER.match(read_text(path))
        try:
            front_matter = yaml.load(parts[1] if parts else "", yaml.BaseLoader)
            fields = {key.lower(): value for key, value in front_matter.items()}
            name = fields.get("name", path.parent.name).strip()
            description = fields["description"].strip()
        except (yaml.YAMLError, AttributeError, KeyError) as error:
            raise SetupError(
                f"{path} must begin with YAML between --- lines that has a description. "
                "Quote the description if it holds a colon."
            ) from error
        if name in skills:
            raise SetupError(f"{path}: another skill is also named {name}.")
        skills[name] = Skill(description, parts[2].strip() if parts else "")
    if not skills:
        raise SetupError(f"{folder} holds no SKILL.md.")
    return skills
