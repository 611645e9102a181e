"""RE2, which keeps every scan linear in the length of the text."""

from functools import cache
from typing import Any

import re2


@cache
def compiled(pattern: str) -> Any:
    options = re2.Options()
    options.max_mem = 32 << 20  # enough that the fast automaton is never abandoned
    options.never_capture, options.log_errors = True, False
    return re2.compile(pattern.encode(), options)


def checked(pattern: str) -> str:
    try:
        compiled(pattern)
    except re2.error:
        raise ValueError(
            "is not valid RE2, which has no lookaround and no back-references"
        ) from None
    return pattern
