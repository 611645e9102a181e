"""Why no model is asked. No message holds any of the request's text."""

from collections.abc import Sequence
from dataclasses import dataclass

from sidecar.core.config import Config
from sidecar.privacy.verdict import Verdict
from sidecar.router import policy
from sidecar.router.policy import Candidate, Needs

NO_MODELS = (
    "No chat models are configured. Run `laya-sidecar init` and restart. Add `models` to "
    "config.yaml in the data folder, or pass --config FILE, to choose them yourself."
)


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str
    too_long: tuple[int, int] | None = None  # tokens needed and allowed; clients compact on it


def private_refusal(verdict: Verdict, why: str) -> Refusal:
    undo = f" `laya-sidecar forget {verdict.conversation}` withdraws its marks."
    return Refusal(
        422,
        f"This request is private, as {verdict.explained}, and no local model can answer it "
        f"({why}). Nothing left this machine.{undo * bool(verdict.conversation)}",
    )


def none_is_able(
    candidates: Sequence[Candidate], needs: Needs, verdict: Verdict, config: Config, offline: bool
) -> Refusal:
    if not (candidates or config.models):
        return Refusal(422, NO_MODELS)
    why = "; ".join(f"{c.id}: {c.why}" for c in candidates if c.why != "not local")
    why = why or "none has local: true"
    refusal = Refusal(422, f"No {'local ' * offline}model can answer this request ({why}).")
    if verdict.private:
        refusal = private_refusal(verdict, why)
    cramped = [config.model(c.id) for c in candidates if c.why == policy.TOO_SMALL]
    if largest := max((model.context for model in cramped if model), default=0):
        needed = needs.input_tokens + min(needs.output_tokens, policy.LEAST_OUTPUT_ROOM)
        return Refusal(400, refusal.message, (needed, largest))
    return refusal
