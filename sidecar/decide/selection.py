"""From a request's `model`, `lang` and state to the checkpoint that answers it."""

from collections.abc import Collection, Mapping
from itertools import chain

from sidecar.core.answerers import is_auto, last_part, names_a_pack
from sidecar.core.decider import DecisionRequest, Selection
from sidecar.core.errors import RequestError, UnavailableError
from sidecar.core.language import is_english

ALIASES = {
    "english": ("laya", "laya-english", "english"),
    "multilingual": ("laya-multilingual", "multilingual"),
    "typed-decisions": ("laya-typed-decisions", "typed-decisions"),
}
OTHER_NAMES = ("auto", "laya-auto", "jev-*", "instant", "pack/NAME")
ENGLISH_TAGS = ("en", "eng", "english")
SILENT_TAGS = ("", "auto", "c", "posix", "und", "zxx", "mul")
# By language, best first. typed-decisions reads English, and is otherwise opt-in.
FOR_ENGLISH = ("english", "multilingual", "typed-decisions")
FOR_OTHERS = ("multilingual", "english", "typed-decisions")


class NoCheckpointError(UnavailableError):
    """The checkpoint is still on its way, which `retry_after` shows, or it did not load."""


def named_checkpoint(model: str | None) -> str | None:
    """None if the name leaves the choice to the language."""
    if not names_a_pack(model):
        if is_auto(model) or last_part(model) == "laya-auto":
            return None
        for checkpoint, aliases in ALIASES.items():
            if last_part(model) in aliases:
                return checkpoint
    valid = ", ".join(chain(OTHER_NAMES, *ALIASES.values()))
    raise RequestError(("model",), f"unknown model; use one of {valid}", "usage")


def select_checkpoint(
    request: DecisionRequest, offered: Collection[str], failed: Mapping[str, str]
) -> Selection:
    """Among those `offered`, whether or not they have loaded yet."""
    usable = [name for name in offered if name not in failed]
    if name := named_checkpoint(request.model):
        if name in failed:
            raise NoCheckpointError(f"The {name} checkpoint did not load: {failed[name]}")
        if name not in usable:
            problem = (
                f"the {name} checkpoint is not served; use {' or '.join(['auto', *usable])}, "
                f"or start the sidecar with --checkpoint {name}"
            )
            raise RequestError(("model",), problem, "usage")
        return Selection(name, "model")
    if not usable:
        why = next(iter(failed.values()), "Start the sidecar with a checkpoint.")
        raise NoCheckpointError(f"Laya did not load. {why}")
    tag = (request.lang or "").strip().lower().replace("_", "-").replace(".", "-").split("-")[0]
    reason = "detected" if tag in SILENT_TAGS else "lang"
    english = is_english(request.state) if tag in SILENT_TAGS else tag in ENGLISH_TAGS
    order = FOR_ENGLISH if english else FOR_OTHERS
    name = next(name for name in order if name in usable)
    return Selection(name, reason, fallback=name != order[0])
