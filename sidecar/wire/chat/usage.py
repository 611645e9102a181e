"""The tokens and the cost that a provider reports."""

import math
from dataclasses import dataclass
from typing import Any

from sidecar.wire.chat.events import at


@dataclass
class Usage:
    """A stream repeats its counts as they grow, and may repeat one as 0, so the largest holds."""

    prompt_tokens: float = 0  # those of the cache included
    cache_read: float = 0
    cache_write: float = 0
    completion_tokens: float = 0
    reasoning_tokens: float = 0
    cost: float | None = None  # if the provider states it

    def note(self, event: Any) -> None:
        usage = (
            at(event, "usage") or at(event, "message", "usage") or at(event, "response", "usage")
        )
        if not isinstance(usage, dict):
            return

        def number(*paths: str) -> float:
            values = (at(usage, *path.split(".")) for path in paths)
            return max([0, *(v for v in values if type(v) in (int, float) and v < math.inf)])

        def detail(name: str) -> float:
            sides = ("prompt", "input", "completion", "output")
            return number(*(f"{side}_tokens_details.{name}" for side in sides))

        # Anthropic counts these two apart from its input_tokens. OpenAI's counts include them.
        read, written = number("cache_read_input_tokens"), number("cache_creation_input_tokens")
        counts = {
            "prompt_tokens": number("prompt_tokens") or number("input_tokens") + read + written,
            "cache_read": read or detail("cached_tokens") or number("prompt_cache_hit_tokens"),
            "cache_write": written or detail("cache_write_tokens"),
            "completion_tokens": number("completion_tokens", "output_tokens"),
            "reasoning_tokens": detail("reasoning_tokens"),
        }
        for name, count in counts.items():
            setattr(self, name, max(count, getattr(self, name)))
        if type(usage.get("cost")) in (int, float):
            self.cost = number("cost")
        if usage.get("is_byok"):  # OpenRouter's `cost` is then only its fee
            billed = number("cost_details.upstream_inference_cost")
            self.cost = number("cost") + billed if billed else None
