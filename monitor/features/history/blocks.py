"""Cuts the rows of queries into parts of bounded size, so that one query or segment is quick to read."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec.structs import replace

from monitor.base.arrays import Floats, Hashes, Ints
from monitor.base.hashing import hash_text
from monitor.base.tables import distinct
from monitor.base.times import DAY, HOUR
from monitor.core.windows.periods import Archive, Periods, Range
from monitor.core.windows.segments import Segment
from monitor.core.windows.tables import Table, added, groups, row_hashes
from monitor.events.tags import NONE
from monitor.features.history.rows import (
    DIMENSION,
    KEYS,
    MERGED,
    NOTHING,
    QUERY,
    QueryColumns,
    dimensions_of,
    in_segment,
)
from monitor.settings.core import ALL

_LISTS, _SEGMENTS, _BOTH = slice(1, len(KEYS)), slice(len(KEYS), None), slice(1, None)  # of a row's keys
_SHARDS = 64
MOST_ROWS = 12_288  # of an hour, and of the totals of all traffic
_QUERIES_OF_SEGMENT = 512
_ROWS_OF_SHARD = 768  # in a day; a longer block has twice as many


class QueryBlocks(Periods):
    """An hour is one part. A longer block has shards by query, and for each segment its totals per query."""

    def __init__(self, archive: Archive, columns: QueryColumns, kept_for: int) -> None:
        super().__init__(archive, "queries", kept_for)
        self._totals = columns.totals

    def parts(self, table: Table) -> dict[str, Table]:
        shards = (table.key(QUERY) % _SHARDS).astype(np.uint8)  # numpy sorts bytes ten times as fast
        parts = {f"shard/{shard}": table.part(rows) for shard, rows in groups(shards)}
        totals = Table(table.key_names, table.keys, self._totals, table.in_columns(self._totals))
        parts[_totals_part(ALL, hash_text(ALL))] = totals.by([QUERY])
        for dimension in dimensions_of(table):
            of_values = totals.by([QUERY, DIMENSION + dimension])
            for value, rows in groups(of_values.keys[:, 1]):
                own = Table([QUERY], of_values.keys[rows, :1], self._totals, of_values.sums[rows])
                parts[_totals_part(dimension, value)] = own
        return parts

    def bounded(self, table: Table, length: int, part: str) -> Table:
        if part.startswith("totals/"):
            return _cut(table, MOST_ROWS if part.startswith(f"totals/{ALL}/") else _QUERIES_OF_SEGMENT)
        most = MOST_ROWS if length == HOUR else _ROWS_OF_SHARD * (1 if length == DAY else 2)
        if len(table) > most:
            table = _with_keys(table, coarser(table.keys, table.sums[:, 0], most // 2))
        if len(table) > most:
            spared = max(most - len(distinct(table.key(QUERY))[0]), most // 8)
            table = _cut(_with_keys(table, coarser(table.keys, table.sums[:, 0], spared, [_BOTH])), most)
        used = set(table.keys[distinct(row_hashes(table.keys[:, _SEGMENTS]))[0], _SEGMENTS].ravel().tolist())
        table = replace(table, texts={key: table.texts[key] for key in used & table.texts.keys()})
        # A shard has many rows of each query, and compresses better with them together.
        return table if length == HOUR else table.part(np.argsort(table.keys[:, 0], kind="stable"))

    def rows(self, span: Range, queries: Collection[int]) -> Table:
        """The rows of these queries."""
        wanted, tables = np.sort(np.fromiter(queries, np.int64)), []
        for table, _ in self.read(span, [f"shard/{shard}" for shard in np.unique(wanted % _SHARDS).tolist()]):
            own = table.keys[:, 0]
            tables.append(table.part(wanted.take(wanted.searchsorted(own), mode="clip") == own))
        return added(tables)

    def totals(self, span: Range, segment: Segment) -> Table:
        """`QueryColumns.totals` per query."""
        part = _totals_part(segment[0], NOTHING if segment[1] == NONE else hash_text(segment[1]))
        tables = self.read(span, [part])
        return added([table if is_part else self.totals_of(table, segment) for table, is_part in tables])

    def totals_of(self, table: Table, segment: Segment) -> Table:
        own = in_segment(table, segment)
        return Table([QUERY], own.key(QUERY)[:, None], self._totals, own.in_columns(self._totals))


def _totals_part(dimension: str, value: int) -> str:
    return f"totals/{dimension}/{value % 2**64:x}"


def coarser(
    keys: Hashes, searches: Floats | Ints, spared: int, ways: Sequence[slice] = (_SEGMENTS, _LISTS)
) -> Hashes:
    """New keys, under which rows merge and no search is lost.

    All but the `spared` rows with the most searches lose their segments or their lists, whichever saves more.
    """
    rare, choices = _smallest(keys, searches, spared), [keys.copy() for _ in ways]
    for choice, columns in zip(choices, ways, strict=True):
        choice[rare, columns] = MERGED
    return min(choices, key=lambda choice: len(distinct(row_hashes(choice))[0]))


def _with_keys(table: Table, keys: Hashes) -> Table:
    return added([replace(table, keys=keys)])


def _cut(table: Table, most: int) -> Table:
    if len(table) <= most:
        return table
    kept = np.ones(len(table), bool)
    kept[_smallest(table.keys, table.sums[:, 0], most)] = False
    return table.part(np.flatnonzero(kept))


def _smallest(keys: Hashes, searches: Floats | Ints, spared: int) -> Ints:
    """All but the `spared` rows with the most searches. The keys break ties, so all reporters agree."""
    sizes = searches + (row_hashes(keys) & 0xFFFFFF) / 2**25
    return np.argpartition(-sizes, min(spared, len(sizes) - 1))[spared:]
