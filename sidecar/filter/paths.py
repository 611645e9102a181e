"""A payload's distinct paths, with array indexes collapsed, and the payload rebuilt from some."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from sidecar.wire.exact import dumps

Path = tuple[str | None, ...]  # None is any index
SAMPLES = 8
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z]+")


@dataclass
class Field:
    """A leaf (a scalar or an empty container) wherever it occurs, or a subtree."""

    path: Path
    count: int = 0
    bytes: int = 0
    samples: list[Any] = field(default_factory=list)
    leaves: list["Field"] = field(default_factory=list)  # of a subtree

    @property
    def keys(self) -> list[str]:
        return [key for key in self.path if key is not None]

    @property
    def own_words(self) -> tuple[str, ...]:
        return words(self.keys[-1]) if self.keys else ()


def dotted(path: Path) -> str:
    return ".".join("*" if key is None else key for key in path)


@lru_cache(20_000)
def words(name: str) -> tuple[str, ...]:
    """Of snake_case, camelCase or any other spelling."""
    return tuple(word.lower() for word in _WORD.findall(name[:200]))


def spelled(keys: Iterable[str]) -> str:
    return " ".join(word for key in keys for word in words(key))


def stems(text: str) -> set[str]:
    """Coarse enough that "refunded" meets "refund"."""
    return {word.lower().removesuffix("s")[:5] for word in _WORD.findall(text)}


def leaves(payload: Any, tick: Callable[[], None] = lambda: None) -> list[Field]:
    """`tick` is called for each value, and may raise to stop the walk."""
    found: dict[Path, Field] = {}

    def visit(value: Any, path: Path) -> None:
        if isinstance(value, dict) and value:
            for key, child in value.items():
                visit(child, (*path, key))
        elif isinstance(value, list) and value:
            for child in value:
                visit(child, (*path, None))
        else:
            tick()
            leaf = found.get(path) or found.setdefault(path, Field(path))
            leaf.count += 1
            leaf.bytes += len(dumps(value)) + len(path[-1] or "" if path else "") + 4
            if len(leaf.samples) < SAMPLES and value not in leaf.samples:
                leaf.samples.append(value)

    visit(payload, ())
    return list(found.values())


def parent(path: Path) -> Path:
    """The nearest enclosing path that ends in a key."""
    keyed = [index for index, key in enumerate(path) if key is not None]
    return path[: keyed[-2] + 1] if len(keyed) > 1 else ()


def subtrees(fields: Iterable[Field]) -> list[Field]:
    """Each leaf's parent, with the leaves directly in it."""
    found: dict[Path, Field] = {}
    for leaf in fields:
        if path := parent(leaf.path):
            tree = found.setdefault(path, Field(path))
            tree.leaves.append(leaf)
            tree.bytes += leaf.bytes
    return list(found.values())


def covers(pattern: str, path: Path) -> bool:
    """Whether a dotted pattern names the path or an ancestor. An index stands for every index."""
    parts = [part for key in path for part in ([None] if key is None else key.split("."))]
    wanted = re.sub(r"\[(\d+|\*)?\]", ".*", pattern.removeprefix("$")).strip(".").split(".")
    return len(wanted) <= len(parts) and all(
        want in ("*", part) or (part is None and want.isdecimal())
        for want, part in zip(wanted, parts, strict=False)
    )


def prune(payload: Any, kept: Collection[Path]) -> Any:
    """Only keys go. An array that stays keeps its length, so every position holds."""
    wanted = {path[:end] for path in kept for end in range(len(path) + 1)}

    def visit(value: Any, path: Path) -> Any:
        if isinstance(value, dict):
            return {k: visit(v, (*path, k)) for k, v in value.items() if (*path, k) in wanted}
        if isinstance(value, list):
            return [visit(child, (*path, None)) for child in value]
        return value

    return visit(payload, ())


def outermost(dropped: Iterable[Field], kept: Collection[Path]) -> dict[str, int]:
    """The keys that `prune` removes, each with the bytes under it."""
    wanted = {path[:end] for path in kept for end in range(len(path) + 1)}
    removed: dict[str, int] = {}
    for leaf in dropped:
        ends = (n + 1 for n, key in enumerate(leaf.path) if key is not None)
        if end := next((end for end in ends if leaf.path[:end] not in wanted), None):
            name = dotted(leaf.path[:end])
            removed[name] = removed.get(name, 0) + leaf.bytes
    return removed
