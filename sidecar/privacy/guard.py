"""Decides whether a request is private: by memory, by rule, then by the local decision model."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sidecar.core.config import Config
from sidecar.core.logs import describe
from sidecar.core.offload import offload
from sidecar.privacy.reading import flatten, read
from sidecar.privacy.rules import Rules
from sidecar.store.marks import Marks

log = logging.getLogger(__name__)

PRIVATE_AT = 0.5
# Small, because ordinary text around one private sentence drowns it.
WINDOW_CHARS, OVERLAP_CHARS, SMALLEST_WINDOW = 320, 100, 40
WINDOWS_AT_ONCE = 8
REMEMBERED_CLEAN = 100_000

# Text -> the probability that it is private, or None if the model could not read all of it.
Judge = Callable[[str], Awaitable[float | None]]


@dataclass(frozen=True)
class Verdict:
    private: bool
    reason: str = ""  # a kind of finding, never the text


@dataclass(frozen=True)
class _Scan:
    verdict: Verdict | None  # if memory and rules settle it
    to_mark: list[bytes]
    unjudged: dict[bytes, str]


class Guard:
    def __init__(self, config: Config, marks: Marks, judge: Judge) -> None:
        self._settings, self._detect = config.privacy, config.decision.private != "ignore"
        self._rules, self._marks, self._judge = Rules(config.privacy.patterns), marks, judge
        self._clean: OrderedDict[bytes, None] = OrderedDict()

    async def inspect(self, body: dict[str, Any], small: bool, forced: bool = False) -> Verdict:
        """Never raises: whatever goes wrong, the answer is that the request is private."""
        try:
            async with asyncio.timeout(self._settings.timeout):
                scan = await offload(lambda: self._scan(body, forced), trivial=small)
                if scan.to_mark:
                    await asyncio.to_thread(self._marks.add, scan.to_mark)
                return scan.verdict or await self._ask_model(scan.unjudged)
        except TimeoutError:
            return Verdict(True, "the privacy check ran out of time")
        except Exception as error:
            log.warning("The privacy check failed: %s", describe(error))
            return Verdict(True, "the decision model could not check it")

    def _scan(self, body: dict[str, Any], forced: bool) -> _Scan:
        deadline = time.monotonic() + self._settings.timeout
        reading = read(body)
        texts = {self._marks.digest(text): text for text in reading.passages}
        if forced:
            # A system prompt is the client's boilerplate: marking it would catch every chat.
            own = [digest for digest, text in texts.items() if not reading.passages[text]]
            return _Scan(Verdict(True, "you marked it private"), own, {})
        if self._marks.any_of(texts):
            return _Scan(Verdict(True, "it carries a message already found private"), [], {})
        if not self._detect:
            return _Scan(Verdict(False), [], {})
        if kind := self._rules.find(flatten([body, reading.attached]), deadline):
            guilty = [d for d, text in texts.items() if self._rules.find(flatten(text), deadline)]
            return _Scan(Verdict(True, f"it holds {kind}"), guilty, {})
        if reading.unreadable and self._settings.attachments == "private":
            return _Scan(Verdict(True, "it has an attachment that cannot be read"), [], {})
        return _Scan(None, [], {d: text for d, text in texts.items() if d not in self._clean})

    async def _ask_model(self, unjudged: dict[bytes, str]) -> Verdict:
        """Newest first, a few windows at a time. What passes is remembered if time runs out."""
        pending = (
            (digest, window)
            for digest, text in reversed(unjudged.items())
            for window in _windows(text)
        )
        found: list[bytes] = []

        async def work() -> None:
            for digest, window in pending:
                if await self._is_private(window):
                    found.append(digest)
                if found:
                    return

        windows = sum(len(text) // WINDOW_CHARS + 1 for text in unjudged.values())
        async with asyncio.TaskGroup() as group:
            for _ in range(min(windows, WINDOWS_AT_ONCE)):
                group.create_task(work())
        if found:
            await asyncio.to_thread(self._marks.add, found)
            return Verdict(True, "the decision model found private data")
        self._remember_clean(unjudged)
        return Verdict(False)

    async def _is_private(self, window: str) -> bool:
        digest = self._marks.digest(window)
        if digest in self._clean:
            return False
        probability = await self._judge(window)
        if probability is None:  # dense text: more tokens than the model's window holds
            if len(window) < SMALLEST_WINDOW:
                raise ValueError("the decision model has no room for text")
            cut = len(window) * 11 // 20
            return await self._is_private(window[:cut]) or await self._is_private(window[-cut:])
        if not probability < PRIVATE_AT:
            return True
        self._remember_clean([digest])
        return False

    def _remember_clean(self, digests: Iterable[bytes]) -> None:
        self._clean.update(dict.fromkeys(digests))
        while len(self._clean) > REMEMBERED_CLEAN:
            self._clean.popitem(last=False)


def _windows(text: str) -> Iterator[str]:
    for start in range(0, max(1, len(text) - OVERLAP_CHARS), WINDOW_CHARS - OVERLAP_CHARS):
        yield text[start : start + WINDOW_CHARS]
