"""Adds scored searches into slices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.base.arrays import Floats, Ints, LabelIds
from monitor.base.hashing import mix
from monitor.base.jit import kernel, with_shortcut
from monitor.base.tables import Numbering, number
from monitor.base.times import ALWAYS
from monitor.core.columns.rows import FUTURE
from monitor.core.scoring.labels import Labels
from monitor.core.scoring.layout import Block, Layout
from monitor.core.scoring.scored import Scored
from monitor.core.scoring.slices import Slices, slice_starts
from monitor.events.tags import NONE
from monitor.settings.core import ALL

_PIECE_VALUES, _MOST_PIECES = 2**16, 32


def sum_slices(
    scored: Scored, layout: Layout, end: int | None, windows: Sequence[int] | None = None, history: int = 0
) -> Slices:
    """`end` is a time that the windows have reached, if one is known. They are the booking's by default."""
    searches, terms, labels = scored.searches, scored.booking.terms, scored.searches.labels
    windows = sorted(terms.windows) if windows is None else list(windows)
    starts = slice_starts(searches.rows["time"], windows, end, history)
    starts[searches.having(FUTURE)] = ALWAYS
    discovered = not terms.by and terms.dimensions is None
    dimensions = [
        index
        for index, column in enumerate(scored.labels.columns)
        if column
        and column.kind == "segment"
        and (terms.dimensions is None or column.name in terms.dimensions)
        # A key that only dropped searches had must not become a dimension.
        if not discovered or labels[:, index].any()
    ]

    rows_of = np.empty((len(starts), 1 + len(dimensions)), np.int64)
    numbering, rows = Numbering.sized(rows_of.size), np.empty((rows_of.size, 2), np.int64)
    _find_rows(starts, labels, np.array(dimensions, np.int64), numbering, rows_of, rows)
    start, code = rows[: numbering.distinct].T
    sums = np.zeros((len(start), len(layout.columns)))

    each = np.arange(len(starts))
    _add_block(sums, layout.behaviour(scored.behaviour), rows_of, each)
    _add_block(sums, layout.latency(scored.behaviour), rows_of, each)
    _add_block(sums, layout.kinds(scored.kinds), rows_of, each)
    for basis, (rankings, of_search) in scored.graded.items():
        if len(rankings.length):
            _add_block(sums, layout.ranked(scored.tops[basis]), rows_of, of_search)
    if scored.sign < 0:
        np.subtract(0, sums, out=sums)
    if not terms.columns.issuperset(layout.columns):
        sums[:, [column not in terms.columns for column in layout.columns]] = 0

    # In the order first seen, which is the order of admission.
    codes = list(dict.fromkeys(code.tolist()))
    order = np.argsort(codes)
    segment = order[np.searchsorted(codes, code, sorter=order)]
    names = [segment_name(code, scored.labels) for code in codes]
    return Slices(
        layout.columns, names, discovered, windows, end, start.copy(), segment, sums, scored.booking.period
    )


def _add_block(sums: Floats, block: Block | None, rows_of: Ints, sources: Ints) -> None:
    if block is not None:
        # A block lies in memory by columns. Turning it is quick only in pieces that fit the cache.
        rows = max(_PIECE_VALUES // block.values.shape[1], len(block.values) // _MOST_PIECES)
        for start in range(0, len(block.values), rows):
            piece = np.ascontiguousarray(block.values[start : start + rows])
            add_rows(sums, rows_of, block.first_column, piece, sources - start)


def coarsen(slices: Slices, end: int, history: int = 0) -> None:
    """In a backlog the windows move on long before a commit, and then need far fewer rows."""
    starts = slice_starts(slices.start, slices.windows, end, history)
    keys = np.unique(starts, return_inverse=True)[1] * len(slices.segments) + slices.segment
    _, firsts, row_of = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) < len(starts):
        sums = np.zeros((len(firsts), len(slices.columns)))
        add_rows(sums, row_of.reshape(-1, 1), 0, slices.sums, np.arange(len(starts)))
        slices.start, slices.segment, slices.sums = starts[firsts], slices.segment[firsts], sums
        slices.reached = end


def segment_name(code: int, labels: Labels) -> tuple[str, str]:
    if code > 0:
        return labels.tags[code].name, labels.tags[code].value
    column = labels.columns[~code] if code else None
    return (column.name, NONE) if column else (ALL, ALL)


@kernel
def _find_rows(
    starts: Ints, labels: LabelIds, dimensions: Ints, numbering: Numbering, rows_of: Ints, rows: Ints
) -> None:
    """A segment's code is 0 for all traffic, its label's id, or without a label its column's complement."""
    for search in range(len(starts)):
        key = mix(0, starts[search])
        for slot in range(1 + len(dimensions)):
            code = (labels[search, dimensions[slot - 1]] or ~dimensions[slot - 1]) if slot else 0
            row, new = number(numbering, mix(key, code))
            rows_of[search, slot] = row
            if new:
                rows[row, 0], rows[row, 1] = starts[search], code


def _add_at(sums: Any, rows_of: Any, first_column: int, values: Any, sources: Any) -> None:
    adding = (sources.array >= 0) & (sources.array < len(values))
    columns = sums.array[:, first_column : first_column + values.shape[1]]
    np.add.at(columns, rows_of.array[: len(adding)][adding], values.array[sources.array[adding], None])


@with_shortcut(_add_at)
@kernel
def add_rows(sums: Floats, rows_of: Ints, first_column: int, values: Floats, sources: Ints) -> None:
    """Add each search's row of `values` to its rows of `sums`. One whose source is no row adds nothing."""
    for search in range(len(sources)):
        if 0 <= sources[search] < len(values):
            source = values[sources[search]]
            for slot in range(rows_of.shape[1]):
                target = sums[rows_of[search, slot], first_column:]
                for column in range(len(source)):
                    target[column] += source[column]
