"""Decides which segments are kept within the caps, and gives each a row in every matrix of sums.

A period is the span of stream time in which a search was first booked; see core/scoring/bookings.py.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

from monitor.core.scoring.bookings import period_of
from monitor.events.tags import NONE, OTHER
from monitor.settings.core import ALL

Segment: TypeAlias = tuple[str, str]  # with its dimension first
_MOST_NOTED = 10_000  # segments or dimensions that have no row, and whose past is remembered
_MOST_SPANS = 16  # of each such segment, the spans of time in which it had a row


def in_order(segments: Iterable[Segment]) -> list[Segment]:
    return sorted(segments, key=lambda each: (each[0] != ALL, each[0], each[1] in (NONE, OTHER), each[1]))


class Caps(NamedTuple):
    dimensions: int
    segments: int  # per dimension, beside __none__ and __other__
    idle: int  # a segment or dimension without searches for this long gives way to a new one


class Segments:
    def __init__(self, caps: Caps, retire: Callable[[int, int | None], None]) -> None:
        """`retire(row, heir)` is called to add a row's sums to the row `heir`, or (None) to drop them."""
        self._caps, self._retire = caps, retire
        self.rows: dict[Segment, int] = {(ALL, ALL): 0}
        self.last_seen: dict[Segment, int] = {}
        self.dimensions: Counter[str] = Counter()  # the number of segments that count towards the cap
        self.folded_until: dict[str, int] = {}  # per dimension: the last period folded into __other__
        self.own_from: dict[Segment, int] = {}  # of a segment admitted after that: its row's first period
        # Per dimension that was past the cap or gave up its place: the last period that it lacks.
        self.left_out_until: dict[str, int] = {}
        self.had_row: dict[Segment, list[tuple[int, int]]] = {}  # of retired ones: first and last periods
        self.removals = 0  # how many rows were ever given up
        self.size = 1  # how many rows a matrix needs
        self._free_rows: list[int] = []
        self._no_idle_before: int | None = None

    def admit(self, segment: Segment, now: int, period: int) -> int | None:
        """The row for a segment's searches that were booked in a period: its own, or that of `__other__`.

        None if its dimension is past the cap on dimensions. Searches of a period that `__other__` took from a
        segment stay there even once it has a row, so that an amendment goes where its search went.
        """
        dimension, value = segment
        if self.left_out_until.get(dimension, period - 1) >= period:
            return None
        if segment not in self.rows:
            if not self._has_room(segment):
                self._retire_idle(now, dimension)
            if self._has_room(segment):
                self.add(segment)
                if dimension in self.folded_until and value not in (NONE, OTHER):
                    self.own_from[segment] = self.folded_until[dimension] + 1
            elif dimension in self.dimensions:
                self._note_folded(dimension, period)
            else:
                _note(self.left_out_until, dimension, period)
                return None
        if segment in self.rows and value != NONE:
            self.last_seen[segment] = now
        if segment in self.rows and period >= self.own_from.get(segment, period):
            return self.rows[segment]
        if value == NONE:
            return None
        self.last_seen[dimension, OTHER] = now
        return self.add((dimension, OTHER))

    def booked_as(self, segment: Segment, period: int) -> Segment | None:
        """The retired segment that took this one's searches of a period, if any did."""
        gone = self.left_out_until.get(segment[0], period - 1) >= period
        for name in (segment, (segment[0], OTHER) if gone and segment[1] != NONE else None):
            if name and any(first <= period <= last for first, last in self.had_row.get(name, ())):
                return name
        return None

    def add(self, segment: Segment) -> int:
        """The segment's row, which is made if need be, whatever the caps."""
        if segment not in self.rows:
            self.rows[segment] = self._free_rows.pop() if self._free_rows else self.size
            self.size = max(self.size, self.rows[segment] + 1)
            self.dimensions[segment[0]] += segment[1] not in (NONE, OTHER)
        return self.rows[segment]

    def in_order(self) -> list[Segment]:
        return in_order(self.rows)

    def by_row(self) -> list[Segment | None]:
        """None for a row that is free."""
        segments = {row: segment for segment, row in self.rows.items()}
        return [segments.get(row) for row in range(self.size)]

    def _note_folded(self, dimension: str, period: int) -> None:
        self.folded_until[dimension] = max(period, self.folded_until.get(dimension, period))

    def _has_room(self, segment: Segment) -> bool:
        if segment[0] not in self.dimensions:
            return len(self.dimensions) < self._caps.dimensions
        return segment[1] in (NONE, OTHER) or self.dimensions[segment[0]] < self._caps.segments

    def _retire_idle(self, now: int, searched: str) -> None:
        """Retire all idle segments and dimensions whose place is needed, but not the `searched` dimension.

        It takes all at once, so that a flood of new values does not cause a search for each.
        """
        if self._no_idle_before is not None and now <= self._no_idle_before:
            return
        busy = {segment for segment, seen in self.last_seen.items() if now - seen <= self._caps.idle}
        self._no_idle_before = (
            min((self.last_seen[segment] for segment in busy), default=now) + self._caps.idle
        )
        busy_dimensions = {dimension for dimension, _ in busy} | {ALL, searched}
        before, drop_dimensions = {*self.dimensions}, len(self.dimensions) >= self._caps.dimensions
        full = {dimension for dimension, size in self.dimensions.items() if size >= self._caps.segments}
        for segment in list(self.rows):
            dimension, value = segment
            if dimension not in busy_dimensions and drop_dimensions:
                self.dimensions.pop(dimension, None)
                self.folded_until.pop(dimension, None)
                self._remove(segment, None, now)
            elif dimension in full and segment not in busy and value not in (NONE, OTHER):
                self.dimensions[dimension] -= 1
                self._note_folded(dimension, period_of(self.last_seen.get(segment, now)))
                self._remove(segment, self.add((dimension, OTHER)), self.last_seen.get(segment, now))
            elif segment in self.last_seen and segment not in busy:
                self._no_idle_before = now  # idle, but its place is not needed yet
        for dimension in before - self.dimensions.keys():
            _note(self.left_out_until, dimension, period_of(now))

    def _remove(self, segment: Segment, heir: int | None, until: int) -> None:
        row, self.removals = self.rows.pop(segment), self.removals + 1
        self.last_seen.pop(segment, None)
        first = max(self.own_from.pop(segment, 0), self.left_out_until.get(segment[0], -1) + 1)
        earlier = self.had_row.get(segment, [])[-_MOST_SPANS:]
        _note(self.had_row, segment, [*earlier, (first, period_of(until))])
        self._retire(row, heir)
        self._free_rows.append(row)


def _note(notes: dict[Any, Any], key: object, value: object) -> None:
    """Set a key, and forget the one that was set longest ago if there are too many."""
    notes.pop(key, None)
    notes[key] = value
    if len(notes) > _MOST_NOTED:
        del notes[next(iter(notes))]
