"""Process-wide memory settings, for a process that runs for months."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
PIECE_BYTES = 24 << 20  # under the threshold below, so that it comes from the heap

_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def configure() -> None:
    """Call before torch is imported and before any thread starts."""
    # oneDNN, and torch's wrapper of it, each keep a kernel per batch length: by default 1,024.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "64")
    if _libc:
        # Keep freed activations, rather than return them and fault them in again.
        _libc.mallopt(M_ARENA_MAX, 1)  # a thread's own arena ignores the trim threshold
        _libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc accepts
        _libc.mallopt(M_TRIM_THRESHOLD, 512 << 20)


@contextmanager
def faulted_in(size: int) -> Iterator[None]:
    """Leaves this much free heap with its pages in place, until the block ends.

    Page faults are half the time of a load on Linux, and a core is idle while torch is imported.
    """
    import numpy as np  # not at the top: every command imports this file, even for --help

    pieces = [np.ones(PIECE_BYTES, np.uint8) for _ in range(size // PIECE_BYTES if _libc else 0)]
    del pieces[:-1]  # the last stays on top of the heap, which then cannot shrink
    yield


def trim() -> None:
    if _libc:
        _libc.malloc_trim(0)
