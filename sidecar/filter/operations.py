"""The filter's three operations, from request body to reply body."""

import asyncio
import json
from typing import Any

from sidecar.core import limits
from sidecar.core.decider import Decider
from sidecar.core.errors import RequestError, SetupError, UnavailableError
from sidecar.core.language import is_english
from sidecar.engine.engine import Engine
from sidecar.filter import paths, skills
from sidecar.filter.matcher import Matcher
from sidecar.filter.originals import Originals
from sidecar.filter.scorers import EmbeddingScorer, LayaScorer, RuleScorer, Scorer
from sidecar.filter.task import MOST_PATTERNS, read_list, read_task
from sidecar.filter.thresholds import Thresholds
from sidecar.filter.trimming import Trimmer
from sidecar.wire import exact
from sidecar.wire.fields import optional_text
from sidecar.wire.parsing import parse_json

Json = dict[str, Any]

DEFAULT_BUDGET_MS, LONGEST_BUDGET_MS = 2000, 600_000


class Filter:
    def __init__(self, engine: Engine, decider: Decider) -> None:
        self.thresholds = Thresholds()
        self._multilingual = Matcher(engine, "multilingual")
        self._english = Matcher(engine, "english")
        scorers: list[Scorer] = [
            EmbeddingScorer(self._multilingual),
            RuleScorer(),
            LayaScorer(decider),
        ]
        self.scorers = {scorer.name: scorer for scorer in scorers}
        self._trimmer, self._originals = Trimmer(engine.settings.cache), Originals()

    async def filter(self, body: Json) -> Json:
        task, name = read_task(body), optional_text(body, "scorer") or "auto"
        if "payload" not in body:
            raise RequestError(("payload",), "is required")
        if name not in ("auto", *self.scorers):
            raise RequestError(("scorer",), f"must be one of auto, {', '.join(self.scorers)}")
        budget = _number(body, "budget_ms", LONGEST_BUDGET_MS)
        budget_s = (DEFAULT_BUDGET_MS if budget is None else budget) / 1000
        how = (optional_text(body, "restore_with") or "POST /v1/filter/restore")[:80]
        original, given = body["payload"], _number(body, "threshold", 1)
        payload = (
            await asyncio.to_thread(_parsed, original) if isinstance(original, str) else original
        )
        scorer = self.scorers[
            name if name != "auto" else "embedding" if task.request.strip() else "rules"
        ]
        try:
            threshold = self._threshold(given, scorer.name, scorer.wording, scorer.threshold)
            trimmed = await self._trimmer.trim(payload, task, scorer, threshold, budget_s, how)
        except UnavailableError:
            if name != "auto":
                raise
            scorer = self.scorers["rules"]  # the reply names it
            threshold = scorer.threshold
            trimmed = await self._trimmer.trim(payload, task, scorer, threshold, budget_s, how)

        def serialize() -> tuple[Any, bytes, int]:
            result = trimmed.payload if trimmed.handle else original
            if trimmed.handle and isinstance(original, str):
                result = exact.dumps(result)
            return result, exact.dumps(original).encode(), exact.size(result)

        result, stored, after = await asyncio.to_thread(serialize)
        handle = trimmed.handle if after < len(stored) else None
        if handle:
            self._originals.put(handle, stored)
        return {
            "payload": result if handle else original,
            "dropped": trimmed.dropped if handle else [],
            "handle": handle,
            "bytes_before": len(stored),
            "bytes_after": min(after, len(stored)),
            "scorer": scorer.name,
            "threshold": threshold,
            "unscored": trimmed.unscored,
        }

    async def restore(self, body: Json) -> Json:
        handle, patterns = (
            optional_text(body, "handle"),
            read_list(body, "paths", str, MOST_PATTERNS),
        )
        if not handle:
            raise RequestError(("handle",), "is required; a payload that was not trimmed has none")
        if (stored := self._originals.get(handle)) is None:
            raise RequestError(
                ("handle",), "has expired, or is unknown; call the tool again", status=410
            )
        return {"payload": await asyncio.to_thread(_restored, stored, patterns)}

    async def select_skills(self, body: Json) -> Json:
        request, offered = read_task(body).request, skills.read_skills(body)
        threshold = self._threshold(
            _number(body, "threshold", 1), skills.SCORER, skills.WORDING, skills.THRESHOLD
        )
        english = await asyncio.to_thread(is_english, request)
        matcher = self._english if english else self._multilingual
        try:
            scores = await skills.score_skills(matcher, request, offered)
        except UnavailableError as error:
            if error.retry_after or not english:
                raise
            matcher = self._multilingual  # the reply names it
            scores = await skills.score_skills(matcher, request, offered)
        return {
            "selected": skills.selected(scores, threshold),
            "scores": scores,
            "encoder": matcher.name,
            "threshold": threshold,
        }

    def _threshold(self, given: float | None, scorer: str, wording: str, default: float) -> float:
        try:
            return self.thresholds.get(scorer, wording, default) if given is None else given
        except SetupError as error:
            raise UnavailableError(str(error)) from error


def _parsed(text: str) -> Any:
    """JSON that a tool returned as text; any other text as it is."""
    try:
        return parse_json(
            text.encode(), limits.FILTER_BODY_BYTES, exact_numbers=True, any_value=True
        )
    except RequestError:
        return text


def _restored(stored: bytes, patterns: list[str]) -> Any:
    original = json.loads(stored, parse_float=exact.Number, parse_int=exact.Number)
    if not patterns:
        return original
    payload = _parsed(original) if isinstance(original, str) else original
    every = [leaf.path for leaf in paths.leaves(payload)]
    wanted = [[path for path in every if paths.covers(pattern, path)] for pattern in patterns]
    if [] in wanted:
        raise RequestError(("paths", wanted.index([])), "names nothing in the original")
    part = paths.prune(payload, [path for group in wanted for path in group])
    return exact.dumps(part) if isinstance(original, str) else part


def _number(body: Json, name: str, most: float) -> float | None:
    value = body.get(name)
    if isinstance(value, exact.Number):
        value = float(value.text)
    if value is not None and (type(value) not in (int, float) or not 0 <= value <= most):
        raise RequestError((name,), f"must be a number from 0 to {most:,}")
    number: float | None = value
    return number
