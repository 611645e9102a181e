"""Gathers what a verdict rests on: from memory, by rule, then from the local decision model."""

import asyncio
import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from sidecar.core.answerers import INSTANT, LAYA_LOADING
from sidecar.core.config import Config
from sidecar.core.decider import Decider, DecisionRequest
from sidecar.core.gateway import QUESTIONS
from sidecar.core.logs import describe
from sidecar.core.offload import offload
from sidecar.privacy.reading import flatten, read
from sidecar.privacy.rules import Rules
from sidecar.privacy.verdict import Verdict, verdict
from sidecar.store.marks import Marks
from sidecar.wire.typesafe import read_questions

log = logging.getLogger(__name__)

[PRIVATE_DATA] = read_questions({"private_data": QUESTIONS["private_data"]})
# Small, because ordinary text around one private sentence drowns it.
WINDOW_CHARS, OVERLAP_CHARS, SMALLEST_WINDOW = 320, 100, 40
WINDOWS_AT_ONCE = 8
REMEMBERED_CLEAN = 100_000

Passages = dict[bytes, str]  # by digest


@dataclass(frozen=True)
class _Scan:
    verdict: Verdict
    to_mark: list[bytes] = field(default_factory=list)
    unjudged: Passages = field(default_factory=dict)  # for the model, if the rest found nothing


class Guard:
    def __init__(self, config: Config, marks: Marks, judge: Decider) -> None:
        self._settings, self._detect = config.privacy, config.decision.private != "ignore"
        self._rules, self._marks, self._judge = Rules(config.privacy.patterns), marks, judge
        self._clean: LRUCache[bytes, None] = LRUCache(REMEMBERED_CLEAN)

    async def inspect(self, body: dict[str, Any], small: bool, forced: bool = False) -> Verdict:
        """Never raises: whatever goes wrong, the answer is that the request is private."""
        try:
            async with asyncio.timeout(self._settings.timeout):
                scan = await offload(lambda: self._scan(body, forced), trivial=small)
                if scan.unjudged:
                    scan = await self._ask_model(scan.unjudged)
                if scan.to_mark:
                    await asyncio.to_thread(self._marks.add, scan.to_mark)
                return scan.verdict
        except TimeoutError:
            return verdict(out_of_time=True)
        except Exception as error:
            log.warning("The privacy check failed: %s", describe(error))
            return verdict(probability=None)

    async def reconsider(self, texts: Iterable[str], probability: float | None) -> Verdict:
        """For text that has passed, once another decider has given `probability` for it."""
        found = verdict(probability=probability) if self._detect else verdict()
        if found.private and probability is not None:
            await asyncio.to_thread(self._marks.add, map(self._marks.digest, texts))
        return found

    def _scan(self, body: dict[str, Any], forced: bool) -> _Scan:
        deadline = time.monotonic() + self._settings.timeout
        reading = read(body)
        passages = {self._marks.digest(text): text for text in reading.passages}

        def rule_in(value: Any) -> str | None:
            return self._rules.find(flatten(value), deadline)

        if forced:
            # A system prompt is the client's boilerplate: marking it would catch every chat.
            is_system = reading.passages
            own = [digest for digest, text in passages.items() if not is_system[text]]
            return _Scan(verdict(forced=True), to_mark=own)
        if self._marks.any_of(passages):
            return _Scan(verdict(marked=True))
        if not self._detect:
            return _Scan(verdict())
        if rule := rule_in([body, reading.attached]):
            guilty = [digest for digest, text in passages.items() if rule_in(text)]
            return _Scan(verdict(rule=rule), to_mark=guilty)
        if reading.unreadable and self._settings.attachments == "private":
            return _Scan(verdict(unreadable=True))
        new = {digest: text for digest, text in passages.items() if digest not in self._clean}
        return _Scan(verdict(), unjudged=new)

    async def _ask_model(self, unjudged: Passages) -> _Scan:
        """Newest first, a few windows at a time. What passes is remembered if time runs out."""
        pending = _windows(unjudged)
        found: dict[bytes, Verdict] = {}

        async def work() -> None:
            for digest, window in pending:
                if (judged := await self._judge_window(window)).private:
                    found[digest] = judged
                if found:
                    return

        windows = sum(len(text) // WINDOW_CHARS + 1 for text in unjudged.values())
        async with asyncio.TaskGroup() as group:
            for _ in range(min(windows, WINDOWS_AT_ONCE)):
                group.create_task(work())
        if found:
            return _Scan(next(iter(found.values())), to_mark=list(found))
        self._clean.update(dict.fromkeys(unjudged))
        return _Scan(verdict())

    async def _judge_window(self, window: str) -> Verdict:
        digest = self._marks.digest(window)
        if digest in self._clean:
            return verdict()
        request = DecisionRequest({"request": window}, [PRIVATE_DATA], private_because="unchecked")
        decision = await self._judge.decide(request)
        if INSTANT in decision.model or decision.selection.reason == LAYA_LOADING:
            raise ValueError("a standby is no privacy judge")
        [answer] = decision.answers
        judged = verdict(probability=answer.probabilities[1])
        if judged.private:
            return judged
        if answer.truncated:  # dense text: more tokens than the model's window holds
            if len(window) < SMALLEST_WINDOW:
                raise ValueError("the decision model has no room for text")
            cut = len(window) * 11 // 20
            first = await self._judge_window(window[:cut])
            return first if first.private else await self._judge_window(window[-cut:])
        self._clean[digest] = None
        return judged


def _windows(passages: Passages) -> Iterator[tuple[bytes, str]]:
    for digest, text in reversed(passages.items()):
        for start in range(0, max(1, len(text) - OVERLAP_CHARS), WINDOW_CHARS - OVERLAP_CHARS):
            yield digest, text[start : start + WINDOW_CHARS]
