"""Hands the questions that were answered without confidence to a larger decider."""

from dataclasses import replace

from sidecar.core.answerers import is_auto
from sidecar.core.config import DecisionSettings
from sidecar.core.decider import Decider, Decision, DecisionRequest, Escalation
from sidecar.core.errors import KeptLocalError, RequestError, UnavailableError
from sidecar.decide.providers import Providers


def with_escalation(first: Decider, settings: DecisionSettings, providers: Providers) -> Decider:
    if settings.escalate is None:
        return first
    name = settings.escalate.provider
    second = providers.screened(settings.providers[name])
    return _Escalating(first, second, name, settings.escalate.below)


class _Escalating:
    def __init__(self, first: Decider, second: Decider, name: str, below: float) -> None:
        self._first, self._second, self._name, self._below = first, second, name, below

    async def decide(self, request: DecisionRequest) -> Decision:
        decision = await self._first.decide(request)
        unsure = [answer.asked for answer in decision.answers if answer.confidence < self._below]
        if not unsure or not is_auto(request.model):  # a named answerer answers alone
            return decision
        escalation = Escalation(self._name, [str(asked.id) for asked in unsure], "answered")
        try:
            second = await self._second.decide(replace(request, questions=unsure))
        except KeptLocalError as error:
            escalation = replace(escalation, status="kept_local", reason=str(error))
        except (UnavailableError, RequestError) as error:
            escalation = replace(escalation, status="failed", reason=str(error))
        else:
            decision = self._overruled(decision, second)
        return replace(decision, escalation=escalation)

    async def share_read(self, request: DecisionRequest) -> float:
        return await self._first.share_read(request)

    def _overruled(self, first: Decision, second: Decision) -> Decision:
        # Without the figures as reported, so that the reply follows our rounding and formulas.
        better = {
            answer.asked.id: replace(answer, model=f"{self._name}/{answer.model}", reported=None)
            for answer in second.answers
        }
        answers = [better.get(answer.asked.id, answer) for answer in first.answers]
        standing = [answer for answer in answers if answer.asked.id not in better]
        models = [answer.model for answer in standing or answers]
        model = first.model if first.model in models else models[0]
        return replace(first, model=model, answers=answers, cost_usd=second.cost_usd)
