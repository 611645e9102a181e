"""Everything in a request that a recipient could read."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from checkpoints.questions import as_text

# Values that are protocol rather than prose. The rules still read them.
PLUMBING = frozenset(
    {"role", "type", "id", "tool_call_id", "tool_use_id", "name", "signature", "cache_control"}
    | {"is_error", "index", "detail", "media_type", "caller", "reasoning_details"}
)
TEXT_PARTS = (
    "text",
    "refusal",
    "thinking",
    "tool_use",
    "tool_result",
    "search_result",
    "reference",
)
TEXT_MEDIA = ("text/", "application/json", "application/xml", "application/yaml")
JSON_IN_JSON = 3  # levels of JSON text inside strings that are decoded as well


@dataclass
class Reading:
    passages: dict[str, bool] = field(default_factory=dict)  # text -> is it a system prompt
    attached: list[Any] = field(default_factory=list)  # the text of files, decoded
    size: int = 0  # bytes of text
    unreadable: bool = False  # it has an image, a sound or a file that is not text
    has_image: bool = False


def read(body: dict[str, Any]) -> Reading:
    """The passages of a chat request in either protocol, or of a decision request."""
    reading = Reading()
    _content(body.get("system"), reading, system=True)
    for message in body.get("messages", ()):
        _fields(message, reading, system=message.get("role") in ("system", "developer"))
    state = body.get("state")
    values = state.values() if isinstance(state, dict) else [state or ""]
    for value in values:
        _content(as_text(value), reading, system=False)
    if isinstance(prediction := body.get("prediction"), dict):
        _fields(prediction, reading, system=False)
    return reading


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
        yield f'{key}: "{value[:100]}"' if len(value) <= 100 and key != "content" else key
        yield value
        if decodings and value.lstrip()[:1] in ("{", "[", '"'):
            try:
                yield from _lines(json.loads(value), key, decodings - 1)
            except (ValueError, RecursionError):
                return
    else:
        yield f"{key}: {json.dumps(value)}"


def _fields(fields: dict[str, Any], reading: Reading, system: bool) -> None:
    for name, value in fields.items():
        if name in PLUMBING or not value:
            continue
        if name == "content" or isinstance(value, str):
            _content(value, reading, system)
        elif name == "images":  # Ollama's
            reading.unreadable = reading.has_image = True
        elif name == "tool_calls" and isinstance(value, list):
            for call in value:
                inner = call.get("function", call) if isinstance(call, dict) else None
                _fields(inner if isinstance(inner, dict) else {"call": call}, reading, system)
        else:
            _content(json.dumps(value, ensure_ascii=False), reading, system)


def _content(content: Any, reading: Reading, system: bool) -> None:
    if isinstance(content, str):
        reading.size += len(content.encode())
        if text := content.strip():
            reading.passages[text] = system and reading.passages.get(text, True)
    elif isinstance(content, list):
        for part in content:
            _content(part, reading, system)
    elif isinstance(content, dict):
        _part(content, reading, system)
    elif content is not None:
        _content(json.dumps(content), reading, system)


def _part(part: dict[str, Any], reading: Reading, system: bool) -> None:
    kind = str(part.get("type", "text"))
    if kind == "redacted_thinking":  # the provider's own ciphertext
        return
    if kind.endswith(TEXT_PARTS):
        _fields(part, reading, system)
    elif (text := _attached_text(part)) is not None:
        reading.attached.append(text)
        _content(text, reading, system)
        _fields({k: v for k, v in part.items() if k not in ("source", "file")}, reading, system)
    else:  # also any kind of part that is not known here
        reading.unreadable = True
        reading.has_image |= "image" in kind


def _attached_text(part: dict[str, Any]) -> Any:
    try:
        if part["type"] == "document":
            source = part["source"]
            if source["type"] in ("text", "content"):
                return source["data" if source["type"] == "text" else "content"]
            media, data = source["media_type"], source["data"]
        else:
            media, data = part["file"]["file_data"].removeprefix("data:").split(";base64,")
        if media.startswith(TEXT_MEDIA):
            text = base64.b64decode(data, validate=True).decode("utf-8-sig")
            return None if "\0" in text else text
    except (KeyError, TypeError, AttributeError, ValueError):
        pass
    return None
