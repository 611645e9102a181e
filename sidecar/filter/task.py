"""What the agent is doing, as far as the caller told us."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sidecar.filter.paths import stems
from sidecar.filter.requests import TaskBody
from sidecar.wire.exact import dumps

RECENT_TURNS, TURN_CHARS = 6, 300


@dataclass(frozen=True)
class Task:
    request: str
    tool: str = ""
    history: tuple[str, ...] = ()  # the latest turns, shortened
    tools: tuple[tuple[str, tuple[str, ...]], ...] = ()  # each name, with its arguments' names
    keep: tuple[str, ...] = ()

    @cached_property
    def stems(self) -> set[str]:
        return stems(" ".join((self.request, *self.history)))


def read_task(body: TaskBody) -> Task:
    history = body.history or []
    turns = history[-RECENT_TURNS:] if isinstance(history, list) else [history]
    tools = tuple(map(_tool, body.tools))
    return Task(body.request, body.tool, tuple(map(_said, turns)), tools, tuple(body.keep))


def _said(turn: Any) -> str:
    content = turn.get("content", turn) if isinstance(turn, dict) else turn
    text = content if isinstance(content, str) else dumps(content)
    return text[-TURN_CHARS:]


def _tool(tool: dict[str, Any]) -> tuple[str, tuple[str, ...]]:
    """OpenAI's, Anthropic's and MCP's schemas differ only in what wraps the JSON Schema."""
    inner = tool["function"] if isinstance(tool.get("function"), dict) else tool
    return str(inner.get("name", "")), tuple(dict.fromkeys(_property_names(inner)))


def _property_names(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        if isinstance(schema.get("properties"), dict):
            yield from schema["properties"]
        schema = [value for key, value in schema.items() if key != "outputSchema"]
    if isinstance(schema, list):
        for child in schema:
            yield from _property_names(child)
