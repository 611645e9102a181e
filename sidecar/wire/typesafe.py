"""TypeSafe's request and reply, which OpenRouter and system-one-router use too."""

import json
from typing import Any

from checkpoints import questions
from checkpoints.decoding import expected_level, most_likely
from sidecar.core.decider import Answer, Asked, Decision, DecisionRequest
from sidecar.core.errors import Location, RequestError
from sidecar.wire import fields
from sidecar.wire.fields import rounded

Content = (str, dict, list)
CONTENT = "a string, an object or an array"


class TypeSafeCall:
    def __init__(self, body: dict[str, Any]) -> None:
        if not isinstance(body.get("state"), Content):
            raise RequestError(("state",), f"is required, as {CONTENT}")
        sent = body.get("questions")
        if not isinstance(sent, dict):
            raise RequestError(("questions",), "is required, as an object of id -> question")
        fields.check_request(body, sent)
        self.request = DecisionRequest(
            body["state"],
            read_questions(sent),
            fields.optional_text(body, "model"),
            fields.optional_text(body, "lang"),
        )

    def reply(self, decision: Decision) -> dict[str, Any]:
        answers = {answer.asked.id: self._answer(answer) for answer in decision.answers}
        return {"answers": answers, **fields.envelope(decision)}

    def _answer(self, answer: Answer) -> dict[str, Any]:
        if answer.reported:
            return dict(answer.reported)
        kind, labels, p = answer.asked.question.kind, answer.asked.labels, answer.probabilities
        if kind == "noul":
            return {"type": kind, "noul": rounded(p[1])}
        reply: dict[str, Any] = {"type": kind}
        if kind == "choice":
            reply["choice"] = labels[most_likely(p)]
        else:
            reply["score"] = rounded(expected_level(p))
            reply["legend"] = dict(zip(labels, answer.asked.sent["criteria"], strict=True))
        reply["confidence"] = rounded(answer.confidence)
        reply["probabilities"] = dict(zip(labels, fields.rounded_shares(p), strict=True))
        return reply


def read_questions(sent: dict[str, Any]) -> list[Asked]:
    return [_question(name, question) for name, question in sent.items()]


def _question(name: str, raw: Any) -> Asked:
    where = ("questions", name)
    if not isinstance(raw, dict):
        raise RequestError(where, "must be an object with a type")
    kind = raw.get("type")
    if kind not in questions.KINDS:
        problem = fields.TEXT_ONLY if kind == "box" else "must be choice, score or noul"
        raise RequestError((*where, "type"), problem, "schema" if kind is None else "usage")
    read = ("type", "instructions", "criteria", *(["labels"] if kind == "noul" else []))
    fields.check_stray_fields(raw, read, where)
    instructions = raw.get("instructions")
    if instructions is not None and not isinstance(instructions, Content):
        raise RequestError((*where, "instructions"), f"must be {CONTENT}")
    if kind == "noul":
        return Asked(name, _noul(raw, where), ("false", "true"), raw)
    criteria, where_criteria = raw.get("criteria"), (*where, "criteria")
    if kind == "choice":
        labels, options = _options(criteria, where_criteria)
        return Asked(name, questions.choice(instructions, options), labels, raw)
    levels = _levels(criteria, where_criteria)
    numbers = tuple(map(str, range(len(levels))))
    return Asked(name, questions.score(instructions, levels), numbers, raw)


def _options(criteria: Any, where: Location) -> tuple[tuple[str, ...], list[tuple[str, object]]]:
    """The keys for the reply, and the (label, description) pairs for the model."""
    if not isinstance(criteria, dict | list):
        raise RequestError(where, "must be an object of label -> description, or a list of labels")
    fields.check_option_count(criteria, where)
    if isinstance(criteria, dict):
        _check_descriptions(criteria, where)
        return tuple(criteria), list(criteria.items())
    for index, label in enumerate(criteria):
        if not isinstance(label, str | int | float):
            raise RequestError((*where, index), "a label must be a string, number or boolean")
    keys = tuple(label if isinstance(label, str) else json.dumps(label) for label in criteria)
    fields.check_distinct(keys, where)
    return keys, [(str(label), None) for label in criteria]


def _check_descriptions(criteria: dict[str, Any], where: Location) -> None:
    """Flags and weights are a mistake. Beside real descriptions, upstream takes false for none."""
    has_description = any(isinstance(each, Content) and each for each in criteria.values())
    for label, description in criteria.items():
        if isinstance(description, int | float) and (description or not has_description):
            raise RequestError((*where, label), f"must be described by {CONTENT}, or be null")


def _levels(criteria: Any, where: Location) -> list[object]:
    if not isinstance(criteria, list):
        raise RequestError(where, "must be an array of level descriptions, lowest first")
    fields.check_option_count(criteria, where)
    for index, level in enumerate(criteria):
        if not isinstance(level, Content):
            problem = f"a level must be described by {CONTENT}; scores count positions from 0"
            raise RequestError((*where, index), problem)
    return criteria


def _noul(raw: dict[str, Any], where: Location) -> questions.Question:
    instructions = raw.get("instructions")
    false, true = _false_and_true(raw.get("criteria"), (*where, "criteria"))
    _check_descriptions({"false": false, "true": true}, (*where, "criteria"))
    if all(map(fields.is_blank, (instructions, false, true))):
        raise RequestError(where, "a noul needs instructions or criteria")
    if raw.get("labels") is None:
        return questions.noul(instructions, false, true)
    labels = _false_and_true(raw["labels"], (*where, "labels"))
    no, yes = (label.strip() if isinstance(label, str) else "" for label in labels)
    if not no or not yes or no == yes:
        raise RequestError((*where, "labels"), "needs two different words, for true and false")
    return questions.noul(instructions, false, true, (no, yes))


def _false_and_true(raw: Any, where: Location) -> tuple[object, object]:
    if raw is None:
        return None, None
    lowered = {key.lower(): value for key, value in raw.items()} if isinstance(raw, dict) else None
    if lowered is None or len(lowered) != len(raw) or not lowered.keys() <= {"true", "false"}:
        raise RequestError(where, "must be an object with only the keys true and false, once each")
    return lowered.get("false"), lowered.get("true")
