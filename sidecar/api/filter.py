"""The filter's routes."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from sidecar.api.body import read_json
from sidecar.api.handling import while_connected
from sidecar.core import limits
from sidecar.wire import exact

Operation = Callable[[dict[str, Any], float], Coroutine[Any, Any, dict[str, Any]]]  # body, start


async def run(operation: Operation, request: Request) -> Response:
    started = time.monotonic()
    body, _ = await read_json(request, limits.FILTER_BODY_BYTES, exact_numbers=True, mend=True)
    reply = await while_connected(request.receive, operation(body, started))
    return Response(await asyncio.to_thread(exact.dumps, reply), media_type="application/json")
