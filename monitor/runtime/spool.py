"""Keeps rows on disk until all files are read, then hands them back in the order of time, or of their ids."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Hashes, Ints, Rows
from monitor.base.times import DAY, NEVER
from monitor.core.columns.batch import select
from monitor.core.columns.rows import ROW
from monitor.runtime.scratch import ScratchFile

# Pieces that overlap in time are all pending in the join at once. Past this many bytes, the rows are sorted.
_MOST_OVERLAP = 2**26
_SMALLEST_PIECE = 512
_SAMPLE_EVERY = 64
_ID_ORDERS = 2**40


def _times(rows: Rows) -> Ints:
    return rows["time"].copy()


def _id_order(rows: Rows) -> Ints:
    """Stands in for time where there is none. It is the same for all records of a search, and before 1970."""
    order: Ints = rows["id"] >> 16 | -_ID_ORDERS
    return order


class _Piece(NamedTuple):
    """A batch of rows in the file, followed by the words that hold their lists and texts."""

    first: int  # its earliest time, or its least `_id_order`
    last: int
    offset: int
    rows: int
    words: int

    @property
    def size(self) -> int:
        return self.rows * ROW.itemsize + self.words * 8


class Spool:
    """Add rows, sort them one way, and read them `in_order`."""

    def __init__(self) -> None:
        self._file = ScratchFile()
        self._pieces: list[_Piece] = []
        self._sampled_times: list[Ints] = []
        self._order: Callable[[Rows], Ints] = _times
        self._due_offsets: dict[_Piece, int] = {}
        self.rows = 0

    def add(self, rows: Rows, words: Hashes) -> None:
        if len(rows):
            self._pieces.append(piece := self._write(rows, words))
            self._sampled_times.append(np.append(rows["time"][::_SAMPLE_EVERY], [piece.first, piece.last]))
            self.rows += len(rows)

    def span(self) -> tuple[int, int] | None:
        """The first and last time, leaving out the few timestamps that lie far outside the rest."""
        if not self._pieces:
            return None
        times = np.concatenate(self._sampled_times)
        typical = np.concatenate([sampled[:-2] for sampled in self._sampled_times])
        low, high = np.quantile(typical, 0.02, method="higher"), np.quantile(typical, 0.98, method="lower")
        reach = abs(high - low) + 7 * DAY
        times = times[(times >= min(low, high) - reach) & (times <= max(low, high) + reach)]
        return int(times.min()), int(times.max())

    def most_rows_within(self, duration: int) -> int:
        """At least as many as lie in any stretch of time of this length."""
        return _most_at_once((piece.first - duration, piece.last, piece.rows) for piece in self._pieces)

    def sort_by_time(self) -> None:
        """Put the batches in the order of their first times. They may still overlap a little."""
        if _most_at_once((piece.first, piece.last, piece.size) for piece in self._pieces) > _MOST_OVERLAP:
            self._rewrite_sorted()
        self._pieces.sort()

    def sort_by_id(self) -> None:
        self._order = _id_order
        self._pieces = [piece._replace(first=-_ID_ORDERS, last=0) for piece in self._pieces]
        self.sort_by_time()

    def set_due_times(self, due_times: Callable[[Rows], Ints]) -> None:
        """Ask for those of each batch, from the last to the first. Else a row is due at its own time."""
        for piece in reversed(self._pieces):
            rows = self._file.read(piece.offset, piece.rows, ROW)
            self._due_offsets[piece] = self._file.append(due_times(rows))

    def as_added(self) -> Iterator[tuple[Rows, Hashes]]:
        return map(self._read, self._pieces)

    def in_order(self) -> Iterator[tuple[Rows, Hashes, Ints, int]]:
        """Batches: their rows, words and due times, and the earliest time that a later batch can hold."""
        for piece, following in itertools.zip_longest(self._pieces, self._pieces[1:]):
            (rows, words), offset = self._read(piece), self._due_offsets.get(piece)
            due = self._order(rows) if offset is None else self._file.read(offset, piece.rows, np.int64)
            yield rows, words, due, following.first if following else NEVER

    def close(self) -> None:
        self._file.close()

    def _rewrite_sorted(self) -> None:
        """Rewrite the rows as sorted runs, in pieces so small that one piece of every run fits in memory."""
        runs: dict[int, list[_Piece]] = {}
        for piece in self._pieces:
            runs.setdefault(piece.offset // _MOST_OVERLAP, []).append(piece)
        self._pieces = []
        for run in runs.values():
            rows = np.empty(sum(piece.rows for piece in run), ROW)
            words = np.empty(sum(piece.words for piece in run), np.int64)
            row = word = 0
            for piece in run:
                rows[row : row + piece.rows], words[word : word + piece.words] = self._read(piece)
                rows["at"][row : row + piece.rows] += word
                row, word = row + piece.rows, word + piece.words
            order, size = np.argsort(self._order(rows)), max(len(rows) // (4 * len(runs)), _SMALLEST_PIECE)
            for start in range(0, len(order), size):
                self._pieces.append(self._write(*select(rows, words, order[start : start + size])))

    def _write(self, rows: Rows, words: Hashes) -> _Piece:
        offset, times = self._file.append(rows), self._order(rows)
        self._file.append(words)
        return _Piece(int(times.min()), int(times.max()), offset, len(rows), len(words))

    def _read(self, piece: _Piece) -> tuple[Rows, Hashes]:
        rows = self._file.read(piece.offset, piece.rows, ROW)
        return rows, self._file.read(piece.offset + rows.nbytes, piece.words, np.int64)


def _most_at_once(spans: Iterable[tuple[int, int, int]]) -> int:
    """Of spans of time, each with a size: the largest sum of those that share a moment."""
    edges = sorted(edge for first, last, size in spans for edge in ((first, size), (last, -size)))
    return max(itertools.accumulate(size for _, size in edges), default=0)
