"""Bytes to a JSON object, within the limits, refusing whatever could be misread."""

import asyncio
import gzip
import io
import json
import math
import re
import sys
import zlib
from typing import Any

from starlette.requests import Request

from sidecar import limits
from sidecar.errors import Location, RequestError
from sidecar.offload import offload

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SMALL_BODY_BYTES = 16 * 1024
_SURROGATE = re.compile("[\ud800-\udfff]")
# Below these, a key is the caller's data rather than a field, and so stays out of errors.
_NAMED_DEPTH = {"questions": 3, "messages": 2}


class _RepeatedKey(dict[str, Any]):
    key: str


async def read_json(
    request: Request, limit: int = limits.BODY_BYTES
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
    return await offload(lambda: parse_json(raw, limit), trivial=small), small


def parse_json(raw: bytes, limit: int = limits.BODY_BYTES) -> dict[str, Any]:
    _check_size(len(raw), limit)
    try:
        body = json.loads(raw, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        raise RequestError((), f"the body is not valid JSON: {problem}") from None
    except UnicodeDecodeError as error:
        raise RequestError((), f"the body is not valid UTF-8 at byte {error.start}") from None
    except ValueError:
        raise RequestError((), "the body holds an integer with too many digits") from None
    except RecursionError:
        raise _too_deep(()) from None
    if not isinstance(body, dict):
        raise RequestError((), "the body must be a JSON object")
    _check(body, (), 1)
    return body


async def _receive(request: Request, limit: int) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)), limit)
    raw = bytearray()
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            async for chunk in request.stream():
                raw += chunk
                _check_size(len(raw), limit)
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


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        problem = f"the body is over {limit:,} bytes, as sent or once decompressed"
        raise RequestError((), problem, "usage", 413)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key is only noted here, where its place in the body is not yet known."""
    merged = dict(pairs)
    if len(merged) == len(pairs):
        return merged
    repeated = _RepeatedKey()
    for key, value in pairs:
        if key in repeated:
            repeated.key = key
        repeated[key] = value
    return repeated


def _check(value: Any, where: Location, depth: int) -> None:
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise RequestError(where, "holds half of a surrogate pair, which is not text")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise RequestError(where, "holds NaN, Infinity or a number out of range")
    elif isinstance(value, dict | list):
        if depth > limits.NESTING:
            raise _too_deep(where)
        named = not where or len(where) < _NAMED_DEPTH.get(str(where[0]), 1)
        if isinstance(value, _RepeatedKey):
            place = (*where, value.key) if named else where
            raise RequestError(place, "a key appears twice, and one value would be lost")
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            place = (*where, key) if named else where
            if isinstance(key, str):
                _check(key, place, depth)
            _check(child, place, depth + 1)


def _too_deep(where: Location) -> RequestError:
    return RequestError(where, f"nesting is deeper than {limits.NESTING} levels")
