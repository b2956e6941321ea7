"""Tells glibc's allocator how this program uses memory. With another C library these do nothing."""

import ctypes

import numpy as np

_LIBC = ctypes.CDLL(None)
_OPTIONS = {-3: 2**25, -1: 2**27}  # M_MMAP_THRESHOLD, M_TRIM_THRESHOLD
_LARGEST_REUSED_BYTES = 30 * 2**20


def keep_freed_memory() -> None:
    """Each batch needs the room of the last one, and fresh pages cost more than most of the work on them."""
    if hasattr(_LIBC, "malloc_trim"):
        for option, value in _OPTIONS.items():
            _LIBC.mallopt(option, value)


def reuse_large_blocks() -> None:
    """The same within a caller's process: glibc keeps blocks up to the size of the largest freed."""
    np.empty(_LARGEST_REUSED_BYTES, np.uint8)


def release_freed_memory() -> None:
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
