"""Bytes to JSON, within the limits, refusing whatever could be misread."""

import json
import math
import re
from typing import Any

from sidecar.core import limits
from sidecar.core.errors import Location, RequestError
from sidecar.wire.exact import read_float, read_int

_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(rb"(?i)\\ud[89a-f]")
# The group is what stays: an escaped backslash, or a whole pair.
_HALVES = re.compile(
    rb"(?i)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}"
)
# Below these, a key is the caller's data rather than a field, and so stays out of errors.
_NAMED_DEPTH = {"questions": 3, "messages": 2}


class _RepeatedKey(dict[str, Any]):
    key: str


def parse_json(
    raw: bytes,
    limit: int = limits.BODY_BYTES,
    exact_numbers: bool = False,
    any_value: bool = False,
    mend: bool = False,
) -> Any:
    """An object, unless `any_value`. With `mend`, half of a surrogate pair becomes U+FFFD."""
    floats, integers = (read_float, read_int) if exact_numbers else (None, None)
    check_size(len(raw), limit)
    if mend:
        raw = mend_surrogates(raw)
    try:
        body = json.loads(raw, object_pairs_hook=_object, parse_float=floats, parse_int=integers)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        raise RequestError((), f"the body is not valid JSON: {problem}") from None
    except UnicodeDecodeError as error:
        raise RequestError((), f"the body is not valid UTF-8 at byte {error.start}") from None
    except ValueError:
        raise RequestError((), "the body holds an integer with too many digits") from None
    except RecursionError:
        raise _too_deep(()) from None
    if not any_value and not isinstance(body, dict):
        raise RequestError((), "the body must be a JSON object")
    _check(body, ("content",) if any_value else (), 1)
    return body


def mend_surrogates(raw: bytes) -> bytes:
    """In JSON text. JavaScript tools leave half of an emoji where they cut a string."""
    if not _SURROGATE_ESCAPE.search(raw):
        return raw
    return _HALVES.sub(lambda found: found[1] or rb"\ufffd", raw)


def check_size(size: int, limit: int) -> None:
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
