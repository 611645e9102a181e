"""The closed set of shapes that a bucketed batch can take."""

from bisect import bisect_left
from dataclasses import dataclass

QUERY_BLOCK = 128  # queries that share one run of keys in a global layer
SMALLEST_KEY_RUN = 512
TOKENS_PER_MARKER = 2  # an option is its marker and at least one token


@dataclass(frozen=True)
class Shape:
    """Every size the device sees. Rows are not a dimension: they only show in masks."""

    tokens: int
    keys: int  # keys read by one block of queries in a global layer
    markers: int


def fine_buckets(top: int) -> tuple[int, ...]:
    """Lengths up to `top`: steps of 16, then eight an octave, so at most 12.5% is padding."""
    buckets = []
    length = 32
    while length < top:
        buckets.append(length)
        length += max(16, 1 << (length.bit_length() - 4))
    return (*buckets, top)


def key_run(needed: int, tokens: int) -> int:
    """Round a run of keys up to a power of two, or to the whole batch if that is shorter."""
    return min(tokens, max(SMALLEST_KEY_RUN, 1 << (needed - 1).bit_length()))


class Ladder:
    """Batch lengths, topped up so that the longest possible row has a bucket."""

    def __init__(self, buckets: tuple[int, ...], longest_row: int, most_markers: int) -> None:
        needed = max(longest_row, TOKENS_PER_MARKER * min(most_markers, longest_row))
        self.buckets = tuple(sorted({*buckets, max(*buckets, needed)}))
        self._longest_row = longest_row

    def round_up(self, tokens: int) -> int:
        return self.buckets[bisect_left(self.buckets, tokens)]

    def shapes(self) -> list[Shape]:
        # At worst a block of queries touches the last token of one row and the first of another.
        widest = QUERY_BLOCK + 2 * (self._longest_row - 1)
        return [
            Shape(tokens, keys, tokens // TOKENS_PER_MARKER)
            for tokens in self.buckets
            for keys in sorted({key_run(needed, tokens) for needed in range(1, widest + 1)})
        ]
