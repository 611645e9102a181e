"""Is a state English? The English checkpoint stays confident on text that it cannot read.

Values are judged one by one, and sentence by sentence, so that long English boilerplate cannot
outvote the one foreign message. Keys are a programmer's words and are not read.
"""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

VALUE_CHARS = 4000  # about the longest window
MOST_VALUES = 512
MOST_PASSAGES = 48
FOREIGN_SCRIPT_SHARE = 0.2
# Nigerian Pidgin and "no language" take their probability from plain English and from code.
ENGLISH_LIKE = ("en", "pcm", "zxx")

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_SENTENCE_END = re.compile(r"\n|(?<=[.!?:;])\s")
_EDGE_PUNCTUATION = "\"'()[]{}<>,.;:!?*¿¡«»„“”‘’…"
_NOT_A_WORD = re.compile(r"[\d_/\\@=+#$%&|<>(){}\[\].:]|[a-z][A-Z]")  # hosts, paths, identifiers
_loading = threading.Lock()


def is_english(state: object) -> bool:
    """True also where there is no evidence either way."""
    values = dict.fromkeys(islice(_values(state, isinstance(state, list)), MOST_VALUES))
    texts = [_CODE_BLOCK.sub("\n", unicodedata.normalize("NFKC", value)) for value in values]
    sentences = dict.fromkeys(s for text in texts for s in _SENTENCE_END.split(text))
    if any(map(_has_foreign_script, sentences)):
        return False
    passages = [words for sentence in sentences if (words := _words(sentence))]
    passages = [words for words in passages if not _is_name(words)] or passages[:1]
    if _is_foreign([word for words in passages for word in words][:200], least_odds=6):
        return False
    # Each passage is one more chance of a false alarm, so alone it needs stronger evidence.
    prose = [words for words in passages if len(words) >= 3] if len(passages) > 1 else []
    longest = sorted(prose, key=len, reverse=True)[:MOST_PASSAGES]
    return not any(_is_foreign(words, least_odds=100) for words in longest)


def load_identifier() -> Any:
    """Takes about a second the first time, so a server calls it at start."""
    with _loading:
        return _identifier()


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _values(content: object, from_end: bool) -> Iterator[str]:
    """String values, starting from the end of the state that survives truncation."""
    if isinstance(content, str):
        yield content[-VALUE_CHARS:] if from_end else content[:VALUE_CHARS]
    elif isinstance(content, dict | list):
        children = content.values() if isinstance(content, dict) else content
        for child in reversed(children) if from_end else children:
            yield from _values(child, from_end)


def _has_foreign_script(text: str) -> bool:
    if text.isascii():
        return False
    letters = [char for char in text if char.isalpha()]
    foreign = sum(
        not char.isascii() and not unicodedata.name(char, "").startswith(("LATIN", "MODIFIER"))
        for char in letters
    )
    # A lone letter beside Latin ones is a symbol, as in "5 μs".
    enough = foreign >= min(3, len(letters))
    return foreign >= 10 or (
        foreign > 0 and enough and foreign >= FOREIGN_SCRIPT_SHARE * len(letters)
    )


def _words(sentence: str) -> list[str]:
    tokens = (token.strip(_EDGE_PUNCTUATION) for token in sentence.split())
    return [token for token in tokens if token and not _NOT_A_WORD.search(token)]


def _is_name(words: list[str]) -> bool:
    return 1 < len(words) <= 4 and all(word.istitle() for word in words)


def _is_foreign(words: list[str], least_odds: float) -> bool:
    if not words or _odds_against_english(words) <= least_odds:
        return False
    # A borrowed "café" or "résumé" sways the identifier: see whether the rest is English.
    plain = [word for word in words if word.isascii()]
    return not (3 <= len(plain) < len(words) and _odds_against_english(plain) < 0.5)


def _odds_against_english(words: list[str]) -> float:
    ranked = load_identifier().rank(" ".join(words))
    english = sum(p for language, p in ranked if language in ENGLISH_LIKE)
    best_other = next(p for language, p in ranked if language not in ENGLISH_LIKE)
    return float(best_other / max(english, 1e-30))
