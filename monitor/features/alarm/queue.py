"""Holds the searches of all workers until their slice of time is complete, then hands them on in order.

It also caps how many searches of one user count, so that a crawler cannot raise an alarm.
"""

import bisect
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from monitor.base.arrays import Bools, Links, Rows
from monitor.base.bounds import UNLIMITED
from monitor.base.hashing import prefetch
from monitor.base.jit import kernel
from monitor.base.stored import as_rows
from monitor.base.tables import END, LOOK_AHEAD
from monitor.base.times import MINUTE, SLICE
from monitor.features.alarm.feed import FEED_ROW, READING, TIE_BITS, USER_BITS

CAP_WINDOW = 10 * MINUTE
SEARCHES_PER_USER = 10  # in a CAP_WINDOW; a crawler's other searches are left out
_COUNT_BITS = 4
_CRAWLING = 2**_COUNT_BITS - 1  # a user whose count reaches this is left out until a window without searches
_STAMP_MASK = 2**12 - 1
_MOST_WAITING = 2**19  # with more searches queued, the slowest worker is no longer waited for
_MOST_CHUNKS = 64
_RECENT_SEARCHES = 2000


class FeedChunk(Struct):
    """Searches in the order of time, with the series that each is in and its reading per measure."""

    searches: Rows
    series: Links
    readings: dict[str, Rows]

    def checked(self) -> "FeedChunk":
        """A chunk that was read from storage, with the types that the kernels expect."""
        readings = {key: as_rows(rows, READING) for key, rows in self.readings.items()}
        return FeedChunk(as_rows(self.searches, FEED_ROW), self.series, readings)

    def __len__(self) -> int:
        return len(self.searches)

    def readings_of(self, key: str) -> Rows:
        """A measure's readings; without values if the workers sent none."""
        if key in self.readings:
            return self.readings[key]
        readings = np.zeros(len(self), READING)
        readings["value"] = np.nan
        return readings

    def time(self, index: int) -> int:
        return int(self.searches["order"][index]) >> TIE_BITS

    def split(self, time: int) -> tuple["FeedChunk", "FeedChunk"]:
        """The searches before that time, and the others."""
        at = bisect.bisect_left(self.searches["order"], time << TIE_BITS)
        return self._part(slice(at)), self._part(slice(at, None))

    def _part(self, which: slice) -> "FeedChunk":
        readings = {key: rows[which] for key, rows in self.readings.items()}
        return FeedChunk(self.searches[which], self.series[which], readings)


class StoredQueue(Struct):
    runs: list[FeedChunk]
    used_until: int
    users: Links
    counts: np.ndarray
    capped_share: float


class SearchQueue:
    def __init__(self, *, whole_log: bool = False) -> None:
        """Over a whole log nothing stalls, so the queue waits for every search, however many are held."""
        self._most = UNLIMITED if whole_log else _MOST_WAITING
        self._chunks: list[FeedChunk] = []
        self._used_until = 0
        self.capped_share = 0.0  # the share of recent searches that the cap left out
        self._counts = np.zeros(2**USER_BITS, np.uint16)  # per user: the last window's number, and a count

    def add(self, chunk: FeedChunk) -> None:
        """Queue a chunk, without those of its searches whose slice has already been handed on."""
        if fresh := chunk.checked().split(self._used_until)[1]:
            self._chunks.append(fresh)
        if len(self._chunks) > _MOST_CHUNKS:
            self._chunks = [_merged(self._chunks)]

    def take(self, until: int) -> Iterator[tuple[FeedChunk, Bools]]:
        """Chunks of the whole slices that end by `until`, each with a mask of its searches within the cap."""
        until -= until % SLICE
        if sum(len(chunk) for chunk in self._chunks if chunk.time(0) >= until) > self._most:
            self._chunks = [_merged(self._chunks)]
            until = self._chunks[0].time(-self._most // 2) + SLICE
        # A chunk's span at a time, since putting searches in order copies them.
        stops = {min(chunk.time(-1) + SLICE, until) for chunk in self._chunks if chunk.time(0) < until}
        for stop in sorted({stop - stop % SLICE for stop in stops}):
            halves = [chunk.split(stop) for chunk in self._chunks]
            self._chunks = [later for _, later in halves if later]
            if complete := [earlier for earlier, _ in halves if earlier]:
                taken = _merged(complete)
                self._used_until = (taken.time(-1) // SLICE + 1) * SLICE
                yield taken, self._within_cap(taken)

    def set_back(self, time: int) -> None:
        self._chunks, self._used_until = [], min(self._used_until, time)

    def dump(self) -> StoredQueue:
        stamp = (self._used_until - 1) // CAP_WINDOW & _STAMP_MASK
        users = np.flatnonzero(stamp - (self._counts >> _COUNT_BITS) & _STAMP_MASK <= 1).astype(np.int32)
        users = users[self._counts[users] > 0]
        return StoredQueue(self._chunks, self._used_until, users, self._counts[users], self.capped_share)

    def load(self, stored: StoredQueue) -> None:
        self._chunks, self._used_until = [chunk.checked() for chunk in stored.runs], stored.used_until
        self._counts[stored.users] = stored.counts
        self.capped_share = stored.capped_share

    def _within_cap(self, chunk: FeedChunk) -> Bools:
        within = np.empty(len(chunk), bool)
        _cap(chunk.searches, self._counts, within)
        pace = 1 - 0.5 ** (len(chunk) / _RECENT_SEARCHES)
        self.capped_share += pace * (1 - np.count_nonzero(within) / len(chunk) - self.capped_share)
        return within


def _merged(chunks: list[FeedChunk]) -> FeedChunk:
    if len(chunks) == 1:
        return chunks[0]
    searches = joined([chunk.searches for chunk in chunks])
    order = np.argsort(searches["order"], kind="stable")
    keys = {key for chunk in chunks for key in chunk.readings}
    readings = {key: joined([chunk.readings_of(key) for chunk in chunks]).take(order) for key in keys}
    return FeedChunk(
        searches.take(order), stacked([chunk.series for chunk in chunks]).take(order, axis=0), readings
    )


def joined(parts: list[Rows]) -> Rows:
    """The records end to end. They are copied as plain bytes, which numpy does many times faster."""
    return np.concatenate([part.view(f"V{part.itemsize}") for part in parts]).view(parts[0].dtype)


def stacked(matrices: list[Links]) -> Links:
    """The matrices one below the other. One that lacks the columns of newer dimensions is padded with END."""
    out = np.full((sum(map(len, matrices)), max(matrix.shape[1] for matrix in matrices)), END, np.int32)
    at = 0
    for matrix in matrices:
        out[at : at + len(matrix), : matrix.shape[1]] = matrix
        at += len(matrix)
    return out


@kernel
def _cap(searches: Rows, counts: np.ndarray, within: Bools) -> None:
    """Count each user's searches per CAP_WINDOW, and mark those that are within SEARCHES_PER_USER."""
    for index in range(len(searches)):
        prefetch(counts, searches[min(index + LOOK_AHEAD, len(searches) - 1)].user)
        user, count = searches[index].user, 0
        if user != END:
            stamp = (searches[index].order >> TIE_BITS) // CAP_WINDOW & _STAMP_MASK
            count, windows_ago = counts[user] & _CRAWLING, stamp - (counts[user] >> _COUNT_BITS) & _STAMP_MASK
            count *= windows_ago <= (count == _CRAWLING)
            counts[user] = stamp << _COUNT_BITS | min(count + 1, _CRAWLING)
        within[index] = count < SEARCHES_PER_USER
