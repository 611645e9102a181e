"""From a chat request to the models to try, in order. Nothing is sent to a chat model here."""

import time
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from sidecar.core.config import ChatModel
from sidecar.privacy.verdict import Verdict
from sidecar.router import policy
from sidecar.router.advisers import AdviceError, Json
from sidecar.router.chat import Chat
from sidecar.router.parts import Parts
from sidecar.router.policy import Candidate, Needs, Signals

ROUTED_NAMES = ("", "auto", "router/auto", "private", "router/private")
NO_MODELS = (
    "No chat models are configured. Add `models` to config.yaml in the data folder, or pass "
    "--config FILE; config.example.yaml shows Ollama beside one remote provider."
)


@dataclass
class Route:
    chat: Chat
    verdict: Verdict
    conversation: bytes
    attempts: list[ChatModel] = field(default_factory=list)
    reason: str = ""
    refusal: tuple[int, str] | None = None  # if there is nothing to attempt
    routed: bool = True  # false for a model that the caller named
    sticky: bool = False
    signals: Signals | None = None
    required_skill: float | None = None
    candidates: list[Candidate] = field(default_factory=list)
    provider: str | None = None
    state: Json | None = None
    reply: Json = field(default_factory=dict)
    decision_ms: float = 0
    error: str | None = None

    @property
    def needs(self) -> Needs:
        chat = self.chat
        return Needs(
            chat.input_tokens, chat.tools, chat.vision, self.verdict.private, chat.anthropic
        )

    def summary(self) -> dict[str, Any]:
        """system-one-router's fields, less those that hold text or are not worth logging."""
        return {
            "id": self.chat.id,
            "model": self.attempts[0].id if self.attempts else None,
            "reason": self.reason,
            "sticky": self.sticky,
            "private": self.verdict.private,
            "private_reason": self.verdict.reason or None,
            "decision_provider": self.provider,
            "decision_model": self.reply.get("model"),
            "decision_cost_usd": self.reply.get("usage", {}).get("cost", 0),
            "decision_ms": round(self.decision_ms, 2),
            "signals": self.signals and asdict(self.signals),
            "needs": asdict(self.needs),
            "required_skill": self.required_skill,
            "error": self.error,
            "refused": self.refusal is not None,
        }


