"""The one place that sends a user's text anywhere. It checks for itself, whoever is asking."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx

from sidecar.core.address import is_loopback
from sidecar.privacy.guard import Guard
from sidecar.privacy.verdict import Verdict

SMALL_PAYLOAD_BYTES = 16 * 1024
LARGEST_REPLY_BYTES = 64 << 20
TIMEOUT = httpx.Timeout(600, connect=10)  # a model may think for minutes before its first byte


class RefusedError(Exception):
    """Nothing was sent. The message gives the reason, and none of the text."""


@dataclass(frozen=True)
class Destination:
    url: str
    local: bool
    api_key: str | None = None


class Outbound:
    def __init__(self, guard: Guard | None, offline: bool = False) -> None:
        """Without a guard, as when offline, only local destinations can be reached."""
        self._guard, self._offline = guard, offline
        self._client = cache(_client)

    async def send(
        self,
        to: Destination,
        payload: dict[str, Any],
        source: Verdict,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        """`source` is the verdict on the request behind it. The caller closes the reply."""
        content = json.dumps(payload, ensure_ascii=False, separators=(",", ":")).encode()
        sent = dict(headers or {})
        if self._offline and not is_loopback(urlsplit(to.url).hostname or ""):
            raise RefusedError("the sidecar is offline")
        if not to.local:
            if self._guard is None:
                raise RefusedError("the sidecar is offline")
            verdict = source
            if not verdict.private:
                everything = {"": sent, **payload}
                verdict = await self._guard.inspect(everything, len(content) <= SMALL_PAYLOAD_BYTES)
            if verdict.private:
                raise RefusedError(verdict.explained)
        sent |= {"content-type": "application/json", "accept-encoding": "identity"}
        if to.api_key:
            sent["authorization"] = f"Bearer {to.api_key}"
            if "anthropic-version" in sent:
                sent["x-api-key"] = to.api_key
        client = self._client(to.local)
        request = client.build_request("POST", to.url, content=content, headers=sent)
        return await client.send(request, stream=True)


async def read_whole(response: httpx.Response) -> bytes:
    content = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > LARGEST_REPLY_BYTES:
                raise httpx.ReadError("the reply is too large")
    finally:
        await response.aclose()
    return bytes(content)


def _client(local: bool) -> httpx.AsyncClient:
    # A proxy or a redirect would take a local call's text somewhere that nobody approved.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=32)
    return httpx.AsyncClient(
        trust_env=not local, follow_redirects=False, timeout=TIMEOUT, limits=limits
    )
