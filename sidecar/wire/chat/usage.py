"""Token counts and answer text, read from a model's reply without altering it."""

import json
import math
from dataclasses import dataclass
from typing import Any

LONGEST_LINE = 1 << 20


@dataclass
class Usage:
    prompt_tokens: float | None = None
    completion_tokens: float | None = None
    reasoning_tokens: float | None = None
    cost: float | None = None  # if the provider states it
    guessed_output: int = 0  # for replies that report nothing
    _line: bytes = b""

    def read_body(self, content: bytes) -> None:
        self.guessed_output = len(answer_text(content) or content) // 4
        self._note(_parse(content))

    def read_stream(self, chunk: bytes) -> None:
        *lines, self._line = (self._line[:LONGEST_LINE] + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self.guessed_output += 1  # an event is about a token
                if b'"usage"' in line:
                    self._note(_parse(line[5:]))

    def _note(self, event: Any) -> None:
        usage = _at(event, "usage") or _at(event, "message", "usage")

        def number(*path: str) -> float | None:
            value = _at(usage, *path)
            return value if type(value) in (int, float) and 0 <= value < math.inf else None

        fresh = number("input_tokens")
        cached = (number(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
        self.prompt_tokens = (
            number("prompt_tokens") or (fresh and fresh + sum(cached)) or self.prompt_tokens
        )
        self.completion_tokens = (
            number("completion_tokens") or number("output_tokens") or self.completion_tokens
        )
        self.reasoning_tokens = (
            number("completion_tokens_details", "reasoning_tokens") or self.reasoning_tokens
        )
        if number("cost") is not None:
            self.cost = number("cost")


def answer_text(content: bytes) -> str | None:
    """None if the reply calls a tool, or is not one of either protocol."""
    reply = _parse(content)
    if isinstance(blocks := _at(reply, "content"), list):
        if any(_at(block, "type") == "tool_use" for block in blocks):
            return None
        return "".join(text for block in blocks if isinstance(text := _at(block, "text"), str))
    message = _at(reply, "choices", 0, "message")
    text = _at(message, "content")
    return text if isinstance(text, str) and not _at(message, "tool_calls") else None


def _parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _at(value: Any, *path: str | int) -> Any:
    try:
        for key in path:
            value = value[key]
    except (KeyError, IndexError, TypeError):
        return None
    return value
