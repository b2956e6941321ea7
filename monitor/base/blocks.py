"""Allocates large, long-lived arrays that start on a cache line and take memory only where written."""

import math
import mmap

import numpy as np
from numpy.typing import DTypeLike

from monitor.base.arrays import Rows

_SMALL_BYTES, _FIRST_BLOCK_BYTES, _LARGE_BYTES = 2**19, 2**26, 2**28


def zeroed(shape: tuple[int, ...], dtype: DTypeLike) -> Rows:
    """An array of zeros that starts on a page.

    numpy's own start 16 bytes into a cache line, so a row of 64 bytes would cost two cache misses.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE))


def resized(array: Rows, used: int, size: int) -> Rows:
    """An array of `size` rows that begins with the first `used` rows of `array`.

    It is the start of a larger block, so most calls copy nothing. Pages that a burst used past its end are
    given back.
    """
    row_bytes, block = array.itemsize * math.prod(array.shape[1:]), array.base
    if isinstance(block, np.ndarray) and isinstance(block.base, mmap.mmap) and size <= len(block):
        unused = (size + size // 4) * row_bytes // mmap.PAGESIZE * mmap.PAGESIZE + mmap.PAGESIZE
        if unused < len(block.base):
            block.base.madvise(mmap.MADV_DONTNEED, unused)
        return block[:size]
    least = _FIRST_BLOCK_BYTES // row_bytes if size * row_bytes > _SMALL_BYTES else 0
    rows = max(least, size * (4 if array.nbytes < _LARGE_BYTES else 2))
    block = zeroed((rows, *array.shape[1:]), array.dtype)
    block[:used] = array[:used]
    return block[:size]
