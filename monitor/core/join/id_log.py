"""A log of rows that are found by search id, stored with the ledger, and forgotten oldest first."""

from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.base.arrays import Hashes, Ints, Rows
from monitor.base.blocks import resized, zeroed
from monitor.base.bounds import UNLIMITED
from monitor.base.hashing import prefetch
from monitor.base.jit import kernel, prefetching, step
from monitor.base.stored import Changes, as_rows, pack, unpack
from monitor.base.tables import END, LOOK_AHEAD, Chains, bucket, fetch_head, link, newest, older
from monitor.base.times import NEVER, SECOND

_ROOM = 1.125  # what is kept, times this, is the room that is made when the arrays are full
_ROWS_PER_BUCKET = 2
_ROWS_PER_LIVE_ROW = 3  # removed rows keep their place until they are the oldest, up to this many in all
# Appends are merged into one span while it is short, in time and in rows.
_SPANS_PER_LIFETIME, _SMALL_SPAN = 1000, 4096


class IdIndex(NamedTuple):
    """What kernels need to find the rows of an id."""

    ids: Hashes  # per row; 0 where the row was removed
    chains: Chains
    bloom: NDArray[np.uint16]  # a Bloom filter per bucket, which spares most new ids the walk along its chain
    first: int  # the rows before it are forgotten


class Retention(NamedTuple):
    """For how long rows are kept, and how many rows and words at most."""

    lifetime: int
    rows: int
    words: int


class _Span(NamedTuple):
    """Rows that were appended at about one time. Positions count from the log's beginning."""

    stop: int
    first_word: int  # the earliest that they refer to
    time: int
    wall_time: int


class _Chunk(msgspec.Struct):
    """What one commit added to the log."""

    time: int
    wall_time: int
    ids: Hashes
    rows: Rows
    words: np.ndarray
    words_at: int  # the position of `words`
    first_word: int  # the earliest that the rows refer to
    removed: Ints  # earlier rows, counted back from the end of this chunk
    remembered: int  # how many rows, counted back from there, are not forgotten


