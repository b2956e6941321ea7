"""Arrays that grow."""

import numpy as np

from monitor.base.arrays import Rows

_LARGE_BYTES = 2**28


def resized(array: Rows, used: int, size: int, reserve: int = 0) -> Rows:
    """`size` rows that begin with the first `used` of `array`.

    They are the start of a larger block, so most calls copy nothing, and the rest of the block takes no
    memory until it is written. numpy gives such blocks huge pages, which `ndarray.resize` would not.
    """
    block = array if array.base is None else array.base
    wanted = max(reserve, size * (4 if array.nbytes < _LARGE_BYTES else 2))
    if not size <= len(block) <= 4 * wanted:
        block = np.zeros((wanted, *array.shape[1:]), array.dtype)
        block[:used] = array[:used]
    return block[:size]
