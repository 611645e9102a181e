"""A client's request, changed as little as the chosen model needs."""

from typing import Any

from sidecar.core.config import ChatModel
from sidecar.wire.chat.request import OUTPUT_LIMITS, Chat

Json = dict[str, Any]


def payload_for(chat: Chat, model: ChatModel, effort: str) -> Json:
    payload: Json = chat.body | {"model": model.id}
    if room := lowered_output_limit(chat, model):
        payload |= {name: room for name in OUTPUT_LIMITS if name in payload}
        if isinstance(thinking := payload.get("thinking"), dict) and "budget_tokens" in thinking:
            payload["thinking"] = thinking | {"budget_tokens": room // 2}  # it must stay below
    if chat.protocol == "anthropic":
        return payload if model.local else _without_unsigned_thinking(payload)
    name = model.reasoning_field or ("none" if model.base_url else "reasoning")
    if effort and name != "none" and not chat.body.keys() & {"reasoning", "reasoning_effort"}:
        nested = name == "reasoning" or chat.protocol == "responses"
        payload |= {"reasoning": {"effort": effort}} if nested else {name: effort}
    if adds_usage(chat, model):
        payload["stream_options"] = (payload.get("stream_options") or {}) | {"include_usage": True}
    return payload


def lowered_output_limit(chat: Chat, model: ChatModel) -> int | None:
    """The room that the model has for an answer, if the client asks for more."""
    room = model.context - chat.input_tokens
    return room if 0 < room < chat.output_tokens else None


def adds_usage(chat: Chat, model: ChatModel) -> bool:
    """OpenAI's streams report their tokens only when asked."""
    options = chat.body.get("stream_options") or {}
    unasked = isinstance(options, dict) and not options.get("include_usage")
    return chat.protocol == "openai" and chat.stream and model.stream_usage and unasked


def _without_unsigned_thinking(payload: Json) -> Json:
    """Local models sign no thinking, and Anthropic refuses what is not signed."""
    messages, open_turn_lost_some = [], False
    for message in payload["messages"]:
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        kept = [b for b in blocks if _kind(b) != "thinking" or b.get("signature")]
        if message["role"] == "user" and "tool_result" not in map(_kind, blocks):
            open_turn_lost_some = False
        if len(kept) == len(blocks):
            messages.append(message)
        elif kept:
            messages.append(message | {"content": kept})
            open_turn_lost_some = True
    payload = payload | {"messages": messages}
    return _without_thinking(payload) if open_turn_lost_some else payload


def _without_thinking(payload: Json) -> Json:
    """With thinking on, a turn that is in the middle of its tool calls must begin with some."""
    payload.pop("thinking", None)
    management = payload.get("context_management")
    if isinstance(management, dict) and isinstance(edits := management.get("edits"), list):
        kept = [edit for edit in edits if not _kind(edit).startswith("clear_thinking")]
        payload["context_management"] = management | {"edits": kept}
    return payload


def _kind(block: Any) -> str:
    return str(block.get("type")) if isinstance(block, dict) else ""
