"""Everything in a request that a recipient could read."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from checkpoints.questions import as_text
from sidecar.wire.chat import clients

# Values that are protocol rather than prose. The rules still read them.
PLUMBING = frozenset(
    {"role", "type", "id", "tool_call_id", "tool_use_id", "call_id", "name", "status", "format"}
    | {"signature", "encrypted_content", "cache_control", "is_error", "index", "detail"}
    | {"media_type", "caller"}
)
CIPHERTEXT = ("redacted_thinking", "reasoning.encrypted", "encrypted_content")  # the provider's own
TEXT_PARTS = (
    *("text", "refusal", "thinking", "summary", "reference", "compaction"),
    *("tool_use", "tool_addition", "tool_removal", "_result", "_error", "_output"),
)
# Items of the Responses protocol that carry a picture in a field of their own.
PICTURE_ITEMS = ("image_generation_call", "computer_call_output")
PART_LISTS = ("content", "output", "summary", "reasoning_details", "thinking_blocks")
TEXT_MEDIA = ("text/", "application/json", "application/xml", "application/yaml")
ROLES = ("system", "developer", "user", "assistant", "tool")
# `questions` are read by whoever sends a user's own, since the router's list kinds of secret.
READ_APART = ("system", "instructions", "messages", "input", "state", "prediction", "questions")
NAMED_FIELDS = ("tools", "functions", "metadata", "user", "response_format", "text", "prompt")


@dataclass(frozen=True)
class Passage:
    where: str  # such as "messages.2 (tool)"; never any of the request's own text
    role: str = ""
    message: int = -1
    is_said: bool = False  # a message's own words, rather than a tool's or a file's
    is_setup: bool = True  # the same in many conversations, such as a system prompt
    text: str = ""
    own: str = ""  # the part that belongs to this conversation


@dataclass
class Reading:
    passages: list[Passage] = field(default_factory=list)
    attached: list[Any] = field(default_factory=list)  # the text of files, decoded
    size: int = 0  # bytes of text in the messages
    unreadable: str = ""  # where it has an image, a sound or a file that is not text
    has_image: bool = False

    def said_by(self, role: str) -> list[list[str]]:
        """For each of that role's messages that has any, its own words."""
        messages: dict[int, list[str]] = {}
        for passage in self.passages:
            if passage.role == role and passage.is_said and passage.own:
                messages.setdefault(passage.message, []).append(passage.own)
        return list(messages.values())


def read(body: dict[str, Any]) -> Reading:
    """The passages of a chat request in any protocol, or of a decision request."""
    reading = Reading()
    for name in ("system", "instructions"):
        _content(body.get(name), Passage(name, "system", is_said=True), reading)
    for name in ("messages", "input"):
        _messages(body.get(name), name, reading)
    state = body.get("state")
    for value in state.values() if isinstance(state, dict) else [state or ""]:
        _content(as_text(value), Passage("state", is_setup=False), reading)
    _content(body.get("prediction"), Passage("prediction", is_setup=False), reading)
    for name, value in body.items():
        if name not in READ_APART:
            for part in value if isinstance(value, list) else [value]:
                if text := "\n".join(_prose(part, name)):
                    reading.passages.append(Passage(field_name(name), text=text))
    return reading


def field_name(key: str) -> str:
    """A key can hold text too, so only known ones are repeated."""
    return key if key in (*READ_APART, *NAMED_FIELDS) else "another field"


def _messages(messages: Any, name: str, reading: Reading) -> None:
    if not isinstance(messages, list):
        _content(messages, Passage(name, "user", 0, is_said=True, is_setup=False), reading)
        return
    examples = next((n for n, each in enumerate(messages) if _ends_examples(each)), -2) + 2
    for index, message in enumerate(messages):
        fields = message if isinstance(message, dict) else {"content": message}
        role = fields["role"] if fields.get("role") in ROLES else "tool"
        is_setup = role in ("system", "developer") or index < examples
        at = Passage(f"{name}.{index} ({role})", role, index, role != "tool", is_setup)
        if fields.get("type") in PICTURE_ITEMS:
            reading.unreadable, reading.has_image = at.where, True
        else:
            _fields(fields, at, reading)


def _ends_examples(message: Any) -> bool:
    content = message.get("content") if isinstance(message, dict) else None
    return isinstance(content, str) and content.startswith(clients.END_OF_EXAMPLES)


def _fields(fields: dict[str, Any], at: Passage, reading: Reading) -> None:
    for name, value in fields.items():
        if name in PLUMBING or not value:
            continue
        inside = at if name in ("content", "text") or not at.is_said else replace(at, is_said=False)
        if name in PART_LISTS or isinstance(value, str):
            _content(value, inside, reading)
        elif name == "images":  # Ollama's
            reading.unreadable, reading.has_image = at.where, True
        elif name == "tool_calls" and isinstance(value, list):
            for call in value:
                inner = call.get("function", call) if isinstance(call, dict) else None
                _fields(inner if isinstance(inner, dict) else {"call": call}, inside, reading)
        else:
            _content(json.dumps(value, ensure_ascii=False), inside, reading)


def _content(content: Any, at: Passage, reading: Reading) -> None:
    if isinstance(content, str):
        reading.size += len(content.encode())
        if text := content.strip():
            own = "" if at.is_setup else clients.own_text(text)
            reading.passages.append(replace(at, text=text, own=own))
    elif isinstance(content, list):
        for part in content:
            _content(part, at, reading)
    elif isinstance(content, dict):
        _part(content, at, reading)
    elif content is not None:
        _content(json.dumps(content), at, reading)


def _part(part: dict[str, Any], at: Passage, reading: Reading) -> None:
    kind = str(part.get("type", "text"))
    if kind in CIPHERTEXT:
        return
    if kind not in ("text", "input_text", "output_text"):
        at = replace(at, is_said=False)
    if kind.endswith(TEXT_PARTS) or kind == "content":
        _fields(part, at, reading)
    elif (text := _attached_text(part)) is not None:
        reading.attached.append(text)
        _content(text, at, reading)
        rest = {k: v for k, v in part.items() if k not in ("source", "file", "file_data")}
        _fields(rest, at, reading)
    else:  # also any kind of part that is not known here
        reading.unreadable = at.where
        reading.has_image |= "image" in kind


def _attached_text(part: dict[str, Any]) -> Any:
    try:
        if part["type"] == "document":
            source = part["source"]
            if source["type"] in ("text", "content"):
                return source["data" if source["type"] == "text" else "content"]
            media, data = source["media_type"], source["data"]
        else:
            url = part.get("file", part)["file_data"]
            media, data = url.removeprefix("data:").split(";base64,")
        if media.startswith(TEXT_MEDIA):
            text = base64.b64decode(data, validate=True).decode("utf-8-sig")
            return None if "\0" in text else text
    except (KeyError, TypeError, AttributeError, ValueError):
        pass
    return None


def _prose(value: Any, key: str) -> Iterator[str]:
    """A setting's or a schema's strings, beside their keys. A bare word or id tells nothing."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from [name] * (" " in name)
            yield from _prose(child, name)
    elif isinstance(value, list):
        for child in value:
            yield from _prose(child, key)
    elif isinstance(value, str) and (" " in value or "@" in value or not value.isascii()):
        yield value if key == "description" else f"{key}: {value}"
