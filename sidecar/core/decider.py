"""What a decider takes and gives, whatever the wire format. No tensors, no HTTP."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from checkpoints.questions import Question
from checkpoints.rows import Cuts
from sidecar.core.errors import Location


@dataclass(frozen=True)
class Asked:
    """A question, with the caller's own names for it and for its options."""

    id: str | int  # its key, or its index where questions come as an array
    question: Question
    labels: tuple[object, ...]

    @property
    def where(self) -> Location:
        return ("questions", self.id)


@dataclass(frozen=True)
class DecisionRequest:
    state: object
    questions: Sequence[Asked]
    model: str | None = None
    lang: str | None = None


@dataclass(frozen=True)
class Answer:
    asked: Asked
    probabilities: list[float]
    cuts: Cuts
    model: str


@dataclass(frozen=True)
class Selection:
    checkpoint: str | None  # None if packs answered everything
    reason: str
    fallback: bool = False  # the checkpoint that suits the text is not served
    pack: str | None = None  # if one knew a question: answered, unfamiliar or unavailable


@dataclass(frozen=True)
class Timing:
    tokenize_s: float
    queue_s: float
    inference_s: float


@dataclass(frozen=True)
class Decision:
    model: str
    selection: Selection
    answers: list[Answer]
    input_tokens: int
    state_tokens: int
    timing: Timing


class Decider(Protocol):
    async def decide(self, request: DecisionRequest) -> Decision:
        """Raises RequestError or UnavailableError. Cancelling it drops the work."""

    async def share_read(self, request: DecisionRequest) -> float:
        """How much of the state every question would see, from 0 to 1. Only tokenizes."""
