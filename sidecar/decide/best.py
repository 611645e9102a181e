"""The choice among the answerers: a pack that knows the question, else Laya, else instant."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from sidecar.core.answerers import LAYA_LOADING, is_auto, names_a_pack, names_instant
from sidecar.core.decider import Answer, Asked, Decision, DecisionRequest, Selection, Timing
from sidecar.core.errors import RequestError, UnavailableError
from sidecar.core.offload import offload
from sidecar.decide.backing import asks_about_privacy, backed_by_rules
from sidecar.decide.instant.decider import InstantDecider
from sidecar.decide.laya import LayaDecider
from sidecar.decide.packs.answering import ask_pack
from sidecar.decide.packs.pack import Pack, installed_packs
from sidecar.decide.selection import NoCheckpointError
from sidecar.engine.embedder import EngineEmbedder
from sidecar.engine.engine import Engine
from sidecar.privacy.detector.detector import Detector

SHORT_STATE_TOKENS = 512


class BestDecider:
    def __init__(self, engine: Engine, packs: Mapping[str, Pack] | None = None) -> None:
        self._engine, self._laya = engine, LayaDecider(engine)
        self._embedder = EngineEmbedder(engine)
        self._instant = InstantDecider(engine, self._embedder) if engine.settings.packs else None
        if packs is None:
            packs = installed_packs() if engine.settings.packs else {}
        self.packs = packs
        self.detector = Detector(self._embedder) if engine.settings.packs else None

    async def decide(self, request: DecisionRequest) -> Decision:
        decision, metrics = await self._decide(request), self._engine.metrics
        has_pack = names_a_pack(request.model) or (is_auto(request.model) and self._instant)
        if has_pack and asks_about_privacy(decision):
            backing = partial(backed_by_rules, decision, request.state)
            decision = await offload(backing, trivial=decision.state_tokens < SHORT_STATE_TOKENS)
        metrics.tokenize.observe(decision.timing.tokenize_s)
        metrics.queue_wait.observe(decision.timing.queue_s)
        metrics.inference.observe(decision.timing.inference_s)
        return decision

    async def share_read(self, request: DecisionRequest) -> float:
        """The others fit a long text by themselves, so this is Laya's share if it might answer."""
        if names_a_pack(request.model) or names_instant(request.model):
            return 1.0
        has_standby = bool(self._instant) and is_auto(request.model)
        try:
            return await self._laya.share_read(request, only_fitting=has_standby)
        except NoCheckpointError:
            return 1.0

    async def _decide(self, request: DecisionRequest) -> Decision:
        if names_a_pack(request.model):
            pack = self._named_pack(request)
            return await ask_pack(self._embedder, pack, request)
        if names_instant(request.model):
            if not self._instant:
                problem = "instant is turned off by --no-packs; use auto"
                raise RequestError(("model",), problem, "usage")
            return await self._instant.decide(request)
        if is_auto(request.model) and self._instant:
            return await self._best(request, self._instant)
        return await self._laya.decide(request)

    async def _best(self, request: DecisionRequest, instant: InstantDecider) -> Decision:
        by_packs, pack_note = await self._ask_packs(request)
        familiar = [part for part in by_packs if part.selection.pack == "answered"]
        by_laya, no_laya = [], None
        if rest := _unanswered(request, familiar):
            try:
                by_laya = [await self._laya.decide(rest, only_fitting=True)]
            except NoCheckpointError as error:
                no_laya = error
        # On unfamiliar input a pack gives way to Laya, but not to instant.
        parts = [*by_laya, *by_packs]
        if rest := _unanswered(request, parts):
            parts.insert(len(by_laya), await self._in_place_of_laya(instant, rest, no_laya))
        decision = _merged(parts, request.questions)
        selection = replace(decision.selection, pack=pack_note)
        if no_laya and no_laya.retry_after:
            selection = replace(selection, reason=LAYA_LOADING)
        return replace(decision, selection=selection)

    async def _in_place_of_laya(
        self, instant: InstantDecider, request: DecisionRequest, no_laya: NoCheckpointError | None
    ) -> Decision:
        try:
            decision = await instant.decide(request)
        except UnavailableError as error:
            if no_laya:
                retry_after = error.retry_after or no_laya.retry_after
                raise UnavailableError(f"{no_laya} {error}", retry_after) from error
            if error.retry_after:
                raise
            return await self._laya.decide(request)  # which reports or refuses what does not fit
        reason = "laya_absent" if no_laya else "options_do_not_fit"
        return replace(decision, selection=Selection(None, reason, fallback=True))

    async def _ask_packs(self, request: DecisionRequest) -> tuple[list[Decision], str | None]:
        """Their answers, and what the reply's `routing.pack` is to say."""
        shares: dict[Pack, list[Asked]] = {}
        for asked in request.questions:
            if pack := next((p for p in self.packs.values() if p.knows(asked.question)), None):
                shares.setdefault(pack, []).append(asked)
        parts, note = [], "answered" if shares else None
        for pack, questions in shares.items():
            try:
                parts.append(
                    await ask_pack(self._embedder, pack, replace(request, questions=questions))
                )
            except UnavailableError as error:
                if error.retry_after:
                    raise
                note = "unavailable"
            else:
                note = "unfamiliar" if parts[-1].selection.pack == "unfamiliar" else note
        return parts, note

    def _named_pack(self, request: DecisionRequest) -> Pack:
        name = (request.model or "").lower().partition("/")[2]
        if name not in self.packs:
            known = ", ".join(pack.model for pack in self.packs.values()) or "none"
            raise RequestError(("model",), f"unknown pack; this sidecar has {known}", "usage")
        for asked in request.questions:
            if not self.packs[name].knows(asked.question):
                problem = f"pack/{name} does not know this wording and these options; use auto"
                raise RequestError(asked.where, problem, "usage")
        return self.packs[name]


def _unanswered(request: DecisionRequest, parts: list[Decision]) -> DecisionRequest | None:
    answered = {answer.asked.id for part in parts for answer in part.answers}
    rest = [asked for asked in request.questions if asked.id not in answered]
    return replace(request, questions=rest) if rest else None


def _merged(parts: list[Decision], order: Sequence[Asked]) -> Decision:
    """An earlier part's answer wins, and the first part that gave one names the whole."""
    answers: dict[str | int, Answer] = {}
    used = []
    for part in parts:
        new = {each.asked.id: each for each in part.answers if each.asked.id not in answers}
        if new:
            answers |= new
            used.append(part)
    stages = zip(*(vars(part.timing).values() for part in used), strict=True)
    return replace(
        used[0],
        answers=[answers[asked.id] for asked in order],
        input_tokens=sum(part.input_tokens for part in used),
        timing=Timing(*map(sum, stages)),
    )
