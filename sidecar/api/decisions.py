"""The Decisions routes."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from sidecar import limits
from sidecar.api.body import SMALL_BODY_BYTES, read_json
from sidecar.api.dialects import dialect_of, error_response, refusal
from sidecar.api.openai import OpenAICall
from sidecar.api.typesafe import TypeSafeCall
from sidecar.decisions.types import Decider, Timing
from sidecar.errors import RequestError, UnavailableError
from sidecar.offload import offload

T = TypeVar("T")
CLIENT_CLOSED = 499  # nginx's code; only the metrics see it


class Decisions:
    def __init__(self, decider: Decider) -> None:
        self._decider = decider
        self._open = 0

    async def answer(self, request: Request) -> Response:
        dialect = dialect_of(request.scope["path"])
        self._open += 1
        try:
            if self._open > limits.OPEN_REQUESTS:
                raise UnavailableError("Too many requests are open. Try again shortly.", 1)
            body, size = await read_json(request)
            questions = body.get("questions")
            if dialect == "openai" and isinstance(questions, dict):
                dialect = "openrouter"
            if dialect == "openai" and not isinstance(questions, list):
                raise RequestError(("questions",), "is required, as an array or an object")
            read = OpenAICall if dialect == "openai" else TypeSafeCall
            small = size <= SMALL_BODY_BYTES
            call: OpenAICall | TypeSafeCall = await offload(lambda: read(body), trivial=small)
            decision = await _while_connected(request, self._decider.decide(call.request))
            headers = {"Server-Timing": _server_timing(decision.timing)}
            identity = {"id": request.state.request_id}
            return await offload(
                lambda: JSONResponse(identity | call.reply(decision), headers=headers),
                trivial=small,
            )
        except RequestError as error:
            return refusal(dialect, error)
        except UnavailableError as error:
            retry = {"Retry-After": str(error.retry_after)} if error.retry_after else None
            return error_response(dialect, 503, str(error), retry)
        except ClientDisconnect:
            return Response(status_code=CLIENT_CLOSED)
        finally:
            self._open -= 1


async def _while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    # The body has been read, so the only message still to come is the disconnect.
    task, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((task, gone), return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()
        gone.cancel()


def _server_timing(timing: Timing) -> str:
    stages = {
        "tokenize": timing.tokenize_s,
        "queue": timing.queue_s,
        "inference": timing.inference_s,
    }
    return ", ".join(f"{name};dur={seconds * 1000:.2f}" for name, seconds in stages.items())
