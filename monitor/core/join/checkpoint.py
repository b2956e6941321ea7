"""Where a worker stands in each partition, and which of the records behind it are still pending.

Pending records hold user ids and rare queries, so the ledger keeps only their places. A restart
reads them from the source again, and skips the records between them.
"""

from collections.abc import Mapping

import msgspec
import numpy as np
import zstandard

from monitor.base.arrays import Hashes, Ints, Rows
from monitor.base.jit import kernel
from monitor.base.stored import Changes, pack, unpack
from monitor.core.columns.batch import select
from monitor.core.columns.rows import PAST_QUERY, PLACE_SHIFT
from monitor.core.join.pending import GONE, NO_PLACE, Store

_KEY = "checkpoint"
_AT_ITS_TIME = 0  # in place of a due time that is just the record's time plus the hold

# A run is pending records of one partition at evenly spaced offsets, with the same due time. Live traffic
# makes few runs, however much is pending.
_RUN_FIELDS = ("origin", "place", "step", "count", "due", "past_query")
_RUN = np.dtype([(name, "i8") for name in _RUN_FIELDS])


class _Stored(msgspec.Struct):
    read: dict[str, int]  # in the order of the origins
    runs: bytes


class _Partition:
    def __init__(self, origin: int, read: int, runs: Rows) -> None:
        self.origin, self.read = origin, read
        # The records that have yet to be replayed, each a run of one, by place.
        awaited = runs.repeat(runs["count"])
        within = np.arange(len(awaited)) - np.repeat(np.cumsum(runs["count"]) - runs["count"], runs["count"])
        awaited["place"] += within * awaited["step"]
        awaited["count"] = 1
        self.awaited = awaited[np.argsort(awaited["place"], kind="stable")]
        self.places = self.awaited["place"].copy()

    def drop_settled(self) -> None:
        """Cut off the leading records that are awaited no more (count 0), without copying the rest."""
        first = 0
        while first < len(self.places) and not (counts := self.awaited["count"][first : first + 4096]).any():
            first += len(counts)
        if first < len(self.places):
            first += int(counts.argmax())
        self.awaited, self.places = self.awaited[first:], self.places[first:]
        if not len(self.places):  # free what they are views of
            self.awaited, self.places = self.awaited.copy(), self.places.copy()


