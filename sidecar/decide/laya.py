"""The decider that answers with the Laya checkpoints."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from checkpoints.errors import OptionsDoNotFitError
from checkpoints.manifest import PUBLISHED
from checkpoints.rows import Cuts
from padding.batches import Row
from sidecar.core import limits
from sidecar.core.decider import Answer, Asked, Decision, DecisionRequest, Selection, Timing
from sidecar.core.errors import RequestError
from sidecar.core.offload import offload
from sidecar.decide.selection import NoCheckpointError, select_checkpoint
from sidecar.engine.engine import Engine
from sidecar.engine.scheduler import Scored

FEW_QUESTIONS = 16
WORKERS = 4  # enough that a few huge states do not hold up the small ones


@dataclass(frozen=True)
class _Prepared:
    selection: Selection
    name: str
    questions: list[Asked]
    rows: list[Row]
    cuts: list[Cuts]
    state_tokens: int
    seconds: float


class LayaDecider:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._workers = ThreadPoolExecutor(WORKERS, "tokenize")

    async def decide(self, request: DecisionRequest, only_fitting: bool = False) -> Decision:
        """`only_fitting` leaves out each question whose options the window cannot keep apart."""
        prepared = await self._prepared(request, only_fitting)
        future = self._engine.submit(prepared.name, prepared.rows, request.cache)
        scored = future.result() if future.done() else await asyncio.wrap_future(future)
        few = len(prepared.rows) <= FEW_QUESTIONS
        return await offload(lambda: self._decode(prepared, scored), trivial=few)

    async def share_read(self, request: DecisionRequest, only_fitting: bool = False) -> float:
        prepared = await self._prepared(request, only_fitting)
        dropped = max((cuts.state for cuts in prepared.cuts), default=0)
        return 1 - dropped / max(1, prepared.state_tokens)

    async def _prepared(self, request: DecisionRequest, only_fitting: bool) -> _Prepared:
        return await asyncio.wrap_future(self._workers.submit(self._prepare, request, only_fitting))

    def _prepare(self, request: DecisionRequest, only_fitting: bool) -> _Prepared:
        started = time.perf_counter()
        selection = self._select(request)
        name = selection.checkpoint or ""
        builder = self._engine.models.served[name].checkpoint.rows
        state = builder.state(request.state)
        questions, rows, cuts, tokens = [], [], [], 0
        for asked in request.questions:
            try:
                row, cut = builder.row(asked.question, state)
            except OptionsDoNotFitError as error:
                if only_fitting:
                    continue
                problem = f"{error}; use fewer or shorter options, or split the question"
                raise RequestError(asked.where, problem, "too_many") from None
            if only_fitting and cut.options and cut.identical:
                continue
            questions.append(asked)
            rows.append(row)
            cuts.append(cut)
            tokens += len(row.ids)
            if tokens > limits.REQUEST_TOKENS:
                problem = (
                    f"more than {limits.REQUEST_TOKENS:,} tokens in all, as each question "
                    "reads the state; ask fewer questions or shorten the state"
                )
                raise RequestError(("questions",), problem, "too_long")
        seconds = time.perf_counter() - started
        return _Prepared(selection, name, questions, rows, cuts, len(state.ids), seconds)

    def _select(self, request: DecisionRequest) -> Selection:
        engine = self._engine
        while True:
            selection = select_checkpoint(
                request, engine.settings.checkpoints, engine.models.failed
            )
            name = selection.checkpoint or ""
            if name in engine.models.served:
                return selection
            if not engine.settings.lazy:
                raise NoCheckpointError(f"The {name} checkpoint is not loaded yet.", retry_after=2)
            engine.loader.load_checkpoint(name)
            engine.loader.require_an_answerer()

    def _decode(self, prepared: _Prepared, scored: Scored) -> Decision:
        name = prepared.name
        decode = self._engine.models.served[name].checkpoint.spec.temperatures.probabilities
        answers = [
            Answer(asked, decode(asked.question.kind, logits), cuts, PUBLISHED[name].model)
            for asked, logits, cuts in zip(
                prepared.questions, scored.logits, prepared.cuts, strict=True
            )
        ]
        return Decision(
            model=PUBLISHED[name].model,
            selection=prepared.selection,
            answers=answers,
            input_tokens=sum(len(row.ids) for row in prepared.rows),
            state_tokens=prepared.state_tokens,
            timing=Timing(prepared.seconds, scored.queue_s, scored.inference_s),
        )
