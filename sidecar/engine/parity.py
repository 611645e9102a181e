"""How far a device or a precision is from CPU fp32, on a fixed set of questions."""

from dataclasses import dataclass

import numpy as np

from checkpoints import questions
from checkpoints.checkpoint import Checkpoint
from checkpoints.decoding import most_likely
from checkpoints.encoder import Encoder
from checkpoints.questions import KINDS
from padding.batches import Logits, Row

# A sound fp16 GPU has been seen 0.026 off on the published weights, and bf16 0.085.
WORST_GAP, MEAN_GAP = 0.04, 0.01
CLEAR_LEAD = 0.02  # an answer that leads by more on the CPU may not change
ENCODER_ERROR = 0.02

_SHORT = "The parcel arrived wet and the invoice shows 212.40 instead of 122.40."
# Longer than a local layer's window, and structured.
_LONG = {
    "subject": "Nightly export fails since the upgrade",
    "log": [f"03:{minute}:07 worker {minute % 4} timed out after 30 s" for minute in range(10, 22)],
    "note": "Finance needs the figures before noon, or payroll will be late.",
}
_QUESTIONS = (
    questions.noul("Is the writer asking for money back?"),
    questions.score("How soon must someone act?", ["this month", "this week", "today", "at once"]),
    questions.choice(
        "Who should handle this?",
        [("billing", "invoices"), ("shipping", "parcels"), ("engineering", "faults"), ("none", "")],
    ),
)


def everyday_requests(checkpoint: Checkpoint, seed: int) -> list[list[Row]]:
    """To time: one question, then three. Each seed gives other lengths."""
    state = checkpoint.rows.state(" ".join([_SHORT] * 6).split(" ", seed * 7 % 60)[-1])
    rows = [checkpoint.rows.row(question, state)[0] for question in _QUESTIONS]
    return [rows[:1], rows]


def probe_rows(checkpoint: Checkpoint | Encoder) -> list[Row]:
    if isinstance(checkpoint, Encoder):
        return [text.row for text in checkpoint.texts([_SHORT, questions.as_text(_LONG)])]
    states = [checkpoint.rows.state(content) for content in (_SHORT, _LONG)]
    return [checkpoint.rows.row(question, state)[0] for state in states for question in _QUESTIONS]


@dataclass(frozen=True)
class Gap:
    """Differences in probability; for an encoder, the relative error of its features."""

    worst: float
    mean: float  # over the questions, of each one's worst
    changed: int = 0  # clear answers
    limits: tuple[float, float] = WORST_GAP, MEAN_GAP

    @property
    def problem(self) -> str | None:
        worst_limit, mean_limit = self.limits
        if self.worst > worst_limit:
            return f"is {self.worst:.3f} from CPU fp32, over the limit of {worst_limit}"
        if self.mean > mean_limit:
            return f"is {self.mean:.3f} from CPU fp32 on average, over the limit of {mean_limit}"
        return f"changes {self.changed} of CPU fp32's clear answers" if self.changed else None

    def __str__(self) -> str:
        return f"{self.worst:.4f} from CPU fp32 at worst, {self.mean:.4f} on average"


def measure_gap(
    checkpoint: Checkpoint | Encoder, rows: list[Row], logits: list[Logits], reference: list[Logits]
) -> Gap:
    if not all(np.isfinite(part).all() for part in (*logits, *reference)):
        return Gap(1.0, 1.0)
    if isinstance(checkpoint, Encoder):
        difference = np.ravel(logits) - np.ravel(reference)
        error = float(np.linalg.norm(difference) / np.linalg.norm(reference))
        return Gap(error, error, limits=(ENCODER_ERROR, ENCODER_ERROR))
    decode = checkpoint.spec.temperatures.probabilities
    return compare(
        [decode(KINDS[row.kind], each) for row, each in zip(rows, logits, strict=True)],
        [decode(KINDS[row.kind], each) for row, each in zip(rows, reference, strict=True)],
    )


def compare(answers: list[list[float]], expected: list[list[float]]) -> Gap:
    """Each holds the probabilities of every question."""
    gaps, changed = [], 0
    for ours, theirs in zip(answers, expected, strict=True):
        gaps.append(float(np.abs(np.subtract(ours, theirs)).max()))
        changed += max(theirs) - theirs[most_likely(ours)] > CLEAR_LEAD
    return Gap(max(gaps), sum(gaps) / len(gaps), changed)
