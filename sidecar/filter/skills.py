"""Which skills a request needs, from their one-line descriptions."""

import asyncio
from collections.abc import Mapping
from typing import Any

import numpy as np

from sidecar.errors import RequestError
from sidecar.filter.similarity import Similarity, shared_spelling
from sidecar.filter.task import read_list

SCORER, WORDING, THRESHOLD = "skills", "1", 0.55
MOST_SKILLS = 512
SPELLING_WEIGHT, SHARPNESS = 1.7, 20.0
EVEN_ODDS = 0.1  # this far above the other skills' closeness scores 0.5


async def score_skills(
    similarity: Similarity, request: str, skills: Mapping[str, str]
) -> dict[str, float]:
    """From 0 to 1, by how far each skill stands out from the others."""
    if not skills or not request.strip():
        return dict.fromkeys(skills, 0.0)
    texts = [f"{name.replace('-', ' ')}: {description}" for name, description in skills.items()]
    [meaning] = await similarity.of([request], texts)
    spelling = await asyncio.to_thread(shared_spelling, request, texts)
    closeness = meaning.astype(np.float64) + SPELLING_WEIGHT * spelling
    usual = closeness.sum() / (len(skills) + 2)  # with two unrelated ones, for short lists
    shares = 1 / (1 + np.exp(SHARPNESS * (usual + EVEN_ODDS - closeness)))
    return dict(zip(skills, shares.round(4).tolist(), strict=True))


def selected(scores: Mapping[str, float], threshold: float) -> list[str]:
    return sorted(
        (name for name in scores if scores[name] >= threshold), key=lambda name: -scores[name]
    )


def read_skills(body: dict[str, Any]) -> dict[str, str]:
    if body.get("skills") is None:
        raise RequestError(("skills",), "is required, as an array of {name, description}")
    skills: dict[str, str] = {}
    for index, skill in enumerate(read_list(body, "skills", dict, MOST_SKILLS)):
        name, description = skill.get("name"), skill.get("description")
        if not isinstance(name, str) or not isinstance(description, str) or name in skills:
            raise RequestError(
                ("skills", index), "needs a name of its own and a description, as strings"
            )
        skills[name] = description
    return skills
