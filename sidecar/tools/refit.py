"""Proposes model skills from checks and feedback, by a logistic fit against the other models."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from sidecar.core.config import Config
from sidecar.store.ledger import Event

WEIGHTS = {"check": 1, "feedback": 2}
PRIOR = 10  # outcomes' worth of belief in the configured skill
SLOPE = 10  # log-odds of a good answer per unit of skill
USUAL_SUCCESS = 0.8  # of a model right at the floor, where no other model gives a baseline
LEAST_OUTCOMES, LEAST_CHANGE = 20, 0.02


@dataclass(frozen=True)
class Outcome:
    model: str
    topic: str
    floor: float
    good: bool
    weight: int


@dataclass(frozen=True)
class Proposal:
    model: str
    topic: str
    outcomes: int
    current: float
    proposed: float


def read_outcomes(events: Iterable[Event]) -> list[Outcome]:
    """A later rating of a request replaces an earlier one."""
    chats, found = {}, {}
    for event in events:
        data = event.data
        if event.kind == "chat":
            chats[data["id"]] = data
            continue
        chat = chats.get(data["id"])
        if event.kind in WEIGHTS and chat and chat["decision"]["signals"]:
            decision = chat["decision"]
            good = data["passed"] if event.kind == "check" else data["rating"] == "good"
            topic, floor = decision["signals"]["primary"], decision["required_skill"]
            found[data["id"], event.kind] = Outcome(
                chat["model"], topic, floor, good, WEIGHTS[event.kind]
            )
    return list(found.values())


def propose(outcomes: list[Outcome], config: Config) -> list[Proposal]:
    skills = {
        (m.id, t): m.skills.get(t, m.default_skill) for m in config.models for t in config.topics
    }
    outcomes = [outcome for outcome in outcomes if (outcome.model, outcome.topic) in skills]
    proposals = []
    for (model, topic), current in skills.items():
        own = [o for o in outcomes if (o.model, o.topic) == (model, topic)]
        if len(own) < LEAST_OUTCOMES:
            continue
        others = [o for o in outcomes if o.model != model]
        offsets = {floor: _offset(floor, others, skills) for floor in {o.floor for o in own}}
        proposed = round(_fit(own, offsets, current), 2)
        if abs(proposed - current) >= LEAST_CHANGE - 1e-9:
            proposals.append(Proposal(model, topic, len(own), current, proposed))
    return proposals


def _offset(floor: float, others: list[Outcome], skills: dict[tuple[str, str], float]) -> float:
    """The b of P(good) = sigmoid(SLOPE * skill + b), from other models' outcomes at this floor."""
    peers = [o for o in others if o.floor == floor]
    weight = PRIOR + sum(o.weight for o in peers)
    success = (PRIOR * USUAL_SUCCESS + sum(o.weight * o.good for o in peers)) / weight
    skill = (PRIOR * floor + sum(o.weight * skills[o.model, o.topic] for o in peers)) / weight
    return math.log(success / (1 - success)) - SLOPE * skill


def _fit(own: list[Outcome], offsets: dict[float, float], current: float) -> float:
    """The skill at which expected successes equal those seen, the prior's included."""

    def expected(skill: float) -> float:
        return sum(o.weight / (1 + math.exp(-SLOPE * skill - offsets[o.floor])) for o in own)

    weight = sum(o.weight for o in own)
    seen = sum(o.weight * o.good for o in own)
    target = (seen + PRIOR * expected(current) / weight) * weight / (weight + PRIOR)
    return min((step / 100 for step in range(101)), key=lambda skill: abs(expected(skill) - target))
