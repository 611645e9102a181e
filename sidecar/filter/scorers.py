"""Three ways to score how much a task needs a field, from 0 to 1."""

import math
import re
from collections.abc import Sequence
from typing import Protocol

from checkpoints import questions
from sidecar.decisions.types import Asked, Decider, DecisionRequest
from sidecar.exact import dumps
from sidecar.filter.paths import Field, dotted, parent, stems, words
from sidecar.filter.similarity import Similarity
from sidecar.filter.task import Task

LINK_WORDS = stems("link url href open download website page browser click share send")
LINK_WORDS |= stems("pdf photo picture avatar image")
FILLER = stems("the and for with this that what how has have was are our you can its any")
FILLER |= stems("from not id at is of to in url")
ESSENTIALS = "name, title, status, amount, date, who and when"
_FOR_PROGRAMS = re.compile(r"\{|^/|^git|://api[.-]|/api/|/v\d+/")  # templates and API addresses
_OPAQUE_KEY = re.compile(r"\b(?:node id|gravatar|etag|fingerprint|checksum|signature|hash)\b")


class Scorer(Protocol):
    name: str
    wording: str  # changes whenever its scores would, so that a stored threshold stops applying
    threshold: float
    step: int  # fields to score between looks at the clock

    async def score(self, task: Task, fields: Sequence[Field]) -> list[float]:
        """A subtree that scores below the threshold goes without its leaves being scored."""


def is_link(leaf: Field) -> bool:
    present = [value for value in leaf.samples if value]
    return bool(present) and all(
        isinstance(v, str) and re.match(r"\w+://\S+$|git@|/\w+/\S+$", v) for v in present
    )


def is_named(task: Task, text: str) -> bool:
    return bool((stems(text) - FILLER) & task.stems)


def is_noise(task: Task, leaf: Field) -> bool:
    """A link template; or an API's address or an opaque token that nobody asked for."""
    if is_link(leaf):
        links = [value for value in leaf.samples if value]
        if any("{" in link for link in links):
            return True
        asked = task.stems & LINK_WORDS and leaf.own_words in (("url",), ("href",), ("self",))
        suspect = all(map(_FOR_PROGRAMS.search, links)) and not asked
    else:
        suspect = bool(_OPAQUE_KEY.search(" ".join(leaf.own_words)))
    return suspect and not is_named(task, leaf.keys[-1])


class RuleScorer:
    name, wording, threshold, step = "rules", "1", 0.5, 512

    async def score(self, task: Task, fields: Sequence[Field]) -> list[float]:
        return [float(any(not is_noise(task, leaf) for leaf in f.leaves or [f])) for f in fields]


class EmbeddingScorer:
    """A logistic model of need, less a charge for size: a short field is cheap to keep in doubt."""

    name, wording, threshold, step = "embedding", "1", 0.003, 48
    # Fitted on the calibration tasks by bench/filter_quality.py --fit.
    WEIGHTS = (
        -2.6,
        0.59,
        -0.02,
        0.21,
        1.08,
        -0.04,
        1.26,
        -0.48,
        0.09,
        -0.99,
        -1.63,
        -0.27,
        -0.68,
        0.06,
    )
    SIZE_CHARGE = 0.5

    def __init__(self, similarity: Similarity) -> None:
        self._similarity = similarity

    async def score(self, task: Task, fields: Sequence[Field]) -> list[float]:
        # A subtree's name says too little about its leaves, so only the rules drop one whole.
        scores = await RuleScorer().score(task, fields)
        open_ = [n for n, field in enumerate(fields) if scores[n] and not field.leaves]
        for n, row in zip(
            open_, await self.features(task, [fields[n] for n in open_]), strict=True
        ):
            need = sum(weight * value for weight, value in zip(self.WEIGHTS, row, strict=True))
            charge = self.SIZE_CHARGE * math.log(fields[n].bytes / fields[n].count / 30)
            scores[n] = 1 / (1 + math.exp(charge - need))
        return scores

    async def features(self, task: Task, fields: Sequence[Field]) -> list[list[float]]:
        if not fields:
            return []
        texts = [_phrase(f.keys[-2:]) for f in fields]
        texts += [_phrase([key for key in parent(f.path) if key][-1:]) or "record" for f in fields]
        closeness = (
            await self._similarity.of([task.request, *task.history[-1:], ESSENTIALS], texts)
        ).tolist()
        *asked, essential = closeness
        best = [max(column) for column in zip(*asked, strict=True)]
        return [
            [
                1.0,
                10 * best[n],
                10 * best[n + len(fields)],
                10 * essential[n],
                is_named(task, f.keys[-1]),
                is_named(task, " ".join(f.keys[:-1])),
                is_named(task, " ".join(v[:200] for v in f.samples if isinstance(v, str)))
                and not is_link(f),
                is_link(f),
                is_link(f) and bool(task.stems & LINK_WORDS),
                all(isinstance(value, bool) for value in f.samples),
                all(value in (None, "", [], {}) for value in f.samples),
                min(len(f.keys), 5),
                min(len(f.own_words), 4),
                bool(f.own_words) and f.own_words[-1] == "id",
            ]
            for n, f in enumerate(fields)
        ]


class LayaScorer:
    """One yes/no question a field. Its threshold is a guess until calibrated on real weights."""

    name, wording, threshold, step = "laya", "1", 0.35, 4

    def __init__(self, decider: Decider) -> None:
        self._decider = decider

    async def score(self, task: Task, fields: Sequence[Field]) -> list[float]:
        state = {
            "request": task.request[:600],
            "result_of": task.tool,
            "next_tools": [f"{name}({', '.join(arguments)})" for name, arguments in task.tools],
            "recent": task.history,
        }
        asked = [
            Asked(n, questions.noul(_question(f)), (False, True)) for n, f in enumerate(fields)
        ]
        request = DecisionRequest({k: v for k, v in state.items() if v}, asked, "laya-auto")
        return [answer.probabilities[1] for answer in (await self._decider.decide(request)).answers]


def _phrase(keys: Sequence[str]) -> str:
    return " ".join(word for key in keys for word in words(key))


def _question(field: Field) -> str:
    holds = (
        ", ".join(leaf.keys[-1] for leaf in field.leaves)
        if field.leaves
        else dumps(field.samples[0])
    )
    name = dotted(field.path)[-120:]
    return f"Is the field {name} ({holds[:120]}) needed for the request or a next tool?"
