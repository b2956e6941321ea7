"""A temporary file of arrays."""

import contextlib
import os
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from monitor.base.arrays import Rows
from monitor.base.errors import UserError

_KEPT_IN_MEMORY = 2**22
# Linux gives a larger write large pages. Those are seldom among the lately freed, so they cost more.
_WRITE_BYTES = 2**17


class ScratchFile:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115 (see `close`)

    def append(self, array: Rows) -> int:
        """Returns the array's offset."""
        offset, data = self._file.seek(0, os.SEEK_END), array.view(np.uint8).data
        try:
            for start in range(0, len(data), _WRITE_BYTES):
                self._file.write(data[start : start + _WRITE_BYTES])
            self._file.flush()
        except OSError as error:
            with contextlib.suppress(OSError):  # closing tries to write again
                self.close()
            raise UserError(
                f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror};"
                " set TMPDIR to a folder with more room"
            ) from None
        return offset

    def read(self, offset: int, count: int, dtype: DTypeLike) -> Rows:
        array = np.empty(count, dtype)
        self._file.seek(offset)
        self._file.readinto(array.view(np.uint8).data)
        return array

    def close(self) -> None:
        self._file.close()
