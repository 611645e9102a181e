"""One call to one chat model, from the request to the entry in the log."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import asdict, replace

import httpx

from sidecar.core.config import ChatModel
from sidecar.privacy.binding import id_digest
from sidecar.privacy.outbound import read_whole
from sidecar.router import policy
from sidecar.router.parts import Parts
from sidecar.router.route import Route
from sidecar.store.ledger import Effects, Sticky
from sidecar.wire.chat.payload import adds_usage, payload_for
from sidecar.wire.chat.reply import Reply
from sidecar.wire.chat.usage import Usage

# A model that thinks in silence must not look dead to the client, so its opening then goes out.
LONGEST_HOLD_S, MOST_HELD_BYTES = 15, 1 << 20
LONGEST_STORED_PROMPT = 20_000


class Exchange:
    def __init__(
        self, parts: Parts, route: Route, model: ChatModel, in_flight: Counter[str]
    ) -> None:
        self.route, self.model = route, model
        self._parts, self._in_flight = parts, in_flight
        self.status = 0  # until a reply begins
        self.headers = httpx.Headers()
        self.content = b""  # all of it, or a stream's opening
        self.failed: list[str] = []  # the attempts before this one
        self.escalated_from: str | None = None
        self.checked: float | None = None
        self._response: httpx.Response | None = None
        self._rest: AsyncIterator[bytes] | None = None
        self._next: asyncio.Future[bytes | None] | None = None  # the chunk being waited for
        self.reply = Reply(hides_usage=adds_usage(route.chat, model))
        self._started = time.perf_counter()
        self._noted_ids: set[str] = set()
        self._finished = False
        in_flight[model.id] += 1

    @property
    def ok(self) -> bool:
        return 200 <= self.outcome < 300

    @property
    def outcome(self) -> int:
        """The status, or what an error inside a successful reply stands for."""
        return (200 <= self.status < 300 and self.reply.error) or self.status

    @property
    def streaming(self) -> bool:
        return self._rest is not None

    async def begin(self) -> None:
        """Waits for the first of the answer, since until then another model can be tried."""
        chat, signals = self.route.chat, self.route.signals
        efforts = self._parts.config.routing.reasoning_effort
        payload = payload_for(
            chat, self.model, efforts[signals.complexity] if efforts and signals else ""
        )
        to = self._parts.destination(self.model, chat.protocol)
        response = await self._parts.outbound.send(to, payload, self.route.verdict, chat.headers)
        self._response, self.headers = response, response.headers
        if response.is_success and (
            chat.stream or "event-stream" in self.headers.get("content-type", "")
        ):
            self._rest = response.aiter_bytes()
            await self._hold_opening()
        else:
            self.content = await read_whole(response)
            self.reply.read_whole(self.content)
        self.status = response.status_code

    async def chunks(self) -> AsyncIterator[bytes]:
        chunk: bytes | None = self.content
        try:
            while chunk is not None:
                await self.note_stored_ids()
                yield chunk
                chunk = await self._next_chunk()
                self._next = None
        except httpx.HTTPError:
            self.reply.error = 502
            raise

    async def note_stored_ids(self) -> None:
        """Before the client learns of one, since its next request may follow at once."""
        chat, parts, verdict = self.route.chat, self._parts, self.route.verdict
        if chat.protocol != "responses" or chat.body.get("store") is False or not self.ok:
            return
        if new := {*self.reply.stored_ids, *chat.stored_ids} - self._noted_ids:
            self._noted_ids |= new
            digests = [id_digest(name, parts.marks) for name in new]
            await asyncio.to_thread(parts.ledger.note_stored, digests, self.model.id)
            if verdict.private:
                await asyncio.to_thread(parts.guard.extend, verdict, new)

    async def finish(self, record: bool = True) -> None:
        """Closing the connection is what cancels a model that is still writing."""
        if self._finished:
            return
        self._finished = True
        self._in_flight[self.model.id] -= 1
        if not self._in_flight[self.model.id]:
            del self._in_flight[self.model.id]
        if self._next:
            self._next.cancel()
            await asyncio.gather(self._next, return_exceptions=True)
        if self._response:
            await self._response.aclose()
        if record:
            await asyncio.to_thread(self._record)

    async def _hold_opening(self) -> None:
        stop, reply = time.monotonic() + LONGEST_HOLD_S, self.reply
        while not (reply.has_content or reply.error) and len(self.content) < MOST_HELD_BYTES:
            patience = max(0, stop - time.monotonic()) if self.content else None
            arrived, _ = await asyncio.wait([self._next_chunk()], timeout=patience)
            if not arrived:
                return
            chunk, self._next = arrived.pop().result(), None
            if chunk is None:
                raise httpx.ReadError("the stream ended before any answer")
            self.content += chunk

    def _next_chunk(self) -> asyncio.Future[bytes | None]:
        """None at the end. A task, since giving up on a read would break the connection."""

        async def read() -> bytes | None:
            chunk = await anext(self._rest, None) if self._rest else None
            return (
                (self.reply.read_rest() or None) if chunk is None else self.reply.read_chunk(chunk)
            )

        self._next = self._next or asyncio.ensure_future(read())
        return self._next

    def _record(self) -> None:
        parts, route, reported = self._parts, self.route, self.reply.usage
        chat, config, usage = route.chat, parts.config, reported
        if 200 <= self.status < 300 and self.reply.has_content:
            usage = replace(
                reported,
                prompt_tokens=reported.prompt_tokens or chat.input_tokens,
                completion_tokens=reported.completion_tokens or self.reply.guessed_output,
            )
        elif not self.ok:
            usage = Usage()
        paid = policy.cost(self.model, usage) if usage.cost is None else usage.cost
        priced = self.model.is_priced or usage.cost is not None
        dearest = max((policy.cost(model, usage) for model in config.models), default=0)
        elapsed_ms = (time.perf_counter() - self._started) * 1000 + route.decision_ms
        data = {
            "id": chat.id,
            "decision": route.summary(),
            "model": self.model.id,
            "local": self.model.local,
            "failed": self.failed,
            "status": self.outcome,
            "cost_usd": paid,
            "priced": priced,
            "dearest_cost_usd": max(dearest, paid) if self.ok else paid,
            "prompt_tokens": usage.prompt_tokens,
            "cache_read_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
            "completion_tokens": usage.completion_tokens,
            "reasoning_tokens": usage.reasoning_tokens,
            "tokens_estimated": not reported.completion_tokens,
            "latency_ms": round(elapsed_ms, 1),
            "stream": chat.stream,
            "api": chat.protocol,
            "escalated_from": self.escalated_from,
        }
        parts.ledger.record("chat", data, self._effects(paid))

    def _effects(self, paid: float) -> Effects:
        parts, route, sticky = self._parts, self.route, {}
        if self.ok and route.routed and route.signals:
            sticky = dict.fromkeys(route.sticky_keys, Sticky(self.model.id, asdict(route.signals)))
        keeps_text = parts.config.log.store_prompts and not route.verdict.private
        texts = route.chat.request if keeps_text else []
        prompt = {parts.marks.digest(t): t for t in texts if len(t) <= LONGEST_STORED_PROMPT}
        return Effects({parts.config.account(self.model.id): paid}, sticky, prompt)
