"""Where a worker stands in each partition, and which of the records behind it are still pending.

Pending records hold user ids and rare queries, so the ledger keeps only their places. A restart
reads them from the source again, and skips the records between them.
"""

from collections.abc import Mapping

import msgspec
import numpy as np
import zstandard

from monitor.base.arrays import Hashes, Ints, Rows
from monitor.base.stored import Changes, pack, unpack
from monitor.formats.batch import select
from monitor.formats.rows import GLIMPSE, PLACE_SHIFT
from monitor.join.pending import GONE, Store

_KEY = "checkpoint"
_NO_RECORDS = np.empty((3, 0), np.int64)


class _Stored(msgspec.Struct):
    read: int
    pending: bytes


class _Partition:
    def __init__(self, origin: int, read: int = 0, awaited: Ints = _NO_RECORDS) -> None:
        self.origin, self.read = origin, read
        self.awaited = (
            awaited  # per record not yet replayed: its place, when it is due, whether it is a glimpse
        )


class Checkpoint:
    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._stored = stored.get(_KEY)
        parts = unpack(self._stored, dict[str, _Stored]) if self._stored else {}
        self._partitions = {
            name: _Partition(origin, part.read, _expand(part.pending))
            for origin, (name, part) in enumerate(parts.items())
        }
        self.resume_offsets = {
            name: _resume_offset(part.read, part.awaited) for name, part in self._partitions.items()
        }

    def names(self) -> list[str]:
        return list(self._partitions)

    def origin(self, name: str) -> int:
        return self._partition(name).origin

    def read_up_to(self, name: str) -> int:
        return self._partition(name).read

    def advance(self, name: str, offset: int) -> None:
        self._partition(name).read = max(offset, self._partition(name).read)

    def awaited(self) -> dict[str, int]:
        """The offset of each partition's next record to replay."""
        return {
            name: int(p.awaited[0, 0]) >> PLACE_SHIFT
            for name, p in self._partitions.items()
            if p.awaited.size
        }

    def awaited_records(self) -> int:
        return sum(int(np.count_nonzero(p.awaited[2] == 0)) for p in self._partitions.values())

    def replay(self, name: str, rows: Rows, words: Hashes) -> tuple[Rows, Hashes, Ints]:
        """Of rows that were read before, those that were pending, and when they are due."""
        partition = self._partition(name)
        _, chosen, found = np.intersect1d(rows["place"], partition.awaited[0], return_indices=True)
        rows, words = select(rows, words, chosen)
        _, due, glimpses = partition.awaited[:, found]
        rows["kind"][glimpses == 1] = GLIMPSE
        partition.awaited = np.delete(partition.awaited, found, axis=1)
        return rows, words, due

    def give_up(self, name: str, before: int) -> int:
        """Stop waiting for the records before an offset. Returns how many were lost."""
        partition = self._partition(name)
        passed = partition.awaited[0] >> PLACE_SHIFT < before
        lost = int(np.count_nonzero(partition.awaited[2, passed] == 0))
        partition.awaited = partition.awaited[:, ~passed]
        return lost

    def restart(self, name: str, offset: int, store: Store) -> None:
        """A partition was made anew. Its pending records are still scored, but cannot be read again."""
        partition = self._partition(name)
        store.rows["place"][store.rows["origin"] == partition.origin] = -1
        partition.read = offset

    def changes(self, store: Store) -> Changes:
        live = np.flatnonzero(store.due != GONE)
        origins = store.rows["origin"][live]
        pending = np.stack([store.rows["place"][live], store.due[live], store.rows["kind"][live] == GLIMPSE])
        parts = {}
        for name, partition in self._partitions.items():
            own = pending.compress((origins == partition.origin) & (pending[0] >= 0), axis=1)
            records = np.concatenate([own, partition.awaited], axis=1)
            parts[name] = _Stored(partition.read, _shrink(records))
            self.resume_offsets[name] = _resume_offset(partition.read, records)
        before, self._stored = self._stored, pack(parts)
        return {} if self._stored == before else {_KEY: self._stored}

    def _partition(self, name: str) -> _Partition:
        if name not in self._partitions:
            self._partitions[name] = _Partition(len(self._partitions))
        return self._partitions[name]


def _resume_offset(read: int, records: Ints) -> int:
    return int(records[0].min()) >> PLACE_SHIFT if records.size else read


def _shrink(records: Ints) -> bytes:
    return zstandard.compress(np.diff(records, prepend=0).tobytes(), level=1)


def _expand(data: bytes) -> Ints:
    return np.frombuffer(zstandard.decompress(data), np.int64).reshape(3, -1).cumsum(axis=1)
