"""The trainable encoder with its head: examples in, logits out."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bench.training.instant.examples import Example
from bench.training.instant.network import Trainable
from checkpoints.encoder import Encoder
from sidecar.decide.instant.head import BOTH_SIDES, STYLES, Head
from sidecar.decide.instant.rows import Ids, InstantRows, Wording
from sidecar.wire.typesafe import read_questions

HIDDEN = 256
LONGEST_STATE = 192  # tokens; one long row would widen every lane of its batch


@dataclass(frozen=True)
class Lesson:
    task: str
    state: Ids
    wording: Wording
    label: int

    @property
    def rows(self) -> tuple[Ids, ...]:
        return (self.state, *self.wording.options)


class Student:
    def __init__(self, encoder: Encoder, dtype: torch.dtype, compiled: bool) -> None:
        self.network, self._rows = Trainable(encoder, dtype, compiled), InstantRows(encoder)
        width = encoder.encoder.hidden_size
        inputs = ("state", "claim", "shared")
        self.head = {name: torch.randn(width, HIDDEN) / (9 * width) ** 0.5 for name in inputs}
        self.head |= {name: torch.zeros(HIDDEN) for name in ("hidden_bias", "lean", "gain")}
        self.head |= {"sharpness": torch.tensor([0.75, 0.8]), "enough": torch.tensor([0.1])}
        for tensor in self.head.values():
            tensor.requires_grad_()
        self.head["temperatures"] = torch.ones(len(STYLES))

    @property
    def tensors(self) -> dict[str, Tensor]:
        return self.network.adapter | self.head

    def lesson(self, example: Example) -> Lesson:
        [asked] = read_questions({"": example.question})
        wording, label = self._rows.wording(asked.question), example.label
        state = self._rows.state_ids(self._rows.state(example.state), wording)
        index = asked.labels.index(label) if isinstance(label, str) else int(label)
        return Lesson(example.task, state, wording, index)

    @torch.no_grad()
    def centre(self, sample: Sequence[Lesson]) -> None:
        """The encoder's vectors all point much the same way, which hides their differences."""
        states = self.network.encode([lesson.state for lesson in sample])
        options = self.network.encode([lesson.wording.options[0] for lesson in sample])
        blend = self.head["blend"] = torch.stack([1 / part.std(0).mean() for part in states])
        for side, (first, mean) in (("state", states), ("option", options)):
            self.head[f"{side}_centre"] = (first * blend[0] + mean * blend[1]).mean(0)

    def logits(self, lessons: Sequence[Lesson]) -> list[Tensor]:
        head = Head(self.head, torch.einsum)
        rows = list(dict.fromkeys(row for lesson in lessons for row in lesson.rows))
        place = {row: index for index, row in enumerate(rows)}
        first, mean = self.network.encode(rows)
        states = head.vectors(first, mean, "state")[[place[each.state] for each in lessons]]
        options = head.vectors(first, mean, "option")
        among = head.among_options(states, options)
        yes = head.holds(states, options[[place[each.wording.options[0]] for each in lessons]])
        no = head.holds(states, options[[place[each.wording.options[-1]] for each in lessons]])
        logits = []
        for lesson, every, if_yes, if_no in zip(lessons, among, yes, no, strict=True):
            if lesson.wording.style != "noul":
                logits.append(every[[place[row] for row in lesson.wording.options]])
            elif len(lesson.wording.options) == 2:
                logits.append(BOTH_SIDES * torch.stack((if_no, if_yes)))
            else:
                logits.append(torch.stack((torch.zeros(()), if_yes)))
        return logits

    def loss(self, lessons: Sequence[Lesson]) -> Tensor:
        pairs = zip(self.logits(lessons), lessons, strict=True)
        return torch.stack([-logits.log_softmax(0)[lesson.label] for logits, lesson in pairs]).sum()