class IdLog:
    """Each row may refer to `words`, by a position that stays the same when old words are dropped."""

    def __init__(self, name: str, row: np.dtype[Any], word: type, limits: Retention) -> None:
        self._prefix, self._retention = f"{name}/", limits
        self.rows: Rows = np.empty(0, row)
        self.words: Rows = np.empty(0, word)
        self._ids: Hashes = np.empty(0, np.int64)
        self._chains, self._bloom = Chains.sized(0), np.zeros(1, np.uint16)
        self._first = self._count = self._live = 0
        self._row_base = self.word_base = 0  # the positions of rows[0] and words[0]
        self.next_word = 0
        self._spans: deque[_Span] = deque()
        # In a service a row must be old by the wall clock too: in a backlog, a day passes in seconds.
        self.wall_time: int | None = None
        self.crowded_out_at: int | None = None  # when the last row that had to make room was appended
        self._chunks: deque[tuple[int, int, int]] = deque()  # those stored: number, last row, last word
        self._stored_until = (0, 0, 0)  # the same of the last chunk ever stored
        self._unstored_first_word = UNLIMITED
        self._unstored_removals: list[Ints] = []

    def __len__(self) -> int:
        return self._live

    @property
    def index(self) -> IdIndex:
        """Valid until the next `append`."""
        return IdIndex(self._ids[: self._count], self._chains, self._bloom, self._first)

    @property
    def first_word(self) -> int:
        """The earliest position that is sure to be kept."""
        return self._spans[0].first_word if self._spans else self.next_word

    @property
    def nbytes(self) -> int:
        per_row = self._ids.itemsize + self.rows.itemsize + self._chains.previous.itemsize
        words = (self.next_word - self.word_base) * self.words.itemsize
        return self._count * per_row + words + self._chains.heads.nbytes + self._bloom.nbytes

    def live_rows(self) -> Ints:
        return self._first + np.flatnonzero(self._ids[self._first : self._count])

    def holds_any(self, ids: Hashes) -> bool:
        return self._live > 0 and _holds_any(self.index, ids)

    def append(self, ids: Hashes, rows: Rows, words: Rows, first_word: int, now: int) -> None:
        """The words go to `next_word`. `first_word` is the earliest position that the rows refer to."""
        start = self._put(ids, rows, words, _Span(0, first_word, now, self.wall_time or 0))
        _link(self.index, start)
        self._unstored_first_word = min(self._unstored_first_word, first_word)

    def remove(self, rows: Ints) -> None:
        rows = np.unique(rows[rows >= self._first])
        self._live -= int(np.count_nonzero(self._ids[rows]))
        self._ids[rows] = 0
        if len(stored := rows[rows + self._row_base < self._stored_until[1]]):
            self._unstored_removals.append(stored + self._row_base)

    def forget(self, now: int) -> int:
        """Forget what is old, then the oldest past the limits. Returns how many rows the limits cost."""
        spans, most = self._spans, self._retention
        wall_time = NEVER if self.wall_time is None else self.wall_time
        while spans and min(now - spans[0].time, wall_time - spans[0].wall_time) > most.lifetime:
            self._forget_until(spans[0].stop - self._row_base)
        live = self._live
        while spans:
            excess = max(self._live - most.rows, self._count - self._first - _ROWS_PER_LIVE_ROW * most.rows)
            if self.next_word - self.first_word > most.words:
                excess = UNLIMITED
            if excess <= 0:
                break
            before, time = self._live, spans[0].time
            self._forget_until(min(self._first + excess, spans[0].stop - self._row_base))
            if self._live < before:
                self.crowded_out_at = time
        return live - self._live

    def changes(self) -> Changes:
        changes: Changes = {}
        number, stored_rows, stored_words = self._stored_until
        end = self._row_base + self._count
        if self._spans and (end > stored_rows or self._unstored_removals):
            new = slice(max(stored_rows - self._row_base, self._first), self._count)
            words_at = max(stored_words, self.first_word)
            chunk = _Chunk(
                *self._spans[-1][2:],
                ids=self._ids[new],
                rows=self.rows[new],
                words=self.words[words_at - self.word_base : self.next_word - self.word_base],
                words_at=words_at,
                first_word=max(min(self._unstored_first_word, words_at), self.first_word),
                removed=end - np.concatenate([np.empty(0, np.int64), *self._unstored_removals]),
                remembered=self._count - self._first,
            )
            self._note_chunk(number + 1)
            changes[self._key(number + 1)] = pack(chunk)
        self._unstored_first_word, self._unstored_removals = UNLIMITED, []
        chunks = self._chunks
        while chunks and chunks[0][1] <= self._row_base + self._first and chunks[0][2] <= self.first_word:
            changes[self._key(chunks.popleft()[0])] = None
        return changes

    def restore(self, stored: Mapping[str, bytes]) -> None:
        keys = sorted(key for key in stored if key.startswith(self._prefix))
        removed, remembered = [np.empty(0, np.int64)], 0
        for key in keys:
            chunk = unpack(stored[key], _Chunk)
            if key == keys[0]:
                self.word_base = self.next_word = chunk.words_at
            span = _Span(0, max(chunk.first_word, self.word_base), chunk.time, chunk.wall_time)
            self._put(chunk.ids, as_rows(chunk.rows, self.rows.dtype), chunk.words, span, linked=False)
            self._note_chunk(int(key.removeprefix(self._prefix)))
            self.wall_time, remembered = chunk.wall_time, chunk.remembered
            if len(chunk.removed):
                removed.append(self._count - chunk.removed)
        self.remove(np.concatenate(removed))
        self._unstored_removals = []
        self._forget_until(self._count - remembered)
        self._build_index()

    def _key(self, number: int) -> str:
        return f"{self._prefix}{number:016}"

    def _note_chunk(self, number: int) -> None:
        self._stored_until = number, self._row_base + self._count, self.next_word
        self._chunks.append(self._stored_until)

    def _put(self, ids: Hashes, rows: Rows, words: Rows, span: _Span, *, linked: bool = True) -> int:
        """Append, but for the index. Returns where the rows start."""
        if self.next_word + len(words) - self.word_base > len(self.words):
            self._make_room_for_words(len(words), min(span.first_word, self.first_word))
        if self._count + len(rows) > len(self.rows):
            self._make_room_for_rows(len(rows), linked)
        start, at = self._count, self.next_word - self.word_base
        self._count, self.next_word = start + len(rows), self.next_word + len(words)
        self._ids[start : self._count], self.rows[start : self._count] = ids, rows
        self.words[at : at + len(words)] = words
        self._live += int(np.count_nonzero(ids))
        spans, stop = self._spans, self._row_base + self._count
        grain = max(self._retention.lifetime // _SPANS_PER_LIFETIME, SECOND)
        is_small = len(spans) > 1 and stop - spans[-2].stop < _SMALL_SPAN
        if is_small and spans[-1].time // grain == span.time // grain:
            span = span._replace(first_word=min(spans.pop().first_word, span.first_word))
        spans.append(span._replace(stop=stop))
        return start

    def _forget_until(self, row: int) -> None:
        self._live -= int(np.count_nonzero(self._ids[self._first : max(row, 0)]))
        self._first = max(self._first, row)
        while self._spans and self._spans[0].stop <= self._row_base + self._first:
            self._spans.popleft()

    def _make_room_for_words(self, more: int, first_word: int) -> None:
        dropped, kept = first_word - self.word_base, self.next_word - first_word
        self.words = _shifted(self.words, dropped, kept, more)
        self.word_base = first_word

    def _make_room_for_rows(self, more: int, linked: bool) -> None:
        dropped, kept = self._first, self._count - self._first
        self._ids, self.rows, previous = (
            _shifted(array, dropped, kept, more) for array in (self._ids, self.rows, self._chains.previous)
        )
        self._chains = self._chains._replace(previous=previous)
        self._row_base, self._first, self._count = self._row_base + dropped, 0, kept
        if linked and (dropped or len(self.rows) > _ROWS_PER_BUCKET * len(self._bloom)):
            self._build_index()

    def _build_index(self) -> None:
        buckets = 1 << (len(self.rows) // _ROWS_PER_BUCKET).bit_length()
        self._chains = self._chains._replace(heads=zeroed((buckets,), np.int32))
        self._chains.heads.fill(END)
        self._bloom = zeroed((buckets,), np.uint16)
        _link(self.index, self._first)


def _shifted(array: Rows, dropped: int, kept: int, more: int) -> Rows:
    """The array without its first items, and with room for more."""
    if dropped:
        raw, size = array.view(np.uint8), array.itemsize
        raw[: kept * size] = raw[dropped * size : (dropped + kept) * size]
    return resized(array, kept, max(int(kept * _ROOM) + more, 1024))


@step
def _bloom_bits(search_id: int) -> int:
    """Three of the filter's sixteen bits, chosen by bits of the id that do not choose its bucket."""
    return 1 << (search_id >> 48 & 15) | 1 << (search_id >> 52 & 15) | 1 << (search_id >> 56 & 15)


@prefetching
def fetch_bloom(index: IdIndex, search_id: int) -> None:
    prefetch(index.bloom, bucket(index.chains, search_id))


@step
def _next_of(index: IdIndex, search_id: int, row: int) -> int:
    while row >= index.first and index.ids[row] != search_id:
        row = older(index.chains, row)
    return row if row >= index.first else END


@step
def newest_of(index: IdIndex, search_id: int) -> int:
    """The id's newest row, or END."""
    if _bloom_bits(search_id) & ~np.int64(index.bloom[bucket(index.chains, search_id)]):
        return END
    return _next_of(index, search_id, newest(index.chains, search_id))


@step
def older_of(index: IdIndex, search_id: int, row: int) -> int:
    """The id's row before this one, or END."""
    return _next_of(index, search_id, older(index.chains, row))


@kernel
def _link(index: IdIndex, start: int) -> None:
    for row in range(start, len(index.ids)):
        later, search_id = index.ids[min(row + LOOK_AHEAD, len(index.ids) - 1)], index.ids[row]
        fetch_head(index.chains, later)
        fetch_bloom(index, later)
        if search_id:
            link(index.chains, search_id, row)
            index.bloom[bucket(index.chains, search_id)] |= _bloom_bits(search_id)


@kernel
def _holds_any(index: IdIndex, ids: Hashes) -> bool:
    found = False
    for search_id in ids:
        found |= newest_of(index, search_id) != END
    return found
