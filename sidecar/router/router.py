"""Plan, forward, retry; and afterwards the optional check and shadow."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

import httpx

from sidecar.core.config import ChatModel
from sidecar.privacy.outbound import RefusedError
from sidecar.privacy.verdict import Verdict
from sidecar.router import policy
from sidecar.router.advisers import AdviceError, shorten
from sidecar.router.exchange import Exchange
from sidecar.router.parts import Parts
from sidecar.router.planner import Planner
from sidecar.router.refusals import Refusal, private_refusal
from sidecar.router.route import Route
from sidecar.wire.chat.request import Chat

ANSWER_OK = {
    "answer_ok": {
        "type": "noul",
        "instructions": "Does the answer fully and correctly address the request?",
    }
}
PRUNE_EVERY_S, PRUNE_EVERY_REQUESTS = 3600, 500
MOST_SHADOWS = 16
MODELS_OWN_FAULTS = (402, 404, 408, 429)  # no credit, retired, timed out, busy


class RoutingError(Exception):
    """No model answered. The message holds none of the request's text."""

    def __init__(self, route: Route, refusal: Refusal) -> None:
        super().__init__(refusal.message)
        self.route, self.refusal = route, refusal


class Router:
    def __init__(self, parts: Parts) -> None:
        self.parts, self._planner = parts, Planner(parts)
        self._background: set[asyncio.Task[None]] = set()
        self._pruned, self._requests = time.time(), 0
        self._prune()

    async def dry_run(self, chat: Chat) -> Route:
        route = await self._plan(chat)
        await self._record("route_dry", route.summary())
        return route

    async def forward(self, chat: Chat) -> Exchange:
        """The caller relays the exchange, then finishes it."""
        route = await self._plan(chat)
        try:
            try:
                exchange = await self._first_answer(route, route.attempts)
            except RefusedError as refusal:  # the check at the door found what the first had not
                found = replace(route.verdict, private=True, reason=str(refusal))
                route = await self._plan(chat, found)
                exchange = await self._first_answer(route, route.attempts)
        except RoutingError as error:
            await self._record("refused", route.summary() | {"refused": True, "error": str(error)})
            raise
        if exchange.streaming:
            return exchange
        await exchange.finish()
        if self.parts.config.check.enabled:
            exchange = await self._checked(exchange)
        await exchange.note_stored_ids()
        return exchange

    async def _plan(self, chat: Chat, known: Verdict | None = None) -> Route:
        route = await self._planner.plan(chat, known)
        self._requests += 1
        if self._requests >= PRUNE_EVERY_REQUESTS or time.time() > self._pruned + PRUNE_EVERY_S:
            self._pruned, self._requests = time.time(), 0
            self._later(asyncio.to_thread(self._prune))
        if self.parts.shadow and route.reply and len(self._background) < MOST_SHADOWS:
            self._later(self._shadow(route))
        return route

    async def _first_answer(
        self, route: Route, models: list[ChatModel], escalated_from: str | None = None
    ) -> Exchange:
        if route.refusal:
            raise RoutingError(route, route.refusal)
        failed: list[str] = []
        for model in models:
            exchange = Exchange(self.parts, route, model, self._planner.in_flight)
            exchange.failed, exchange.escalated_from = list(failed), escalated_from
            try:
                await exchange.begin()
                problem = str(exchange.outcome)
            except httpx.HTTPError as error:
                problem = type(error).__name__
            except BaseException as error:  # refused, or the client has gone
                await exchange.finish(record=not isinstance(error, RefusedError))
                raise
            passing = exchange.outcome in MODELS_OWN_FAULTS or exchange.outcome >= 500
            no_answer = exchange.status == 0 or 300 <= exchange.status < 400
            if not no_answer and (not passing or model is models[-1]):
                return exchange
            await exchange.finish(record=False)
            failed.append(f"{model.id}: {problem}")
        if route.verdict.private:
            raise RoutingError(route, private_refusal(route.verdict, "; ".join(failed)))
        raise RoutingError(route, Refusal(502, f"No model answered ({'; '.join(failed)})."))

    async def _checked(self, exchange: Exchange) -> Exchange:
        """Asks whether the answer will do, and if not, asks a stronger model once."""
        route, parts, check = exchange.route, self.parts, self.parts.config.check
        is_worth_it = (
            route.reply and route.signals and route.signals.complexity >= check.min_complexity
        )
        answer = exchange.reply.text if exchange.ok and is_worth_it else None
        rival = policy.stronger(route.candidates, exchange.model.id)
        if answer is None or rival is None:
            return exchange
        # A local model's answer can hold what it alone knows, so it is judged locally.
        adviser = parts.local_adviser if exchange.model.local else parts.adviser_for(route.verdict)
        answer = answer.encode(errors="replace").decode()
        fields = {
            "request": shorten("\n".join(route.chat.request), 400),
            "answer": shorten(answer, check.max_answer_chars),
            "system_prompt": route.chat.system,
        }
        try:
            reply = await adviser.ask(
                await adviser.fit(fields, ANSWER_OK), ANSWER_OK, route.verdict
            )
        except AdviceError:
            return exchange
        exchange.checked = reply["answers"]["answer_ok"]["noul"]
        passed = reply["answers"]["answer_ok"]["noul"] >= check.threshold
        outcome = {
            "id": route.chat.id,
            "model": exchange.model.id,
            "p": exchange.checked,
            "passed": passed,
        }
        await self._record("check", outcome)
        if passed:
            return exchange
        try:
            models = [model for model in parts.config.models if model.id == rival.id]
            second = await self._first_answer(route, models, escalated_from=exchange.model.id)
        except (RoutingError, RefusedError):
            return exchange
        second.checked = exchange.checked
        await second.finish(record=second.ok)
        return second if second.ok else exchange

    async def _shadow(self, route: Route) -> None:
        parts, shadow, ours = self.parts, self.parts.shadow, route.signals
        if not (shadow and ours and route.state is not None):
            return
        data: dict[str, Any] = {"id": route.chat.id, "provider": shadow.name}
        try:
            state = await shadow.fit(route.state, parts.questions)
            reply = await shadow.ask(state, parts.questions, route.verdict)
            theirs = policy.read_signals(
                reply["answers"], parts.config, shadow.settings.temperature
            )
            names = ("primary", "complexity", "risk")
            data["agree"] = {name: getattr(ours, name) == getattr(theirs, name) for name in names}
        except AdviceError as error:
            data["error"] = str(error)
        await self._record("shadow", data)

    async def _record(self, kind: str, data: dict[str, Any]) -> None:
        await asyncio.to_thread(self.parts.ledger.record, kind, data)

    def _later(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    def _prune(self) -> None:
        config = self.parts.config
        self.parts.ledger.prune(
            config.log.retention_days, config.log.max_events, config.routing.sticky_ttl
        )
