"""From a chat request to the models to try, in order. Nothing is sent to a chat model here."""

import time
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatchcase

from sidecar.core.config import ChatModel
from sidecar.privacy.verdict import Verdict
from sidecar.router import policy, stored
from sidecar.router.advisers import AdviceError
from sidecar.router.parts import Parts
from sidecar.router.policy import Candidate, Needs, Signals
from sidecar.router.refusals import Refusal, none_is_able, private_refusal
from sidecar.router.route import Route
from sidecar.wire.chat.payload import lowered_output_limit
from sidecar.wire.chat.request import Chat

ROUTED_NAMES = ("", "auto", "router/auto", "private", "router/private")


class Planner:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._config = parts, parts.config
        self.in_flight: Counter[str] = Counter()

    async def plan(self, chat: Chat, known: Verdict | None = None) -> Route:
        """`known` replaces the privacy check, when a later one has found the request private."""
        parts, started = self._parts, time.perf_counter()
        verdict = known or await parts.guard.inspect(
            chat.body, chat.small, chat.forced_private, chat.ids
        )
        route, holder = Route(chat, verdict, []), stored.holder(chat, parts)
        if not (self._take_named(route, holder) or self._take_sticky(route, holder)):
            await self._decide(route)
            self._choose(route, holder, first=holder.id if holder else None)
        route.sticky_keys = self._sticky_keys(route)
        if route.verdict.private and route.attempts:
            route.reason = f"kept local, as {route.verdict.explained}; {route.reason}"
        if route.attempts and (room := lowered_output_limit(chat, route.attempts[0])):
            route.reason += f"; its context leaves {room} tokens for the answer"
        route.decision_ms = (time.perf_counter() - started) * 1000
        return route

    def _take_named(self, route: Route, holder: ChatModel | None) -> bool:
        chat, globs = route.chat, self._config.anthropic.auto_models
        automatic = chat.protocol == "anthropic" and any(fnmatchcase(chat.model, g) for g in globs)
        if chat.model.lower() in ROUTED_NAMES or automatic:
            return False
        model = self._config.model(chat.model)
        if route.verdict.private and not (model and model.local):
            return False
        route.routed, route.reason = False, "named by the caller"
        if model is None:
            names = ", ".join(["auto", "private", *(each.id for each in self._config.models)])
            route.refusal = Refusal(404, f"Unknown model. Use one of: {names}.")
        elif self._parts.offline and not model.local:
            route.refusal = Refusal(422, "That model is remote, and the sidecar is offline.")
        elif holder and not stored.within_reach([model], holder, self._parts):
            route.refusal = stored.ELSEWHERE
        else:
            # The caller knows what it can do. Only a local server cuts a long prompt in silence.
            needs = replace(route.needs, tools=False, vision=False)
            needs = needs if model.local else replace(needs, input_tokens=0, output_tokens=0)
            [candidate] = self._assess([model], None, needs)
            route.attempts = [model] * candidate.able
            route.refusal = None if candidate.able else self._refusal(route, [candidate])
        return True

    def _take_sticky(self, route: Route, holder: ChatModel | None) -> bool:
        chat, ttl = route.chat, self._config.routing.sticky_ttl
        if not chat.continuing or holder:
            return False
        as_in_schema_1 = self._parts.marks.digest(f"{chat.system}\0{chat.first_request}")
        keys = [*self._sticky_keys(route), as_in_schema_1]
        sticky = next(filter(None, (self._parts.ledger.sticky(key, ttl) for key in keys)), None)
        if sticky is None:
            return False
        signals = Signals(**sticky.signals) if sticky.signals else None
        candidates = self._assess(self._reachable(None), signals, route.needs)
        if not any(each.id == sticky.model and each.able for each in candidates):
            return False
        route.signals, route.sticky = signals, True
        self._choose(route, None, first=sticky.model)
        return True

    def _sticky_keys(self, route: Route) -> list[bytes]:
        """Without the system prompt, which clients change. A session's side calls share its id."""
        chat = route.chat
        names = [f"opening {chat.first_request}"]
        if chat.client_id:
            names = [f"{chat.client_id} {chat.tools} {chat.first_request}", chat.client_id]
        # A private conversation has its own, so that it is routed anew once it is forgotten.
        return [self._parts.marks.digest(f"\0{route.verdict.private} {name}") for name in names]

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
        overruled = route.signals and parts.has_detector and adviser.settings.is_own_best
        if route.verdict.private or overruled:
            return
        # A remote adviser's failure says nothing of the text, which the guard has passed.
        if route.signals or adviser.settings.stays_here:
            probability = route.signals.private if route.signals else None
            route.verdict = await parts.guard.reconsider(
                route.verdict, chat.request, chat.ids, probability
            )

    def _choose(self, route: Route, holder: ChatModel | None, first: str | None) -> None:
        config, signals, models = self._config, route.signals, self._reachable(holder)
        if route.chat.stored_ids and not stored.have_one_provider(models, self._parts):
            route.reason, route.refusal = "refused", stored.UNKNOWN
            return
        route.required_skill = policy.required_skill(signals, config) if signals else None
        route.candidates = self._assess(models, signals, route.needs)
        order = policy.ranked(route.candidates)
        fallback = None if route.chat.stored_ids else self._fallback(route.needs)
        names = [candidate.id for candidate in order]
        if first and first in names:
            names, route.reason = [first, *names], "sticky conversation"
        elif fallback and not (order and signals):
            names = [fallback, *names]
            route.reason = f"fallback, as {'no model is able' if signals else 'the decider failed'}"
        elif order and order[0].eligible:
            route.reason = "cheapest model above quality floor"
        elif order:
            why = "no model clears the quality floor" if signals else "the decider failed"
            route.reason = f"most skilled model, as {why}"
        elif holder and route.verdict.private and not holder.local:
            why = "its history is stored at a remote provider"
            route.reason, route.refusal = "refused", private_refusal(route.verdict, why)
        else:
            route.reason, route.refusal = "refused", self._refusal(route, route.candidates)
        if fallback:  # on a retry: after the models above the floor, before those below it
            good = {candidate.id for candidate in order if candidate.eligible}
            names.insert(1 + sum(name in good for name in names[1:]), fallback)
        chosen = (config.model(name) for name in dict.fromkeys(names))
        route.attempts = [model for model in chosen if model][: 1 + config.routing.retries]

    def _reachable(self, holder: ChatModel | None) -> list[ChatModel]:
        models = list(self._config.models)
        if holder:
            unlisted = [holder] * (holder not in models)
            models = stored.within_reach([*models, *unlisted], holder, self._parts)
        return [model for model in models if model.local or not self._parts.offline]

    def _assess(
        self, models: list[ChatModel], signals: Signals | None, needs: Needs
    ) -> list[Candidate]:
        config, spent = self._config, self._parts.ledger.spent_today()

        def assessed(wanted: Needs) -> list[Candidate]:
            return [
                policy.assess(
                    m, signals, wanted, config, self.in_flight[m.id], spent[config.account(m.id)]
                )
                for m in models
            ]

        candidates = assessed(needs)
        if any(each.able for each in candidates) or needs.output_tokens <= policy.LEAST_OUTPUT_ROOM:
            return candidates
        return assessed(replace(needs, output_tokens=policy.LEAST_OUTPUT_ROOM))

    def _fallback(self, needs: Needs) -> str | None:
        """It may lack tools or context as far as the config knows, but never locality or budget."""
        name = self._config.routing.fallback_model
        if not name or not (model := self._config.model(name)):
            return None
        musts = Needs(0, local_only=self._parts.offline, protocol=needs.protocol)
        # Private text is refused rather than handed to a model known to be unable, and a local
        # server would cut a long prompt in silence.
        if needs.local_only:
            musts = needs
        elif model.local:
            musts = replace(needs, tools=False, vision=False)
        return name if self._assess([model], None, musts)[0].able else None

    def _refusal(self, route: Route, candidates: list[Candidate]) -> Refusal:
        return none_is_able(
            candidates, route.needs, route.verdict, self._config, self._parts.offline
        )
