"""The history of queries in a reporter: takes in the workers' parts, and reads them by today's judgments."""

import functools
import threading

from msgspec import Struct

from monitor.base.stored import pack, unpack
from monitor.base.times import DAY, NEVER
from monitor.core.windows.history import needed_for
from monitor.core.windows.periods import LONGEST_BLOCK, Range, floor
from monitor.core.windows.segments import Segment
from monitor.core.windows.tables import Table, added
from monitor.features.history.blocks import QueryBlocks
from monitor.features.history.catalog import Catalog
from monitor.features.history.rescoring import Rescored, rescored
from monitor.features.history.rows import QUERY, HistoryPart, QueryColumns, ResultList
from monitor.features.port import ReporterContext

_CACHED_RANGES, _CACHED_STEPS = 16, 2048  # a step is a point of a plot, in one segment
_TURN_SECONDS = 0.0005


class _Stored(Struct):
    blocks: bytes
    edited: dict[int, int]
    has_rows: bool
    booked: dict[int, list[str]]


class QueryStore:
    def __init__(self, context: ReporterContext) -> None:
        self._layout, self._history = context.layout, context.history
        self.columns = QueryColumns(context.settings.model_id)
        self._blocks = QueryBlocks(context.archive, self.columns, context.bounds.history)
        self._turns = threading.Condition(context.lock)
        self._booked: dict[int, list[str]] = {}
        self.catalog = Catalog(context.archive)
        self._edited: dict[int, int] = {}  # the time of each query's last edit
        self._parts = self._end = 0
        self._last_parts: dict[int, int] = {}  # by recent hour, the number of the last part that added to it
        self._has_rows = False  # until then, judgments are no edit
        self._cached = functools.lru_cache(_CACHED_RANGES)(self._rescore)
        self._cached_step = functools.lru_cache(_CACHED_STEPS)(self._rescore_step)
        self._history.corrections = self._corrections
        self._history.query_traffic = self._traffic

    def add(self, part: HistoryPart, now: int) -> None:
        self._parts += 1
        self._booked |= part.booked
        first = floor(self._blocks.deleted_until, LONGEST_BLOCK)
        for block, lines in part.texts.items():
            if block >= first:
                self.catalog.add_texts(block, lines)
        self.catalog.add_lists(each for each in part.lists if each.block >= first)
        if part.judged and (changed := self.catalog.judge(part.judged)) and self._has_rows:
            self._edited |= dict.fromkeys(changed, now)
            self._cached.cache_clear()
            self._cached_step.cache_clear()
        for hour, table in part.tables.items():
            self._blocks.add(hour, table)
            self._has_rows, self._last_parts[hour] = True, self._parts

    def move_on(self, end: int | None) -> None:
        before, self._end = self._blocks.deleted_until, end or 0
        self._blocks.move_on(end)
        self._last_parts = {hour: part for hour, part in self._last_parts.items() if hour >= self._recent}
        if (first := self._blocks.deleted_until) != before:
            self.catalog.forget(first)
            self._edited = {query: time for query, time in self._edited.items() if time + DAY >= first}

    def rows(self, span: Range, query: int) -> Table:
        rows = self._blocks.rows(self._history.within(span), [query])
        if self._edited.get(query, -DAY) + DAY <= span.since or not len(rows):
            return rows
        return added([rows, self._anew(rows, span).of_queries])

    def text(self, query: int) -> str | None:
        return self.catalog.text(query, self._history.within(Range(0, NEVER)))

    def lists(self, query: int, span: Range) -> dict[int, ResultList]:
        return self.catalog.lists(query, self._history.within(span))

    def totals(self, span: Range, segment: Segment) -> Table:
        totals = self._blocks.totals(self._history.within(span), segment)
        changes = [
            self._blocks.totals_of(each.of_queries, segment) for each in self.rescored(span) if each.searches
        ]
        return added([totals, *changes]) if changes else totals

    def rescored(self, span: Range) -> list[Rescored]:
        return [self._cached(*piece) for piece in self._pieces(span)]

    @property
    def _recent(self) -> int:
        return floor(self._end, DAY) - DAY

    def _pieces(self, span: Range) -> list[tuple[Range, int]]:
        """What edits touch of a range, with versions. The older piece changes only with the next edit."""
        if not self._edited:
            return []
        span = self._history.within(span)
        # Workers of a group read an edited file at different times, though hardly a day apart.
        until = min(span.until, floor(max(self._edited.values()), DAY) + 2 * DAY)
        recent = max(span.since, min(until, self._recent))
        version = max((part for hour, part in self._last_parts.items() if recent <= hour < until), default=0)
        pieces = (Range(span.since, recent), -1), (Range(recent, until), version)
        return [(piece, version) for piece, version in pieces if piece.since < piece.until]

    def _corrections(self, span: Range, segment: Segment | None) -> list[Table]:
        if segment is None:
            return [each.of_segments for each in self.rescored(span)]
        misses = self._cached_step.cache_info().misses
        tables = [self._cached_step(*piece, segment) for piece in self._pieces(span)]
        if self._cached_step.cache_info().misses > misses:
            # A year of steps takes seconds, so scrapes and commits get the reporter's lock after each one.
            with self._turns:
                self._turns.wait(_TURN_SECONDS)
        return tables

    def _rescore_step(self, span: Range, version: int, segment: Segment) -> Table:
        return needed_for(self._rescore(span, version).of_segments, segment)

    def dump(self) -> bytes:
        return pack(_Stored(self._blocks.dump(), self._edited, self._has_rows, self._booked))

    def load(self, data: bytes) -> None:
        if not self._history.is_kept:
            self._blocks.delete_blocks()
            self.catalog.forget(NEVER)
            return
        stored = unpack(data, _Stored)
        self._blocks.load(stored.blocks)
        self._edited, self._has_rows, self._booked = stored.edited, stored.has_rows, stored.booked

    def _traffic(self, span: Range, segment: Segment) -> dict[int, float]:
        totals = self._blocks.totals(self._history.within(span), segment)
        return dict(zip(totals.key(QUERY).tolist(), totals.sums[:, 0].tolist(), strict=True))

    def _rescore(self, span: Range, version: int) -> Rescored:
        queries = [query for query, time in self._edited.items() if time + DAY > span.since]
        rows = self._blocks.rows(span, queries) if queries else added([])
        return self._anew(rows, span)

    def _anew(self, rows: Table, span: Range) -> Rescored:
        return rescored(rows, self._history.within(span), self.catalog, self._layout, self._booked)
