"""A request's body: received, decompressed and parsed, within the limits."""

import asyncio
import gzip
import io
import sys
import zlib
from typing import Any

from starlette.requests import Request

from sidecar.core import limits
from sidecar.core.errors import RequestError
from sidecar.core.offload import offload
from sidecar.wire.parsing import check_size, parse_json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SMALL_BODY_BYTES = 16 * 1024


async def read_json(
    request: Request,
    limit: int = limits.BODY_BYTES,
    exact_numbers: bool = False,
    mend: bool = False,
) -> tuple[dict[str, Any], bool]:
    """The body, and whether it is small enough to handle on the event loop."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise RequestError(("assets",), "Laya reads text only; send JSON, not multipart", "usage")
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip", "zstd"):
        raise RequestError((), "Content-Encoding must be zstd, gzip or identity", "usage", 415)
    raw = await _receive(request, limit)
    if encoding not in ("", "identity"):
        raw = await asyncio.to_thread(_decompress, raw, encoding, limit)
    small = len(raw) <= SMALL_BODY_BYTES
    return await offload(
        lambda: parse_json(raw, limit, exact_numbers, mend=mend), trivial=small
    ), small


async def _receive(request: Request, limit: int) -> bytes:
    check_size(int(request.headers.get("content-length", 0)), limit)
    raw = bytearray()
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            async for chunk in request.stream():
                raw += chunk
                check_size(len(raw), limit)
    except TimeoutError:
        problem = f"the body did not arrive within {limits.BODY_SECONDS} s"
        raise RequestError((), problem, "usage", 408) from None
    return bytes(raw)


def _decompress(raw: bytes, encoding: str, limit: int) -> bytes:
    """Stops one byte past the limit, however much more there would be."""
    source = io.BytesIO(raw)
    try:
        with zstd.ZstdFile(source) if encoding == "zstd" else gzip.GzipFile(fileobj=source) as file:
            return file.read(limit + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        problem = f"the body is not valid {encoding}, which its Content-Encoding names"
        raise RequestError((), problem, "usage") from None
