"""What routing needs to know about a chat request, in OpenAI's or Anthropic's protocol."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sidecar.core.errors import RequestError
from sidecar.privacy.reading import read

LONGEST_MODEL_NAME = 200


@dataclass(frozen=True)
class Chat:
    id: str
    body: dict[str, Any]
    anthropic: bool
    small: bool
    forced_private: bool
    model: str
    system: str
    first_request: str
    request: list[str]  # the text parts of the last user message that has any
    continuing: bool
    input_tokens: int
    tools: bool
    vision: bool
    headers: Mapping[str, str]  # to pass on

    @property
    def stream(self) -> bool:
        return self.body.get("stream") is True


def read_chat(
    request_id: str,
    body: dict[str, Any],
    anthropic: bool,
    small: bool,
    forced_private: bool,
    headers: Mapping[str, str],
) -> Chat:
    messages, model = body.get("messages"), body.get("model")
    if not isinstance(messages, list) or not messages:
        raise RequestError(("messages",), "is required, as an array with at least one message")
    for index, message in enumerate(messages):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise RequestError(("messages", index), "must be an object with a role")
    if not isinstance(model, str | None) or len(model or "") > LONGEST_MODEL_NAME:
        raise RequestError(
            ("model",), f"must be a string of at most {LONGEST_MODEL_NAME} characters"
        )
    model = (model or "").strip()

    def said_by(*roles: str) -> list[list[str]]:
        texts = (_texts(m.get("content")) for m in messages if m["role"] in roles)
        return [parts for parts in texts if parts]

    user, reading = said_by("user"), read(body)
    system = [*_texts(body.get("system")), *(t for m in said_by("system", "developer") for t in m)]
    tools = body.get("tools") or body.get("functions")
    size = reading.size + (len(json.dumps(tools, separators=(",", ":"))) if tools else 0)
    return Chat(
        id=request_id,
        body=body,
        anthropic=anthropic,
        small=small,
        forced_private=forced_private or model.lower() in ("private", "router/private"),
        model=model,
        system="\n".join(system),
        first_request="\n".join(user[0]) if user else "",
        request=user[-1] if user else [],
        continuing=len(user) > 1 or any(m["role"] == "assistant" for m in messages),
        input_tokens=size // 4 + 1,
        tools=bool(tools),
        vision=reading.has_image,
        headers=headers,
    )


def _texts(content: Any) -> list[str]:
    if isinstance(content, list):
        parts = [part.get("text") for part in content if isinstance(part, dict)]
    else:
        parts = [content]
    return [text.strip() for text in parts if isinstance(text, str) and text.strip()]
