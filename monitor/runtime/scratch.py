"""A temporary file of arrays, which takes little of the operating system's file cache.

Each page that the cache grows by must be found and cleared. In a virtual machine that hands free memory back
to its host, that takes ten times as long as writing the page.
"""

import contextlib
import functools
import os
import tempfile
import time

import numpy as np
from numpy.typing import DTypeLike

from monitor.base.arrays import Rows
from monitor.base.errors import UserError

_KEPT_IN_MEMORY = 2**22
_WRITE_BYTES = 2**17  # Linux gives a larger write large pages, which are seldom among those freed lately
_KEPT_IN_CACHE = 2**29  # the rest is read from the disk, if that is quick
_WRITTEN_WITHIN = 2**25  # a quick disk is no more than so many bytes behind
_QUICK_BYTES_PER_SECOND = 500e6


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
            self._uncache(offset - _WRITTEN_WITHIN, offset + len(data))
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
        self._uncache(offset, offset + array.nbytes)
        return array

    def close(self) -> None:
        self._file.close()

    def _uncache(self, start: int, stop: int) -> None:
        """Free the pages that are on the disk, and have the others written."""
        start = max(start, _KEPT_IN_CACHE)
        if start < stop and hasattr(os, "posix_fadvise") and _disk_is_quick():
            os.posix_fadvise(self._file.fileno(), start, stop - start, os.POSIX_FADV_DONTNEED)


@functools.cache
def _disk_is_quick() -> bool:
    with tempfile.TemporaryFile(buffering=0) as file:
        size, started = file.write(bytes(_WRITTEN_WITHIN)), time.monotonic()
        os.fsync(file.fileno())
        return size > _QUICK_BYTES_PER_SECOND * (time.monotonic() - started)
