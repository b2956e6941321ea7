"""The history of every segment's sums, for any range of whole hours or days."""

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from monitor.base.arrays import Floats, Hashes, Ints
from monitor.base.errors import UserError
from monitor.base.hashing import hash_text
from monitor.base.stored import pack, unpack
from monitor.base.times import DAY, HOUR, NEVER, format_time, parse_time
from monitor.core.scoring.slices import first_bucket
from monitor.core.windows.periods import LONGEST_BLOCK, Archive, Periods, Range, floor
from monitor.core.windows.segments import Segment, in_order
from monitor.core.windows.tables import Table, added, groups
from monitor.events.tags import NONE, OTHER
from monitor.settings.core import ALL

UNKNOWN = ""  # in a correction, the segment of searches whose own is not known
_KEYS = ["dimension", "segment"]
_ALL = hash_text(ALL)
_DAILY_FOR = 120 * DAY  # a plot of a longer range has a point per block
_RESIDUE = 1e-10


class _Stored(Struct):
    periods: bytes
    span: Range
    approximate_until: int | None


class History:
    def __init__(self, archive: Archive, columns: list[str], kept_for: int) -> None:
        self.periods, self._columns = Periods(archive, "sums", kept_for), columns
        self.is_kept = kept_for > 0
        self._span = Range(NEVER, 0)  # of the hours that have had a search
        # Before this, sums were taken from the buckets of windows, which do not end on the hour.
        self.approximate_until: int | None = None
        # Whether a search without a segment of some dimension had no such key, as opposed to not being asked.
        self.always_discovered = True
        # A feature that keeps the history of queries replaces these. The first gives what edits of the
        # judgments add to a range, in one segment or in all. The second gives each query's searches by hash.
        self.corrections: Callable[[Range, Segment | None], list[Table]] = lambda span, segment: []
        self.query_traffic: Callable[[Range, Segment], dict[int, float]] | None = None

    @property
    def since(self) -> int | None:
        """The start of the first hour or day that is kept."""
        return None if self._span.since == NEVER else self.periods.widened(*self._span).since

    def add(self, segments: Sequence[Segment | None], rows: Ints, starts: Ints, sums: Floats) -> None:
        """Each row of `sums` has the start of its slice, and its index in `segments`."""
        keys, texts = _keys_of(tuple(segments))
        dated = np.flatnonzero((rows >= 0) & (starts >= self.periods.days_from))
        for hour, within in groups(starts[dated] // HOUR):
            table = Table(_KEYS, keys[rows[dated[within]]], self._columns, sums[dated[within]], texts)
            self.periods.add(hour * HOUR, added([table]))
            self._span = Range(min(self._span.since, hour * HOUR), max(self._span.until, (hour + 1) * HOUR))

    def used(self, since: int | None, until: int | None, end: int | None) -> Range:
        """The range that answers for this one. Without `until` it reaches `end`."""
        until = (end or 0) if until is None else until
        return self.periods.widened(min(self.since or until, until) if since is None else since, until)

    def asked(self, parameters: Mapping[str, str], end: int | None) -> Range | None:
        """The range that answers for a request's `since` and `until`; None if it has neither."""
        times = {}
        for name in parameters.keys() & {"since", "until"}:
            try:
                times[name] = parse_time(parameters[name])
            except ValueError as error:
                raise UserError(f"{name}: {error} (in a URL, + is written %2B)") from None
        if not times:
            return None
        if "window" in parameters:
            raise UserError("give either window, or since and until")
        self.require()
        if times.get("since", -1) >= times.get("until", NEVER):
            raise UserError("since must be before until")
        return self.used(times.get("since"), times.get("until"), end)

    def require(self) -> None:
        if not self.is_kept:
            raise UserError("this service keeps no history, because --history is 0s")

    def described(self, span: Range) -> dict[str, str]:
        """A range as answers name it."""
        times = span._asdict()
        if self.approximate_until and span.since < self.approximate_until:
            times["approximate_until"] = self.approximate_until
        return {name: format_time(time) for name, time in times.items()}

    def of_window(self, length: int | None, end: int | None) -> Range:
        """The whole hours that a window reaches into, or (None) all of history."""
        return self.used(None if length is None or end is None else first_bucket(length, end), None, end)

    def before(self, span: Range, length: int | None = None, *, week: bool = False) -> Range | None:
        """What to compare a range with: the `length` that ends where it starts, or itself a week earlier.

        The two never overlap. It is None if history has nothing of that time.
        """
        since, until = span.since - (length or span.until - span.since), span.since
        if week:
            since, until = span.since - 7 * DAY, min(span.until - 7 * DAY, span.since)
        earlier = self.periods.widened(since, min(until, floor(span.since, self.periods.step_at(until))))
        return earlier if earlier.until > max(self.since or NEVER, earlier.since) else None

    def within(self, span: Range) -> Range:
        """The part of a range that can have searches. Even an empty block takes time to read."""
        return Range(max(span.since, self.since or NEVER), min(span.until, self.last_hour_end))

    def read(self, span: Range) -> tuple[list[Segment], Floats]:
        """The segments that a range has, with all traffic first, and a row of sums for each."""
        rows = self._rows(span, None)
        segments = in_order(segment for segment, row in rows.items() if row[0] or segment[0] == ALL)
        return segments, without_residue(np.array([rows[segment] for segment in segments]))

    def of_segment(self, span: Range, segment: Segment) -> Floats:
        """One row of `read`, which is quicker."""
        return without_residue(self._rows(span, segment).get(segment, np.zeros(len(self._columns))))

    def _rows(self, span: Range, only: Segment | None) -> dict[Segment, Floats]:
        span = self.within(span)
        rows = self._by_name([needed_for(table, only) for table, _ in self.periods.read(span)])
        overall = rows.setdefault((ALL, ALL), np.zeros(len(self._columns)))
        changes = [table for table in self.corrections(span, only) if len(table)]
        for segment, change in self._by_name(changes).items():
            if segment[1] == UNKNOWN:
                rows[segment] = change
            elif (kept := segment if segment in rows or segment[1] == NONE else (segment[0], OTHER)) in rows:
                rows[kept] += change
        for dimension in {dimension for dimension, _ in rows} - {ALL} if self.always_discovered else ():
            # The rest, since searches from before the dimension was first seen are in none of its rows.
            named = (row for (its, value), row in rows.items() if its == dimension and value != NONE)
            rows[dimension, NONE] = rest = overall - sum(named)
            rest[np.abs(rest) < _RESIDUE * np.abs(overall) / 100] = 0
        return {segment: row for segment, row in rows.items() if segment[1] != UNKNOWN}

    def _by_name(self, tables: list[Table]) -> dict[Segment, Floats]:
        table = added(tables)
        names = [(table.texts[dimension], table.texts[value]) for dimension, value in table.keys.tolist()]
        return dict(zip(names, table.in_columns(self._columns), strict=True))

    @property
    def last_hour_end(self) -> int:
        """No search is dated later. It is the end of a day, where that hour is no longer kept."""
        return self.periods.widened(0, self._span.until).until

    def steps(self, span: Range, step: int, origin: int = 0) -> list[Range]:
        """A range cut at whole steps from `origin`, without the pieces that lie outside the history."""
        first = origin + floor(max(span.since, self.since or NEVER) - origin, step)
        starts = range(first, min(span.until, self.last_hour_end), step)
        return [Range(max(start, span.since), min(start + step, span.until)) for start in starts]

    def plotted(self, span: Range, hourly_for: int) -> tuple[int, list[Range]]:
        """A step that suits a plot of the range, and the range in such steps."""
        since = max(span.since, self.since or 0)
        length = min(span.until, self.last_hour_end) - since
        step = self.periods.step_at(since) if length <= hourly_for + HOUR else DAY
        step = step if length <= _DAILY_FOR else LONGEST_BLOCK
        return step, self.steps(span, step)

    def dump(self) -> bytes | None:
        stored = _Stored(self.periods.dump(), self._span, self.approximate_until)
        return pack(stored) if self.is_kept else None

    def load(self, data: bytes) -> None:
        if not self.is_kept:
            self.periods.delete_blocks()
            return
        stored = unpack(data, _Stored)
        self.periods.load(stored.periods)
        self._span, self.approximate_until = stored.span, stored.approximate_until


@functools.lru_cache(1)
def _keys_of(segments: tuple[Segment | None, ...]) -> tuple[Hashes, dict[int, str]]:
    """Each one's keys in a table, and their texts. The segments seldom change from one entry to the next."""
    keys = np.array([[hash_text(text) for text in segment or ("", "")] for segment in segments], np.int64)
    return keys, {hash_text(text): text for segment in segments for text in segment or ()}


def needed_for(table: Table, segment: Segment | None) -> Table:
    """The rows from which one segment's sums are read. The rest of a dimension depends on all its others."""
    if segment is None or not len(table):
        return table
    dimensions, values = table.keys.T
    own = dimensions == hash_text(segment[0])
    return table.part(
        own | (dimensions == _ALL) if segment[1] in (NONE, OTHER) else own & (values == hash_text(segment[1]))
    )


def without_residue(sums: Floats) -> Floats:
    """With zeros for what rounding leaves of sums that amendments have taken back in full."""
    return np.where(np.abs(sums) < _RESIDUE, 0.0, sums)
