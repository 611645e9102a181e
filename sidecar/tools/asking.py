"""Two ways for a command to get a decision: from the running service, or in its own process."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from sidecar.core.address import PRIVATE_HEADER
from sidecar.core.client import Client, RejectedError
from sidecar.core.decider import Decider
from sidecar.core.errors import SetupError, UnavailableError
from sidecar.wire.openai import OpenAICall
from sidecar.wire.typesafe import TypeSafeCall

Json = dict[str, Any]
Ask = Callable[[Json], Awaitable[Json]]  # a request's body to its reply

CONNECTIONS = 16  # httpx keeps 20 alive, and scans them all for each request
PATIENCE_S = 300  # with an answerer that is starting or overloaded
LONGEST_RETRY_S = 2  # one that asks for more is stopping


def read_call(body: Json) -> OpenAICall | TypeSafeCall:
    return OpenAICall(body) if isinstance(body.get("questions"), list) else TypeSafeCall(body)


def in_process(decider: Decider) -> Ask:
    async def ask(body: Json) -> Json:
        call = read_call(body)
        return call.reply(await decider.decide(call.request))

    return ask


def through_service(client: Client, offline: bool) -> Ask:
    headers = {PRIVATE_HEADER: "true"} if offline else {}  # or the service might escalate it
    connections = asyncio.Semaphore(CONNECTIONS)

    async def ask(body: Json) -> Json:
        try:
            async with connections:
                reply: Json = (await client.post("/decisions", body, headers=headers)).json()
        except RejectedError as error:
            raise SetupError(str(error)) from error
        return reply

    return ask


def patiently(ask: Ask) -> Ask:
    async def ask_again(body: Json) -> Json:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            try:
                return await ask(body)
            except UnavailableError as error:
                wait_s = error.retry_after or 0
                if not 0 < wait_s <= LONGEST_RETRY_S or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(wait_s)

    return ask_again
