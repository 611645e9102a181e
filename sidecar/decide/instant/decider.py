"""The decider that answers with `instant`."""

import asyncio
import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from checkpoints.decoding import softmax
from checkpoints.encoder import POOLED_LAYERS, read_head, text_row
from sidecar.core import limits
from sidecar.core.answerers import INSTANT
from sidecar.core.decider import Answer, Decision, DecisionRequest, Selection, Timing
from sidecar.core.embedder import Floats
from sidecar.core.errors import RequestError
from sidecar.core.offload import offload
from sidecar.decide.instant import VARIANT
from sidecar.decide.instant.head import BOTH_SIDES, STYLES, Head
from sidecar.decide.instant.naming import bonus
from sidecar.decide.instant.rows import Ids, InstantRows, State, Wording
from sidecar.engine.embedder import SHORT_TEXT_CHARS, EngineEmbedder
from sidecar.engine.engine import Engine

FEW_ROWS = 32


@dataclass(frozen=True)
class _Prepared:
    state: State
    stems: frozenset[str]
    questions: list[tuple[Wording, Ids]]  # each with its state's row
    rows: list[Ids]  # each once, and sorted, so that the order of the options changes nothing
    seconds: float


class InstantDecider:
    def __init__(self, engine: Engine, embedder: EngineEmbedder) -> None:
        self._engine, self._embedder = engine, embedder
        self._builder: InstantRows | None = None

    @cached_property
    def _head(self) -> Head:
        return Head(read_head(VARIANT), np.einsum)

    async def decide(self, request: DecisionRequest) -> Decision:
        builder = self._builder = self._builder or InstantRows(await self._embedder.open(VARIANT))
        prepared = await offload(lambda: _prepare(builder, request), trivial=_is_short(request))
        future = self._engine.submit(VARIANT.key, list(map(text_row, prepared.rows)))
        scored = await asyncio.wrap_future(future)
        features = dict(zip(prepared.rows, scored.logits, strict=True))

        def answers() -> list[Answer]:
            found = []
            for asked, (wording, state) in zip(request.questions, prepared.questions, strict=True):
                options = np.concatenate([features[ids] for ids in wording.options])
                logits = self._logits(wording.style, features[state], options)
                for index, worth in enumerate(wording.worth):
                    logits[index] += bonus(worth, prepared.stems)
                cuts = replace(wording.cuts, state=prepared.state.dropped)
                found.append(Answer(asked, softmax(logits), cuts, INSTANT))
            return found

        few = len(prepared.rows) + len(prepared.questions) <= FEW_ROWS
        return Decision(
            model=INSTANT,
            selection=Selection(None, "model"),
            answers=await offload(answers, trivial=few),
            input_tokens=sum(map(len, prepared.rows)),
            state_tokens=len(prepared.state.ids) + prepared.state.dropped,
            timing=Timing(prepared.seconds, scored.queue_s, scored.inference_s),
        )

    def _logits(self, style: str, state: Floats, options: Floats) -> list[float]:
        head, width = self._head, state.shape[1] // (1 + POOLED_LAYERS)
        states = head.vectors(state[:, :width], state[:, -width:], "state")
        offered = head.vectors(options[:, :width], options[:, -width:], "option")
        if style != "noul":
            logits = head.among_options(states, offered)[0].tolist()
        else:
            yes, *no = head.holds(states.repeat(len(offered), 0), offered).tolist()
            logits = [BOTH_SIDES * no[0], BOTH_SIDES * yes] if no else [0, yes]
        temperature = float(head.weights["temperatures"][STYLES.index(style)])
        return [logit / temperature for logit in logits]


def _is_short(request: DecisionRequest) -> bool:
    if not isinstance(request.state, str) or len(request.questions) > FEW_ROWS:
        return False
    questions = [asked.question for asked in request.questions]
    texts = [text for each in questions for text in (each.instructions, *each.meanings)]
    return len(request.state) + sum(map(len, texts)) <= SHORT_TEXT_CHARS


def _prepare(builder: InstantRows, request: DecisionRequest) -> _Prepared:
    started = time.perf_counter()
    state, questions, tokens = builder.state(request.state), [], 0
    rows: set[Ids] = set()
    for asked in request.questions:
        wording = builder.wording(asked.question)
        state_ids = builder.state_ids(state, wording)
        questions.append((wording, state_ids))
        new = {state_ids, *wording.options} - rows
        rows |= new
        tokens += sum(map(len, new))
        if tokens > limits.REQUEST_TOKENS or len(rows) > limits.INSTANT_ROWS:
            problem = (
                f"more than {limits.REQUEST_TOKENS:,} tokens or {limits.INSTANT_ROWS:,} different "
                "options in all; ask fewer questions"
            )
            raise RequestError(("questions",), problem, "too_long")
    has_many_options = any(wording.worth for wording, _ in questions)
    stems = builder.stems(state) if has_many_options else frozenset()
    return _Prepared(state, stems, questions, sorted(rows), time.perf_counter() - started)
