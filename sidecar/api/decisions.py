"""The Decisions routes."""

import time
from dataclasses import replace

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from sidecar.api.body import read_json
from sidecar.api.handling import is_forced_private, while_connected
from sidecar.core.decider import Decider, Timing
from sidecar.core.errors import RequestError
from sidecar.core.offload import offload
from sidecar.privacy.verdict import verdict
from sidecar.store.decisions import NOBODY, DecisionCounts
from sidecar.wire.openai import OpenAICall
from sidecar.wire.typesafe import TypeSafeCall


async def answer(decider: Decider, counts: DecisionCounts, request: Request) -> Response:
    started, answerer = time.perf_counter(), NOBODY
    try:
        response, answerer = await _answer(decider, request)
        return response
    finally:
        counts.add(answerer, time.perf_counter() - started)


async def _answer(decider: Decider, request: Request) -> tuple[Response, str]:
    body, small = await read_json(request)
    if request.state.dialect == "openai":
        if isinstance(body.get("questions"), dict):
            request.state.dialect = "openrouter"
        elif not isinstance(body.get("questions"), list):
            raise RequestError(("questions",), "is required, as an array or an object")
    read = OpenAICall if request.state.dialect == "openai" else TypeSafeCall
    call: OpenAICall | TypeSafeCall = await offload(lambda: read(body), trivial=small)
    known = verdict(forced=is_forced_private(request))
    asked = replace(call.request, private_because=known.private_because)
    decision = await while_connected(request.receive, decider.decide(asked))
    headers = {"Server-Timing": _server_timing(decision.timing)}
    identity = {"id": request.state.request_id}
    response = await offload(
        lambda: JSONResponse(identity | call.reply(decision), headers=headers), trivial=small
    )
    return response, decision.model


def _server_timing(timing: Timing) -> str:
    stages = {
        "tokenize": timing.tokenize_s,
        "queue": timing.queue_s,
        "inference": timing.inference_s,
    }
    return ", ".join(f"{name};dur={seconds * 1000:.2f}" for name, seconds in stages.items())
