"""A JSON value as lines of text, for the rules to read."""

import json
from collections.abc import Iterator
from typing import Any

JSON_IN_JSON = 3  # levels of JSON text inside strings that are decoded as well
PROSE_KEYS = ("content", "text")


def flatten(value: Any) -> str:
    """Every key, string and number, at any depth, with each value beside its key."""
    return "\n".join(_lines(value, "", JSON_IN_JSON))


def _lines(value: Any, key: str, decodings: int) -> Iterator[str]:
    if isinstance(value, dict):
        yield key
        for name, child in value.items():
            yield from _lines(child, name, decodings)
    elif isinstance(value, list):
        yield key
        for child in value:
            yield from _lines(child, key, decodings)
    elif isinstance(value, str):
        # On a line of its own too, since a user's pattern may be anchored.
        yield f'{key}: "{value[:100]}"' if key not in PROSE_KEYS else key
        yield value
        if decodings and value.lstrip()[:1] in ("{", "[", '"'):
            try:
                yield from _lines(json.loads(value), key, decodings - 1)
            except (ValueError, RecursionError):
                return
    else:
        yield f"{key}: {json.dumps(value)}"
