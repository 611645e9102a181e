"""JSON whose numbers stay exactly as they were written."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Number:
    text: str


_string = json.JSONEncoder(ensure_ascii=False).encode


def dumps(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join([f"{_string(k)}:{dumps(v)}" for k, v in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return value.text if isinstance(value, Number) else _string(value)


def size(value: Any) -> int:
    return len(dumps(value).encode())
