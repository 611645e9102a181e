"""Process-wide memory settings, for a process that runs for months."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8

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


def trim() -> None:
    if _libc:
        _libc.malloc_trim(0)
