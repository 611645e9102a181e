"""Gathers what a verdict rests on: from memory, by rule, then from a local model."""

import asyncio
import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cachetools import LRUCache

from sidecar.core.config import Config
from sidecar.core.logs import describe
from sidecar.core.offload import offload
from sidecar.privacy import binding
from sidecar.privacy.flattening import flatten
from sidecar.privacy.judge import Judge
from sidecar.privacy.rules import Rules
from sidecar.privacy.verdict import Verdict, verdict
from sidecar.store.database import DamagedError
from sidecar.store.marks import Kind, Mark, Marks
from sidecar.wire.chat.reading import Passage, Reading, field_name, read

log = logging.getLogger(__name__)

REMEMBERED_CLEAN = 100_000


@dataclass(frozen=True)
class _Scan:
    verdict: Verdict
    to_mark: dict[bytes, Kind] = field(default_factory=dict)
    unjudged: dict[bytes, Passage] = field(default_factory=dict)  # if the rest found nothing
    first_why: str = ""  # if the marks are taken over from an earlier request


class Guard:
    def __init__(self, config: Config, marks: Marks, judge: Judge) -> None:
        self._settings, self._detect = config.privacy, config.decision.private != "ignore"
        self._rules, self._marks, self._judge = Rules(config.privacy.patterns), marks, judge
        self._clean: LRUCache[bytes, None] = LRUCache(REMEMBERED_CLEAN)

    async def inspect(
        self, body: dict[str, Any], small: bool, forced: bool = False, ids: Sequence[str] = ()
    ) -> Verdict:
        """Raises only DamagedError. Whatever else goes wrong, the request is private."""
        try:
            reading = await offload(lambda: read(body), trivial=small)
            ties = await offload(lambda: binding.ties(reading, ids, self._marks), trivial=small)
            if forced:
                scan = _Scan(verdict(forced=True), dict.fromkeys(ties.to_force, "forced"))
            else:
                scan = await self._examine(body, reading, ties, small)
            found = replace(scan.verdict, conversation=ties.conversation)
            if scan.to_mark:
                why = scan.first_why or found.explained
                arguments = ties.conversation, scan.to_mark, why, self._typed(reading)
                await asyncio.to_thread(self._marks.add, *arguments)
            return found
        except TimeoutError:
            return verdict(out_of_time=True)
        except DamagedError:
            raise
        except Exception as error:
            log.warning("The privacy check failed: %s", describe(error))
            return verdict(probability=None)

    async def reconsider(
        self, passed: Verdict, texts: Iterable[str], ids: Sequence[str], probability: float | None
    ) -> Verdict:
        """For a request that has passed, once the routing decider gives `probability` for it."""
        found = verdict(probability=probability, where="the routing question's state")
        if not (found.private and self._detect):
            return passed
        if probability is not None:
            digests = [self._marks.digest(t) for t in texts if not binding.is_commonplace(t)]
            digests += [binding.id_digest(name, self._marks) for name in ids]
            kinds: dict[bytes, Kind] = dict.fromkeys(digests, "found")
            await asyncio.to_thread(self._marks.add, passed.conversation, kinds, found.explained)
        return replace(found, conversation=passed.conversation)

    def extend(self, found: Verdict, ids: Iterable[str]) -> None:
        """Binds further ids to a private conversation, such as those of a stored answer."""
        digests = [binding.id_digest(name, self._marks) for name in ids]
        self._marks.add(found.conversation, dict.fromkeys(digests, "forced"), found.explained)

    async def _examine(
        self, body: dict[str, Any], reading: Reading, ties: binding.Ties, small: bool
    ) -> _Scan:
        async with asyncio.timeout(self._settings.timeout):
            scan = await offload(lambda: self._scan(body, reading, ties), trivial=small)
            new = {key: each.text for key, each in scan.unjudged.items() if key not in self._clean}
            if not new:
                return scan
            guilty = await self._judge.first_private(dict(reversed(new.items())))
        if guilty is None:
            self._clean.update(dict.fromkeys(new))
            return scan
        passage = scan.unjudged[guilty]
        to_mark: dict[bytes, Kind] = dict.fromkeys(ties.ids, "found")
        to_mark |= dict.fromkeys(self._own_digests([passage]), "found")
        to_mark[_suspicion(guilty, self._marks)] = "suspected"
        return _Scan(verdict(probability=1, where=passage.where), to_mark)

    def _scan(self, body: dict[str, Any], reading: Reading, ties: binding.Ties) -> _Scan:
        places = ties.everything
        binding_kinds = ("forced", "found") if self._detect else ("forced",)
        if met := [mark for mark in self._marks.find(places) if mark.kind in binding_kinds]:
            return _inherited(met, ties, places)
        if not self._detect:
            return _Scan(verdict())
        if by_rule := self._apply_rules(body, reading, ties):
            return by_rule
        if reading.unreadable and self._settings.attachments == "private":
            return _Scan(verdict(unreadable=True, where=reading.unreadable))
        passages = {self._marks.digest(each.text): each for each in reading.passages}
        suspicions = {_suspicion(digest, self._marks): digest for digest in passages}
        for mark in self._marks.find(suspicions):
            if mark.kind == "harmless":
                passages.pop(suspicions[mark.digest], None)
        return _Scan(verdict(), unjudged=passages)

    def _apply_rules(
        self, body: dict[str, Any], reading: Reading, ties: binding.Ties
    ) -> _Scan | None:
        deadline = time.monotonic() + self._settings.timeout

        def rule_in(value: Any) -> str | None:
            return self._rules.find(flatten(value), deadline)

        if not (rule := rule_in([body, reading.attached])):
            return None
        guilty = [passage for passage in reading.passages if rule_in(passage.text)]
        if guilty:
            rule, where = rule_in(guilty[0].text), guilty[0].where
        else:
            keys = (key for key, value in body.items() if rule_in({key: value}))
            where = next(map(field_name, keys), "several fields together")
        to_mark: dict[bytes, Kind] = dict.fromkeys([*ties.ids, *self._own_digests(guilty)], "found")
        return _Scan(verdict(rule=rule, where=where), to_mark)

    def _own_digests(self, passages: Iterable[Passage]) -> list[bytes]:
        """A client's own text is not marked, or one false alarm would hold back all its chats."""
        return [self._marks.digest(each.text) for each in passages if each.own]

    def _typed(self, reading: Reading) -> list[bytes]:
        return [self._marks.digest(text) for parts in reading.said_by("user") for text in parts]


def _inherited(met: list[Mark], ties: binding.Ties, places: dict[bytes, str]) -> _Scan:
    """The conversation takes over the marks that it meets, for `forget` to find by its name."""
    first = max(met, key=lambda mark: bool(places[mark.digest]))
    kind: Kind = "forced" if any(mark.kind == "forced" for mark in met) else "found"
    held = {mark.digest for mark in met if mark.conversation == ties.conversation}
    wanted = dict.fromkeys(ties.ids, kind) | {mark.digest: mark.kind for mark in met}
    where = places[first.digest] or "an earlier turn"
    found = verdict(marked=True, where=f"{where}; at first, {first.why}" if first.why else where)
    new = {digest: each for digest, each in wanted.items() if digest not in held}
    return _Scan(found, new, first_why=first.why)


def _suspicion(digest: bytes, marks: Marks) -> bytes:
    return marks.digest(f"\0suspected {digest.hex()}")
