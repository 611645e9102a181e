"""A typed question, worded exactly as Laya saw questions in training."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["choice", "score", "noul"]
KINDS: tuple[Kind, ...] = ("choice", "score", "noul")  # in the order of the type embedding
MAX_OPTIONS = 255


@dataclass(frozen=True)
class Question:
    kind: Kind
    instructions: str
    options: tuple[str, ...]  # as the model reads them; their order changes the answer


def as_text(content: object) -> str:
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def choice(instructions: object, options: Iterable[tuple[str, object]]) -> Question:
    """`options` are (label, description) pairs."""
    texts = (
        label if description in (None, "") else f"{label}: {as_text(description)}"
        for label, description in options
    )
    return _question("choice", instructions, texts)


def score(instructions: object, levels: Sequence[object]) -> Question:
    texts = (f"level {index}: {as_text(level)}" for index, level in enumerate(levels))
    return _question("score", instructions, texts)


def noul(
    instructions: object,
    false: object = None,
    true: object = None,
    labels: tuple[str, str] = ("false", "true"),
) -> Question:
    no = "no, the statement does not hold" if false in (None, "") else as_text(false)
    yes = "yes, the statement holds" if true in (None, "") else as_text(true)
    return _question("noul", instructions, (f"{labels[0]}: {no}", f"{labels[1]}: {yes}"))


def _question(kind: Kind, instructions: object, options: Iterable[str]) -> Question:
    return Question(kind, "" if instructions is None else as_text(instructions), tuple(options))
