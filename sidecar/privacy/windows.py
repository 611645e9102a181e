"""A decider as the judge of privacy. It reads every window, so its time grows with the text."""

import asyncio
from collections.abc import Callable, Iterator

from cachetools import LRUCache

from sidecar.core.answerers import INSTANT, LAYA_LOADING
from sidecar.core.decider import Decider, DecisionRequest
from sidecar.core.gateway import QUESTIONS
from sidecar.privacy.judge import Passages
from sidecar.privacy.verdict import verdict
from sidecar.wire.typesafe import read_questions

[PRIVATE_DATA] = read_questions({"private_data": QUESTIONS["private_data"]})
# Small, because ordinary text around one private sentence drowns it.
WINDOW_CHARS, OVERLAP_CHARS, SMALLEST_WINDOW = 320, 100, 40
WINDOWS_AT_ONCE = 8
REMEMBERED_CLEAN = 100_000


class WindowJudge:
    def __init__(self, decider: Decider, digest: Callable[[str], bytes]) -> None:
        self._decider, self._digest = decider, digest
        self._clean: LRUCache[bytes, None] = LRUCache(REMEMBERED_CLEAN)

    async def first_private(self, passages: Passages) -> bytes | None:
        pending = _windows(passages)
        found: list[bytes] = []

        async def work() -> None:
            for digest, window in pending:
                if await self._is_private(window):
                    found.append(digest)
                if found:
                    return

        windows = sum(len(text) // WINDOW_CHARS + 1 for text in passages.values())
        async with asyncio.TaskGroup() as group:
            for _ in range(min(windows, WINDOWS_AT_ONCE)):
                group.create_task(work())
        return found[0] if found else None

    async def _is_private(self, window: str) -> bool:
        digest = self._digest(window)
        if digest in self._clean:
            return False
        request = DecisionRequest(
            {"request": window}, [PRIVATE_DATA], private_because="unchecked", cache=False
        )
        decision = await self._decider.decide(request)
        if INSTANT in decision.model or decision.selection.reason == LAYA_LOADING:
            raise ValueError("a standby is no privacy judge")
        [answer] = decision.answers
        if verdict(probability=answer.probabilities[1]).private:
            return True
        if answer.truncated:  # dense text: more tokens than the model's window holds
            if len(window) < SMALLEST_WINDOW:
                raise ValueError("the decision model has no room for text")
            cut = len(window) * 11 // 20
            return await self._is_private(window[:cut]) or await self._is_private(window[-cut:])
        self._clean[digest] = None
        return False


def _windows(passages: Passages) -> Iterator[tuple[bytes, str]]:
    for digest, text in passages.items():
        for start in range(0, max(1, len(text) - OVERLAP_CHARS), WINDOW_CHARS - OVERLAP_CHARS):
            yield digest, text[start : start + WINDOW_CHARS]
