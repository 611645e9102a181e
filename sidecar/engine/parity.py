"""How far a device or a precision is from CPU fp32, on a fixed set of questions."""

import numpy as np

from checkpoints import questions
from checkpoints.checkpoint import Checkpoint
from checkpoints.encoder import Encoder
from checkpoints.questions import KINDS
from padding.batches import Logits, Row

TOLERANCE = 0.02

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


def probe_rows(checkpoint: Checkpoint | Encoder) -> list[Row]:
    if isinstance(checkpoint, Encoder):
        return [text.row for text in checkpoint.texts([_SHORT, questions.as_text(_LONG)])]
    states = [checkpoint.rows.state(content) for content in (_SHORT, _LONG)]
    return [checkpoint.rows.row(question, state)[0] for state in states for question in _QUESTIONS]


def worst_gap(
    checkpoint: Checkpoint | Encoder, rows: list[Row], logits: list[Logits], reference: list[Logits]
) -> float:
    """The largest difference in any probability, or an encoder's relative error; at most 1."""
    if isinstance(checkpoint, Encoder):
        error = float(np.linalg.norm(np.subtract(logits, reference)) / np.linalg.norm(reference))
        return error if error <= 1 else 1.0
    decode = checkpoint.spec.temperatures.probabilities
    gaps = [
        abs(p - q)
        for row, ours, theirs in zip(rows, logits, reference, strict=True)
        for p, q in zip(decode(KINDS[row.kind], ours), decode(KINDS[row.kind], theirs), strict=True)
    ]
    return max(gaps) if all(gap <= 1 for gap in gaps) else 1.0
