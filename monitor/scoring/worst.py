"""Sums per frequent query and slice of time, from which reporters list the worst queries."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Bytes, Floats, Hashes, Ints, Links, Rows
from monitor.base.hashing import mix, prefetch
from monitor.base.jit import kernel, step
from monitor.base.stored import pack
from monitor.base.tables import LOOK_AHEAD, Numbering, distinct, number
from monitor.base.times import ALWAYS
from monitor.formats.rows import FUTURE, LISTED
from monitor.formats.samples import SHOWN_FROM
from monitor.scoring.frequent import SLOTS, Counted, FrequentQueries
from monitor.scoring.measures import Measure, parse_measure
from monitor.scoring.query_sums import largest, query_texts
from monitor.scoring.rankings import Basis
from monitor.scoring.scored import Forgetful, Scored
from monitor.scoring.slices import first_bucket, slice_starts

NAME = "worst_queries"
LEAD_MEASURES: dict[Basis, Measure] = {"judgments": parse_measure("nDCG@10"), "clicks": parse_measure("RR")}
ZERO_RESULTS = "zero_results"
LISTS = (*LEAD_MEASURES, ZERO_RESULTS)
LONGEST_TEXT = 300  # bytes

_MOST_QUERIES = 1024  # of one list in one batch
_EARLY = np.dtype([("start", "i8"), ("judged", "f8"), ("clicked", "f8"), ("zero", "?")], align=True)


class Tally(msgspec.Struct, array_like=True):
    """An item per query and slice."""

    queries: Hashes
    starts: Ints
    searches: Links
    sums: Floats


class Part(msgspec.Struct):
    windows: list[int]  # the lengths of the windows that the slices are fine enough for
    tallies: list[tuple[str, Tally]]  # under one of LISTS
    texts: dict[int, bytes]


class _Batch(NamedTuple):
    searches: Rows
    nth: Bytes
    slot: Links
    starts: Ints
    judged: Floats
    clicked: Floats


class _Cells(NamedTuple):
    """An item per query and slice."""

    numbering: Numbering
    search: Ints  # one with the query's text
    start: Ints
    sums: Floats  # a count and a sum for each of LISTS


class WorstObserver(Forgetful):
    """A query's first searches wait in memory, and are added with the one that makes it frequent."""

    name = NAME

    def __init__(self, frequent: FrequentQueries, windows: Sequence[int], *, live: bool) -> None:
        self._frequent, self._live = frequent, live
        self._early = np.zeros((SHOWN_FROM - 1) * SLOTS, _EARLY)
        self._end: int | None = None
        self._part = Part(list(windows), [], {})

    def observe(self, scored: Scored) -> None:
        counted = self._frequent.of(scored.searches)
        cells = self._cells(scored, counted)
        count = cells.numbering.distinct
        search, start, sums = cells.search[:count], cells.start[:count], cells.sums[:count]
        queries, named = scored.searches.rows["query"][search], []
        # Over files a text is sent once. A live reporter forgets texts, so there it goes with every tally.
        if not self._live:
            named.append(np.flatnonzero(counted.nth == SHOWN_FROM))
        for index, name in enumerate(LISTS):
            kept = np.flatnonzero(sums[:, index, 0])
            if self._live:
                firsts, of_cell = distinct(queries[kept])
                chosen = largest(np.bincount(of_cell, sums[kept, index, 0]), _MOST_QUERIES)
                named.append(search[kept[firsts[chosen]]])
                kept = kept[chosen[of_cell]]
            if len(kept):
                searches, total = sums[kept, index].T
                tally = Tally(queries[kept], start[kept], searches.astype(np.int32), total.copy())
                self._part.tallies.append((name, tally))
        texts = query_texts(scored.searches, np.concatenate(named), LONGEST_TEXT + 1)
        self._part.texts.update(texts)

    def drain(self, complete_until: int | None) -> bytes | None:
        part, self._part, self._end = self._part, Part(self._part.windows, [], {}), complete_until
        return pack(part) if part.tallies or part.texts else None

    def _cells(self, scored: Scored, counted: Counted) -> _Cells:
        rows = scored.searches.rows
        starts = slice_starts(rows["time"], self._part.windows, None)
        if self._end is not None and self._part.windows:
            starts[starts < min(first_bucket(window, self._end) for window in self._part.windows)] = ALWAYS
        judged, clicked = (scored.values(measure, basis) for basis, measure in LEAD_MEASURES.items())
        waiting = (SHOWN_FROM - 1) * np.count_nonzero(counted.nth == SHOWN_FROM)
        most = int(np.count_nonzero(counted.frequent) + waiting)
        search, start = np.empty((2, most), np.int64)
        cells = _Cells(Numbering.sized(most), search, start, np.empty((most, len(LISTS), 2)))
        _tally(_Batch(rows, *counted, starts, judged, clicked), self._early, cells)
        return cells


@step
def _add(
    cells: _Cells, search: int, query: int, start: int, judged: float, clicked: float, zero: bool
) -> None:
    cell, new = number(cells.numbering, mix(query, start))
    if new:
        cells.search[cell], cells.start[cell] = search, start
        for index in range(3):
            cells.sums[cell, index, 0] = cells.sums[cell, index, 1] = 0
    for index, value in enumerate((judged, clicked)):
        if not np.isnan(value):
            cells.sums[cell, index, 0] += 1
            cells.sums[cell, index, 1] += value
    cells.sums[cell, 2, 0] += zero


@kernel
def _tally(batch: _Batch, early: Rows, cells: _Cells) -> None:
    for index in range(len(batch.searches)):
        ahead = min(index + LOOK_AHEAD, len(batch.searches) - 1)
        if 0 < batch.nth[ahead] < SHOWN_FROM:
            prefetch(early, (batch.nth[ahead] - 1) * SLOTS + batch.slot[ahead])
        search, nth, slot = batch.searches[index], batch.nth[index], batch.slot[index]
        start = ALWAYS if search.flags & FUTURE else batch.starts[index]
        zero = search.flags & LISTED != 0 and search.results == 0
        if nth >= SHOWN_FROM:
            _add(cells, index, search.query, start, batch.judged[index], batch.clicked[index], zero)
        elif nth > 0:
            row = early[(nth - 1) * SLOTS + slot]
            row.start, row.judged, row.clicked, row.zero = (
                start,
                batch.judged[index],
                batch.clicked[index],
                zero,
            )
        if nth == SHOWN_FROM:
            for before in range(SHOWN_FROM - 1):
                row = early[before * SLOTS + slot]
                _add(cells, index, search.query, row.start, row.judged, row.clicked, row.zero)
