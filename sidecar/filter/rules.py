"""What can be told of a field from its spelling and its values, with no model."""

import re

from sidecar.filter.paths import Field, stems
from sidecar.filter.task import Task

LINK_WORDS = stems("link url href open download website page browser click share send")
LINK_WORDS |= stems("pdf photo picture avatar image")
FILLER = stems("the and for with this that what how has have was are our you can its any")
FILLER |= stems("from not id at is of to in url")
_LINK_KEYS = frozenset({"url", "uri", "href", "link", "self"})
_FOR_PROGRAMS = re.compile(r"^/|^git|://api[.-]|/api/|/v\d+/")
_OPAQUE_KEY = re.compile(r"\b(?:node id|gravatar|etag|fingerprint|checksum|signature)\b")


def is_link(leaf: Field) -> bool:
    # /var/log is a file unless its key says otherwise.
    start = r"(?:\w+://|git@|/\w+/)" if _LINK_KEYS & {*leaf.own_words} else r"(?:\w+://|git@)"
    present = [value for value in leaf.samples if value]
    return bool(present) and all(
        isinstance(value, str) and re.fullmatch(start + r"\S+", value) for value in present
    )


def is_template(leaf: Field) -> bool:
    return is_link(leaf) and any("{" in link for link in leaf.samples if link)


def share_named(task: Task, text: str) -> float:
    """Of the text's telling words, how many the task uses too."""
    telling = stems(text) - FILLER
    return len(telling & task.stems) / max(1, len(telling))


def is_noise(task: Task, leaf: Field) -> bool:
    """A link template; or an API's address or an opaque token that nobody asked for."""
    if is_template(leaf):
        return True
    if is_link(leaf):
        asked = task.stems & LINK_WORDS and leaf.own_words in (("url",), ("href",), ("self",))
        suspect = all(_FOR_PROGRAMS.search(link) for link in leaf.samples if link) and not asked
    else:
        suspect = bool(_OPAQUE_KEY.search(" ".join(leaf.own_words)))
    return suspect and not share_named(task, leaf.keys[-1])
