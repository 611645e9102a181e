"""Fields that stay whatever any scorer says."""

import re
from collections.abc import Callable, Collection, Sequence

from sidecar.filter.paths import Field, Path, covers, spelled, stems, words
from sidecar.filter.task import Task

MARKER = "_trimmed"
IDENTIFIERS = frozenset({"id", "ids", "uid", "uuid", "sid", "key", "number", "sha", "arn", "slug"})
NAMES = frozenset({"name", "login", "username", "email", "ref", "ts"})
NO_TOOL_TAKES = (("node", "id"), ("gravatar", "id"))
_OUTCOME = re.compile(
    r"\b(?:errors?|err|errno|errmsg|exceptions?|faults?|failures?|warn(?:ings?)?|problems?"
    r"|std ?err|std ?out|trace ?back|stack(?: ?trace)?$|diagnostics?"
    r"|(?:exit|return) ?(?:code|status))\b"
)
_STATUS = re.compile(
    r"(?:.* )?status(?: code| text)?|state|conclusion|rc|exit|signal|timed out"
    r"|killed|failed|truncated"
)
_PAGING = re.compile(
    r"\b(?:cursors?|paging|pagination|page info|continuation"
    r"|has (?:more|next)|is (?:last|truncated))\b"
    r"|\b(?:next|prev|previous) (?:page|token|link|marker|offset|url|records)\b"
    r"|\b(?:page|sync) token\b"
    r"|(?:^|links? |pages )(?:next|prev|previous)\b"
)
# These mean paging or an outcome only near the top of a payload.
_ENVELOPE = re.compile(
    r"ok|success|status|message|code|detail|reason|output"
    r"|more|next|offset|limit|count|start at|max results"
    r"|(?:per )?pages?(?: size)?|total(?: count| pages| results| size)?|incomplete results"
)
# An id, a date or an address as a key. Dropping it would drop a record, and not a field of one.
_DATA_KEY = re.compile(r"\d{4}|^\d+$|\w@\w")
_MEANING = re.compile(r"(?:.* )?(?:currency(?: code)?|units?|time ?zone)|id|uid|uuid|key|number")


def protected(
    fields: Sequence[Field], task: Task, tick: Callable[[], None] = lambda: None
) -> set[Path]:
    arguments = {words(name) for _, names in task.tools for name in names} - {()}

    def stays(leaf: Field) -> bool:
        tick()
        return (
            not leaf.keys  # nothing but array positions
            or any(key.startswith(MARKER) or _DATA_KEY.search(key) for key in leaf.keys)
            or any(covers(pattern, leaf.path) for pattern in task.keep)
            or _is_outcome_or_paging(leaf)
            or any(_could_fill(leaf, argument) for argument in arguments)
        )

    return {leaf.path for leaf in fields if stays(leaf)}


def with_meaning(fields: Sequence[Field], kept: Collection[Path]) -> set[Path]:
    """Adds the id of each record that keeps something, and the units around each kept value."""
    enclosing = {path[:end] for path in kept for end in range(len(path))}
    return {*kept} | {
        leaf.path for leaf in fields if leaf.path[:-1] in enclosing and _gives_meaning(leaf)
    }


def _gives_meaning(leaf: Field) -> bool:
    own = leaf.own_words
    if _MEANING.fullmatch(" ".join(own)):
        return True
    # InstanceId within Instances; or what tells the entries of a list apart.
    around = stems(leaf.keys[-2]) if len(leaf.keys) > 1 else set()
    is_own_id = len(own) > 1 and own[-1] in IDENTIFIERS and bool(stems(own[-2]) & around)
    return is_own_id or (leaf.path[-2:-1] == (None,) and own in (("name",), ("type",)))


def _is_outcome_or_paging(leaf: Field) -> bool:
    phrase = spelled(leaf.keys)
    at_top = len(leaf.path) == 1 or (len(leaf.path) == 2 and phrase.startswith("meta "))
    return bool(
        _OUTCOME.search(phrase)
        or _PAGING.search(phrase)
        or _STATUS.fullmatch(" ".join(leaf.own_words))
        or (at_top and _ENVELOPE.fullmatch(" ".join(leaf.own_words)))
    )


def _could_fill(leaf: Field, argument: tuple[str, ...]) -> bool:
    own = leaf.own_words
    if own == argument:
        return True
    if not own or own in NO_TOOL_TAKES:
        return False
    # `assignee_id` may well be filled from `user.id`, so the kind of identifier is enough.
    if argument[-1] in IDENTIFIERS and own[-1].removesuffix("s") == argument[-1].removesuffix("s"):
        return True
    if own[-1] not in IDENTIFIERS and own[-1] not in NAMES:
        return False
    around = spelled(leaf.keys[-2:]).split()
    return any(word.startswith(argument[0].removesuffix("s")) for word in around)
