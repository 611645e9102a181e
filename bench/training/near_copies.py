"""Tells whether a text is one of a set, or nearly, so that no evaluation case is trained on."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from sidecar.filter import paths

NEAR, STRICT = 0.7, 0.5  # the Jaccard similarity of two texts' words
RUN = 3  # words in a row that near copies are sure to share
IMITATION = 0.3  # the share of field names that two payloads have in common
EVALUATION = Path(__file__).parents[1] / "evaluation"


class NearCopies:
    def __init__(self, states: Iterable[object], near: float = NEAR) -> None:
        self._near = near
        self._by_run: dict[tuple[str, ...], set[frozenset[str]]] = defaultdict(set)
        for words in (words for state in states for words in _texts(state)):
            for run in _runs(words):
                self._by_run[run].add(frozenset(words))

    def __contains__(self, state: object) -> bool:
        for words in _texts(state):
            own = set(words)
            rivals = {other for run in _runs(words) for other in self._by_run.get(run, ())}
            if any(len(own & other) >= self._near * len(own | other) for other in rivals):
                return True
        return False


def evaluation_texts(other_cases: Iterable[Path] = ()) -> Iterator[str]:
    """This project's evaluation requests, and those of files in system-one-router's format."""
    for path in EVALUATION.rglob("*.jsonl"):
        yield from (json.loads(line)["request"] for line in path.read_bytes().splitlines())
    for path in EVALUATION.glob("privacy/*.txt"):
        yield from path.read_text().replace("\\n", " ").splitlines()
    for path in other_cases:
        yield from (case["prompt"] for case in json.loads(path.read_bytes()))


def refuse_near_copies(texts: Iterable[str], other_cases: Iterable[Path]) -> None:
    cases = NearCopies(evaluation_texts(other_cases), STRICT)
    if copies := [text for text in texts if text in cases]:
        raise SystemExit(f"Remove these near copies of evaluation cases first: {copies}")


def imitations(payloads: Mapping[str, object], other_folders: Iterable[Path]) -> list[str]:
    """The names of the payloads whose fields are much like those of one used for evaluation."""
    files = [
        path
        for folder in (EVALUATION / "payloads", *other_folders)
        for path in folder.glob("*.json")
    ]
    evaluated = [_field_names(json.loads(path.read_bytes())) for path in files]
    own = {name: _field_names(payload) for name, payload in payloads.items()}
    return [
        name
        for name, fields in own.items()
        if any(
            len(fields & other) >= IMITATION * min(len(fields), len(other)) for other in evaluated
        )
    ]


def _field_names(payload: object) -> set[tuple[str, ...]]:
    return {paths.words(key) for leaf in paths.leaves(payload) for key in leaf.keys}


def _texts(state: object) -> Iterator[list[str]]:
    if isinstance(state, dict | list):
        # A short field, such as a status or an amount, does not make two records the same.
        for part in state.values() if isinstance(state, dict) else state:
            yield from (words for words in _texts(part) if len(words) > RUN)
    elif words := re.findall(r"\w+", str(state).lower()):
        yield words


def _runs(words: list[str]) -> list[tuple[str, ...]]:
    return [tuple(words[start : start + RUN]) for start in range(max(1, len(words) - RUN + 1))]
