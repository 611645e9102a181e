"""Which skills a request needs, from their one-line descriptions."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sidecar.core.errors import RequestError
from sidecar.filter.matcher import Matcher

SCORER, WORDING, THRESHOLD = "skills", "1", 0.55
MOST_CLAUSES = 6
SHARPNESS, NO_SKILL = 15.0, 2.0  # as in training: a cosine's scale, and the logit of needing none
RIVALRY = 0.5  # at 1 this is a softmax, where two needed skills would halve each other
CLAUSE_WEIGHT = 0.4
EVEN_ODDS = 0.95  # set on the calibration requests, so that just under two skills are loaded
_BREAK = re.compile(r"[.?!;]\s|\n| (?:and|then|plus|also) ")


def phrases(skills: Mapping[str, str]) -> list[str]:
    return [f"{name.replace('-', ' ')}: {description}" for name, description in skills.items()]


async def score_skills(
    matcher: Matcher, request: str, skills: Mapping[str, str]
) -> dict[str, float]:
    """From 0 to 1. Clauses count too, since a second errand is faint in the whole request."""
    if not skills or not request.strip():
        return dict.fromkeys(skills, 0.0)
    clauses = [part for part in _BREAK.split(request) if len(part.split()) >= 3]
    asked = [request, *(clauses[:MOST_CLAUSES] if len(clauses) > 1 else [request])]
    requests, offered = np.split(await matcher.vectors([*asked, *phrases(skills)]), [len(asked)])
    logits = SHARPNESS * np.einsum("rw,sw->rs", requests, offered, dtype=float)
    logits -= RIVALRY * np.log(np.exp(logits).sum(1, keepdims=True) + np.exp(NO_SKILL))
    mixed = (1 - CLAUSE_WEIGHT) * logits[0] + CLAUSE_WEIGHT * logits[1:].max(0)
    shares = 1 / (1 + np.exp(EVEN_ODDS - mixed))
    return dict(zip(skills, shares.round(4).tolist(), strict=True))


def selected(scores: Mapping[str, float], threshold: float) -> list[str]:
    return sorted(
        (name for name in scores if scores[name] >= threshold), key=lambda name: -scores[name]
    )


def read_skills(offered: list[dict[str, Any]]) -> dict[str, str]:
    skills: dict[str, str] = {}
    for index, skill in enumerate(offered):
        name, description = skill.get("name"), skill.get("description")
        if not isinstance(name, str) or not isinstance(description, str) or name in skills:
            raise RequestError(
                ("skills", index), "needs a name of its own and a description, as strings"
            )
        skills[name] = description
    return skills
