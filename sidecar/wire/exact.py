"""JSON whose numbers stay exactly as they were written."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Number:
    """One that Python would write differently, such as 0.10 or 1E400."""

    text: str


_plain = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def read_float(text: str) -> float | Number:
    return float(text) if repr(float(text)) == text else Number(text)


def read_int(text: str) -> int | Number:
    return int(text) if len(text) < 20 and text != "-0" else Number(text)


def dumps(value: Any) -> str:
    try:
        return _plain(value)
    except TypeError:  # it holds a Number, which few payloads do
        return _spelled(value)


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join([f"{_plain(k)}:{_spelled(v)}" for k, v in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_spelled, value)) + "]"
    return value.text if isinstance(value, Number) else _plain(value)


def size(value: Any) -> int:
    return len(dumps(value).encode())
