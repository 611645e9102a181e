"""Whether a tool returns a file's content, which an agent may edit and write back."""

from collections.abc import Mapping

from sidecar.filter.paths import words

READING = frozenset({"read", "cat", "head", "tail", "show", "view", "open", "blame"})
FETCHING = frozenset({"get", "fetch", "download", "load", "export", "retrieve"})
FILES = frozenset({"file", "blob", "content", "contents", "object", "raw", "source", "text"})
SHELLS = frozenset({"bash", "sh", "shell", "exec", "execute", "terminal", "command", "cmd"})
PLACES = frozenset({"path", "paths", "file", "files", "filename", "filepath"})
API_CALLS = frozenset({"api", "http", "request", "endpoint", "method"})


def names_a_file_reader(tool: str) -> bool:
    named = set(words(tool))
    is_bare = len(named) == 1 or "git" in named
    reads_files = named & READING and (is_bare or named & {*FILES, "files"})
    return bool(reads_files or (named & FETCHING and named & FILES))


def may_return_a_file(tool: str, arguments: Mapping[str, object]) -> bool:
    """In doubt, it may."""
    named, given = set(words(tool)), {word for name in arguments for word in words(name)}
    if names_a_file_reader(tool) or (given & PLACES and not (named | given) & API_CALLS):
        return True
    values = (value.lower() for value in arguments.values() if isinstance(value, str))
    # A command's output may be `cat`'s.
    is_output = bool((named | given) & SHELLS)
    return is_output or any(value.endswith((".json", ".ipynb", ".lock")) for value in values)
