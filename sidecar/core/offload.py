import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def offload(work: Callable[[], T], *, trivial: bool) -> T:
    """Run `work` off the event loop, unless it costs less than the hop to a thread."""
    return work() if trivial else await asyncio.to_thread(work)
