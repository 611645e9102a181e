"""A typed question, worded exactly as Laya saw questions in training."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["choice", "score", "noul"]
KINDS: tuple[Kind, ...] = ("choice", "score", "noul")  # in the order of the type embedding
MAX_OPTIONS = 255


@dataclass(frozen=True)
class Question:
    kind: Kind
    instructions: str
    options: tuple[str, ...]  # as the model reads them; their order changes the answer
    # The options without Laya's framing. For a noul, what false and true mean, if it says.
    meanings: tuple[str, ...] = field(default=(), compare=False)


def as_text(content: object) -> str:
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def choice(instructions: object, options: Iterable[tuple[str, object]]) -> Question:
    """`options` are (label, description) pairs."""
    texts = tuple(
        label if description in (None, "") else f"{label}: {as_text(description)}"
        for label, description in options
    )
    return Question("choice", _or_nothing(instructions), texts, texts)


def score(instructions: object, levels: Sequence[object]) -> Question:
    meanings = tuple(map(as_text, levels))
    texts = tuple(f"level {index}: {level}" for index, level in enumerate(meanings))
    return Question("score", _or_nothing(instructions), texts, meanings)


def noul(
    instructions: object,
    false: object = None,
    true: object = None,
    labels: tuple[str, str] = ("false", "true"),
) -> Question:
    meanings = _or_nothing(false), _or_nothing(true)
    no = meanings[0] or "no, the statement does not hold"
    yes = meanings[1] or "yes, the statement holds"
    texts = f"{labels[0]}: {no}", f"{labels[1]}: {yes}"
    return Question("noul", _or_nothing(instructions), texts, meanings)


def _or_nothing(content: object) -> str:
    return "" if content is None else as_text(content)