class Checkpoint:
    def __init__(self, stored: Mapping[str, bytes], hold: int) -> None:
        self._stored, self._hold = stored.get(_KEY), hold
        read, runs = _expand(self._stored)
        self._partitions = {
            name: _Partition(origin, offset, runs[runs["origin"] == origin])
            for origin, (name, offset) in enumerate(read.items())
        }
        self.resume_offsets = self._resume_offsets(runs)

    def names(self) -> list[str]:
        return list(self._partitions)

    def origin(self, name: str) -> int:
        return self._partition(name).origin

    def read_up_to(self, name: str) -> int:
        return self._partition(name).read

    def read_offsets(self) -> Ints:
        """How far each partition has been read, by the number that rows have as their `origin`."""
        return np.array([partition.read for partition in self._partitions.values()], np.int64)

    def advance(self, name: str, offset: int) -> None:
        self._partition(name).read = max(offset, self._partition(name).read)

    def awaited(self) -> dict[str, int]:
        """The offset of each partition's next record to replay."""
        return {
            name: int(p.places[0]) >> PLACE_SHIFT for name, p in self._partitions.items() if len(p.places)
        }

    def awaited_records(self) -> int:
        return sum(_records(partition.awaited) for partition in self._partitions.values())

    def replay(self, name: str, rows: Rows, words: Hashes) -> tuple[Rows, Hashes, Ints]:
        """Of rows that were read before, those that were pending, and when they are due."""
        partition, places = self._partition(name), rows["place"]
        found = np.searchsorted(partition.places, places)
        chosen = np.flatnonzero(found < len(partition.places))
        found = found[chosen]
        is_awaited = (partition.places[found] == places[chosen]) & (partition.awaited["count"][found] > 0)
        rows, words = select(rows, words, chosen[is_awaited])
        awaited = partition.awaited[found[is_awaited]]
        rows["kind"][awaited["past_query"] == 1] = PAST_QUERY
        partition.awaited["count"][found[is_awaited]] = 0
        partition.drop_settled()
        due = np.where(awaited["due"] == _AT_ITS_TIME, rows["time"] + self._hold, awaited["due"])
        return rows, words, due

    def give_up(self, name: str, before: int) -> int:
        """Stop waiting for the records before an offset. Returns how many were lost."""
        partition = self._partition(name)
        passed = partition.awaited[: np.count_nonzero(partition.places >> PLACE_SHIFT < before)]
        lost = _records(passed)
        passed["count"] = 0
        partition.drop_settled()
        return lost

    def restart(self, name: str, offset: int, store: Store) -> None:
        """A partition was made anew. Its pending records are still scored, but cannot be read again."""
        partition = self._partition(name)
        store.rows["place"][store.rows["origin"] == partition.origin] = NO_PLACE
        partition.read = offset

    def changes(self, store: Store) -> Changes:
        runs = np.empty(1024, _RUN)
        while (count := _find_runs(store, self._hold, runs)) > len(runs):
            runs = np.empty(count, _RUN)
        awaited = (p.awaited[p.awaited["count"] > 0] for p in self._partitions.values() if len(p.places))
        runs = np.concatenate([runs[:count], *awaited])
        self.resume_offsets = self._resume_offsets(runs)
        read = {name: partition.read for name, partition in self._partitions.items()}
        before, self._stored = self._stored, _shrink(read, runs)
        return {} if self._stored == before else {_KEY: self._stored}

    def _resume_offsets(self, runs: Rows) -> dict[str, int]:
        offsets = self.read_offsets()
        np.minimum.at(offsets, runs["origin"], runs["place"] >> PLACE_SHIFT)
        return dict(zip(self._partitions, offsets.tolist(), strict=True))

    def _partition(self, name: str) -> _Partition:
        if name not in self._partitions:
            self._partitions[name] = _Partition(len(self._partitions), 0, np.empty(0, _RUN))
        return self._partitions[name]


def _records(runs: Rows) -> int:
    return int(runs["count"][runs["past_query"] == 0].sum())


def _shrink(read: dict[str, int], runs: Rows) -> bytes:
    columns = np.diff(np.array([runs[name] for name in _RUN_FIELDS]), prepend=0)
    return pack(_Stored(read, zstandard.compress(columns.tobytes(), level=1)))


def _expand(data: bytes | None) -> tuple[dict[str, int], Rows]:
    if data is None:
        return {}, np.empty(0, _RUN)
    stored = unpack(data, _Stored)
    differences = np.frombuffer(zstandard.decompress(stored.runs), np.int64)
    columns = differences.reshape(len(_RUN_FIELDS), -1).cumsum(axis=1)
    return stored.read, np.ascontiguousarray(columns.T).reshape(-1).view(_RUN)


@kernel
def _find_runs(store: Store, hold: int, runs: Rows) -> int:
    """Describe the pending rows as runs. Returns how many it takes, also if `runs` is too short."""
    count = size = step = place = 0
    kind = (np.int64(-1), 0, np.int64(0))
    for index in range(len(store.rows)):
        row = store.rows[index]
        if store.due[index] == GONE or row.place == NO_PLACE:
            continue
        due = _AT_ITS_TIME if store.due[index] == row.time + hold else store.due[index]
        own_kind = (np.int64(row.origin), due, np.int64(row.kind == PAST_QUERY))
        if own_kind == kind and row.place > place and (size == 1 or row.place - place == step):
            size, step = size + 1, row.place - place
        else:
            count, size, step, kind = count + 1, 1, 0, own_kind
        place = row.place
        if count <= len(runs):
            run = runs[count - 1]
            run.origin, run.due, run.past_query = kind
            run.place, run.step, run.count = place - (size - 1) * step, step, size
    return count
