"""From labelled cases to a pack, measured beside whatever answers those questions today."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from checkpoints.manifest import ENCODER, Variant
from sidecar.core.decider import Answer, Decider, DecisionRequest
from sidecar.core.errors import SetupError, UnavailableError
from sidecar.core.gateway import QUESTIONS as ROUTING
from sidecar.decide.best import BestDecider
from sidecar.decide.packs.pack import Pack
from sidecar.engine.embedder import EngineEmbedder
from sidecar.engine.engine import Engine
from sidecar.tools.learn import splits
from sidecar.tools.learn.cases import Case
from sidecar.tools.learn.scoring import quality
from sidecar.tools.learn.training import FOLDS, Examples, train
from sidecar.tools.terminal import progress
from sidecar.wire.typesafe import read_questions

LEAST_CASES, LEAST_HELD_OUT = 30, 3
MOST_CASES = 12_000  # training holds a few matrices of cases by cases
CHUNK = 64
COMPARISON_S = 60  # Laya on a CPU is too slow to answer every held-out case
# The routing formula pays for a stronger model whenever the topic's confidence is under 0.8, though
# the likeliest topic is then mostly right. On folds of routing.jsonl this factor takes the right
# routes from 70% to 73%, and is the largest that keeps the topic's ECE under 0.05.
TOPIC_SHARPNESS, SHARPENED_FROM_CASES = 1.75, 5000

Quality = dict[str, dict[str, Any]]  # by question id


async def learn_pack(
    engine: Engine, name: str, cases: Sequence[Case], questions: dict[str, Any]
) -> tuple[Pack, list[Case]]:
    """The pack, and the cases that were held out of it."""
    if len(cases) > MOST_CASES:
        raise SetupError(
            f"There are {len(cases):,} cases; a pack learns from {MOST_CASES:,} at most."
        )
    texts = [case.text for case in cases]
    part = splits.parts(texts)
    held = part < splits.HELD_OUT_PARTS
    labels = np.array([[case.labels.get(key, -1) for key in questions] for case in cases])
    _check_enough(labels, held, part, list(questions))
    embedder, chunks = EngineEmbedder(engine), []
    with progress("encoding", len(texts)) as advance:
        for start in range(0, len(texts), CHUNK):
            chunks.append(await embedder.embed(Variant(ENCODER), texts[start : start + CHUNK]))
            advance(len(chunks[-1].texts))
    read = [text.read for chunk in chunks for text in chunk.texts]
    examples = Examples(np.concatenate([chunk.features for chunk in chunks]), read, labels)
    sizes = [len(asked.labels) for asked in read_questions(questions)]
    with progress("training", len(sizes) + 1) as advance:
        features, heads, least = train(examples.where(~held), part[~held] % FOLDS, sizes, advance)
    if len(cases) >= SHARPENED_FROM_CASES:
        is_topic = [question == ROUTING["primary_topic"] for question in questions.values()]
        factors = np.where(np.repeat(is_topic, sizes), TOPIC_SHARPNESS, 1)
        heads = heads.times(factors.astype(np.float32))
    field = "request" if all(case.is_request for case in cases) else None
    pack = Pack(name, ENCODER, questions, field, least, {}, features, heads)
    held_out = [case for case, out in zip(cases, held, strict=True) if out]
    answers = await answer_all(BestDecider(engine, {name: pack}), pack.model, held_out, questions)
    measured = {
        key: {figure: found[figure] for figure in ("cases", "accuracy", "ece")}
        for key, found in measure(answers, held_out).items()
    }
    return replace(pack, quality={"trained_on": int((~held).sum()), "held_out": measured}), held_out


async def answer_all(
    decider: Decider,
    model: str,
    cases: Sequence[Case],
    questions: dict[str, Any],
    seconds: float = float("inf"),
) -> list[list[Answer]]:
    """For as many of the cases as there is time for."""
    asked, stop, answers = read_questions(questions), time.monotonic() + seconds, []
    with progress(f"asking {model}", len(cases)) as advance:
        for case in cases:
            labelled = [each for each in asked if each.id in case.labels]
            answers.append(
                (await decider.decide(DecisionRequest(case.state, labelled, model))).answers
            )
            advance(1)
            if time.monotonic() > stop:
                break
    return answers


def measure(answers: Sequence[Sequence[Answer]], cases: Sequence[Case]) -> Quality:
    found: dict[str, list[tuple[Answer, int]]] = {}
    for case, answered in zip(cases, answers, strict=False):
        for answer in answered:
            key = str(answer.asked.id)
            found.setdefault(key, []).append((answer, case.labels[key]))
    measured = {}
    for key, pairs in found.items():
        given, labels = zip(*pairs, strict=True)
        answerer = statistics.mode(answer.model for answer in given)
        measured[key] = quality([each.probabilities for each in given], labels) | {"by": answerer}
    return measured


async def compare(engine: Engine, pack: Pack, held_out: list[Case]) -> tuple[Quality, Quality]:
    """The new pack and today's answerer on the same cases; the latter is empty if there is none."""
    questions = dict(pack.questions)
    try:
        theirs = await answer_all(BestDecider(engine), "auto", held_out, questions, COMPARISON_S)
    except UnavailableError:
        theirs = []
    cases = held_out[: len(theirs)] or held_out
    ours = await answer_all(BestDecider(engine, {pack.name: pack}), pack.model, cases, questions)
    return measure(ours, cases), measure(theirs, cases)


def is_worse(ours: Quality, theirs: Quality) -> bool:
    """Than a pack that it would replace, summed over the questions that such a pack answers."""
    rivals = [key for key, found in theirs.items() if found["by"].startswith("pack/")]
    return bool(sum(ours[key]["accuracy"] - theirs[key]["accuracy"] for key in rivals) < 0)


def _check_enough(labels: np.ndarray, held: np.ndarray, part: np.ndarray, keys: list[str]) -> None:
    for key, column in zip(keys, labels.T, strict=True):
        has = column >= 0
        if has.sum() < LEAST_CASES or len(set(column[has & ~held])) < 2:
            raise SetupError(
                f"{key} has {has.sum()} labelled cases. It needs {LEAST_CASES} or more, "
                "with at least two different labels."
            )
        if (has & held).sum() < LEAST_HELD_OUT or len(set(part[has & ~held] % FOLDS)) < 2:
            raise SetupError(
                f"Too few cases of {key} differ from one another to hold some out: "
                "near-duplicates count as one. Add more varied ones."
            )
