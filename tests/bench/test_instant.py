import random

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from bench.training.instant import examples, train
from bench.training.instant.student import Student
from bench.training.near_copies import NearCopies
from checkpoints.encoder import Encoder
from sidecar.decide.instant import VARIANT
from sidecar.decide.instant.head import STYLES
from tests.support.samples import QUESTIONS, call, probabilities


def new_student(encoder):
    torch.manual_seed(0)
    return Student(Encoder.open(encoder), torch.float32, compiled=False)


def test_serving_computes_what_training_does(encoder, packed):
    student, shipped = new_student(encoder), load_file(VARIANT.adapter)
    for tensors in (student.network.adapter, student.head):
        tensors |= {name: each.float() for name, each in shipped.items()}
    described = {"type": "noul", "criteria": {"true": "It leaks", "false": "It is dry"}}
    many = {"type": "choice", "instructions": "Which?", "criteria": list("abcdefgh")}
    questions, state = QUESTIONS | {"described": described, "many": many}, "It leaks. " * 40
    trained = []
    for question in questions.values():
        lesson = student.lesson(examples.Example("", state, question, 0))
        temperature = student.head["temperatures"][STYLES.index(lesson.wording.style)]
        shares = (student.logits([lesson])[0] / temperature).softmax(0).tolist()
        trained += shares[1:] if question["type"] == "noul" else shares
    served = packed.post("/decisions", json=call(state, questions, model="instant")).json()
    assert probabilities(served["answers"]) == pytest.approx(trained, abs=1e-3)


def test_a_resumed_run_ends_where_an_unbroken_one_does(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "SAVE_EVERY", 1)
    chosen = examples.epoch([], random.Random(0))[0][:3]

    def run(state, stop_at=None):
        student = new_student(encoder)
        lessons = list(map(student.lesson, chosen))
        student.centre(
            lessons + [student.lesson(each) for each in examples.held_out_examples()[:9]]
        )
        before = student.loss(lessons).item()
        steps = [None if number == stop_at else lessons for number in range(3)]
        train.train(student, steps, [], state)
        return before, student.loss(lessons).item()

    before, unbroken = run(tmp_path / "a.pt")
    with pytest.raises(TypeError):
        run(tmp_path / "b.pt", stop_at=2)
    assert unbroken < before
    assert np.isclose(run(tmp_path / "b.pt")[1], unbroken, atol=1e-4)


def test_near_copies():
    known = NearCopies(["Calculate the probability of drawing a king from a deck of cards."])
    assert {"request": "calculate the probability of drawing a King from a deck"} in known
    assert "Calculate the probability of rain in Oslo tomorrow." not in known
