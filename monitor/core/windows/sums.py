"""The sums of every kept segment, in total and per bucket of each window."""

from collections.abc import Sequence

import msgspec
import numpy as np

from monitor.base.arrays import Floats, Ints
from monitor.base.stored import pack, unpack
from monitor.base.times import DAY, HOUR
from monitor.core.scoring.bookings import period_of
from monitor.core.scoring.labels import is_asked_for
from monitor.core.scoring.slices import BUCKETS, Slices, bucket_length, first_bucket
from monitor.core.scoring.summing import add_rows
from monitor.core.windows.buckets import Buckets, by_bucket
from monitor.core.windows.history import History, without_residue
from monitor.core.windows.segments import Caps, Segment, Segments
from monitor.events.tags import NONE, OTHER
from monitor.settings.core import ALL

# Per window, for the buckets that it has yet to reach, as when one worker is far ahead of another.
_MOST_BYTES_AHEAD = 2**27


class _Stored(msgspec.Struct):
    columns: list[str]
    segments: list[Segment]
    last_seen: list[int | None]
    always_discovered: bool
    total: Floats
    buckets: dict[int, dict[int, bytes]]  # packed one by one, so that no second copy of all exists
    folded_until: dict[str, int] = {}
    own_from: list[tuple[Segment, int]] = []
    amended: bool = False
    left_out_until: dict[str, int] = {}
    had_row: list[tuple[Segment, list[tuple[int, int]]]] = []
    any_discovered: bool = False


