"""The filter's three operations, from request body to reply body."""

import asyncio
import json
import time
from functools import partial
from typing import Any

from cachetools import TTLCache

from sidecar.core import limits
from sidecar.core.decider import Decider
from sidecar.core.embedder import Embedder
from sidecar.core.errors import RequestError, SetupError, UnavailableError
from sidecar.core.language import is_english
from sidecar.core.offload import offload
from sidecar.filter import paths, skills
from sidecar.filter.files import names_a_file_reader
from sidecar.filter.matcher import Matcher
from sidecar.filter.requests import FilterBody, RestoreBody, SkillsBody
from sidecar.filter.scorers import EmbeddingScorer, LayaScorer, RuleScorer, Scorer
from sidecar.filter.task import read_task
from sidecar.filter.thresholds import Thresholds
from sidecar.filter.trimming import Terms, Trimmer
from sidecar.wire import exact
from sidecar.wire.parsing import parse_json

Json = dict[str, Any]

KEPT_BYTES, KEPT_PAYLOADS, KEPT_S = 64 << 20, 4096, 3600  # of originals, to restore from


class Filter:
    def __init__(self, embedder: Embedder, decider: Decider, cache: bool = True) -> None:
        self.thresholds = Thresholds()
        self._multilingual = Matcher(embedder, "multilingual")
        self._english = Matcher(embedder, "english")
        scorers = (EmbeddingScorer(self._multilingual), RuleScorer(), LayaScorer(decider))
        self.scorers: dict[str, Scorer] = {scorer.name: scorer for scorer in scorers}
        self._trimmer = Trimmer(cache)
        # Each counts as a share of the bytes at least, which bounds their number too.
        self._originals: TTLCache[str, bytes] = TTLCache(
            KEPT_BYTES, KEPT_S, getsizeof=lambda kept: max(len(kept), KEPT_BYTES // KEPT_PAYLOADS)
        )

    async def filter(
        self, raw: Json, started: float | None = None, always_cautious: bool = False
    ) -> Json:
        """`started` is when the budget began. A threshold in the request is applied as it is."""
        body = FilterBody.read(raw)
        deadline = (started or time.monotonic()) + body.budget_ms / 1000
        task, original = read_task(body), body.payload
        payload = await offload(lambda: _parsed(original), trivial=not isinstance(original, str))
        if names_a_file_reader(task.tool):
            payload = None  # nothing to trim
        how = (body.restore_with or "POST /v1/filter/restore")[:80]
        is_cautious = always_cautious or body.threshold is None
        terms = Terms(deadline, how, is_cautious, names_scorer=body.scorer in self.scorers)
        trim = partial(self._trimmer.trim, payload, task, terms=terms)
        usual = "embedding" if task.request.strip() else "rules"
        scorer = self.scorers.get(body.scorer) or self.scorers[usual]
        try:
            threshold = self._threshold(
                body.threshold, scorer.name, scorer.wording, scorer.threshold
            )
            trimmed = await trim(scorer, threshold)
        except UnavailableError:
            if body.scorer in self.scorers:
                raise
            scorer = self.scorers["rules"]  # the reply names it
            threshold = scorer.threshold
            trimmed = await trim(scorer, threshold)
        if trimmed.by:
            scorer, threshold = trimmed.by.scorer, trimmed.by.threshold

        def serialize() -> tuple[Any, bytes, int]:
            stored = exact.dumps(original).encode()
            if not trimmed.handle:
                return original, stored, len(stored)
            result = exact.dumps(trimmed.payload) if isinstance(original, str) else trimmed.payload
            return result, stored, exact.size(result)

        result, stored, after = await asyncio.to_thread(serialize)
        handle = trimmed.handle if after < len(stored) else None
        if handle:
            self._originals[handle] = stored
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

    async def restore(self, raw: Json) -> Json:
        body = RestoreBody.read(raw)
        if (stored := self._originals.get(body.handle)) is None:
            problem = "has expired, or is unknown; call the tool again"
            raise RequestError(("handle",), problem, status=410)
        return {"payload": await asyncio.to_thread(_restored, stored, body.paths)}

    async def select_skills(self, raw: Json) -> Json:
        body = SkillsBody.read(raw)
        request, offered = body.request, skills.read_skills(body.skills)
        threshold = self._threshold(body.threshold, skills.SCORER, skills.WORDING, skills.THRESHOLD)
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


def _parsed(payload: Any) -> Any:
    """JSON that a tool returned as text; anything else as it is."""
    if not isinstance(payload, str):
        return payload
    try:
        limit = limits.FILTER_BODY_BYTES
        return parse_json(payload.encode(), limit, exact_numbers=True, any_value=True, mend=True)
    except RequestError:
        return payload


def _restored(stored: bytes, patterns: list[str]) -> Any:
    original = json.loads(stored, parse_float=exact.read_float, parse_int=exact.read_int)
    if not patterns:
        return original
    payload = _parsed(original)
    leaves, wanted = paths.leaves(payload), []
    for index, pattern in enumerate(patterns):
        covered = [leaf.path for leaf in leaves if paths.covers(pattern, leaf.path)]
        if not covered:
            raise RequestError(("paths", index), "names nothing in the original")
        wanted += covered
    part = paths.prune(payload, wanted)
    return exact.dumps(part) if isinstance(original, str) else part