class Planner:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._config = parts, parts.config
        self.in_flight: Counter[str] = Counter()

    async def plan(self, chat: Chat, known: Verdict | None = None) -> Route:
        """`known` replaces the privacy check, when a later one has found the request private."""
        parts, started = self._parts, time.perf_counter()
        verdict = known or await parts.guard.inspect(chat.body, chat.small, chat.forced_private)
        route = Route(chat, verdict, parts.marks.digest(f"{chat.system}\0{chat.first_request}"))
        if not (self._take_named(route) or self._take_sticky(route)):
            await self._decide(route)
            self._choose(route)
        if route.verdict.private and route.attempts:
            route.reason = f"kept local, as {route.verdict.reason}; {route.reason}"
        route.decision_ms = (time.perf_counter() - started) * 1000
        return route

    def _take_named(self, route: Route) -> bool:
        chat, globs = route.chat, self._config.anthropic.auto_models
        automatic = chat.anthropic and any(fnmatchcase(chat.model, glob) for glob in globs)
        if chat.model.lower() in ROUTED_NAMES or automatic:
            return False
        model = self._config.model(chat.model)
        if route.verdict.private and not (model and model.local):
            return False
        route.routed, route.reason = False, "named by the caller"
        if model is None:
            names = ", ".join(["auto", "private", *(each.id for each in self._config.models)])
            route.refusal = 404, f"Unknown model. Use one of: {names}."
        elif self._parts.offline and not model.local:
            route.refusal = 422, "That model is remote, and the sidecar is offline."
        elif chat.anthropic and not model.speaks_anthropic:
            route.refusal = 422, "That model does not speak Anthropic's protocol (anthropic: true)."
        elif 0 < model.daily_budget_usd <= self._parts.ledger.spent_today().get(model.id, 0):
            route.refusal = 422, "That model's daily budget is spent."
        else:
            route.attempts = [model]
        return True

    def _take_sticky(self, route: Route) -> bool:
        ttl = self._config.routing.sticky_ttl
        sticky = (
            self._parts.ledger.sticky(route.conversation, ttl) if route.chat.continuing else None
        )
        if sticky is None:
            return False
        signals = Signals(**sticky.signals) if sticky.signals else None
        if not any(c.id == sticky.model and c.able for c in self._assess(signals, route.needs)):
            return False
        route.signals, route.sticky = signals, True
        self._choose(route, first=sticky.model)
        return True

    async def _decide(self, route: Route) -> None:
        chat, parts = route.chat, self._parts
        adviser, request = parts.adviser_for(route.verdict), "\n".join(chat.request)
        start = chat.first_request if chat.first_request != request else ""
        fields = {"request": request, "conversation_start": start, "system_prompt": chat.system}
        route.provider = adviser.name
        try:
            route.state = await adviser.fit(fields, parts.questions)
            route.reply = await adviser.ask(route.state, parts.questions, route.verdict)
        except AdviceError as error:
            route.error = str(error)
        else:
            temperature = adviser.settings.temperature
            route.signals = policy.read_signals(route.reply["answers"], self._config, temperature)
        # A remote adviser's failure says nothing of the text, which the guard has passed.
        if not route.verdict.private and (route.signals or adviser.settings.stays_here):
            probability = route.signals.private if route.signals else None
            route.verdict = await parts.guard.reconsider(chat.request, probability)

    def _choose(self, route: Route, first: str | None = None) -> None:
        config, signals = self._config, route.signals
        route.required_skill = policy.required_skill(signals, config) if signals else None
        route.candidates = self._assess(signals, route.needs)
        order, fallback = policy.ranked(route.candidates), self._fallback(route.needs)
        names = [candidate.id for candidate in order]
        if first:
            names, route.reason = [first, *names], "sticky conversation"
        elif fallback and not (order and signals):
            names = [fallback, *names]
            route.reason = f"fallback, as {'no model is able' if signals else 'the decider failed'}"
        elif order and order[0].eligible:
            route.reason = "cheapest model above quality floor"
        elif order:
            why = "no model clears the quality floor" if signals else "the decider failed"
            route.reason = f"most skilled model, as {why}"
        else:
            route.reason, route.refusal = "refused", self._refusal(route)
        if fallback:  # on a retry: after the models above the floor, before those below it
            good = {candidate.id for candidate in order if candidate.eligible}
            names.insert(1 + sum(name in good for name in names[1:]), fallback)
        models = (config.model(name) for name in dict.fromkeys(names))
        route.attempts = [model for model in models if model][: 1 + config.routing.retries]

    def _assess(self, signals: Signals | None, needs: Needs) -> list[Candidate]:
        spent = self._parts.ledger.spent_today()
        return [
            policy.assess(m, signals, needs, self._config, self.in_flight[m.id], spent.get(m.id, 0))
            for m in self._config.models
            if m.local or not self._parts.offline
        ]

    def _fallback(self, needs: Needs) -> str | None:
        """It may lack tools or context as far as the config knows, but never locality or budget."""
        name = self._config.routing.fallback_model
        if not name or not (model := self._config.model(name)):
            return None
        local_only = needs.local_only or self._parts.offline
        musts = replace(needs, input_tokens=0, tools=False, vision=False, local_only=local_only)
        spent = self._parts.ledger.spent_today().get(name, 0)
        # Private text is refused rather than handed to a model known to be unable.
        musts = needs if needs.local_only else musts
        return name if policy.assess(model, None, musts, self._config, spent=spent).able else None

    def _refusal(self, route: Route) -> tuple[int, str]:
        if not self._config.models:
            return 422, NO_MODELS
        why = "; ".join(f"{c.id}: {c.why}" for c in route.candidates if c.why != "not local")
        why = why or "none has local: true"
        if route.verdict.private:
            return 422, private_refusal(route.verdict, why)
        return 422, f"No {'local ' * self._parts.offline}model can answer this request ({why})."


def private_refusal(verdict: Verdict, why: str) -> str:
    return (
        f"This request is private, as {verdict.reason}, and no local model can answer it ({why}). "
        "Nothing left this machine."
    )
