"""What every route that takes a body shares: admission, errors, and noticing a lost client."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from sidecar.api.dialects import dialect_of, error_response, refusal
from sidecar.core import limits
from sidecar.core.address import PRIVATE_HEADER
from sidecar.core.errors import RequestError, UnavailableError

T = TypeVar("T")
Handler = Callable[[Request], Awaitable[Response]]
CLIENT_CLOSED = 499  # nginx's code; only the metrics see it


class Admitted:
    """A route's handler, with a count of its own so that slow chats cannot shut decisions out."""

    def __init__(self, handler: Handler) -> None:
        self._handler, self._open_requests = handler, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._open_requests += 1
        try:
            response = await self._respond(Request(scope, receive))
            await response(scope, receive, send)  # a stream counts until it ends
        finally:
            self._open_requests -= 1

    async def _respond(self, request: Request) -> Response:
        request.state.dialect = dialect_of(request.scope["path"])
        try:
            if self._open_requests > limits.OPEN_REQUESTS:
                raise UnavailableError("Too many requests are open. Try again shortly.", 1)
            return await self._handler(request)
        except RequestError as error:
            return refusal(request.state.dialect, error)
        except UnavailableError as error:
            retry = {"Retry-After": str(error.retry_after)} if error.retry_after else None
            return error_response(request.state.dialect, 503, str(error), retry)
        except ClientDisconnect:
            return Response(status_code=CLIENT_CLOSED)


def is_forced_private(request: Request) -> bool:
    """Any value but a clear no forces it, so that a typo cannot send text away."""
    values = request.headers.getlist(PRIVATE_HEADER)
    return any(value.strip().lower() not in ("0", "false", "no") for value in values)


async def while_connected(receive: Receive, work: Coroutine[Any, Any, T]) -> T:
    # The body has been read, so the only message still to come is the disconnect.
    task, gone = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait((task, gone), return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()
        gone.cancel()
