"""The decider that lets packs answer what they know, and Laya the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from checkpoints.manifest import Variant
from checkpoints.questions import as_text
from checkpoints.rows import Cuts
from sidecar.core.decider import Answer, Asked, Decision, DecisionRequest, Selection, Timing
from sidecar.core.errors import RequestError, UnavailableError
from sidecar.core.offload import offload
from sidecar.decide.laya import LayaDecider
from sidecar.decide.packs.pack import Pack, installed_packs
from sidecar.decide.selection import wants_packs
from sidecar.engine.embedder import EngineEmbedder
from sidecar.engine.engine import Engine
from sidecar.privacy.guard import PRIVATE_DATA
from sidecar.privacy.reading import flatten
from sidecar.privacy.rules import Rules
from sidecar.privacy.verdict import verdict

MOST_OTHER_FIELDS = 8
# A random key means nothing to an encoder, so on this one question the rules back a pack up.
BY_RULE = [0.01, 0.99]
_RULES = Rules()


@dataclass(frozen=True)
class _Share:
    pack: Pack
    questions: list[Asked]


class BestDecider:
    def __init__(self, engine: Engine, packs: Mapping[str, Pack] | None = None) -> None:
        self._engine, self._laya = engine, LayaDecider(engine)
        self._embedder = EngineEmbedder(engine)
        if packs is None:
            packs = installed_packs() if engine.settings.packs else {}
        self.packs = packs

    async def decide(self, request: DecisionRequest) -> Decision:
        decision, metrics = await self._decide(request), self._engine.metrics
        metrics.tokenize.observe(decision.timing.tokenize_s)
        metrics.queue_wait.observe(decision.timing.queue_s)
        metrics.inference.observe(decision.timing.inference_s)
        return decision

    async def _decide(self, request: DecisionRequest) -> Decision:
        if pack := self._named(request):
            return await self._ask(_Share(pack, list(request.questions)), request.state)
        parts, rest, note = [], list(request.questions), None
        has_laya = bool(self._engine.models.served)
        for share in self._shares(request):
            try:
                part = await self._ask(share, request.state)
            except UnavailableError as error:
                if error.retry_after or not has_laya:
                    raise
                note = "unavailable"
                continue
            if part.selection.pack == "unfamiliar" and has_laya:
                note = "unfamiliar"
                continue
            parts.append(part)
            done = {asked.id for asked in share.questions}
            rest = [asked for asked in rest if asked.id not in done]
        if rest:
            parts.insert(0, await self._laya.decide(replace(request, questions=rest)))
        decision = _merged(parts, request.questions)
        if rest and (note or len(parts) > 1):
            decision = replace(
                decision, selection=replace(decision.selection, pack=note or "answered")
            )
        return decision

    async def share_read(self, request: DecisionRequest) -> float:
        """A pack fits a long text by itself, so this is Laya's share wherever Laya might answer."""
        if self._named(request) or (self._engine.ready and not self._engine.models.served):
            return 1.0
        return await self._laya.share_read(request)

    def _named(self, request: DecisionRequest) -> Pack | None:
        kind, slash, name = (request.model or "").lower().partition("/")
        if kind != "pack" or not slash:
            return None
        if name not in self.packs:
            known = ", ".join(pack.model for pack in self.packs.values()) or "none"
            raise RequestError(("model",), f"unknown pack; this sidecar has {known}", "usage")
        for asked in request.questions:
            if not self.packs[name].knows(asked.question):
                problem = f"pack/{name} does not know this wording and these options; use auto"
                raise RequestError(asked.where, problem, "usage")
        return self.packs[name]

    def _shares(self, request: DecisionRequest) -> list[_Share]:
        shares: dict[str, _Share] = {}
        for asked in request.questions if wants_packs(request.model) else ():
            if pack := next((p for p in self.packs.values() if p.knows(asked.question)), None):
                shares.setdefault(pack.name, _Share(pack, [])).questions.append(asked)
        return list(shares.values())

    async def _ask(self, share: _Share, state: object) -> Decision:
        pack, (texts, expected_shape) = share.pack, _texts(share.pack, state)
        embedded = await self._embedder.embed(Variant(pack.encoder), texts)
        tokens = [len(text.row.ids) for text in embedded.texts]
        total = sum(tokens) + sum(text.dropped for text in embedded.texts)

        def answers() -> tuple[list[Answer], bool]:
            pairs = zip(embedded.features, embedded.texts, strict=True)
            scored = [pack.logits(features, text.read) for features, text in pairs]
            found = []
            for asked in share.questions:
                # A yes holds if any field says so. The other kinds are about the main field alone.
                count = len(texts) if asked.question.kind == "noul" else 1
                each = (pack.probabilities(asked.question, logits) for logits, _ in scored[:count])
                cuts = Cuts(total - sum(tokens[:count]), 0, 0, ())
                probabilities = max(each, key=lambda p: p[-1])
                if asked.question == PRIVATE_DATA.question and _private_by_rule(state):
                    probabilities = max(probabilities, BY_RULE, key=lambda p: p[-1])
                found.append(Answer(asked, probabilities, cuts, pack.model))
            return found, scored[0][1]

        found, unfamiliar = await offload(answers, trivial=total + len(share.questions) < 128)
        selection = Selection(
            None, "pack", pack="answered" if expected_shape and not unfamiliar else "unfamiliar"
        )
        return Decision(pack.model, selection, found, sum(tokens), total, embedded.timing)


def _private_by_rule(state: object) -> bool:
    return verdict(rule=_RULES.find(flatten(state))).private


def _texts(pack: Pack, state: object) -> tuple[list[str], bool]:
    """The main text, then any other fields; and whether the state is shaped as in training."""
    if pack.field is None or isinstance(state, str):
        return [as_text(state)], True
    if isinstance(state, dict) and isinstance(state.get(pack.field), str):
        others = [as_text(value) for key, value in state.items() if key != pack.field and value]
        if len(others) <= MOST_OTHER_FIELDS:
            return [state[pack.field], *others], True
    return [as_text(state)], False


def _merged(parts: list[Decision], order: Sequence[Asked]) -> Decision:
    """Named after its first part: Laya, if Laya answered anything."""
    if len(parts) == 1:
        return parts[0]
    answers = {answer.asked.id: answer for part in parts for answer in part.answers}
    stages = zip(*(vars(part.timing).values() for part in parts), strict=True)
    return replace(
        parts[0],
        answers=[answers[asked.id] for asked in order],
        input_tokens=sum(part.input_tokens for part in parts),
        timing=Timing(*map(sum, stages)),
    )
