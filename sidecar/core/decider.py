"""What a decider takes and gives, whatever the wire format. No tensors, no HTTP."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from checkpoints.decoding import confidence
from checkpoints.questions import Question
from checkpoints.rows import Cuts
from sidecar.core.errors import Location


@dataclass(frozen=True)
class Asked:
    """A question, with the caller's own names for it and for its options."""

    id: str | int  # its key, or its index where questions come as an array
    question: Question
    labels: tuple[object, ...]
    sent: Mapping[str, Any] = field(default_factory=dict)  # in TypeSafe's shape, to pass it on

    @property
    def where(self) -> Location:
        return ("questions", self.id)


@dataclass(frozen=True)
class DecisionRequest:
    state: object
    questions: Sequence[Asked]
    model: str | None = None
    lang: str | None = None
    private_because: str = ""  # set if the text is already known to be private
    cache: bool = True  # false for bulk work, whose answers would push out those of users


@dataclass(frozen=True)
class Answer:
    asked: Asked
    probabilities: list[float]
    cuts: Cuts
    model: str
    reported: Mapping[str, Any] | None = None  # another server's own figures, in TypeSafe's shape
    cut_elsewhere: bool = False  # that server lost tokens, and how many is not known

    @property
    def confidence(self) -> float:
        return confidence(self.asked.question.kind, self.probabilities)

    @property
    def truncated(self) -> bool:
        return self.cuts.truncated or self.cut_elsewhere


@dataclass(frozen=True)
class Selection:
    checkpoint: str | None  # None if Laya answered nothing
    reason: str
    fallback: bool = False  # the checkpoint that suits the text is not served
    pack: str | None = None  # if one knew a question: answered, unfamiliar or unavailable


@dataclass(frozen=True)
class Timing:
    tokenize_s: float
    queue_s: float
    inference_s: float


@dataclass(frozen=True)
class Escalation:
    provider: str
    questions: list[str]  # those answered with too little confidence
    status: Literal["answered", "kept_local", "failed"]
    reason: str | None = None  # why the first answers stand


@dataclass(frozen=True)
class Decision:
    model: str
    selection: Selection
    answers: list[Answer]
    input_tokens: int
    state_tokens: int
    timing: Timing
    cost_usd: float = 0
    escalation: Escalation | None = None


class Decider(Protocol):
    async def decide(self, request: DecisionRequest) -> Decision:
        """Raises RequestError or UnavailableError. Cancelling it drops the work."""

    async def share_read(self, request: DecisionRequest) -> float:
        """How much of the state every question would see, from 0 to 1. Only tokenizes."""
