"""Another server's reply in TypeSafe's shape, read into a decision.

Only the expected numbers and labels are kept, so that nothing else of a reply reaches the log.
"""

import json
import math
from collections.abc import Sequence
from typing import Any

from checkpoints.rows import Cuts
from sidecar.core.decider import Answer, Asked, Decision, Selection, Timing
from sidecar.core.errors import UnavailableError

Json = dict[str, Any]
LONGEST_MODEL_NAME = 200


def read_reply(content: bytes, questions: Sequence[Asked]) -> Decision:
    try:
        reply = json.loads(content)
        model = str(reply.get("model")).encode(errors="replace").decode()[:LONGEST_MODEL_NAME]
        usage = reply.get("usage") or {}
        answers = []
        for asked in questions:
            reported = _checked(reply["answers"][str(asked.id)], asked)
            probabilities = probabilities_of(reported, asked)
            cut = bool(usage.get("truncated"))
            answers.append(Answer(asked, probabilities, Cuts(), model, reported, cut))
        cost = _number(usage.get("cost") or 0, math.inf)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UnavailableError("the decider's reply lacks a valid answer") from None
    return Decision(model, Selection(None, "remote"), answers, 0, 0, Timing(0, 0, 0), cost)


def _names(asked: Asked) -> list[str]:
    """The options as the other server calls them."""
    if asked.question.kind == "score":
        return [str(level) for level in range(len(asked.labels))]
    return [label if isinstance(label, str) else json.dumps(label) for label in asked.labels]


def _checked(answer: Json, asked: Asked) -> Json:
    kind, names = asked.question.kind, _names(asked)
    if kind == "noul":
        return {"type": kind, "noul": _number(answer["noul"], 1)}
    checked: Json = {"type": kind, "confidence": _number(answer.get("confidence") or 0, 1)}
    if given := answer.get("probabilities"):
        checked["probabilities"] = {name: _number(given.get(name, 0), 1) for name in names}
        if not sum(checked["probabilities"].values()):
            raise ValueError
    if kind == "score":
        return checked | {"score": _number(answer["score"], len(names))}
    return checked | {"choice": names[names.index(answer["choice"])]}


def probabilities_of(answer: Json, asked: Asked) -> list[float]:
    """OpenRouter's shape may leave them out. Then they are the ones that give its figures."""
    names = _names(asked)
    if "noul" in answer:
        return [1 - answer["noul"], answer["noul"]]
    if "probabilities" in answer:
        weights = [answer["probabilities"][name] for name in names]
    elif "score" in answer:
        score = min(answer["score"], len(names) - 1)
        weights = [max(0, 1 - abs(score - level)) for level in range(len(names))]
    else:
        lead = answer["confidence"] or 1
        weights = [(1 - lead) / len(names) + lead * (name == answer["choice"]) for name in names]
    total = sum(weights)
    return [weight / total for weight in weights]


def _number(value: Any, top: float) -> float:
    if isinstance(value, bool) or not 0 <= value <= top or not math.isfinite(value):
        raise ValueError
    return float(value)
