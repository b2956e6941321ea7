"""Large arrays that live long. They start on a cache line, and take memory only where they are written."""

import math
import mmap

import numpy as np
from numpy.typing import DTypeLike

from monitor.base.arrays import Rows

_SMALL_BYTES, _FIRST_BLOCK_BYTES, _LARGE_BYTES = 2**19, 2**26, 2**28


def zeroed(shape: tuple[int, ...], dtype: DTypeLike) -> Rows:
    """numpy starts an array 16 bytes into a line, so a row of 64 bytes would cost two cache misses."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE))


def resized(array: Rows, used: int, size: int, reserve: int = 0) -> Rows:
    """`size` rows that begin with the first `used` of `array`.

    They are the start of a larger block, so most calls copy nothing.
    """
    block = array.base if isinstance(array.base, np.ndarray) else array
    row_bytes = array.itemsize * math.prod(array.shape[1:])
    if size * row_bytes > _SMALL_BYTES:
        reserve = max(reserve, _FIRST_BLOCK_BYTES // row_bytes)
    wanted = max(reserve, size * (4 if array.nbytes < _LARGE_BYTES else 2))
    if not size <= len(block) <= 4 * wanted:
        block = zeroed((wanted, *array.shape[1:]), array.dtype)
        block[:used] = array[:used]
    return block[:size]
