"""What the agent is doing, as far as the caller told us."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sidecar.core.errors import RequestError
from sidecar.filter.paths import stems
from sidecar.wire.exact import dumps
from sidecar.wire.fields import optional_text

RECENT_TURNS, TURN_CHARS = 2, 300
MOST_PATTERNS, MOST_TOOLS, REQUEST_CHARS = 256, 512, 20_000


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


def read_task(body: dict[str, Any]) -> Task:
    request = body.get("request")
    if not isinstance(request, str) or len(request) > REQUEST_CHARS:
        raise RequestError(
            ("request",), f"is required, as a string of at most {REQUEST_CHARS:,} characters"
        )
    history = body.get("history") or []
    turns = history[-RECENT_TURNS:] if isinstance(history, list) else [history]
    said = (turn.get("content", turn) if isinstance(turn, dict) else turn for turn in turns)
    tools = read_list(body, "tools", dict, MOST_TOOLS)
    return Task(
        request,
        optional_text(body, "tool") or "",
        tuple((turn if isinstance(turn, str) else dumps(turn))[-TURN_CHARS:] for turn in said),
        tuple(_tool(tool) for tool in tools),
        tuple(read_list(body, "keep", str, MOST_PATTERNS)),
    )


def read_list(body: dict[str, Any], name: str, kind: type, most: int) -> list[Any]:
    items = [] if body.get(name) is None else body[name]
    if (
        not isinstance(items, list)
        or len(items) > most
        or not all(isinstance(i, kind) for i in items)
    ):
        what = "strings" if kind is str else "objects"
        raise RequestError((name,), f"must be an array of at most {most} {what}")
    return items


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