class Sums:
    """Matrices with a row per segment and a column per sum. Row 0 is all traffic."""

    def __init__(
        self,
        columns: list[str],
        windows: Sequence[int],
        caps: Caps,
        by: tuple[tuple[str, ...], ...],
        history: History | None = None,
    ) -> None:
        self._columns, self._by, self._history = columns, by, history
        # These take any slice: it lies within an hour, and their buckets are about as long or longer.
        self._long_windows = {window for window in windows if history and window > DAY}
        self.segments = Segments(caps, self._retire)
        self._sums = Buckets[Floats](np.zeros((1, len(columns))), {}).keep_to(windows)
        # Whether the dimensions have always been the keys found in the searches, and never named by --by.
        self._always_discovered = not by
        self._any_discovered = False  # whether they have been so for any search since --by was last given
        self._amended = False

    def add(self, slices: Slices, now: int, end: int | None) -> None:
        """Add a worker's sums to the total and the buckets. `now` is stream time; windows end at `end`."""
        self._always_discovered &= slices.discovered
        self._amended |= slices.takes_back
        rows, start = self._rows(slices, now)[slices.segment], slices.start
        sums = self._in_own_columns(slices.sums, slices.columns)
        if slices.discovered and not self._by:
            self._any_discovered, overall = True, np.flatnonzero(rows == 0)
            # A worker that has never seen a dimension had only searches without it.
            seen = {dimension for dimension, _ in slices.segments}
            for dimension in self.segments.dimensions.keys() - seen:
                if slices.period < self.segments.own_from.get((dimension, NONE), slices.period):
                    continue
                rows = np.append(rows, np.full(len(overall), self.segments.add((dimension, NONE))))
                start, sums = np.append(start, start[overall]), np.concatenate([sums, sums[overall]])
        self._fit_segments()
        kept = np.flatnonzero(rows >= 0)
        _add_rows(self._sums.total, rows, sums, kept)
        if self._history:
            self._history.always_discovered = self._always_discovered
            self._history.add(*self._in_history(slices, rows), start, sums)
        latest_end = max((time for time in (end, slices.reached) if time is not None), default=None)
        for window in self._sums.windows.keys() & slices.windows | self._long_windows:
            buckets = self._sums.windows[window]
            for bucket, inside in by_bucket(start[kept], window, latest_end):
                if bucket not in buckets:
                    buckets[bucket] = np.zeros_like(self._sums.total)
                _add_rows(buckets[bucket], rows, sums, kept[inside])

    def expire(self, end: int) -> None:
        """Drop the past buckets and, where too many lie after `end`, the earliest of those."""
        self._sums.drop_past(end)
        for buckets in self._sums.windows.values():
            ahead = sorted(start for start in buckets if start >= end)
            for start in ahead[: -max(_MOST_BYTES_AHEAD // self._sums.total.nbytes, 2 * BUCKETS)]:
                del buckets[start]

    def read(self, window: int | None, end: int | None, segments: Sequence[Segment]) -> Floats:
        """A row per segment, over a window or (None) in total."""
        rows = [self.segments.rows[segment] for segment in segments]
        if window is None:
            return self._without_residue(self._sums.total[rows])
        sums = np.zeros_like(self._sums.total)
        for _, bucket in self._sums.within(window, end):
            sums += bucket
        return self._without_residue(sums[rows])

    def buckets(self, window: int, end: int | None, segment: Segment) -> tuple[list[int], Floats]:
        """The start and the sums of each bucket of a window, oldest first."""
        shown, row = self._sums.within(window, end), self.segments.rows[segment]
        sums = np.array([sums[row] for _, sums in shown]).reshape(-1, len(self._columns))
        return [start for start, _ in shown], self._without_residue(sums)

    def dump(self) -> bytes:
        segments, rows = list(self.segments.rows), list(self.segments.rows.values())
        buckets = {
            window: {start: pack(sums[rows]) for start, sums in buckets.items()}
            for window, buckets in self._sums.windows.items()
        }
        last_seen = [self.segments.last_seen.get(segment) for segment in segments]
        return pack(
            _Stored(
                self._columns,
                segments,
                last_seen,
                self._always_discovered,
                self._sums.total[rows],
                buckets,
                self.segments.folded_until,
                list(self.segments.own_from.items()),
                self._amended,
                self.segments.left_out_until,
                list(self.segments.had_row.items()),
                self._any_discovered,
            )
        )

    def load(self, data: bytes, end: int | None = None, *, seeds_history: bool = False) -> None:
        """Restore a dump, keeping only the columns, dimensions and windows that the settings ask for."""
        stored = unpack(data, _Stored)
        self._always_discovered &= stored.always_discovered
        self._any_discovered = stored.any_discovered and not self._by
        kept = [index for index, segment in enumerate(stored.segments) if self._is_asked_for(segment)]
        for index in kept:
            self.segments.add(stored.segments[index])
            if (seen := stored.last_seen[index]) is not None:
                self.segments.last_seen[stored.segments[index]] = seen
        self._amended, self.segments.folded_until = stored.amended, stored.folded_until
        self.segments.left_out_until, self.segments.had_row = stored.left_out_until, dict(stored.had_row)
        self.segments.own_from = {
            segment: period for segment, period in stored.own_from if segment in self.segments.rows
        }
        self._sums.total = self._in_own_columns(stored.total[kept], stored.columns)
        for window in self._sums.windows.keys() & stored.buckets.keys():
            buckets = stored.buckets[window].items()
            self._sums.windows[window] = {
                start: self._in_own_columns(unpack(sums, np.ndarray)[kept], stored.columns)
                for start, sums in buckets
            }
        if self._history and end is not None:
            self._history.always_discovered = self._always_discovered
            if seeds_history:
                self._seed(self._history, stored)
            for window in self._long_windows - stored.buckets.keys():
                self._fill(window, self._history, end)

    def _in_history(self, slices: Slices, rows: Ints) -> tuple[list[Segment | None], Ints]:
        """The segments that these rows have in the history, and each row's index among them.

        History keeps a retired segment's past under its own name, so that is where amendments go.
        """
        names, indexes = self.segments.by_row(), rows.copy()
        for index, segment in enumerate(slices.segments if self.segments.had_row else ()):
            if name := self.segments.booked_as(segment, slices.period):
                indexes[np.flatnonzero(slices.segment == index)] = len(names)
                names.append(name)
        return names, indexes

    def _seed(self, history: History, stored: _Stored) -> None:
        """Start a history with what the windows hold. A bucket goes to the hour in which it starts."""
        coarser, rows = 0, np.arange(len(stored.segments))
        for window in sorted(stored.buckets, reverse=True):
            if coarser % (length := bucket_length(window)):
                continue
            for start, packed in stored.buckets[window].items():
                sums = self._in_own_columns(unpack(packed, np.ndarray), stored.columns)
                history.add(stored.segments, rows, np.full(len(rows), start), sums)
                if coarser:  # its searches were added with the longer bucket around it
                    history.add(stored.segments, rows, np.full(len(rows), start - start % coarser), -sums)
                history.approximate_until = max(history.approximate_until or 0, start + length)
            coarser = length if stored.buckets[window] else coarser

    def _fill(self, window: int, history: History, end: int) -> None:
        """Fill a new window from the history. An hour or a day goes to the bucket in which it starts."""
        length = bucket_length(window)
        for start in range(first_bucket(window, end), end + HOUR, length):
            edges = (history.periods.widened(0, time).until for time in (start, start + length))
            segments, sums = history.read(history.periods.widened(*edges))
            if sums[0, 0]:
                bucket = self._sums.windows[window][start] = np.zeros_like(self._sums.total)
                for segment, row in zip(segments, sums, strict=True):
                    kept = segment if segment in self.segments.rows else (segment[0], OTHER)
                    if kept in self.segments.rows:
                        bucket[self.segments.rows[kept]] += row

    def _without_residue(self, sums: Floats) -> Floats:
        return without_residue(sums) if self._amended else sums

    def _is_asked_for(self, segment: Segment) -> bool:
        return segment[0] == ALL or is_asked_for(segment[0], self._by)

    def _rows(self, slices: Slices, now: int) -> Ints:
        """The row of each segment of the slices, or -1 for one that is not kept."""
        rows, removals = [], self.segments.removals
        for segment in slices.segments:
            new_dimension = segment[0] != ALL and segment[0] not in self.segments.dimensions
            row = self.segments.admit(segment, now, slices.period) if self._is_asked_for(segment) else None
            if new_dimension and row is not None and self._always_discovered:
                # Every earlier search lacked this key.
                without = self.segments.add((segment[0], NONE))
                self._fit_segments()
                for sums in self._sums.every():
                    sums[without] = sums[0]
            elif new_dimension and row is not None and self._any_discovered:
                # Only some earlier searches lacked it. So `__none__` starts with a period, as amendments do.
                self.segments.own_from[segment[0], NONE] = period_of(now) + 1
                self.segments.add((segment[0], NONE))
                row = self.segments.admit(segment, now, slices.period)
            elif row is None and self._always_discovered:  # as do those that it was left out of
                row = self.segments.rows.get((segment[0], NONE))
            rows.append(-1 if row is None else row)
        # A row that was found before another segment made room may have been given away since.
        return np.array(rows, np.int64) if removals == self.segments.removals else self._rows(slices, now)

    def _in_own_columns(self, sums: Floats, columns: list[str]) -> Floats:
        """Sums that were made under other settings, rearranged by name, with zeros for columns they lack."""
        if columns == self._columns:
            return sums
        index = {column: at for at, column in enumerate(columns)}
        return np.pad(sums, ((0, 0), (0, 1))).take(
            [index.get(column, -1) for column in self._columns], axis=1
        )

    def _fit_segments(self) -> None:
        """Grow every matrix, with some room to spare, when there are more segments than rows."""
        if self.segments.size > len(self._sums.total):
            more = ((0, self.segments.size * 9 // 8 - len(self._sums.total)), (0, 0))
            self._sums.total = np.pad(self._sums.total, more)
            for buckets in self._sums.windows.values():
                for start in buckets:
                    buckets[start] = np.pad(buckets[start], more)

    def _retire(self, row: int, heir: int | None) -> None:
        self._fit_segments()
        for sums in self._sums.every():
            if heir is not None:
                sums[heir] += sums[row]
            sums[row] = 0


def _add_rows(target: Floats, rows: Ints, sums: Floats, chosen: Ints) -> None:
    """Add the chosen rows of `sums` to their `rows` of the target. `np.add.at` is slower, and would copy."""
    add_rows(target, rows[chosen].reshape(-1, 1), 0, sums, chosen)
