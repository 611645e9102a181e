"""Requests and rows to test with."""

import numpy as np

from padding.batches import Row
from sidecar.wire.typesafe import TypeSafeCall

WORDS = ["the", "boiler", "failed", "again", "and", "tenant", "wants", "42", "euros", "back", "é"]
QUESTIONS = {
    "trade": {
        "type": "choice",
        "instructions": "Who should be sent?",
        "criteria": {"plumber": "water and heating", "electrician": "wiring", "nobody": None},
    },
    "urgency": {
        "type": "score",
        "instructions": "How soon?",
        "criteria": ["later", "today", "now"],
    },
    "refund": {"type": "noul", "instructions": "Is money asked for?"},
}


def call(state="The boiler is leaking and the tenant wants a refund.", questions=None, **fields):
    return {"model": "laya", "state": state, "questions": questions or QUESTIONS, **fields}


def nouls(count, state="Flats 3 and 8 are empty."):
    ask = "Is flat {} empty?".format
    return call(state, {f"q{n}": {"type": "noul", "instructions": ask(n)} for n in range(count)})


def text(rng, words):
    return " ".join(rng.choices(WORDS, k=words))


def random_call(rng, longest=700):
    questions = {}
    for index in range(rng.randint(1, 6)):
        kind = rng.choice(["choice", "score", "noul"])
        question = {"type": kind, "instructions": text(rng, rng.choice([1, 8, 30]))}
        count = rng.choice([1, 2, 3, 7, 12, 60])
        if kind == "choice":
            question["criteria"] = {str(n): text(rng, rng.choice([0, 0, 5])) for n in range(count)}
        elif kind == "score":
            question["criteria"] = [text(rng, 3) for _ in range(min(count, 10))]
        questions[f"q{index}"] = question
    state = text(rng, int(longest ** rng.random()))
    return call(rng.choice([state, {"note": state}, [{"said": state}, "ok"]]), questions)


def rows_of(checkpoint, body):
    request = TypeSafeCall(body).request
    state = checkpoint.rows.state(request.state)
    return [checkpoint.rows.row(asked.question, state)[0] for asked in request.questions]


def row(length, mark=0):
    """Distinct for each `mark`."""
    return Row(np.full(length, mark, np.int32), np.array([0], np.int32), kind=0)


def probabilities(answers):
    """Every probability in a reply's answers, ours or upstream's, as one flat list."""
    return [
        p
        for answer in answers.values()
        for p in ([answer["noul"]] if "noul" in answer else answer["probabilities"].values())
    ]
