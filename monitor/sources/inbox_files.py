"""The inbox on disk: files of frames. A file is named by its first offset, and a frame is one write."""

import itertools
import os
import re
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from monitor.base.errors import UserError

_HEADER = struct.Struct("<IIIq")  # checksum of the rest, bytes of the payload, records, time of arrival
_CHECKSUM_BYTES = 4
_CACHED_BYTES = 2**22


class Frame(NamedTuple):
    records: int
    time: int
    payload: bytes  # a block of lines; even the lightest compression costs more than writing it all

    @property
    def size(self) -> int:
        return _HEADER.size + len(self.payload)

    def header(self) -> bytes:
        described = _HEADER.pack(0, len(self.payload), self.records, self.time)
        return _HEADER.pack(_checksum(described, self.payload), len(self.payload), self.records, self.time)

    def lines(self) -> list[bytes]:
        return self.payload.split(b"\n")[:-1]


def _checksum(header: bytes, payload: bytes) -> int:
    return zlib.crc32(payload, zlib.crc32(header[_CHECKSUM_BYTES:]))


class InboxFile:
    def __init__(self, folder: Path, first: int) -> None:
        self.path = folder / f"{first:016d}.log"
        self.first = self.end = first
        self.size = 0  # of the frames that are whole and synced

    def create(self) -> "InboxFile":
        self.path.touch(0o600)
        sync_folder(self.path.parent)
        return self

    def scan(self) -> None:
        """Find the end. Only a last frame can have been torn by a crash, and that was never acknowledged."""
        for frame in self.frames(0, self.path.stat().st_size):
            self.end += frame.records
            self.size += frame.size
        with self.path.open("rb") as file:
            file.seek(self.size)
            if _has_a_frame(file.read()):
                raise self.damaged()

    def damaged(self, cause: str = "is damaged or cut short") -> UserError:
        return UserError(
            f"{self.path} {cause}; restore the state folder from a backup, or move {self.path.parent} away "
            "to keep the totals and lose the posted events that are not scored yet"
        )

    def append(self, frame: Frame) -> None:
        """Write a frame and sync it. The caller then moves `size` and `end`, under its lock."""
        header = frame.header()
        file = os.open(self.path, os.O_WRONLY)
        try:
            written = os.pwritev(file, (header, frame.payload), self.size)
            while written < frame.size:  # a short write raises its cause when it is continued
                written += os.pwrite(file, (header + frame.payload)[written:], self.size + written)
            os.fsync(file)
            # Frames are seldom read back, so they should not crowd the page cache.
            if self.size % _CACHED_BYTES + frame.size >= _CACHED_BYTES and sys.platform == "linux":
                os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        except OSError:
            os.ftruncate(file, self.size)
            raise
        finally:
            os.close(file)

    def frames(self, start: int, stop: int) -> Iterator[Frame]:
        """The frames between two byte positions, up to the first that is damaged or cut short."""
        with self.path.open("rb") as file:
            file.seek(start)
            while start + _HEADER.size <= stop and len(header := file.read(_HEADER.size)) == _HEADER.size:
                checksum, length, records, time = _HEADER.unpack(header)
                payload = file.read(min(length, stop - start))
                if not records or checksum != _checksum(header, payload):
                    return
                start += _HEADER.size + length
                yield Frame(records, time, payload)


def _has_a_frame(data: bytes) -> bool:
    """Whether a whole frame starts after any line break, which is how the frame before it would end."""
    view = memoryview(data)
    for line_break in re.finditer(b"\n", view[: -_HEADER.size]):
        start = line_break.end()
        checksum, length, records, _ = _HEADER.unpack_from(data, start)
        end = start + _HEADER.size + length
        if records and end <= len(data) and checksum == zlib.crc32(view[start + _CHECKSUM_BYTES : end]):
            return True
    return False


def open_files(folder: Path) -> list[InboxFile]:
    """The files in order. They are refused unless each ends where the next begins."""
    paths = sorted(path for path in folder.glob("*.log") if path.stem.isdecimal())
    files = [InboxFile(folder, int(path.stem)) for path in paths]
    for file in files:
        file.scan()
    for file, following in itertools.pairwise(files):
        if file.end != following.first:
            raise file.damaged("is damaged or cut short, or the file after it is missing")
    return files


def sync_folder(folder: Path) -> None:
    """A new file survives a power cut only once its folder is synced."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
