"""The payloads that were trimmed, kept in memory for a while so that fields can be restored."""

import time
from collections import OrderedDict

MOST_BYTES, MOST_PAYLOADS, LIFETIME_S = 64 << 20, 4096, 3600


class Originals:
    def __init__(self) -> None:
        self._stored: OrderedDict[str, tuple[float, bytes]] = OrderedDict()
        self._bytes = 0

    def put(self, handle: str, content: bytes) -> None:
        self._stored[handle] = time.monotonic(), content
        self._bytes += len(content)
        self._expire()

    def get(self, handle: str) -> bytes | None:
        self._expire()
        return self._stored[handle][1] if handle in self._stored else None

    def _expire(self) -> None:
        while self._stored and (
            self._bytes > MOST_BYTES
            or len(self._stored) > MOST_PAYLOADS
            or next(iter(self._stored.values()))[0] < time.monotonic() - LIFETIME_S
        ):
            self._bytes -= len(self._stored.popitem(last=False)[1][1])
