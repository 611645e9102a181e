"""From a request's `model`, `lang` and state to the checkpoint that answers it."""

from collections.abc import Collection, Mapping

from sidecar.core.decider import DecisionRequest, Selection
from sidecar.core.errors import RequestError, UnavailableError
from sidecar.core.language import is_english

ALIASES = {
    "english": ("laya", "laya-english", "english"),
    "multilingual": ("laya-multilingual", "multilingual"),
    "typed-decisions": ("laya-typed-decisions", "typed-decisions"),
}
BY_LANGUAGE = ("auto", "laya-auto")
ENGLISH_TAGS = ("en", "eng", "english")
SILENT_TAGS = ("", "auto", "c", "posix", "und", "zxx", "mul")
# By language, best first. typed-decisions reads English, and is otherwise opt-in.
FOR_ENGLISH = ("english", "multilingual", "typed-decisions")
FOR_OTHERS = ("multilingual", "english", "typed-decisions")


def named_checkpoint(model: str | None) -> str | None:
    """None if the name leaves the choice to the language."""
    if not model:
        return None
    name = model.lower().rpartition("/")[2]
    if not model.lower().startswith("pack/"):
        if name in BY_LANGUAGE or name.startswith("jev-"):
            return None
        for checkpoint, aliases in ALIASES.items():
            if name in aliases:
                return checkpoint
    valid = ", ".join(
        [*BY_LANGUAGE, "jev-*", "pack/NAME", *(a for group in ALIASES.values() for a in group)]
    )
    raise RequestError(("model",), f"unknown model; use one of {valid}", "usage")


def wants_packs(model: str | None) -> bool:
    name = (model or "auto").lower().rpartition("/")[2]
    return name == "auto" or name.startswith("jev-")


def select_checkpoint(
    request: DecisionRequest, served: Collection[str], failed: Mapping[str, str]
) -> Selection:
    if name := named_checkpoint(request.model):
        if name in failed:
            raise UnavailableError(f"The {name} checkpoint did not load: {failed[name]}")
        if name not in served:
            problem = (
                f"the {name} checkpoint is not served; use {' or '.join(['auto', *served])}, "
                f"or start the sidecar with --checkpoint {name}"
            )
            raise RequestError(("model",), problem, "usage")
        return Selection(name, "model")
    if not served:
        why = next(iter(failed.values()), "Start the sidecar with a checkpoint.")
        raise UnavailableError(f"No pack knows this question, and Laya did not load. {why}")
    tag = (request.lang or "").strip().lower().replace("_", "-").replace(".", "-").split("-")[0]
    reason = "detected" if tag in SILENT_TAGS else "lang"
    english = is_english(request.state) if tag in SILENT_TAGS else tag in ENGLISH_TAGS
    order = FOR_ENGLISH if english else FOR_OTHERS
    name = next(name for name in order if name in served)
    return Selection(name, reason, fallback=name != order[0])
