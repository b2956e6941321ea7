"""Names for the numpy arrays that stages hand to each other."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float64]
# 64-bit hashes are signed, because numba turns a mix of signed and unsigned integers into floats.
Hashes: TypeAlias = NDArray[np.int64]
Ints: TypeAlias = NDArray[np.int64]
Links: TypeAlias = NDArray[np.int32]
LabelIds: TypeAlias = NDArray[np.uint16]
Rows: TypeAlias = NDArray[Any]  # a structured array
Row: TypeAlias = Any  # one element of it
