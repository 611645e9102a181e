"""system-one-router's formula, as pure functions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sidecar.core.config import ChatModel, Config, Protocol
from sidecar.wire.chat.usage import Usage

ROUNDING = 1e-9  # a skill that equals the floor clears it
ESCALATION_GAIN = 0.05
TOO_SMALL = "context too small"
# Agents ask for 32,000 tokens whatever the model. Where none has that room, this much will do.
LEAST_OUTPUT_ROOM = 4096
PROTOCOL_NAMES = {"openai": "OpenAI's", "anthropic": "Anthropic's", "responses": "the Responses"}


@dataclass(frozen=True)
class Signals:
    topics: dict[str, float]
    primary: str
    confidence: float
    complexity: int
    risk: int
    private: float


@dataclass(frozen=True)
class Needs:
    input_tokens: int
    tools: bool = False
    vision: bool = False
    local_only: bool = False
    protocol: Protocol = "openai"
    output_tokens: int = 0  # the most that the client asks for


@dataclass(frozen=True)
class Candidate:
    id: str
    skill: float
    est_cost_usd: float
    eff_cost: float  # with the load penalty
    eligible: bool  # able, and at or above the floor
    why: str  # if it is not
    able: bool


def read_signals(answers: Mapping[str, Any], config: Config, temperature: float = 0) -> Signals:
    topic = answers["primary_topic"]
    topics = _tempered(topic.get("probabilities") or {topic["choice"]: 1.0}, temperature)
    confidence = 0 if temperature else topic.get("confidence")

    def level(name: str, offset: float, top: int) -> int:
        score = answers[name]["score"]
        if temperature and (levels := answers[name].get("probabilities")):
            score = sum(int(n) * p for n, p in _tempered(levels, temperature).items())
        return int(min(top, max(0, math.floor(score + offset + 0.5 + ROUNDING))))

    return Signals(
        topics=topics,
        primary=topic["choice"],
        confidence=confidence or topics[topic["choice"]],
        complexity=level("complexity", 0, 3),
        risk=level("risk", config.decision.risk_offset, 2),
        private=answers["private_data"]["noul"],
    )


def required_skill(signals: Signals, config: Config) -> float:
    unsure = signals.confidence < config.decision.confidence_threshold
    level = min(3, signals.complexity + unsure)
    return round(config.routing.min_skill[level] + config.routing.risk_bonus[signals.risk], 9)


def cost(model: ChatModel, usage: Usage) -> float:
    price = model.price
    priced = (
        (max(0, usage.prompt_tokens - usage.cache_read - usage.cache_write), price.input),
        (usage.cache_read, price.input if price.cache_read is None else price.cache_read),
        (usage.cache_write, price.input if price.cache_write is None else price.cache_write),
        (usage.completion_tokens, price.out),
    )
    return sum(tokens * each for tokens, each in priced) / 1e6


def assess(
    model: ChatModel,
    signals: Signals | None,
    needs: Needs,
    config: Config,
    in_flight: int = 0,
    spent: float = 0,
) -> Candidate:
    """Without signals no model is known to be good enough, so the most skilled comes first."""
    skill, floor, output = model.default_skill, math.inf, config.routing.est_output_tokens[1]
    if signals:
        weighted = (p * model.skills.get(t, model.default_skill) for t, p in signals.topics.items())
        skill = sum(weighted) / sum(signals.topics.values())
        floor = required_skill(signals, config)
        output = config.routing.est_output_tokens[signals.complexity]
    written = output * (model.output_multiplier or 1)
    estimate = cost(model, Usage(needs.input_tokens, completion_tokens=written))
    loaded = estimate * (1 + config.routing.load_penalty * in_flight)
    obstacle = _obstacle(model, needs, spent)
    why = obstacle or ("" if skill >= floor - ROUNDING else "below the quality floor")
    return Candidate(model.id, round(skill, 9), estimate, loaded, not why, why, not obstacle)


def ranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The able ones: those above the floor, cheapest first; then the rest, most skilled first."""
    good = sorted((c for c in candidates if c.eligible), key=lambda c: (c.eff_cost, -c.skill))
    weak = (c for c in candidates if c.able and not c.eligible)
    return good + sorted(weak, key=lambda c: (-c.skill, c.eff_cost))


def stronger(candidates: Sequence[Candidate], than: str) -> Candidate | None:
    """The cheapest that is clearly more skilled, or else the best that is more skilled at all."""
    skill = next((c.skill for c in candidates if c.id == than), math.inf)
    better = [c for c in candidates if c.able and c.skill > skill]
    if clearly := [c for c in better if c.skill > skill + ESCALATION_GAIN + ROUNDING]:
        return min(clearly, key=lambda c: c.eff_cost)
    return max(better, key=lambda c: c.skill, default=None)


def _obstacle(model: ChatModel, needs: Needs, spent: float) -> str:
    obstacles = {
        "not local": needs.local_only and not model.local,
        f"does not speak {PROTOCOL_NAMES[needs.protocol]} protocol": not model.speaks(
            needs.protocol
        ),
        "no tools": needs.tools and not model.tools,
        "no vision": needs.vision and not model.vision,
        "daily budget spent": 0 < model.daily_budget_usd <= spent,
        # Last, so that it is named only if a shorter prompt would help.
        TOO_SMALL: 0 < model.context < needs.input_tokens + needs.output_tokens,
    }
    return next((name for name, applies in obstacles.items() if applies), "")


def _tempered(probabilities: Mapping[str, float], temperature: float) -> dict[str, float]:
    if not temperature:
        return dict(probabilities)
    top = max(probabilities.values())
    weights = {name: (p / top) ** (1 / temperature) for name, p in probabilities.items()}
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}
