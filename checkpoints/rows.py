"""A question and a state to one token row: cls, instructions, sep, options, sep, state, sep."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from checkpoints.errors import CheckpointError, OptionsDoNotFitError
from checkpoints.manifest import TOKENIZER, TOKENIZER_CONFIG
from checkpoints.questions import KINDS, Question, as_text
from checkpoints.spec import RESTORE, Spec, json_file
from padding.attention import Indices
from padding.batches import Row

# Laya's own budgets, in tokens.
OPTION_TOKENS = 48
SHORTEST_SPAN = 4
INSTRUCTION_RESERVE = 16
SHORTEST_INSTRUCTION = 8

CACHED_QUESTIONS = 1024
LONGEST_CACHED_QUESTION = 4096  # characters


@dataclass(frozen=True)
class Cuts:
    """Tokens that did not fit, and groups of options that the model cannot tell apart."""

    state: int = 0
    instructions: int = 0
    options: int = 0
    identical: tuple[tuple[int, ...], ...] = ()

    @property
    def truncated(self) -> bool:
        return bool(self.state or self.instructions or self.options)


@dataclass(frozen=True, eq=False)
class State:
    ids: Indices
    keep_end: bool  # a list is a conversation, whose latest turns matter most


@dataclass(frozen=True, eq=False)
class _Prefix:
    ids: Indices
    markers: Indices
    cuts: Cuts


class RowBuilder:
    def __init__(self, folder: Path, spec: Spec) -> None:
        self._spec = spec
        self._tokenizer = read_tokenizer(folder / TOKENIZER, spec.encoder.vocab_size)
        # By name, never from the encoder config: the multilingual one has the wrong cls_token_id.
        with json_file(folder / TOKENIZER_CONFIG) as raw:
            tokens = [raw[f"{role}_token"] for role in ("cls", "sep", "mask")]
            names = [token["content"] if isinstance(token, dict) else token for token in tokens]
            self._cls, self._sep, self._mask = (self._special_id(name) for name in names)
        self._mask_text = names[2]
        self._cached_prefix = lru_cache(CACHED_QUESTIONS)(self._prefix)

    def state(self, content: object) -> State:
        [ids] = self._encode([as_text(content)])
        return State(np.array(ids, np.int32), isinstance(content, list))

    def row(self, question: Question, state: State) -> tuple[Row, Cuts]:
        length = len(question.instructions) + sum(map(len, question.options))
        build = self._cached_prefix if length <= LONGEST_CACHED_QUESTION else self._prefix
        prefix = build(question)
        max_len = self._spec.max_len
        kept = min(len(state.ids), max(0, max_len - len(prefix.ids) - 1))
        dropped = len(state.ids) - kept
        shown = state.ids[dropped:] if state.keep_end else state.ids[:kept]
        ids = np.concatenate((prefix.ids, shown, [self._sep]), dtype=np.int32)[:max_len]
        cuts = Cuts(dropped, prefix.cuts.instructions, prefix.cuts.options, prefix.cuts.identical)
        return Row(ids, prefix.markers, KINDS.index(question.kind)), cuts

    def _prefix(self, question: Question) -> _Prefix:
        budget, max_len = self._spec.head_max_len, self._spec.max_len
        asked, *options = self._encode(
            [f"{question.kind} question: {question.instructions}"]
            + [f" {option}" for option in question.options]
        )
        spans = [[self._mask, *option[:OPTION_TOKENS]] for option in options]
        if budget - sum(map(len, spans)) < INSTRUCTION_RESERVE:
            each = max(SHORTEST_SPAN, (budget - INSTRUCTION_RESERVE) // len(spans))
            spans = [span[:each] for span in spans]
        shown = asked[: max(SHORTEST_INSTRUCTION, budget - sum(map(len, spans)))]
        markers = list(accumulate(map(len, spans[:-1]), initial=len(shown) + 2))
        if markers[-1] >= max_len:
            fitting = sum(marker < max_len for marker in markers)
            raise OptionsDoNotFitError(
                f"only {fitting} of its {len(spans)} options fit the {max_len}-token window"
            )
        spans[-1] = spans[-1][: max_len - markers[-1]]
        ids = [self._cls, *shown, self._sep, *chain.from_iterable(spans), self._sep]
        lost = sum(len(option) + 1 for option in options) - sum(map(len, spans))
        cuts = Cuts(0, len(asked) - len(shown), lost, identical_groups(spans))
        return _Prefix(np.array(ids, np.int32), np.array(markers, np.int32), cuts)

    def _encode(self, texts: list[str]) -> list[list[int]]:
        # A literal mask would pose as an option marker. The batch call releases the GIL.
        clean = [text.replace(self._mask_text, " ") for text in texts]
        encodings = self._tokenizer.encode_batch_fast(clean, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def _special_id(self, token: str) -> int:
        found: int | None = self._tokenizer.token_to_id(token)
        if found is None:
            raise ValueError(f"{token} is not in {TOKENIZER}")
        return found


def read_tokenizer(path: Path, vocab_size: int) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_buffer(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except (OSError, ValueError) as error:
        raise CheckpointError(f"{path} cannot be read ({error}). {RESTORE}") from error
    if tokenizer.get_vocab_size() > vocab_size:
        raise CheckpointError(f"{path} has more tokens than the encoder's {vocab_size}. {RESTORE}")
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def identical_groups(spans: Sequence[Sequence[int]]) -> tuple[tuple[int, ...], ...]:
    groups: dict[tuple[int, ...], list[int]] = {}
    for index, span in enumerate(spans):
        groups.setdefault(tuple(span), []).append(index)
    return tuple(tuple(group) for group in groups.values() if len(group) > 1)
