"""What one reply, or one event of a stream, says in any of the protocols."""

import json
from typing import Any

ERROR_STATUSES = {
    **dict.fromkeys(("invalid_request_error", "invalid_prompt", "context_length_exceeded"), 400),
    **{"authentication_error": 401, "permission_error": 403, "request_too_large": 413},
    **dict.fromkeys(("not_found_error", "model_not_found"), 404),
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "insufficient_quota"), 429),
}
# These announce an answer, and hold none of it yet.
PREAMBLE = (
    *("ping", "keepalive", "message_start", "response.created", "response.queued"),
    *("response.in_progress", "response.content_part.added"),
)


def parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def at(value: Any, *path: str | int) -> Any:
    try:
        for key in path:
            value = value[key]
    except (KeyError, IndexError, TypeError):
        return None
    return value


def error_status(event: Any) -> int | None:
    """The HTTP status that an error inside a 200 stands for."""
    error = at(event, "error") or at(event, "response", "error") or at(event, "choices", 0, "error")
    failed = at(event, "type") in ("error", "response.failed")
    if not (error or failed or at(event, "choices", 0, "finish_reason") == "error"):
        return None
    for name in (str(at(error or event, key)) for key in ("code", "type")):
        if name in ERROR_STATUSES:
            return ERROR_STATUSES[name]
        if len(name) == 3 and name.isdecimal() and name[0] in "45":
            return int(name)
    return 502


def has_content(event: Any) -> bool:
    """Once such an event has gone out, no other model may answer. An unknown one counts."""
    if isinstance(choices := at(event, "choices"), list):
        deltas = [delta for each in choices if isinstance(delta := at(each, "delta"), dict)]
        written = any(value for delta in deltas for key, value in delta.items() if key != "role")
        return written or any(at(each, "finish_reason") for each in choices)
    kind = at(event, "type")
    if kind == "content_block_start":
        block = event.get("content_block")
        wordy = at(block, "type") in ("text", "thinking")
        return not wordy or bool(at(block, "text") or at(block, "thinking"))
    if kind == "response.output_item.added":
        return at(event, "item", "type") not in ("message", "reasoning")
    return kind not in PREAMBLE


def stored_ids(event: Any) -> list[str]:
    """The names under which a provider of the Responses protocol keeps this answer."""
    response = at(event, "response") or event
    items = output if isinstance(output := at(response, "output"), list) else []
    ids = [at(each, "id") for each in (response, at(event, "item"), *items)]
    return [each for each in ids if isinstance(each, str)]


def answer_text(reply: Any) -> str | None:
    """None if the reply calls a tool, or is not one of any protocol."""
    blocks = at(reply, "content")
    if isinstance(items := at(reply, "output"), list):
        if any(at(item, "type") not in ("message", "reasoning") for item in items):
            return None
        contents = [at(item, "content") for item in items if item["type"] == "message"]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
    if isinstance(blocks, list):
        if any(at(block, "type") == "tool_use" for block in blocks):
            return None
        return "".join(text for block in blocks if isinstance(text := at(block, "text"), str))
    message = at(reply, "choices", 0, "message")
    text = at(message, "content")
    return text if isinstance(text, str) and not at(message, "tool_calls") else None
