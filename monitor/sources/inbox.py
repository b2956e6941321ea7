"""The inbox: a log on disk of the records posted over HTTP, which the worker reads as a source.

One thread appends to it, and another reads and trims it.
"""

import collections
import contextlib
import errno
import logging
import os
import shutil
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from monitor.base.counts import NOTED
from monitor.base.stored import Changes, pack, unpack
from monitor.sources.inbox_files import Frame, InboxFile, open_files
from monitor.sources.port import Progress, Reader, Records, Source

log = logging.getLogger(__name__)

T = TypeVar("T")

PARTITION = "http"
PIECE_RECORDS = 4096  # the most in one batch

_KEY = "source/http"
_POLL_RECORDS = 2 * PIECE_RECORDS
_FILE_BYTES = 2**25
# Fewer records than this are cheaper to decode again, together with their neighbours, than to read alone.
_FEWEST_KEPT_DECODED = 200
_MOST_KEPT_DECODED_BYTES = 3 * 2**24  # what a fast sender posts during a large commit
_WAKING_BYTES = 2**21  # with fewer waiting, the worker reads them at its next turn
# Disk space that is left free for the ledger: if that could not commit, the inbox could never be trimmed.
_RESERVE_BYTES = 2**26
_PROBLEM_SECONDS = 5  # for how long a failed write makes the service not ready


class InboxFull(Exception):
    """The inbox is at its size limit. There will be room when more of it has been scored."""


class _Decoded(NamedTuple):
    """A frame whose batches are still in memory, so that it need not be read back from disk."""

    pieces: list[Records]
    size: int  # on disk


