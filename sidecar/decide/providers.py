"""Each entry of `decision.providers` as a decider, and the guard that some must pass."""

import asyncio
from dataclasses import dataclass, replace

import httpx

from checkpoints.questions import as_text
from sidecar.core.address import PRIVATE_HEADER
from sidecar.core.config import Config, Provider
from sidecar.core.config_file import Keys
from sidecar.core.decider import Asked, Decider, Decision, DecisionRequest
from sidecar.core.errors import KeptLocalError, UnavailableError
from sidecar.core.gateway import QUESTIONS
from sidecar.privacy.guard import Guard
from sidecar.privacy.judge import Judge
from sidecar.privacy.outbound import Destination, Outbound, RefusedError, read_whole
from sidecar.privacy.verdict import Verdict
from sidecar.privacy.windows import WindowJudge
from sidecar.store.marks import Marks
from sidecar.wire.reported import read_reply

OWN_TIMEOUT_S, URL_TIMEOUT_S = 30, 3
QUESTION_FIELDS = ("type", "instructions", "criteria")


class Providers:
    def __init__(
        self,
        config: Config,
        own: Decider,
        marks: Marks,
        offline: bool,
        detector: Judge | None = None,
    ) -> None:
        self._own, self.keys, self.marks = own, Keys(config), marks
        local = config.when(offline).decision.local_provider(offline).settings
        # A decider that the user chose stays the judge. It is local, and so needs no guard itself.
        self.detector = detector if local.is_own_best else None
        by_windows = WindowJudge(self._decider(local, Outbound(None, offline)), marks.digest)
        self.guard = Guard(config, marks, self.detector or by_windows)
        self.outbound = Outbound(None if offline else self.guard, offline)

    def decider(self, provider: Provider) -> Decider:
        return self._decider(provider, self.outbound)

    def screened(self, provider: Provider, usual_timeout_s: float = URL_TIMEOUT_S) -> Decider:
        """For a user's own questions, which may be as private as the state."""
        timeout_s = provider.timeout or usual_timeout_s
        decider = self.decider(provider.model_copy(update={"timeout": timeout_s}))
        if provider.stays_here:
            return decider
        return _Configured(_Screened(decider, self.guard), provider.model, timeout_s)

    def _decider(self, provider: Provider, outbound: Outbound) -> Decider:
        if provider.url is None:
            return _Configured(self._own, provider.model, provider.timeout or OWN_TIMEOUT_S)
        to = Destination(provider.url, provider.local, self.keys.of(provider, provider.url))
        return _Configured(_Remote(outbound, to), provider.model, provider.timeout or URL_TIMEOUT_S)


@dataclass(frozen=True)
class _Configured:
    """A decider under a provider's model name and time limit."""

    decider: Decider
    model: str
    timeout_s: float

    async def decide(self, request: DecisionRequest) -> Decision:
        try:
            async with asyncio.timeout(self.timeout_s):
                return await self.decider.decide(replace(request, model=self.model))
        except (TimeoutError, httpx.HTTPError) as error:
            raise UnavailableError(type(error).__name__) from None

    async def share_read(self, request: DecisionRequest) -> float:
        return await self.decider.share_read(replace(request, model=self.model))


@dataclass(frozen=True)
class _Screened:
    """The way out has the model read a state's values. This adds its keys, and the questions."""

    decider: Decider
    guard: Guard

    async def decide(self, request: DecisionRequest) -> Decision:
        if not request.private_because:
            # The router's questions are protocol, and one of them lists kinds of secret.
            own = [each for each in request.questions if each.sent not in QUESTIONS.values()]
            texts = [as_text(request.state), *map(_wording, own)]
            passages = {str(index): text for index, text in enumerate(texts)}
            found = await self.guard.inspect({"state": passages}, small=False)
            request = replace(request, private_because=found.private_because)
        return await self.decider.decide(request)

    async def share_read(self, request: DecisionRequest) -> float:
        return await self.decider.share_read(request)


def _wording(asked: Asked) -> str:
    return "\n".join((asked.question.instructions, *filter(None, asked.question.meanings)))


@dataclass(frozen=True)
class _Remote:
    outbound: Outbound
    destination: Destination

    async def decide(self, request: DecisionRequest) -> Decision:
        questions = {str(asked.id): _known_fields(asked) for asked in request.questions}
        body = {"model": request.model, "state": request.state, "questions": questions}
        known = Verdict(bool(request.private_because), request.private_because)
        headers = {PRIVATE_HEADER: "true"} if known.private else {}  # it may be a sidecar too
        try:
            response = await self.outbound.send(self.destination, body, known, headers)
        except RefusedError as refusal:
            raise KeptLocalError(str(refusal)) from None
        content = await read_whole(response)
        if response.status_code != 200:
            raise UnavailableError(f"the decider answered {response.status_code}")
        return read_reply(content, request.questions)

    async def share_read(self, request: DecisionRequest) -> float:
        return 1.0  # its tokenizer is not known here


def _known_fields(asked: Asked) -> dict[str, object]:
    """Any other field of a question means nothing to a decider, and has not been checked."""
    return {name: value for name, value in asked.sent.items() if name in QUESTION_FIELDS}
