"""A random key means nothing to a model, so the rules have a say on the router's `private_data`."""

from dataclasses import replace

from sidecar.core.decider import Decision
from sidecar.privacy.flattening import flatten
from sidecar.privacy.rules import Rules
from sidecar.privacy.windows import PRIVATE_DATA

BY_RULE = [0.01, 0.99]
_RULES = Rules()


def asks_about_privacy(decision: Decision) -> bool:
    return any(answer.asked.question == PRIVATE_DATA.question for answer in decision.answers)


def backed_by_rules(decision: Decision, state: object) -> Decision:
    if not _RULES.find(flatten(state)):
        return decision
    answers = [
        replace(answer, probabilities=min(answer.probabilities, BY_RULE))  # the less likely a no
        if answer.asked.question == PRIVATE_DATA.question
        else answer
        for answer in decision.answers
    ]
    return replace(decision, answers=answers)
