"""One call to one chat model, from the request to the entry in the log."""

import asyncio
import logging
import sqlite3
import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Any

import httpx

from sidecar.core.config import ChatModel
from sidecar.privacy.outbound import read_whole
from sidecar.router import policy
from sidecar.router.parts import Parts
from sidecar.router.planner import Route
from sidecar.router.usage import Usage
from sidecar.store.ledger import Sticky

log = logging.getLogger(__name__)

LONGEST_STORED_PROMPT = 20_000


class Exchange:
    def __init__(
        self, parts: Parts, route: Route, model: ChatModel, in_flight: Counter[str]
    ) -> None:
        self.route, self.model = route, model
        self._parts, self._in_flight = parts, in_flight
        self.status = 0  # until a reply begins
        self.headers = httpx.Headers()
        self.content = b""  # all of it, or a stream's first chunk
        self.failed: list[str] = []  # the attempts before this one
        self.escalated_from: str | None = None
        self.checked: float | None = None
        self._response: httpx.Response | None = None
        self._rest: AsyncIterator[bytes] | None = None
        self._usage, self._started = Usage(), time.perf_counter()
        self._finished = False
        in_flight[model.id] += 1

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def streaming(self) -> bool:
        return self._rest is not None

    async def begin(self) -> None:
        """Waits for the first byte of the body, since until then another model can be tried."""
        chat = self.route.chat
        to = self._parts.destination(self.model, chat.anthropic)
        response = await self._parts.outbound.send(
            to, self._payload(), self.route.verdict, chat.headers
        )
        self._response, self.headers = response, response.headers
        if response.is_success and (
            chat.stream or "event-stream" in self.headers.get("content-type", "")
        ):
            self._rest = response.aiter_bytes()
            self.content = await anext(self._rest, b"")
            self._usage.read_stream(self.content)
        else:
            self.content = await read_whole(response)
            self._usage.read_body(self.content)
        self.status = response.status_code

    async def chunks(self) -> AsyncIterator[bytes]:
        yield self.content
        if self._rest:
            async for chunk in self._rest:
                self._usage.read_stream(chunk)
                yield chunk

    async def finish(self, record: bool = True) -> None:
        """Closing the connection is what cancels a model that is still writing."""
        if self._finished:
            return
        self._finished = True
        self._in_flight[self.model.id] -= 1
        if not self._in_flight[self.model.id]:
            del self._in_flight[self.model.id]
        if self._response:
            await self._response.aclose()
        if record:
            try:
                await asyncio.to_thread(self._record)
            except sqlite3.Error as error:  # the answer is paid for, so it is still delivered
                log.error("A request could not be logged (%s). Is the disk full?", error)

    def _payload(self) -> dict[str, Any]:
        chat, model, signals = self.route.chat, self.model, self.route.signals
        payload = chat.body | {"model": model.id}
        efforts = self._parts.config.routing.reasoning_effort
        effort = efforts[signals.complexity] if efforts and signals else ""
        name = model.reasoning_field or ("none" if model.base_url else "reasoning")
        chosen_by_caller = chat.body.keys() & {"reasoning", "reasoning_effort"}
        if effort and name != "none" and not chat.anthropic and not chosen_by_caller:
            payload[name] = {"effort": effort} if name == "reasoning" else effort
        return payload

    def _record(self) -> None:
        parts, route, usage = self._parts, self.route, self._usage
        chat, config = route.chat, parts.config
        sent = usage.prompt_tokens or chat.input_tokens
        written = usage.completion_tokens or usage.guessed_output
        tokens = (sent, written) if self.ok else (0, 0)
        paid = policy.cost(self.model, *tokens) if usage.cost is None else usage.cost
        dearest = max((policy.cost(model, *tokens) for model in config.models), default=0)
        data = {
            "id": chat.id,
            "decision": route.summary(),
            "model": self.model.id,
            "local": self.model.local,
            "failed": self.failed,
            "status": self.status,
            "cost_usd": paid,
            "dearest_cost_usd": max(dearest, paid),
            "prompt_tokens": tokens[0],
            "completion_tokens": tokens[1],
            "reasoning_tokens": usage.reasoning_tokens or 0,
            "tokens_estimated": usage.completion_tokens is None,
            "latency_ms": round(
                (time.perf_counter() - self._started) * 1000 + route.decision_ms, 1
            ),
            "stream": chat.stream,
            "api": "anthropic" if chat.anthropic else "openai",
            "escalated_from": self.escalated_from,
        }
        sticky = None
        if self.ok and route.routed and route.signals:
            sticky = Sticky(route.conversation, self.model.id, asdict(route.signals))
        keeps_text = config.log.store_prompts and not route.verdict.private
        texts = chat.request if keeps_text else []
        prompt = {parts.marks.digest(t): t for t in texts if len(t) <= LONGEST_STORED_PROMPT}
        parts.ledger.record("chat", data, sticky, prompt)