class Inbox(Source):
    name = "http"

    def __init__(self, folder: Path, most_bytes: int, reader: Reader, wake: threading.Event) -> None:
        self._folder = folder
        self._most_bytes = most_bytes
        self._wake = wake
        self._files = open_files(folder)
        self._was_empty = not self._files
        self._writing = threading.Lock()
        self._shared = threading.Lock()  # for the files' sizes and ends, and what is kept decoded
        self._decoded: dict[int, _Decoded] = {}  # by first offset
        self._kept_bytes = 0
        self._failed_at = 0.0
        self._paused = False
        self._reader = reader
        self._ready: collections.deque[Records] = collections.deque()
        self._position = 0
        self._committed = 0  # the furthest position that a commit has stored
        self._file: InboxFile | None = None
        self._byte = self._offset = 0  # of the next frame in that file

    def append(self, block: bytes, records: int, arrival: int, batches: Sequence[Any]) -> None:
        """Store a block of lines, all or none. `batches` holds them decoded, PIECE_RECORDS at a time."""
        frame = Frame(records, arrival, block)
        with self._writing:
            file = self._write(frame)
            with self._shared:
                kept = self._kept_bytes
                if records >= _FEWEST_KEPT_DECODED and kept < _MOST_KEPT_DECODED_BYTES:
                    offsets = _cut(range(file.end, file.end + records))
                    pieces = [
                        Records(PARTITION, None, (), own, (), batch)
                        for own, batch in zip(offsets, batches, strict=True)
                    ]
                    self._decoded[file.end] = _Decoded(pieces, frame.size)
                    self._kept_bytes += frame.size
                file.size += frame.size
                file.end += records
        if kept + len(block) > _WAKING_BYTES:
            self._wake.set()

    def restore(self, stored: Mapping[str, bytes]) -> None:
        self._committed = unpack(stored[_KEY], int) if _KEY in stored else 0
        if self._was_empty:  # new, or moved away; no offset may be used twice
            self._files = [InboxFile(self._folder, self._committed).create()]
        last = self._files[-1]
        if last.end < self._committed:
            raise last.damaged("is damaged or cut short, or the file after it is missing")
        if torn := last.path.stat().st_size - last.size:
            log.warning("%s ends in %d bytes of an unfinished write, which are cut off", last.path, torn)
            os.truncate(last.path, last.size)

    def changes(self) -> Changes:
        before, self._committed = self._committed, max(self._committed, self._position)
        return {} if before == self._committed else {_KEY: pack(self._committed)}

    def start(self, offsets: Mapping[str, int]) -> None:
        oldest = self._files[0]
        self._position = offsets.get(PARTITION, self._committed)
        if (missed := oldest.first - self._position) > 0:
            if not self._was_empty:
                raise oldest.damaged("is newer than the ledger, or the file before it is missing")
            log.warning("%s was empty; %d records were missed", self._folder, missed)
            self._reader.count(f"{NOTED}/records_missed", missed)
            self._position = oldest.first

    def poll(self, timeout: float) -> list[Records]:
        if self.problem and time.monotonic() > self._failed_at + _PROBLEM_SECONDS:
            self.problem = None  # or a load balancer would never send the post that succeeds
        polled: list[Records] = []
        goal = min(self._position + _POLL_RECORDS, self._files[-1].end)
        while not self._paused and self._position < goal:
            if self._ready:
                polled.append(self._ready.popleft())
                self._position = polled[-1].offsets[-1] + 1
            else:
                self._read_on()
        return polled

    def progress(self) -> Mapping[str, Progress]:
        return {PARTITION: Progress(self._position, self._files[-1].end)}

    def pause(self, partitions: Collection[str]) -> None:
        self._paused = PARTITION in partitions

    def trim(self, offsets: Mapping[str, int]) -> None:
        """Delete the files that lie before a committed offset, and close the one that it falls in."""
        needed = offsets.get(PARTITION, 0)
        with self._writing, contextlib.suppress(OSError):  # the next commit tries again
            while len(self._files) > 1 and self._files[0].end <= needed:
                self._delete_oldest()
            if self._files[-1].first < needed and self._files[-1].size:
                self._start_file()
                if self._files[0].end <= needed:
                    self._delete_oldest()

    def _write(self, frame: Frame) -> InboxFile:
        if sum(file.size for file in self._files) >= self._most_bytes:
            raise InboxFull(f"the inbox holds {self._most_bytes} bytes or more (max_inbox_bytes)")
        try:
            disk = shutil.disk_usage(self._folder)
            if disk.free < min(_RESERVE_BYTES, disk.total // 10):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if self._files[-1].size >= _FILE_BYTES:
                self._start_file()
            self._files[-1].append(frame)
        except OSError as error:
            self._failed_at = time.monotonic()
            known, self.problem = self.problem, f"cannot write {self._folder}: {error.strerror}"
            if not known:
                log.warning("%s; refusing posts until there is room", self.problem)
            raise
        self.problem = None
        return self._files[-1]

    def _start_file(self) -> None:
        self._files = [*self._files, InboxFile(self._folder, self._files[-1].end).create()]

    def _delete_oldest(self) -> None:
        self._files[0].path.unlink(missing_ok=True)
        self._files = self._files[1:]

    def _read_on(self) -> None:
        with self._shared:
            file = next(file for file in self._files if file.end > self._position)
            if file is not self._file:
                self._file, self._byte, self._offset = file, 0, file.first
            size, decoded = file.size, self._decoded.pop(self._offset, None)
            self._kept_bytes -= decoded.size if decoded else 0
        if decoded:
            self._ready += decoded.pieces
            self._byte += decoded.size
            self._offset = decoded.pieces[-1].offsets[-1] + 1
            return
        values: list[bytes] = []
        times: list[int] = []
        start = self._byte
        for frame in file.frames(self._byte, size):
            values += frame.lines()
            times += [frame.time] * frame.records
            self._byte += frame.size
            enough = len(values) >= PIECE_RECORDS or self._byte - start > _WAKING_BYTES
            if enough or self._offset + len(values) in self._decoded:
                break
        offsets = range(self._offset, self._offset + len(values))
        skipped = max(0, self._position - self._offset)
        columns = _cut(values[skipped:]), _cut(offsets[skipped:]), _cut(times[skipped:])
        self._ready += (Records(PARTITION, None, *piece) for piece in zip(*columns, strict=True))
        self._offset = offsets.stop
        if not values:
            raise file.damaged()


def _cut(column: Sequence[T]) -> list[Sequence[T]]:
    return [column[start : start + PIECE_RECORDS] for start in range(0, len(column), PIECE_RECORDS)]
