"""Whoever answers the router's questions: this sidecar's own engine, or a Decisions URL."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from sidecar.core.config import Provider
from sidecar.core.decider import Decider, DecisionRequest
from sidecar.core.errors import RequestError, UnavailableError
from sidecar.privacy.verdict import Verdict
from sidecar.wire.typesafe import TypeSafeCall, read_questions

Json = dict[str, Any]

SHORTEST_CONTEXT = 60  # bytes; less of a system prompt says nothing
FITTING_ROUNDS = 8


class AdviceError(Exception):
    """No usable answer. The message holds none of the request's text."""


@dataclass(frozen=True)
class Adviser:
    name: str
    settings: Provider
    decider: Decider

    async def ask(self, state: object, questions: Json, source: Verdict) -> Json:
        """The reply in TypeSafe's shape, with a valid answer to every question."""
        with self._named_errors():
            call = TypeSafeCall({"state": state, "questions": questions})
            request = replace(call.request, private_because=source.private_because)
            return call.reply(await self.decider.decide(request))

    async def fit(self, fields: Mapping[str, str], questions: Json) -> Json:
        """A state that the model reads whole. Later fields give way to earlier ones."""
        budget = self.settings.max_state_chars
        if self.settings.url:  # its tokenizer is not known here
            return _within(fields, budget)
        asked = read_questions(questions)
        for _ in range(FITTING_ROUNDS):
            state = _within(fields, budget)
            with self._named_errors():
                share = await self.decider.share_read(DecisionRequest(state, asked))
            if share == 1:
                break
            first, *others = (len(text.encode()) for text in state.values())
            least = first if others else SHORTEST_CONTEXT  # the first is cut only once it is alone
            budget = max(least, int((first + sum(others)) * share * 0.95))
        return state

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except (RequestError, UnavailableError) as error:
            raise AdviceError(f"{self.name}: {error}") from None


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
