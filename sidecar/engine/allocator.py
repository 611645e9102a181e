"""Keeps glibc from handing activations back to the kernel, only to fault them in again."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8

_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_blocks() -> None:
    """Call before any thread starts: a thread's own arena ignores the trim threshold."""
    if _libc:
        _libc.mallopt(M_ARENA_MAX, 1)
        _libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc accepts
        _libc.mallopt(M_TRIM_THRESHOLD, 512 << 20)


def trim() -> None:
    if _libc:
        _libc.malloc_trim(0)
