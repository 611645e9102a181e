"""Checks and reply parts that the wire formats share."""

import difflib
import math
from collections.abc import Collection, Sequence, Sized
from dataclasses import asdict
from typing import Any

from checkpoints.questions import MAX_OPTIONS
from sidecar.core import limits
from sidecar.core.decider import Answer, Decision
from sidecar.core.errors import Location, RequestError

DECIMALS = 4
TEXT_ONLY = "Laya reads text only, not images"
# Upstream's server acts on these, so ignoring them would answer another question than was meant.
UNSUPPORTED_FIELDS = ("max_len", "head_max_len", "min_confidence", "task", "lang_guess")
# Every field that gives a question its meaning in some dialect.
QUESTION_FIELDS = (
    *("instructions", "criteria", "labels", "choices", "levels"),
    *("options", "option_order", "question"),
)


def optional_text(fields: dict[str, Any], name: str, where: Location = ()) -> str | None:
    value = fields.get(name)
    if value is not None and not isinstance(value, str):
        raise RequestError((*where, name), "must be a string")
    return value


def is_blank(content: object) -> bool:
    return not (content.strip() if isinstance(content, str) else content not in (None, [], {}))


def check_request(body: dict[str, Any], questions: Sized) -> None:
    if body.get("assets"):
        raise RequestError(("assets",), TEXT_ONLY, "usage")
    for name in UNSUPPORTED_FIELDS:
        if body.get(name) is not None:
            raise RequestError((name,), "is not supported; leave it out", "usage")
    if len(questions) == 0:
        raise RequestError(("questions",), "needs at least one question")
    if len(questions) > limits.QUESTIONS:
        problem = f"has {len(questions):,} questions; the limit is {limits.QUESTIONS:,}"
        raise RequestError(("questions",), problem, "too_many")


def check_stray_fields(question: dict[str, Any], read: Collection[str], where: Location) -> None:
    """Extra fields are allowed, except misplaced or misspelt ones that were meant to count."""
    for name, value in question.items():
        if name in read or value is None or len(name) > 20:
            continue
        if difflib.get_close_matches(name.lower(), QUESTION_FIELDS, n=1, cutoff=0.88):
            raise RequestError(
                (*where, name), f"would be ignored; this question takes {', '.join(read)}"
            )


def check_option_count(options: Sized, where: Location) -> None:
    if len(options) == 0:
        raise RequestError(where, "needs at least one entry")
    if len(options) > MAX_OPTIONS:
        raise RequestError(
            where, f"has {len(options)} entries; the limit is {MAX_OPTIONS}", "too_many"
        )


def check_distinct(labels: Sequence[object], where: Location) -> None:
    for index, label in enumerate(labels):
        if (first := labels.index(label)) != index:
            raise RequestError((*where, index), f"repeats entry {first}")


def rounded(value: float) -> float:
    return round(value, DECIMALS)


def rounded_shares(probabilities: Sequence[float]) -> list[float]:
    """Still summing to 1, which typed clients check: the largest remainders are rounded up."""
    whole = 10**DECIMALS
    exact = [probability * whole for probability in probabilities]
    units = list(map(math.floor, exact))
    by_remainder = sorted(range(len(units)), key=lambda index: units[index] - exact[index])
    for index in by_remainder[: whole - sum(units)]:
        units[index] += 1
    return [count / whole for count in units]


def envelope(decision: Decision) -> dict[str, Any]:
    """All of a reply but its answers."""
    cut = [answer for answer in decision.answers if answer.cuts.truncated or answer.cuts.identical]
    selection = decision.selection
    escalation = {"escalation": asdict(decision.escalation)} if decision.escalation else {}
    return {
        "model": decision.model,
        "provider": "laya-sidecar",
        "routing": {
            "checkpoint": selection.checkpoint,
            "reason": selection.reason,
            "fallback": selection.fallback,
            "pack": selection.pack,
        },
        "answered_by": {str(answer.asked.id): answer.model for answer in decision.answers},
        **escalation,
        "usage": {
            "input_tokens": decision.input_tokens,
            "output_tokens": 0,
            "cost": decision.cost_usd,
            "inference_ms": round(decision.timing.inference_s * 1000, 2),
            "state_tokens": decision.state_tokens,
            "truncated": any(answer.truncated for answer in decision.answers),
            "truncation": {str(answer.asked.id): _truncation(answer) for answer in cut},
        },
    }


def _truncation(answer: Answer) -> dict[str, Any]:
    cuts, labels = answer.cuts, answer.asked.labels
    return {
        "state_tokens_dropped": cuts.state,
        "instruction_tokens_dropped": cuts.instructions,
        "option_tokens_dropped": cuts.options,
        "identical_options": [[labels[index] for index in group] for group in cuts.identical],
    }
