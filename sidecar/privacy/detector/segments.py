"""Cuts text into pieces of a sentence or a few lines, which the models read one at a time."""

import re
from collections.abc import Iterator

# In bytes, so that even a piece with a token for every byte fits the encoder's row.
SHORTEST, LONGEST, OVERLAP = 120, 320, 100
SHORTEST_SENTENCE = 20

_BREAK = re.compile("\n|[.!?] |。".encode())
_SPACES, _LINES = re.compile(r"[^\S\n]+"), re.compile(r" ?\n\s*")
_ESCAPE = re.compile(r'\\(?:u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|([nrt"]))')
_ESCAPED = {"n": "\n", "r": "\n", "t": " ", '"': '"'}


def segments(text: str) -> list[str]:
    data = tidy(text)
    return [data[start:end].decode(errors="ignore").strip() for start, end in spans(data)]


def sentences(segment: str) -> list[str]:
    """Its lines and sentences that are long enough to say something."""
    parts = (part.strip() for part in re.split(r"\n|(?<=[.!?] )|(?<=。)", segment))
    return [part for part in parts if len(part.encode()) >= SHORTEST_SENTENCE]


def tidy(text: str) -> bytes:
    """Without indentation, and with JSON's escapes read, since tool calls come escaped."""
    plain = _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else _ESCAPED[m[2]], text)
    return _LINES.sub("\n", _SPACES.sub(" ", plain)).strip().encode(errors="replace")


def spans(data: bytes) -> Iterator[tuple[int, int]]:
    """They cover every byte. Each repeats the last lines or sentences before it, if short."""
    start = 0
    while len(data) - start > LONGEST:
        breaks = [found.end() for found in _BREAK.finditer(data, start, start + LONGEST)]
        if breaks and breaks[-1] >= start + SHORTEST:
            end = breaks[-1]
            following = next(place for place in breaks if place >= end - OVERLAP)
        else:
            end = start + LONGEST
            following = end - OVERLAP
        yield start, end
        start = following
    if data:
        yield start, len(data)
