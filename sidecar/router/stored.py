"""A conversation whose history a provider holds goes to that provider, or nowhere."""

from sidecar.core.config import ChatModel
from sidecar.privacy.binding import id_digest
from sidecar.router.parts import Parts
from sidecar.router.refusals import Refusal
from sidecar.wire.chat.request import Chat

ELSEWHERE = Refusal(
    422,
    "This conversation's history is stored at another provider than that model's. "
    "Name a model of that provider, or send the whole history in `input`.",
)
UNKNOWN = Refusal(
    422,
    "This conversation's history is stored at a provider, and the router does not know which. "
    "Name the model, or send the whole history in `input`.",
)


def holder(chat: Chat, parts: Parts) -> ChatModel | None:
    """The model that last answered under one of the chat's stored ids."""
    names = (parts.ledger.holder(id_digest(each, parts.marks)) for each in chat.stored_ids)
    return next((parts.config.model(name) for name in names if name), None)


def within_reach(models: list[ChatModel], holding: ChatModel, parts: Parts) -> list[ChatModel]:
    there = parts.destination(holding, "responses")
    return [model for model in models if parts.destination(model, "responses") == there]


def have_one_provider(models: list[ChatModel], parts: Parts) -> bool:
    return len({parts.destination(model, "responses") for model in models}) <= 1
