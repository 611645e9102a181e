"""What routing needs to know about a chat request, whichever its protocol."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sidecar.core.config import Protocol
from sidecar.core.errors import RequestError
from sidecar.wire.chat import clients
from sidecar.wire.chat.reading import read

LONGEST_MODEL_NAME = 200
OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
PATHS = {"openai": "chat/completions", "anthropic": "messages", "responses": "responses"}


@dataclass(frozen=True)
class Chat:
    id: str
    body: dict[str, Any]
    protocol: Protocol
    small: bool
    forced_private: bool
    model: str
    system: str
    first_request: str
    request: list[str]  # what the person typed last, in its parts
    continuing: bool
    input_tokens: int
    output_tokens: int  # the most that it asks for, or 0
    tools: bool
    vision: bool
    client_id: str | None  # the client's name for the conversation
    stored_ids: list[str]  # of history that a provider holds
    headers: Mapping[str, str]  # to pass on

    @property
    def stream(self) -> bool:
        return self.body.get("stream") is True

    @property
    def ids(self) -> list[str]:
        return [name for name in (self.client_id, *self.stored_ids) if name]


def read_chat(
    request_id: str,
    body: dict[str, Any],
    protocol: Protocol,
    small: bool,
    forced_private: bool,
    headers: Mapping[str, str],
) -> Chat:
    (_check_input if protocol == "responses" else _check_messages)(body)
    model = body.get("model")
    if not isinstance(model, str | None) or len(model or "") > LONGEST_MODEL_NAME:
        raise RequestError(
            ("model",), f"must be a string of at most {LONGEST_MODEL_NAME} characters"
        )
    model, reading = (model or "").strip(), read(body)
    said = [passage for passage in reading.passages if passage.is_said]
    # If all of it looks like the client's, it is still the best guide that there is.
    user = reading.said_by("user") or [[each.text] for each in said if each.role == "user"]
    has_replies = any(each.role in ("assistant", "tool") and each.own for each in reading.passages)
    tools = body.get("tools") or body.get("functions")
    size = reading.size + (len(json.dumps(tools, separators=(",", ":"))) if tools else 0)
    stored_ids = _stored_ids(body) if protocol == "responses" else []
    return Chat(
        id=request_id,
        body=body,
        protocol=protocol,
        small=small,
        forced_private=forced_private or model.lower() in ("private", "router/private"),
        model=model,
        system="\n".join(each.text for each in said if each.role in ("system", "developer")),
        first_request="\n".join(user[0]) if user else "",
        request=user[-1] if user else [],
        continuing=len(user) > 1 or has_replies or bool(stored_ids),
        input_tokens=size // 4 + 1,
        output_tokens=max([0, *(body[k] for k in OUTPUT_LIMITS if type(body.get(k)) is int)]),
        tools=bool(tools),
        vision=reading.has_image,
        client_id=clients.conversation_id(headers, body),
        stored_ids=stored_ids,
        headers=_passed_on(headers) if protocol == "anthropic" else {},
    )


def _check_messages(body: dict[str, Any]) -> None:
    messages = body.get("messages")
    if not isinstance(messages, list) or not messages:
        raise RequestError(("messages",), "is required, as an array with at least one message")
    for index, message in enumerate(messages):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise RequestError(("messages", index), "must be an object with a role")


def _check_input(body: dict[str, Any]) -> None:
    items = body.get("input", "" if _stored_ids(body) or body.get("prompt") else None)
    if not isinstance(items, str | list):
        raise RequestError(("input",), "is required, as a string or an array of items")
    for index, item in enumerate(items if isinstance(items, list) else ()):
        if not isinstance(item, dict):
            raise RequestError(("input", index), "must be an object")
    if body.get("background"):
        raise RequestError(("background",), "is not supported, since replies cannot be polled here")


def _stored_ids(body: dict[str, Any]) -> list[str]:
    conversation, items = body.get("conversation"), body.get("input")
    ids = [
        body.get("previous_response_id"),
        conversation.get("id") if isinstance(conversation, dict) else conversation,
    ]
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict) and item.keys() <= {"type", "id"}:  # an item_reference
            ids.append(item.get("id"))
    return [each for each in ids if each and isinstance(each, str)]


def _passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    sent = {name: headers.get(name, "") for name in ("anthropic-version", "anthropic-beta")}
    return {"anthropic-version": "2023-06-01"} | {
        n: v for n, v in sent.items() if v and v.isascii()
    }
