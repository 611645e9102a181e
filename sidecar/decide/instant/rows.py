"""A state and a question to token rows. The adapter was trained on exactly this layout.

The state has a row to itself, which all its questions share. Each option has a row that also holds
the instructions, and that all states share. Among many options the instructions would be repeated
too often, so there they go beside the state instead.
"""

import json
import re
from dataclasses import dataclass
from functools import lru_cache

from checkpoints.encoder import Encoder
from checkpoints.questions import Question
from checkpoints.rows import CACHED_QUESTIONS, LONGEST_CACHED_QUESTION, Cuts, identical_groups
from sidecar.decide.instant.naming import stems, worth_of_stems

FEW_OPTIONS = 6
INSTRUCTION_TOKENS, OPTION_TOKENS, STATE_TOKENS = 128, 96, 380
STATE_TAIL_TOKENS = 100  # of a longer state, the end is kept as well as the start
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])")  # as in card_lost and CardLost

Ids = tuple[int, ...]


@dataclass(frozen=True)
class State:
    ids: Ids
    dropped: int


@dataclass(frozen=True)
class Wording:
    style: str  # noul, score, choice or many; each has its own temperature
    options: tuple[Ids, ...]  # for a noul: yes, then no if the question describes it
    beside_state: Ids
    cuts: Cuts
    worth: tuple[dict[str, float], ...] = ()  # of each option's stems, if there are many


class InstantRows:
    def __init__(self, encoder: Encoder) -> None:
        self._tokenizer = encoder.tokenizer
        self._start, self._end = encoder.tokenizer.encode("").ids
        [self._break] = self._encode(["\n"])
        self._cached_wording = lru_cache(CACHED_QUESTIONS)(self._wording)

    def state(self, content: object) -> State:
        [ids] = self._encode([plain_text(content)])
        dropped = max(0, len(ids) - STATE_TOKENS)
        if dropped:
            ids = ids[: STATE_TOKENS - STATE_TAIL_TOKENS] + ids[-STATE_TAIL_TOKENS:]
        return State(ids, dropped)

    def wording(self, question: Question) -> Wording:
        cached = (
            len(question.instructions) + sum(map(len, question.meanings)) <= LONGEST_CACHED_QUESTION
        )
        build = self._cached_wording if cached else self._wording
        return build(question.kind, question.instructions, question.meanings)

    def stems(self, state: State) -> frozenset[str]:
        return stems(self._tokenizer.decode(state.ids))

    def state_ids(self, state: State, wording: Wording) -> Ids:
        return self._framed(state.ids, wording.beside_state)

    def _wording(self, kind: str, instructions: str, meanings: tuple[str, ...]) -> Wording:
        spaced = [_WORD_BREAK.sub(" ", meaning) for meaning in meanings]
        asked, *whole = self._encode([instructions, *spaced])
        shown = asked[:INSTRUCTION_TOKENS]
        spans = [ids[:OPTION_TOKENS] for ids in whole]
        lost = sum(map(len, whole)) - sum(map(len, spans))
        identical = () if kind == "noul" else identical_groups(spans)
        cuts = Cuts(0, len(asked) - len(shown), lost, identical)
        if kind == "noul":
            no, yes = spans
            described_no = (self._framed(no),) if no else ()
            return Wording(kind, (self._framed(shown, yes), *described_no), (), cuts)
        if len(spans) > FEW_OPTIONS and kind == "choice":
            return Wording(
                "many", tuple(map(self._framed, spans)), shown, cuts, worth_of_stems(spaced)
            )
        return Wording(kind, tuple(self._framed(span, shown) for span in spans), (), cuts)

    def _framed(self, first: Ids, second: Ids = ()) -> Ids:
        between = self._break if first and second else ()
        return (self._start, *first, *between, *second, self._end)

    def _encode(self, texts: list[str]) -> list[Ids]:
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [tuple(encoding.ids) for encoding in encodings]


def plain_text(content: object) -> str:
    """JSON as lines of `key: value`, which takes fewer tokens and reads more like prose."""
    if isinstance(content, dict):
        return "\n".join(f"{key}: {plain_text(value)}" for key, value in content.items())
    if isinstance(content, list):
        return "\n".join(map(plain_text, content))
    return content if isinstance(content, str) else json.dumps(content)
