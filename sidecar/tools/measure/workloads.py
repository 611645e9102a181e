"""Requests to time. Each seed gives other text, so that nothing is answered from a cache."""

import random
from collections.abc import Callable
from typing import Any

from sidecar.core.gateway import QUESTIONS

Body = dict[str, Any]

# Each is one token in ModernBERT's vocabulary, so a count of words is a count of tokens.
_TEXT = (
    "the build fails after we changed the order of two steps and nobody on the team can see why "
    "please look at this report then write a short note for each customer who is still waiting"
)
_WORDS = _TEXT.split()


def prose(seed: int, words: int) -> str:
    return " ".join(random.Random(seed).choices(_WORDS, k=words))


def yes_no(seed: int, count: int, words: int) -> Body:
    ask = "Does the message say that step {} failed?".format
    questions = {f"q{n}": {"type": "noul", "instructions": ask(n)} for n in range(count)}
    return {"state": prose(seed, words), "questions": questions}


def gateway(seed: int, words: int) -> Body:
    return {"state": {"request": prose(seed, words)}, "questions": QUESTIONS}


WORKLOADS: dict[str, Callable[[int], Body]] = {
    "1 question": lambda seed: yes_no(seed, 1, 57),
    "gateway, short": lambda seed: gateway(seed, 16),
    "gateway, long": lambda seed: gateway(seed, 212),
    "32 questions": lambda seed: yes_no(seed, 32, 150),
}
