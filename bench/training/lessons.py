"""The labelled requests as batches, each with its loss."""

import json
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout, pad, softplus

from sidecar.filter import need, paths, skills
from sidecar.filter.protection import protected
from sidecar.filter.rules import is_template
from sidecar.filter.task import Task

SKILL_REQUESTS = 28  # a batch
MATCH_WIDTH, HIDDEN_WIDTH, DROPOUT = 96, 32, 0.3


@dataclass(frozen=True)
class SkillLesson:
    texts: list[str]  # the requests, then the skills
    needed: Tensor  # [requests, skills]

    def loss(self, vectors: Tensor, head: dict[str, Tensor]) -> Tensor:
        """Each needed skill, or "none", against all that are not needed."""
        requests, offered = vectors.split(list(self.needed.shape))
        logits = pad(skills.SHARPNESS * requests @ offered.T, (0, 1), value=skills.NO_SKILL)
        needed = torch.cat((self.needed, ~self.needed.any(1, keepdim=True)), 1)
        rivals = logits.masked_fill(needed, -math.inf).logsumexp(1, keepdim=True)
        return softplus(rivals - logits)[needed].mean()


@dataclass(frozen=True)
class FieldLesson:
    texts: list[str]  # the requests, then each distinct phrase
    phrases: Tensor  # [fields, 2], into texts
    facts: Tensor  # [requests, fields, facts]
    needed: Tensor  # [requests, fields]

    def loss(self, vectors: Tensor, head: dict[str, Tensor]) -> Tensor:
        requests, names = vectors[: len(self.needed)], vectors[self.phrases]
        logits: Tensor = need.logits(
            torch.einsum, head, requests, names, self.facts, lambda x: dropout(x, DROPOUT)
        )
        return -logits.log_softmax(1)[self.needed].mean()


def skill_lessons() -> Iterator[SkillLesson]:
    for catalogue in records("skills"):
        offered, cases = catalogue["skills"], catalogue["cases"]
        random.shuffle(cases)
        batches = round(len(cases) / SKILL_REQUESTS)
        for batch in (cases[n::batches] for n in range(batches)):
            yield SkillLesson(
                [*(case["request"] for case in batch), *skills.phrases(offered)],
                torch.tensor([[name in case["needed"] for name in offered] for case in batch]),
            )


def field_lessons() -> Iterator[FieldLesson]:
    for record in records("fields"):
        cases, every = record["cases"], paths.leaves(record["payload"])
        tasks = [Task(case["request"], record["tool"]) for case in cases]
        safe = protected(every, tasks[0])
        fields = [leaf for leaf in every if leaf.path not in safe and not is_template(leaf)]
        pairs = list(map(need.phrases, fields))
        texts = [task.request for task in tasks] + sorted({text for p in pairs for text in p})
        yield FieldLesson(
            texts,
            torch.tensor([list(map(texts.index, pair)) for pair in pairs]),
            torch.tensor([[need.facts(task, f) for f in fields] for task in tasks]).float(),
            torch.tensor([[paths.dotted(f.path) in c["critical"] for f in fields] for c in cases]),
        )


def new_field_head(width: int, facts: int) -> dict[str, Tensor]:
    head = {
        "closeness": torch.full((2,), 0.3),
        "asked": 0.1 * torch.randn(width, MATCH_WIDTH),
        "offered": 0.1 * torch.randn(2, width, MATCH_WIDTH),
        "facts": 0.1 * torch.randn(facts, HIDDEN_WIDTH),
        "names": 0.2 * torch.randn(2, width, HIDDEN_WIDTH),
        "out": 0.1 * torch.randn(HIDDEN_WIDTH),
        "direct": torch.zeros(facts),
        "emphasis": torch.zeros(width, facts),
    }
    return {name: tensor.requires_grad_() for name, tensor in head.items()}


def records(folder: str) -> Iterator[Any]:
    for path in sorted((Path(__file__).parent / folder).glob("*.jsonl")):
        yield from map(json.loads, path.read_bytes().splitlines())
