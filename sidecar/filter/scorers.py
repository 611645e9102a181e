"""Three ways to score how much a task needs a field, from 0 to 1."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from checkpoints import questions
from sidecar.core.decider import Asked, Decider, DecisionRequest
from sidecar.filter import need
from sidecar.filter.matcher import Matcher
from sidecar.filter.paths import Field, dotted
from sidecar.filter.rules import is_noise, is_template
from sidecar.filter.task import Task
from sidecar.wire.exact import dumps

Raw = tuple[float, ...]  # a field's score on its own, once for each reading of the task
USUAL_BYTES = 30


class Scorer(Protocol):
    name: str
    wording: str  # changes with the scale of its scores, so that a stored threshold stops applying
    threshold: float
    step: int  # fields to score between looks at the clock

    async def score(self, task: Task, fields: Sequence[Field]) -> list[Raw]:
        """A subtree that scores below the threshold goes without its leaves being scored."""

    def weigh(self, leaves: Sequence[Field], scores: Sequence[Raw]) -> list[float]:
        """The final scores, given all of one payload's leaves that there was time for."""
        return list(map(max, scores))


class RuleScorer(Scorer):
    name, wording, threshold, step = "rules", "1", 0.5, 512

    async def score(self, task: Task, fields: Sequence[Field]) -> list[Raw]:
        return [(not all(is_noise(task, leaf) for leaf in f.leaves or [f]),) for f in fields]


class EmbeddingScorer(Scorer):
    """A field's share of the request's need, per byte: a short field is cheap to keep in doubt."""

    name, wording, threshold, step = "embedding", "1", 0.0006, 48

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher

    async def score(self, task: Task, fields: Sequence[Field]) -> list[Raw]:
        # Each turn is read apart, so that it can only add to what the request keeps.
        asked = [task.request, *task.history]
        # A subtree's name says too little about its leaves, so only link templates go whole.
        useful = [not all(map(is_template, field.leaves or [field])) for field in fields]
        scores: list[Raw] = [(is_useful,) * len(asked) for is_useful in useful]
        if leaves := {n: field for n, field in enumerate(fields) if useful[n] and not field.leaves}:
            odds = await self._odds(task, asked, list(leaves.values()))
            for n, column in zip(leaves, odds, strict=True):
                scores[n] = tuple(column)
        return scores

    def weigh(self, leaves: Sequence[Field], scores: Sequence[Raw]) -> list[float]:
        """A request that points clearly at some fields leaves little for the others."""
        odds = np.array(scores, float)  # [leaves, readings]
        shares = (odds / np.maximum(odds.sum(0), 1e-300)).max(1)
        worth = shares * USUAL_BYTES / [leaf.bytes / leaf.count for leaf in leaves]
        return list((worth / (1 + worth)).tolist())

    async def _odds(self, task: Task, asked: list[str], leaves: list[Field]) -> list[list[float]]:
        """[leaves, asked]"""
        phrases = [phrase for leaf in leaves for phrase in need.phrases(leaf)]
        requests, names = np.split(await self._matcher.vectors([*asked, *phrases]), [len(asked)])

        def logits() -> need.Array:
            facts = np.array([[need.facts(task, leaf) for leaf in leaves]], np.float32)
            pairs = names.reshape(len(leaves), 2, -1)
            return need.logits(np.einsum, self._matcher.head, requests, pairs, facts)

        return list(np.exp((await asyncio.to_thread(logits)).T, dtype=float).tolist())


class LayaScorer(Scorer):
    """One yes/no question a field. Its threshold is a guess until calibrated on real weights."""

    name, wording, threshold, step = "laya", "1", 0.35, 4

    def __init__(self, decider: Decider) -> None:
        self._decider = decider

    async def score(self, task: Task, fields: Sequence[Field]) -> list[Raw]:
        state = {
            "request": task.request[:600],
            "result_of": task.tool,
            "next_tools": [f"{name}({', '.join(arguments)})" for name, arguments in task.tools],
            "recent": task.history[-2:],
        }
        asked = [
            Asked(n, questions.noul(_question(f)), (False, True)) for n, f in enumerate(fields)
        ]
        request = DecisionRequest({k: v for k, v in state.items() if v}, asked, "laya-auto")
        answers = (await self._decider.decide(request)).answers
        return [(answer.probabilities[1],) for answer in answers]


def _question(field: Field) -> str:
    holds = (
        ", ".join(leaf.keys[-1] for leaf in field.leaves)
        if field.leaves
        else dumps(field.samples[0])
    )
    name = dotted(field.path)[-120:]
    return f"Is the field {name} ({holds[:120]}) needed for the request or a next tool?"
