"""OpenAI's request and reply, in which questions and answers are arrays."""

from typing import Any

from checkpoints import questions
from checkpoints.decoding import expected_level, most_likely
from checkpoints.questions import as_text
from sidecar.core.decider import Answer, Asked, Decision, DecisionRequest
from sidecar.core.errors import Location, RequestError
from sidecar.wire import fields
from sidecar.wire.fields import rounded

OPTIONS_FIELD = {"predicate": (), "choice": ("choices",), "score": ("levels",)}
TEXT_FIELD = {"input_text": "text", "output_text": "text", "refusal": "refusal"}
TOOL_FIELD = {
    "function_call": "arguments",
    "function_call_output": "output",
    "custom_tool_call": "input",
    "custom_tool_call_output": "output",
}
ROLES = ("user", "assistant", "system", "developer")


class OpenAICall:
    def __init__(self, body: dict[str, Any]) -> None:
        self._sent = body["questions"]
        state = _state(body.get("input"))
        fields.check_request(body, self._sent)
        self.request = DecisionRequest(
            state,
            [_question(index, question) for index, question in enumerate(self._sent)],
            fields.optional_text(body, "model"),
            fields.optional_text(body, "lang"),
        )

    def reply(self, decision: Decision) -> dict[str, Any]:
        reply = {"answers": list(map(self._answer, decision.answers)), **fields.envelope(decision)}
        reply["usage"] |= {
            "total_tokens": decision.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return reply

    def _answer(self, answer: Answer) -> dict[str, Any]:
        sent, labels, p = self._sent[answer.asked.id], answer.asked.labels, answer.probabilities
        reply = {"type": sent["type"], "name": sent.get("name")}
        if sent["type"] == "predicate":
            return reply | {"probability": rounded(p[1])}
        options: list[dict[str, object]]
        if sent["type"] == "choice":
            reply["choice"] = labels[most_likely(p)]
            options = [{"value": label} for label in labels]
        else:
            reply["score"] = rounded(expected_level(p))
            options = [{"value": index, "label": label} for index, label in enumerate(labels)]
        return reply | {
            "confidence": rounded(answer.confidence),
            "probabilities": [
                option | {"probability": share}
                for option, share in zip(options, fields.rounded_shares(p), strict=True)
            ],
        }


def _state(raw: Any) -> object:
    """A lone user message is its content; anything longer is a conversation."""
    if isinstance(raw, str):
        return raw
    if not isinstance(raw, list) or not raw:
        raise RequestError(("input",), "is required, as a string or an array of messages")
    turns = [_turn(item, ("input", index)) for index, item in enumerate(raw)]
    return turns[0]["content"] if len(turns) == 1 and turns[0].get("role") == "user" else turns


def _turn(item: Any, where: Location) -> dict[str, object]:
    if not isinstance(item, dict):
        raise RequestError(where, "must be a message object")
    kind = fields.optional_text(item, "type", where) or "message"
    if kind in TOOL_FIELD:
        field = TOOL_FIELD[kind]
        name = {"name": item["name"]} if "name" in item else {}
        return {"type": kind, **name, field: _content(item.get(field), (*where, field))}
    if kind != "message":
        raise RequestError((*where, "type"), f"must be one of message, {', '.join(TOOL_FIELD)}")
    if item.get("role") not in ROLES:
        raise RequestError((*where, "role"), f"must be one of {', '.join(ROLES)}")
    return {"role": item["role"], "content": _content(item.get("content"), (*where, "content"))}


def _content(raw: Any, where: Location) -> object:
    if isinstance(raw, str):
        return raw
    if not isinstance(raw, list):
        raise RequestError(where, "must be a string or an array of parts")
    parts = [_part(part, (*where, index)) for index, part in enumerate(raw)]
    return parts[0] if len(parts) == 1 else "\n".join(map(as_text, parts))


def _part(part: Any, where: Location) -> object:
    kind = fields.optional_text(part, "type", where) if isinstance(part, dict) else None
    if kind == "input_image":
        raise RequestError(where, fields.TEXT_ONLY, "usage")
    if kind == "input_json" and isinstance(part.get("data"), dict | list):
        return part["data"]
    if kind in TEXT_FIELD and isinstance(part.get(TEXT_FIELD[kind]), str):
        return part[TEXT_FIELD[kind]]
    raise RequestError(where, "must be an input_text part with text, or input_json with data")


def _question(index: int, raw: Any) -> Asked:
    where = ("questions", index)
    if not isinstance(raw, dict):
        raise RequestError(where, "must be an object with a type")
    name = fields.optional_text(raw, "name", where)
    try:
        return _typed_question(index, raw, where)
    except RequestError as error:
        raise error.about(name) from None


def _typed_question(index: int, raw: dict[str, Any], where: Location) -> Asked:
    kind = fields.optional_text(raw, "type", where)
    if kind not in OPTIONS_FIELD:
        raise RequestError((*where, "type"), "must be predicate, choice or score", "usage")
    fields.check_stray_fields(raw, ("type", "name", "instructions", *OPTIONS_FIELD[kind]), where)
    instructions = raw.get("instructions")
    if instructions is not None:
        instructions = _content(instructions, (*where, "instructions"))
    if kind == "predicate":
        if fields.is_blank(instructions):
            raise RequestError((*where, "instructions"), "is required for a predicate")
        sent = {"type": "noul", "instructions": instructions}
        return Asked(index, questions.noul(instructions), (False, True), sent)
    if kind == "choice":
        values, notes = _options(raw.get("choices"), "value", (*where, "choices"))
        fields.check_distinct(values, (*where, "choices"))
        options = list(zip(map(as_text, values), notes, strict=True))
        sent = {"type": kind, "instructions": instructions, "criteria": dict(options)}
        return Asked(index, questions.choice(instructions, options), values, sent)
    labels, notes = _options(raw.get("levels"), "label", (*where, "levels"))
    levels = [
        f"{label}: {note}" if note else label for label, note in zip(labels, notes, strict=True)
    ]
    sent = {"type": kind, "instructions": instructions, "criteria": levels}
    return Asked(index, questions.score(instructions, levels), labels, sent)


def _options(raw: Any, key: str, where: Location) -> tuple[tuple[object, ...], list[str | None]]:
    """Each entry's `key`, and its description."""
    if not isinstance(raw, list):
        raise RequestError(where, f"must be an array of objects with a {key}")
    fields.check_option_count(raw, where)
    allowed, wanted = (str | bool, "a string or boolean") if key == "value" else (str, "a string")
    notes = []
    for index, option in enumerate(raw):
        if not isinstance(option, dict) or not isinstance(option.get(key), allowed):
            raise RequestError((*where, index, key), f"is required, as {wanted}")
        notes.append(fields.optional_text(option, "description", (*where, index)))
    return tuple(option[key] for option in raw), notes
