"""The router's routes."""

import asyncio
import json
from contextlib import suppress
from dataclasses import asdict
from typing import Any
from urllib.parse import quote

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from sidecar.api.body import read_json
from sidecar.api.dialects import error_response, too_long_response
from sidecar.api.handling import is_forced_private, while_connected
from sidecar.core import limits
from sidecar.core.config import Protocol
from sidecar.core.errors import RequestError
from sidecar.core.offload import offload
from sidecar.router.exchange import Exchange
from sidecar.router.refusals import NO_MODELS
from sidecar.router.route import Route
from sidecar.router.router import Router, RoutingError
from sidecar.wire.chat.request import Chat, read_chat

RELAYED_HEADERS = ("content-type", "retry-after", "retry-after-ms")
PROTOCOLS: dict[str, Protocol] = {
    "/v1/messages": "anthropic",
    "/v1/messages/count_tokens": "anthropic",
    "/v1/responses": "responses",
}


class ChatRoutes:
    def __init__(self, router: Router) -> None:
        self._router, self._parts = router, router.parts

    async def forward(self, request: Request) -> Response:
        chat = await _read(request)
        if not self._parts.config.models and not self._parts.config.upstream.base_url:
            return error_response(request.state.dialect, 422, NO_MODELS)
        try:
            exchange = await while_connected(request.receive, self._router.forward(chat))
        except RoutingError as error:
            dialect, refusal, headers = request.state.dialect, error.refusal, _headers(error.route)
            if refusal.too_long:
                return too_long_response(dialect, *refusal.too_long, refusal.message, headers)
            return error_response(dialect, refusal.status, refusal.message, headers)
        headers = _headers(exchange.route, exchange)
        headers |= {
            name: exchange.headers[name] for name in RELAYED_HEADERS if name in exchange.headers
        }
        if exchange.streaming:
            return _Relay(exchange, headers)
        return Response(exchange.content, exchange.status, headers)

    async def route(self, request: Request) -> Response:
        route = await while_connected(request.receive, self._router.dry_run(await _read(request)))
        reply = route.summary() | {
            "answers": route.reply.get("answers"),
            "state": None if route.verdict.private else route.state,
            "candidates": [asdict(candidate) for candidate in route.candidates],
            "error": route.refusal.message if route.refusal else route.error,
        }
        return JSONResponse(reply, headers=_headers(route))

    async def count_tokens(self, request: Request) -> Response:
        return JSONResponse({"input_tokens": (await _read(request)).input_tokens})

    async def feedback(self, request: Request) -> Response:
        body, _ = await read_json(request)
        request_id, rating, ledger = body.get("id"), body.get("rating"), self._parts.ledger
        if rating not in ("good", "bad"):
            raise RequestError(("rating",), "must be good or bad")
        labels = self._labels(body.get("labels") or {})
        if not isinstance(request_id, str) or not ledger.has_chat(request_id):
            raise RequestError(
                ("id",), "must be the X-Router-Request-Id of a logged chat", status=404
            )
        await asyncio.to_thread(
            ledger.record, "feedback", {"id": request_id, "rating": rating, "labels": labels}
        )
        return JSONResponse({"ok": True})

    def _labels(self, labels: Any) -> Any:
        """Corrections of the decision, for `learn`."""
        allowed: dict[str, list[object]] = {
            "primary_topic": list(self._parts.config.topics),
            "complexity": [0, 1, 2, 3],
            "risk": [0, 1, 2],
        }
        if not isinstance(labels, dict) or not all(
            value in allowed.get(name, ()) and type(value) in (str, int)
            for name, value in labels.items()
        ):
            raise RequestError(("labels",), f"may hold only {json.dumps(allowed)}")
        return labels


class _Relay(Response):
    """Passes each chunk on as it comes, and hangs up on the model when the client does."""

    def __init__(self, exchange: Exchange, headers: dict[str, str]) -> None:
        self._exchange, self.status_code = exchange, exchange.status
        self.init_headers(headers | {"cache-control": "no-cache", "x-accel-buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def relay() -> None:
            await send(
                {
                    "type": "http.response.start",
                    "status": self.status_code,
                    "headers": self.raw_headers,
                }
            )
            async for chunk in self._exchange.chunks():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})

        # If the model breaks off, the reply is left unended, so that the client sees it break too.
        with suppress(ClientDisconnect, httpx.HTTPError):
            try:
                await while_connected(receive, relay())
            finally:
                await self._exchange.finish()
            await send({"type": "http.response.body"})


async def _read(request: Request) -> Chat:
    body, small = await read_json(request, limits.CHAT_BODY_BYTES, mend=True)
    protocol = PROTOCOLS.get(request.scope["path"], "openai")
    request_id, forced = request.state.request_id, is_forced_private(request)
    return await offload(
        lambda: read_chat(request_id, body, protocol, small, forced, request.headers), trivial=small
    )


def _headers(route: Route, exchange: Exchange | None = None) -> dict[str, str]:
    values: dict[str, object] = {
        "Request-Id": route.chat.id,
        "Model": route.attempts[0].id if route.attempts else None,
        "Reason": route.reason,
        "Private": str(route.verdict.private).lower(),
        "Private-Reason": route.verdict.reason or None,
        "Private-Where": route.verdict.where or None,
        "Conversation": route.verdict.conversation or None,
    }
    if signals := route.signals:
        values |= {"Topic": signals.primary, "Complexity": signals.complexity, "Risk": signals.risk}
    if exchange:
        values |= {
            "Model": exchange.model.id,
            "Failed": ", ".join(exchange.failed) or None,
            "Checked": exchange.checked,
            "Escalated": exchange.escalated_from,
        }
    return {"Server-Timing": f"decision;dur={route.decision_ms:.2f}"} | {
        f"X-Router-{n}": quote(str(v), " /:;,'()@+") for n, v in values.items() if v is not None
    }
