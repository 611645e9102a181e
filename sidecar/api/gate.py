"""What every request passes through: its id, the access check, and a last resort for errors."""

import logging
import secrets
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sidecar.api.access import Access
from sidecar.api.browser import key_prompt
from sidecar.api.dialects import dialect_of, error_response
from sidecar.api.pages.page import LINKS
from sidecar.engine.metrics import Metrics

log = logging.getLogger(__name__)


class Gate:
    def __init__(
        self, app: ASGIApp, access: Access, metrics: Metrics, paths: Collection[str]
    ) -> None:
        self._app, self._access, self._metrics, self._paths = app, access, metrics, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        path, headers = scope["path"], Headers(scope=scope)
        request_id = f"req_{secrets.token_hex(12)}"
        scope["state"] = {"request_id": request_id, "authorized": self._access.authorized(headers)}
        replying = False

        async def stamp(message: Message) -> None:
            nonlocal replying
            if message["type"] == "http.response.start":
                replying = True
                message["headers"] = [
                    *message["headers"],
                    (b"x-typesafe-request-id", request_id.encode()),
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                route = path if path in self._paths else "other"
                self._metrics.requests.labels(route, message["status"]).inc()
            await send(message)

        app = self._app
        if objection := self._access.objection(path, headers):
            challenge = {"WWW-Authenticate": "Bearer"} if objection[0] == 401 else None
            app = error_response(dialect_of(path), *objection, challenge)
            if challenge and path in LINKS:
                app = key_prompt()
        try:
            await app(scope, receive, stamp)
        except Exception:
            log.exception("Request %s failed", request_id)
            if not replying:
                message = f"Internal error. The log has the place, under {request_id}."
                await error_response(dialect_of(path), 500, message)(scope, receive, stamp)
