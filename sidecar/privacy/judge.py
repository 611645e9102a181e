"""What reads for personal text that no rule can see."""

from collections.abc import Mapping
from typing import Protocol

Passages = Mapping[bytes, str]  # by digest, in the order in which to read them


class Judge(Protocol):
    async def first_private(self, passages: Passages) -> bytes | None:
        """Raises if it cannot tell. What it has cleared is remembered, even if it is cancelled."""
