"""One payload through one scorer: protect, score within the budget, prune, mark."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from cachetools import LRUCache

from sidecar.filter import paths
from sidecar.filter.paths import Field, Path
from sidecar.filter.protection import MARKER, protected, with_meaning
from sidecar.filter.scorers import Raw, RuleScorer, Scorer
from sidecar.filter.task import Task
from sidecar.wire import exact

SMALLEST_PAYLOAD = 400  # bytes; below this the marker costs about what is saved
SMALLEST_SUBTREE = 3
LISTED_CHARS = 100
CACHED_SCORES = 100_000
TICKS_BETWEEN_LOOKS = 1024  # at the clock
# A lost value costs far more than its bytes, so by default a small gain is not worth the risk. A
# record with few kinds of field was cut to size for agents already, and is mostly needed.
LEAST_FIELD_NAMES, LEAST_SHARE_BY_MODEL, LEAST_BYTES_BY_MODEL = 36, 0.25, 600
LEAST_SHARE_BY_RULE = 0.1


@dataclass(frozen=True)
class Attempt:
    scorer: Scorer
    threshold: float
    least_share: float = 0  # that it must remove, to be worth its risk
    least_bytes: int = 0


@dataclass(frozen=True)
class Trimmed:
    payload: Any
    dropped: list[str] = field(default_factory=list)
    handle: str | None = None
    unscored: int = 0  # paths that stayed because time ran out
    by: Attempt | None = None


@dataclass(frozen=True)
class Terms:
    deadline: float
    how: str  # tells the reader of the marker where to take its handle
    is_cautious: bool
    names_scorer: bool


class _OutOfTimeError(Exception):
    def __init__(self, seen: int) -> None:
        self.seen = seen


class Trimmer:
    def __init__(self, cache: bool) -> None:
        self._scores: LRUCache[bytes, Raw] = LRUCache(CACHED_SCORES)
        self._keeps_scores = cache

    async def trim(
        self, payload: Any, task: Task, scorer: Scorer, threshold: float, terms: Terms
    ) -> Trimmed:
        started = time.monotonic()
        try:
            fields, open_ = await asyncio.to_thread(_survey, payload, task, terms.deadline)
        except _OutOfTimeError as error:
            return Trimmed(payload, unscored=error.seen)
        # Rebuilding walks the payload again, and takes about as long as the survey did.
        deadline = terms.deadline - 2 * (time.monotonic() - started)
        unscored, size = 0, sum(leaf.bytes for leaf in fields)
        for attempt in _attempts(scorer, threshold, fields, terms):
            gone, late = await self._needless(
                task, attempt.scorer, attempt.threshold, open_, deadline
            )
            unscored = max(unscored, late)
            gain = sum(leaf.bytes for leaf in open_ if leaf.path in gone)
            if gone and gain >= max(attempt.least_share * size, attempt.least_bytes):
                trimmed = await asyncio.to_thread(
                    _rebuild, payload, fields, gone, unscored, terms.how
                )
                return replace(trimmed, by=attempt)
        return Trimmed(payload, unscored=unscored)

    async def _needless(
        self, task: Task, scorer: Scorer, threshold: float, open_: list[Field], deadline: float
    ) -> tuple[set[Path], int]:
        """The leaves that can go, and how many there was no time for."""
        trees = [tree for tree in paths.subtrees(open_) if len(tree.leaves) >= SMALLEST_SUBTREE]
        # Subtrees get half the time at most, so that a slow scorer still reaches some leaves.
        tree_scores = await self._score(task, scorer, trees, (deadline + time.monotonic()) / 2)
        needless = (t for t in trees if max(tree_scores.get(t.path, (1,))) < threshold)
        gone = {leaf.path for tree in needless for leaf in tree.leaves}
        open_ = [leaf for leaf in open_ if leaf.path not in gone]
        scores = await self._score(task, scorer, open_, deadline)
        if scored := [leaf for leaf in open_ if leaf.path in scores]:
            final = scorer.weigh(scored, [scores[leaf.path] for leaf in scored])
            gone |= {f.path for f, score in zip(scored, final, strict=True) if score < threshold}
        return gone, len(open_) - len(scores)

    async def _score(
        self, task: Task, scorer: Scorer, fields: Sequence[Field], deadline: float
    ) -> dict[Path, Raw]:
        """Largest first, so that what time does not reach matters least."""
        context = hashlib.blake2b(repr((scorer.name, task)).encode(), digest_size=16).digest()
        scores: dict[Path, Raw] = {}
        ordered = sorted(fields, key=lambda each: -each.bytes)
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                for start in range(0, len(ordered), scorer.step):
                    if time.monotonic() >= deadline:
                        break
                    step = ordered[start : start + scorer.step]
                    scores |= await self._score_step(task, scorer, step, context)
                    await asyncio.sleep(0)  # the rules never wait, and would hold the event loop
        except TimeoutError:
            pass
        return scores

    async def _score_step(
        self, task: Task, scorer: Scorer, fields: Sequence[Field], context: bytes
    ) -> dict[Path, Raw]:
        by_key = {_key(context, each): each for each in fields}
        known = {key: self._scores[key] for key in by_key if key in self._scores}
        if new := [key for key in by_key if key not in known]:
            fresh = await scorer.score(task, [by_key[key] for key in new])
            known.update(zip(new, fresh, strict=True))
        if self._keeps_scores:
            self._scores.update(known)
        return {by_key[key].path: score for key, score in known.items()}


def _attempts(scorer: Scorer, threshold: float, fields: list[Field], terms: Terms) -> list[Attempt]:
    if not terms.is_cautious:
        return [Attempt(scorer, threshold)]
    if isinstance(scorer, RuleScorer):
        return [Attempt(scorer, threshold, LEAST_SHARE_BY_RULE)]
    by_model = Attempt(scorer, threshold, LEAST_SHARE_BY_MODEL, LEAST_BYTES_BY_MODEL)
    by_rule = Attempt(RuleScorer(), RuleScorer.threshold, LEAST_SHARE_BY_RULE)
    is_wide = len({leaf.own_words for leaf in fields}) >= LEAST_FIELD_NAMES
    return [by_model, by_rule] if is_wide or terms.names_scorer else [by_rule]


def _survey(payload: Any, task: Task, deadline: float) -> tuple[list[Field], list[Field]]:
    """Every leaf, and those that nothing protects."""
    ticks = count(1)

    def tick() -> None:
        if (seen := next(ticks)) % TICKS_BETWEEN_LOOKS == 0 and time.monotonic() > deadline:
            raise _OutOfTimeError(seen)

    fields = paths.leaves(payload, tick) if isinstance(payload, dict | list) else []
    if sum(leaf.bytes for leaf in fields) < SMALLEST_PAYLOAD:
        return [], []
    safe = protected(fields, task, tick)
    return fields, [leaf for leaf in fields if leaf.path not in safe]


def _key(context: bytes, each: Field) -> bytes:
    """Values count, as scorers read them. New values in a known shape still need no encoding."""
    content = [
        (leaf.path, leaf.samples, leaf.bytes // leaf.count) for leaf in each.leaves or [each]
    ]
    return hashlib.blake2b(
        repr((each.path, content)).encode(), digest_size=16, key=context
    ).digest()


def _rebuild(
    payload: Any, fields: list[Field], gone: set[Path], unscored: int, how: str
) -> Trimmed:
    kept = with_meaning(fields, {leaf.path for leaf in fields} - gone)
    removed = paths.outermost((leaf for leaf in fields if leaf.path not in kept), kept)
    if kept and removed:
        pruned, handle = paths.prune(payload, kept), secrets.token_hex(8)
        holder = _first_object(pruned)
        name = MARKER
        while holder is not None and name in holder:
            name += "_"
        if holder is not None:
            holder[name] = {
                "dropped": len(removed),
                "largest": _largest(removed),
                "handle": handle,
                "restore": how,
            }
            if exact.size(pruned) < exact.size(payload):
                return Trimmed(pruned, list(removed), handle, unscored)
    return Trimmed(payload, unscored=unscored)


def _first_object(value: Any) -> dict[str, Any] | None:
    if isinstance(value, list):
        return next((found for item in value if (found := _first_object(item)) is not None), None)
    return value if isinstance(value, dict) else None


def _largest(removed: dict[str, int]) -> list[str]:
    listed: list[str] = []
    for name in sorted(removed, key=lambda name: -removed[name])[:20]:
        if sum(map(len, listed)) + len(name) + 3 * len(listed) <= LISTED_CHARS:
            listed.append(name)
    return listed
