"""The plan for one chat request."""

from dataclasses import asdict, dataclass, field
from typing import Any

from sidecar.core.config import ChatModel
from sidecar.privacy.verdict import Verdict
from sidecar.router.advisers import Json
from sidecar.router.policy import Candidate, Needs, Signals
from sidecar.router.refusals import Refusal
from sidecar.wire.chat.request import Chat


@dataclass
class Route:
    chat: Chat
    verdict: Verdict
    sticky_keys: list[bytes]  # the most specific first
    attempts: list[ChatModel] = field(default_factory=list)
    reason: str = ""
    refusal: Refusal | None = None  # if there is nothing to attempt
    routed: bool = True  # false for a model that the caller named
    sticky: bool = False
    signals: Signals | None = None
    required_skill: float | None = None
    candidates: list[Candidate] = field(default_factory=list)
    provider: str | None = None
    state: Json | None = None
    reply: Json = field(default_factory=dict)
    decision_ms: float = 0
    error: str | None = None

    @property
    def needs(self) -> Needs:
        chat = self.chat
        needed = chat.input_tokens, chat.tools, chat.vision, self.verdict.private, chat.protocol
        return Needs(*needed, chat.output_tokens)

    def summary(self) -> dict[str, Any]:
        """system-one-router's fields, less those that hold text or are not worth logging."""
        return {
            "id": self.chat.id,
            "model": self.attempts[0].id if self.attempts else None,
            "reason": self.reason,
            "sticky": self.sticky,
            "private": self.verdict.private,
            "private_reason": self.verdict.reason or None,
            "private_where": self.verdict.where or None,
            "conversation": self.verdict.conversation or None,
            "decision_provider": self.provider,
            "decision_model": self.reply.get("model"),
            "decision_cost_usd": self.reply.get("usage", {}).get("cost", 0),
            "decision_ms": round(self.decision_ms, 2),
            "signals": self.signals and asdict(self.signals),
            "needs": asdict(self.needs) | {"anthropic": self.chat.protocol == "anthropic"},
            "required_skill": self.required_skill,
            "error": self.error,
            "refused": self.refusal is not None,
        }
