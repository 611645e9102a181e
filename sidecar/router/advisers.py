"""Whoever answers the router's questions: this sidecar's own engine, or a Decisions URL."""

import asyncio
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx

from sidecar.core.config import Provider
from sidecar.core.decider import Decider
from sidecar.core.errors import RequestError, UnavailableError
from sidecar.privacy.guard import Verdict
from sidecar.privacy.outbound import Destination, Outbound, RefusedError, read_whole
from sidecar.wire.typesafe import TypeSafeCall

Json = dict[str, Any]

OWN_TIMEOUT_S, URL_TIMEOUT_S = 30, 3
SHORTEST_CONTEXT = 60  # bytes; less of a system prompt says nothing
FITTING_ROUNDS = 8


class AdviceError(Exception):
    """No usable answer. The message holds none of the request's text."""


@dataclass(frozen=True)
class Adviser:
    name: str
    settings: Provider
    via: Decider | tuple[Outbound, Destination]

    @property
    def local(self) -> bool:
        return not isinstance(self.via, tuple) or self.via[1].local

    async def ask(self, state: object, questions: Json, source: Verdict) -> Json:
        """The reply in TypeSafe's shape, with a valid answer to every question."""
        body = {"model": self.settings.model, "state": state, "questions": questions}
        usual = URL_TIMEOUT_S if isinstance(self.via, tuple) else OWN_TIMEOUT_S
        try:
            async with asyncio.timeout(self.settings.timeout or usual):
                if isinstance(self.via, tuple):
                    outbound, destination = self.via
                    return await _checked_reply(
                        await outbound.send(destination, body, source), questions
                    )
                call = TypeSafeCall(body)
                return call.reply(await self.via.decide(call.request))
        except (RequestError, UnavailableError, RefusedError) as error:
            raise AdviceError(f"{self.name}: {error}") from None
        except (TimeoutError, httpx.HTTPError) as error:
            raise AdviceError(f"{self.name}: {type(error).__name__}") from None

    async def fit(self, fields: Mapping[str, str], questions: Json) -> Json:
        """A state that the model reads whole. Later fields give way to earlier ones."""
        budget = self.settings.max_state_chars
        for _ in range(FITTING_ROUNDS):
            state = _within(fields, budget)
            if isinstance(self.via, tuple):  # its tokenizer is not known here
                break
            call = TypeSafeCall(
                {"model": self.settings.model, "state": state, "questions": questions}
            )
            try:
                share = await self.via.share_read(call.request)
            except (RequestError, UnavailableError) as error:
                raise AdviceError(f"{self.name}: {error}") from None
            if share == 1:
                break
            first, *others = (len(text.encode()) for text in state.values())
            least = first if others else SHORTEST_CONTEXT  # the first is cut only once it is alone
            budget = max(least, int((first + sum(others)) * share * 0.95))
        return state


def shorten(text: str, size: int) -> str:
    """To `size` bytes: two thirds from the start and a third from the end, where requests are."""
    data = text.encode()
    if len(data) <= size:
        return text
    tail = (size - 5) // 3
    return (data[: 2 * tail] + " … ".encode() + data[-tail:]).decode(errors="ignore")


def _within(fields: Mapping[str, str], budget: int) -> Json:
    state: Json = {}
    for name, text in fields.items():
        if not state or (text and budget >= SHORTEST_CONTEXT):
            state[name] = shorten(text, budget)
            budget -= len(state[name].encode())
    return state


async def _checked_reply(response: httpx.Response, questions: Json) -> Json:
    content = await read_whole(response)
    if response.status_code != 200:
        raise AdviceError(f"the decider answered {response.status_code}")
    try:
        reply: Json = json.loads(content)
        answers = {name: _checked(reply["answers"][name], q) for name, q in questions.items()}
        usage = reply.get("usage") or {}
        kept = {
            "cost": _number(usage.get("cost") or 0, math.inf),
            "truncated": bool(usage.get("truncated")),
        }
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise AdviceError("the decider's reply lacks a valid answer") from None
    return {"model": str(reply.get("model"))[:200], "answers": answers, "usage": kept}


def _checked(answer: Json, question: Json) -> Json:
    """Only the expected numbers and labels, so that nothing else of a reply reaches the log."""
    kind = question["type"]
    if kind == "noul":
        return {"type": kind, "noul": _number(answer["noul"], 1)}
    criteria = question["criteria"]
    labels = list(criteria) if kind == "choice" else [str(n) for n in range(len(criteria))]
    given = answer.get("probabilities") or {}
    checked: Json = {"type": kind, "confidence": _number(answer.get("confidence") or 0, 1)}
    if given:
        checked["probabilities"] = {label: _number(given.get(label, 0), 1) for label in labels}
        if not sum(checked["probabilities"].values()):
            raise ValueError
    if kind == "score":
        return checked | {"score": _number(answer["score"], len(labels))}
    return checked | {"choice": labels[labels.index(answer["choice"])]}


def _number(value: Any, top: float) -> float:
    if isinstance(value, bool) or not 0 <= value <= top or not math.isfinite(value):
        raise ValueError
    return float(value)
